"""Which rules a population carries, and the paper's update of their weights."""

import numpy as np

from libc.math cimport exp, log, log1p
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from sggp._core.grammar cimport Tables
from sggp._core.random cimport bits, stream, uniform
from sggp._core.trees cimport NO_RULE, Trees
from sggp._core.workers cimport Workers

# A symbol's weights are rescaled when their sum passes SPAN or 1/SPAN, and none falls below their sum over SPAN**2.
SPAN = 1e30

cdef struct Update:
    void* old
    void* new
    uint64_t seed
    double span
    double log_rate
    double mutation_factor
    double log_unmutated  # of the chance that a weight is left alone
    const int64_t* votes  # rising: twice a place among the weights, plus 1 if the vote is for it
    Py_ssize_t vote_count


def carried(Tables tables not None, Trees trees not None, bint once):
    cdef Py_ssize_t t, count = 0, total = trees.start[trees.count]
    places, owners = np.empty(total, np.int64), np.empty(total, np.int64)
    cdef int64_t[::1] place = places, owner = owners
    cdef int32_t[::1] level = np.zeros(total, np.int32)
    cdef int64_t i
    cdef int rule, below
    for t in range(trees.count):
        for i in range(trees.start[t + 1] - 1, trees.start[t] - 1, -1):
            rule = trees.node[i].rule
            if not NO_RULE <= rule < tables.rules:
                raise ValueError(f"tree {t} is no derivation of this grammar")
            below = level[i] + (rule != NO_RULE)
            if trees.node[i].size > 1:
                level[i - 1] = below
                if trees.node[i].size > 1 + trees.node[i - 1].size:
                    level[i - 1 - trees.node[i - 1].size] = below
            if rule != NO_RULE:
                place[count], owner[count] = <int64_t> min(level[i], tables.levels - 1) * tables.rules + rule, t
                count += 1
    if not once:
        return owners[:count], places[:count]
    keys = np.sort(places[:count] * trees.count + owners[:count])
    cdef int64_t[::1] key = keys
    count = 0
    for i in range(key.shape[0]):
        if i == 0 or key[i] != key[i - 1]:
            place[count], owner[count] = key[i] // trees.count, key[i] % trees.count
            count += 1
    return owners[:count], places[:count]


cdef inline double _unmutated_run(const Update* update, uint64_t* state) noexcept nogil:
    return log(1 - uniform(state)) / update.log_unmutated


cdef void _update_symbol(const Update* update, Tables old, Tables new, int level, int symbol) noexcept nogil:
    cdef int64_t first = <int64_t> level * old.rules + old.first_rule[symbol]
    cdef int64_t k, place, end = first + old.first_rule[symbol + 1] - old.first_rule[symbol]
    cdef double* weight = new.weight
    cdef bint changed = False
    memcpy(weight + first, old.weight + first, (end - first) * sizeof(double))

    cdef Py_ssize_t middle, vote = 0, after = update.vote_count
    while vote < after:
        middle = (vote + after) // 2
        if update.votes[middle] < 2 * first:
            vote = middle + 1
        else:
            after = middle
    cdef int balance
    while vote < update.vote_count and update.votes[vote] < 2 * end:
        place, balance, changed = update.votes[vote] >> 1, 0, True
        while vote < update.vote_count and update.votes[vote] >> 1 == place:
            balance += 2 * (update.votes[vote] & 1) - 1
            vote += 1
        weight[place] *= min(max(exp(balance * update.log_rate), 1 / update.span), update.span)

    cdef uint64_t state = stream(update.seed, <uint64_t> level * old.symbols + symbol)
    cdef double skipped
    place = first
    while update.log_unmutated < 0:
        skipped = _unmutated_run(update, &state)
        if skipped >= end - place:
            break
        place += <int64_t> skipped
        weight[place] *= update.mutation_factor if bits(&state) >> 63 else 1 / update.mutation_factor
        place, changed = place + 1, True

    if not changed:
        memcpy(new.cumulative + first, old.cumulative + first, (end - first) * sizeof(double))
        return
    cdef double total = new.accumulate(level, symbol), least = total / (update.span * update.span)
    cdef double divisor = 1 if 1 / update.span < total < update.span else total
    cdef bint strayed = divisor != 1
    for k in range(first, end):
        strayed |= weight[k] < least
    if strayed:
        for k in range(first, end):
            weight[k] = max(weight[k], least) / divisor
        new.accumulate(level, symbol)


cdef void _update(void* context, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    cdef const Update* update = <const Update*> context
    cdef Py_ssize_t k, symbols = (<Tables> update.old).symbols
    for k in range(first, last):
        _update_symbol(update, <Tables> update.old, <Tables> update.new, k // symbols, k % symbols)


def updated(
    Tables tables not None, Trees trees not None, Py_ssize_t best, uint64_t seed, *,
    double rate, double mutation_probability, double mutation_amplitude, Workers workers=None,
):
    owners, places = carried(tables, trees, True)
    cdef const int64_t[::1] votes = 2 * places + (owners < best)
    cdef Tables new = tables.blank()
    cdef Update update = Update(
        <void*> tables, <void*> new, seed, SPAN, log1p(rate), min(1 + mutation_amplitude, SPAN),
        log1p(-mutation_probability), &votes[0], votes.shape[0],
    )
    (<Workers> (workers or Workers())).run(_update, &update, tables.levels * tables.symbols, 2.0 * tables.weights.size)
    return new
