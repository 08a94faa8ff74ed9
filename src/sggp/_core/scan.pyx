"""Picks, from a whole bank of terms, those that would lower a least-squares error most."""

from libc.math cimport INFINITY

import numpy as np

# A term this close to the span of those already chosen has no direction of its own left, only rounding error.
cdef double _SPANNED = 1e-11


def best_additions(
    const double[::1] overlaps,
    const double[::1] free_norms,
    const double[::1] norms,
    const double[::1] handicaps,
    double error,
    Py_ssize_t count,
):
    """The `count` terms with the least error left times handicap, best first.

    For each term: its product with the residual, and its squared length outside the chosen span and in all.
    """
    indices, values = np.full(count, -1, np.intp), np.full(count, np.inf)
    cdef Py_ssize_t[::1] index = indices
    cdef double[::1] value = values
    cdef Py_ssize_t term, place
    cdef double left, worst = INFINITY
    with nogil:
        for term in range(overlaps.shape[0]):
            left = _left(overlaps[term], free_norms[term], error) * handicaps[term]
            if left < worst * free_norms[term] and free_norms[term] > _SPANNED * norms[term]:
                left /= free_norms[term]
                place = count - 1
                while place > 0 and value[place - 1] > left:
                    value[place], index[place] = value[place - 1], index[place - 1]
                    place -= 1
                value[place], index[place] = left, term
                worst = value[count - 1]
    return indices[indices >= 0]


def best_exchange(
    const double[::1] overlaps,
    const double[::1] free_norms,
    const double[::1] norms,
    const double[::1] handicaps,
    double error,
    const double[:, ::1] lifts,
    const double[::1] shares,
    const double[::1] own_handicaps,
):
    """(slot, term) for the best exchange of a chosen term for another, or None if none lowers the handicapped error.

    Dropping the term in a slot frees one direction; `lifts` holds each term's part along it, and `shares` the target's.
    """
    cdef Py_ssize_t slot, term, best_slot = -1, best_term = -1
    cdef double free, left, bar, raised, best = 0.98 * error
    with nogil:
        for slot in range(lifts.shape[0]):
            raised, bar = error + shares[slot] * shares[slot], best * own_handicaps[slot]
            for term in range(overlaps.shape[0]):
                free = free_norms[term] + lifts[slot, term] * lifts[slot, term]
                left = _left(overlaps[term] + shares[slot] * lifts[slot, term], free, raised) * handicaps[term]
                if left < bar * free and free > _SPANNED * norms[term]:
                    bar, best_slot, best_term = left / free, slot, term
            best = bar / own_handicaps[slot]
    return None if best_slot < 0 else (best_slot, best_term)


cdef inline double _left(double overlap, double free_norm, double error) noexcept nogil:
    """The error after adding a term, times `free_norm`; never so low that rounding outweighs the handicap."""
    return max(error * free_norm - overlap * overlap, 1e-10 * error * free_norm)
