"""Draws whole populations from a grammar."""

import numpy as np

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from sggp._core.grammar cimport Tables
from sggp._core.random cimport stream
from sggp._core.trees cimport Node, Trees
from sggp._core.workers cimport Workers

from sggp._core.trees import NODE, concatenate

MAX_DEPTH = 200
MAX_SIZE = 10_000

cdef Py_ssize_t SCRATCH_NODES = 1 << 19
cdef double NODE_NANOSECONDS = 25

cdef struct Draw:
    void* tables
    uint64_t seed
    Py_ssize_t first_slot
    int depth
    int size
    Node* scratch      # a range of trees lies packed from the place of its first, so few pages are touched
    int64_t* place     # of each tree in the scratch
    int64_t* start     # first each tree's size, one further on
    Node* out


cdef void _draw(void* context, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    cdef Draw* draw = <Draw*> context
    cdef Py_ssize_t t
    cdef int64_t place = first * draw.size
    cdef uint64_t state
    for t in range(first, last):
        state = stream(draw.seed, draw.first_slot + t)
        draw.place[t] = place
        draw.start[t + 1] = (<Tables> draw.tables).sample(draw.scratch + place, 0, 0, draw.depth, draw.size, &state)
        place += draw.start[t + 1]


cdef void _gather(void* context, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    cdef Draw* draw = <Draw*> context
    cdef Py_ssize_t t
    for t in range(first, last):
        memcpy(
            draw.out + draw.start[t], draw.scratch + draw.place[t], (draw.start[t + 1] - draw.start[t]) * sizeof(Node)
        )


cdef Trees _batch(Draw draw, Py_ssize_t count, Workers workers):
    cdef unsigned char[::1] scratch = np.empty((count * draw.size + 1) * sizeof(Node), np.uint8)
    starts = np.zeros(count + 1, np.int64)
    cdef int64_t[::1] start = starts, place = np.empty(count + 1, np.int64)
    draw.scratch, draw.start, draw.place = <Node*> &scratch[0], &start[0], &place[0]
    workers.run(_draw, &draw, count, count * min(draw.size, 50) * NODE_NANOSECONDS)
    cdef Py_ssize_t t
    for t in range(count):
        start[t + 1] += start[t]
    cdef Trees trees = Trees(np.empty(start[count], NODE), starts)
    draw.out = trees.node
    workers.run(_gather, &draw, count, 2.0 * start[count])
    return trees


def sample(Tables tables not None, Py_ssize_t count, uint64_t seed, *, max_depth, max_size, Workers workers=None):
    if count < 0:
        raise ValueError(f"cannot draw {count} formulas")
    if not (1 <= max_depth <= MAX_DEPTH and 1 <= max_size <= MAX_SIZE):
        raise ValueError(
            f"max_depth must be 1 to {MAX_DEPTH} and max_size 1 to {MAX_SIZE:,}, not {max_depth} and {max_size}"
        )
    least = tables.smallest_size(max_depth)
    if least is None or least > max_size:
        raise ValueError(f"the grammar has no formula within max_size={max_size} and max_depth={max_depth}")
    cdef Draw draw
    draw.tables, draw.seed, draw.depth, draw.size = <void*> tables, seed, max_depth, max_size
    cdef Py_ssize_t batch = SCRATCH_NODES // draw.size
    parts = []
    for draw.first_slot in range(0, max(count, 1), batch):
        parts.append(_batch(draw, min(batch, count - draw.first_slot), workers or Workers()))
    return parts[0] if len(parts) == 1 else concatenate(parts)
