"""Finding trees that differ only in their fitted numbers."""

import numpy as np

from libc.string cimport memcpy

from sggp._core.random cimport mix
from sggp._core.trees cimport Op, Trees, arity


cdef inline uint64_t _leaf_hash(const Node* node) noexcept nogil:
    cdef uint64_t value = 0
    if not node.fitted:
        memcpy(&value, &node.value, sizeof(double))
    return mix(value + node.fitted) + (node.column + 1 if node.op == Op.VAR else 0)


cdef uint64_t fingerprint(const Node* tree, int length, uint64_t* stack) noexcept nogil:
    cdef int i, op, top = -1
    for i in range(length):
        op = tree[i].op
        top += 1 - arity(op)
        if arity(op) == 0:
            stack[top] = _leaf_hash(tree + i)
        elif op == Op.ADD or op == Op.MUL or op == Op.MIN or op == Op.MAX:
            stack[top] += stack[top + 1]
        elif arity(op) == 2:
            stack[top] += mix(stack[top + 1])
        stack[top] = mix(stack[top] + mix(op + 1))
    return stack[0]


def fingerprints(Trees trees):
    hashes = np.empty(trees.count, np.uint64)
    cdef uint64_t[::1] out = hashes, stack = np.empty(trees.sizes.max(initial=1), np.uint64)
    cdef Py_ssize_t t
    with nogil:
        for t in range(trees.count):
            out[t] = fingerprint(trees.node + trees.start[t], trees.start[t + 1] - trees.start[t], &stack[0])
    return hashes
