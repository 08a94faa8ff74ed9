"""Counts and measures over a population's trees."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from sggp._core.random cimport mix
from sggp._core.trees cimport NO_RULE, Node, Op, Trees, arity

from sggp._core.trees import allocate


cdef inline int64_t first_argument(const Node* node, int64_t i) noexcept nogil:
    """Where the first argument of the operator at `i` ends. Its last ends at i - 1."""
    return i - 1 - (node[i - 1].size if arity(node[i].op) == 2 else 0)


def variable_counts(Trees trees not None, int columns):
    counts = np.zeros((trees.count, columns), np.int32)
    cdef int32_t[:, ::1] count = counts
    cdef int64_t t, i
    cdef int column, is_variable
    if columns < 1:
        return counts
    with nogil:
        for t in range(trees.count):
            for i in range(trees.start[t], trees.start[t + 1]):
                # No branch: leaves and operators alternate at random.
                column = trees.node[i].column
                is_variable = (trees.node[i].op == Op.VAR) & (column >= 0) & (column < columns)
                count[t, column * is_variable] += is_variable
    return counts


def depths(Trees trees not None):
    levels = np.ones(len(trees.nodes), np.int32)
    cdef int32_t[::1] level = levels
    cdef int64_t i
    with nogil:
        for i in range(level.shape[0]):
            if arity(trees.node[i].op):
                level[i] = 1 + max(level[i - 1], level[first_argument(trees.node, i)])
    return levels[trees.starts[1:] - 1]


def derivation_levels(Trees trees not None):
    levels = np.zeros(len(trees.nodes), np.int32)
    cdef int32_t[::1] level = levels
    cdef int64_t i
    with nogil:
        for i in range(level.shape[0] - 1, -1, -1):
            if arity(trees.node[i].op):
                level[i - 1] = level[first_argument(trees.node, i)] = level[i] + (trees.node[i].rule != NO_RULE)
    return levels


def shape_hashes(Trees trees not None):
    hashes = np.empty(len(trees.nodes), np.uint64)
    cdef uint64_t[::1] hashed = hashes
    cdef uint64_t content
    cdef int64_t i
    with nogil:
        for i in range(hashed.shape[0]):
            if arity(trees.node[i].op):
                content = 3 * hashed[first_argument(trees.node, i)] + hashed[i - 1]
            else:
                content = trees.node[i].column if trees.node[i].op == Op.VAR else 0
            hashed[i] = mix(content + (<uint64_t> (trees.node[i].op + 1) << 32))
    return hashes


def redirected(Trees trees not None, members, const int64_t[:] columns, const int64_t[:] substitutes):
    cdef Trees copies = trees.take(members)
    if columns.shape[0] != copies.count or substitutes.shape[0] != copies.count:
        raise ValueError(f"{copies.count} trees need as many columns and substitutes")
    cdef int64_t t, i
    cdef int column, shift
    cdef Node* node = copies.node
    with nogil:
        for t in range(copies.count):
            column, shift = columns[t], substitutes[t] - columns[t]
            for i in range(copies.start[t], copies.start[t + 1]):
                node[i].column += shift * ((node[i].op == Op.VAR) & (node[i].column == column))
    return copies


cdef inline void append(Node* end, int op, double operand) noexcept nogil:
    """Write the two nodes that combine the tree before `end` with a constant."""
    end[0] = Node(value=operand, size=1, column=0, rule=NO_RULE, op=Op.CONST, fitted=True)
    end[1] = Node(value=1, size=(end - 1).size + 2, column=0, rule=NO_RULE, op=op, fitted=False)


def with_scaling(Trees trees not None, const double[:] slope, const double[:] offset):
    if slope.shape[0] != trees.count or offset.shape[0] != trees.count:
        raise ValueError(f"{trees.count} trees need as many slopes and offsets")
    cdef Trees scaled = allocate(trees.sizes + 4)
    cdef int64_t t, size
    cdef Node* first
    with nogil:
        for t in range(trees.count):
            first, size = scaled.node + scaled.start[t], trees.start[t + 1] - trees.start[t]
            memcpy(first, trees.node + trees.start[t], size * sizeof(Node))
            append(first + size, Op.MUL, slope[t])
            append(first + size + 2, Op.ADD, offset[t])
    return scaled


cdef double mean(const double[:] values) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t row
    for row in range(values.shape[0]):
        total += values[row] - values[0]  # so that equal values have exactly their own mean
    return values[0] + total / values.shape[0]


cdef bint negligible(
    const double[:, :] values, const double[:, :] derivatives, int64_t i, int64_t substitute, double limit
) noexcept nogil:
    """Whether node i can take the values of node `substitute`, or its own mean where that is negative."""
    cdef double change, total = 0, constant = mean(values[i]) if substitute < 0 else 0
    cdef Py_ssize_t row
    for row in range(values.shape[1]):
        change = values[i, row] - (constant if substitute < 0 else values[substitute, row])
        if change != 0:  # no change matters, even where the derivative is not finite
            total += (change * derivatives[i, row]) ** 2
            if not total <= limit:
                return False
    return True


def effective_size(
    Trees trees not None, Py_ssize_t index, const double[:, :] values, const double[:, :] derivatives, double tolerance
):
    if not 0 <= index < trees.count:
        raise IndexError(f"tree {index} of {trees.count}")
    cdef int64_t i, row, argument, size = trees.start[index + 1] - trees.start[index], rows = values.shape[1]
    if values.shape[0] != size or derivatives.shape[0] != size or derivatives.shape[1] != rows or rows == 0:
        raise ValueError(f"values and derivatives must both be {size} nodes by one or more rows")
    cdef const Node* node = trees.node + trees.start[index]
    cdef int32_t[::1] needed = np.ones(size, np.int32)
    cdef double centre, limit = 0
    with nogil:
        centre = mean(values[size - 1])
        for row in range(rows):
            limit += (tolerance * (values[size - 1, row] - centre)) ** 2
        for i in range(size):
            if not arity(node[i].op) or negligible(values, derivatives, i, -1, limit):
                continue
            argument = first_argument(node, i)
            needed[i] = 1 + needed[i - 1] + (needed[argument] if argument != i - 1 else 0)
            if negligible(values, derivatives, i, i - 1, limit):
                needed[i] = needed[i - 1]
            if needed[argument] < needed[i] and negligible(values, derivatives, i, argument, limit):
                needed[i] = needed[argument]
    return needed[size - 1]
