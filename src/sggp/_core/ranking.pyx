"""Non-dominated sorting for two objectives, which takes one sweep."""

import numpy as np

from libc.stdint cimport int64_t


def front_numbers(const int64_t[::1] sizes):
    numbers = np.empty(sizes.shape[0], np.int64)
    cdef int64_t[::1] number = numbers, shortest = np.empty_like(numbers)  # by front, and so rising
    cdef Py_ssize_t k, low, high, middle, fronts = 0
    with nogil:
        for k in range(sizes.shape[0]):
            low, high = 0, fronts
            while low < high:
                middle = (low + high) >> 1
                if shortest[middle] <= sizes[k]:
                    low = middle + 1
                else:
                    high = middle
            number[k], shortest[low], fronts = low, sizes[k], max(fronts, low + 1)
    return numbers
