"""The order of merit within a population: by Pareto front of error and length, with repeats last."""

import numpy as np

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from sggp._core.random cimport mix

cdef enum:
    DROPPED_BITS = 28  # of an error, which keeps 7 digits; a length takes their place in a sorting key


cdef inline uint64_t _leading_bits(double error) noexcept nogil:
    """They order as the errors do."""
    cdef uint64_t bits
    error = fabs(error)
    memcpy(&bits, &error, sizeof(double))
    return bits >> DROPPED_BITS << DROPPED_BITS


cdef inline bint _seen_before(uint64_t* table, uint64_t mask, uint64_t key) noexcept nogil:
    """Adds the key to an open hash table, in which 0 is a free place."""
    key = mix(key + 1) | 1
    cdef uint64_t place = (key >> 1) & mask
    while table[place] and table[place] != key:
        place = (place + 1) & mask
    cdef bint seen = table[place] != 0
    table[place] = key
    return seen


cdef inline int64_t _first_above(const int64_t* rising, int64_t count, int64_t value) noexcept nogil:
    cdef int64_t middle, low = 0
    while low < count:
        middle = (low + count) >> 1
        if rising[middle] <= value:
            low = middle + 1
        else:
            count = middle
    return low


def ranks(
    const double[::1] errors, const int64_t[::1] sizes, const uint64_t[::1] shapes, double exact, *,
    bint pareto, bint distinct,
):
    cdef Py_ssize_t k, member, count = errors.shape[0]
    if sizes.shape[0] != count or shapes.shape[0] != count:
        raise ValueError("each member needs an error, a size and a shape")
    keys, result = np.empty(count, np.uint64), np.empty(count)
    cdef uint64_t[::1] key = keys
    for k in range(count):
        key[k] = _leading_bits(max(errors[k], exact)) + sizes[k]
    cdef const int64_t[::1] order = keys.argsort(kind="stable")

    cdef uint64_t mask = (1 << int(2 * count).bit_length()) - 1
    cdef uint64_t[:, ::1] tables = np.zeros((2, mask + 1), np.uint64)
    cdef int64_t[:, ::1] scratch = np.zeros((3, count + 2), np.int64)
    cdef int64_t* tier = &scratch[0, 0]       # by member; `count` for those that rank last
    cdef int64_t* shortest = &scratch[1, 0]   # by front
    cdef int64_t* next_rank = &scratch[2, 0]  # by tier
    cdef int64_t fronts = 0
    cdef double[::1] rank = result
    cdef bint repeat
    with nogil:
        for k in range(count):
            member = order[k]
            repeat = _seen_before(&tables[0, 0], mask, shapes[member])
            repeat |= _seen_before(&tables[1, 0], mask, _leading_bits(errors[member]))
            if errors[member] == INFINITY or (distinct and repeat):
                tier[member] = count
            elif pareto:
                tier[member] = _first_above(shortest, fronts, sizes[member])
                shortest[tier[member]], fronts = sizes[member], max(fronts, tier[member] + 1)
            next_rank[tier[member] + 1] += 1
        for k in range(count):
            next_rank[k + 1] += next_rank[k]
        for k in range(count):
            rank[order[k]] = next_rank[tier[order[k]]]
            next_rank[tier[order[k]]] += 1
    return result
