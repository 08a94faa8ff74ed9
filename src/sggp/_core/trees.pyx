"""Packed storage for many trees, and the way to and from nested tuples."""

import numpy as np

from libc.string cimport memcpy

Formula = tuple

cdef Node _layout
NODE = np.asarray(<Node[:1]> &_layout).dtype

cdef dict _CODES = {op.name.lower(): int(op) for op in Op} | {"exact": int(Op.CONST)}
cdef list _NAMES = [op.name.lower() for op in Op]


cdef class Trees:
    """Trees in one array of nodes. The core trusts the arrays, so only the core builds them."""

    def __init__(self, nodes, starts):
        cdef Node[::1] node_view = nodes
        cdef int64_t[::1] start_view = starts
        self.nodes, self.starts, self.count = nodes, starts, len(starts) - 1
        self.node, self.start = &node_view[0], &start_view[0]

    def __len__(self):
        return self.count

    def __reduce__(self):
        return _restore, (self.nodes.tobytes(), self.starts.tobytes())

    @property
    def sizes(self):
        return np.diff(self.starts)

    def copy(self):
        return Trees(self.nodes.copy(), self.starts)

    def take(self, indices):
        """A copy of the trees at `indices`, in that order."""
        cdef const int64_t[::1] first = self.starts[:self.count][indices].copy()
        cdef Trees taken = allocate(self.sizes[indices])
        cdef Py_ssize_t t
        with nogil:
            for t in range(taken.count):
                memcpy(
                    taken.node + taken.start[t], self.node + first[t],
                    (taken.start[t + 1] - taken.start[t]) * sizeof(Node),
                )
        return taken

    def formula(self, Py_ssize_t index):
        """Tree `index` as nested tuples; a variable's weight becomes a product."""
        if not 0 <= index < self.count:
            raise IndexError(f"tree {index} of {self.count}")
        cdef list stack = []
        cdef Node* node
        cdef int64_t i
        for i in range(self.start[index], self.start[index + 1]):
            node = self.node + i
            if arity(node.op) == 2:
                right = stack.pop()
                stack.append((_NAMES[node.op], stack.pop(), right))
            elif arity(node.op) == 1:
                stack.append((_NAMES[node.op], stack.pop()))
            else:
                number = ("const" if node.fitted else "exact", node.value)
                if node.op == Op.CONST:
                    stack.append(number)
                elif node.fitted or node.value != 1:
                    stack.append(("mul", number, ("var", node.column)))
                else:
                    stack.append(("var", node.column))
        return stack[0]


def _restore(nodes, starts):
    return Trees(np.frombuffer(bytearray(nodes), NODE), np.frombuffer(bytearray(starts), np.int64))


def allocate(sizes):
    """Zeroed trees of the given sizes, for a kernel to fill."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return Trees(np.zeros(starts[len(sizes)], NODE), starts)


def concatenate(parts):
    cdef Trees part, whole = allocate(np.concatenate([part.sizes for part in parts]))
    cdef int64_t filled = 0
    for part in parts:
        memcpy(whole.node + filled, part.node, part.start[part.count] * sizeof(Node))
        filled += part.start[part.count]
    return whole


cdef int _size(tuple formula) except -1:
    cdef int k, size = 1, count = arity(_CODES[formula[0]])
    if len(formula) != 1 + max(count, 1):
        raise ValueError(f"{formula[0]} takes {max(count, 1)} arguments, not {len(formula) - 1}")
    for k in range(count):
        size += _size(formula[k + 1])
    return size


cdef int _write(tuple formula, Node* first) except -1:
    cdef int k, size = 0, op = _CODES[formula[0]]
    for k in range(arity(op)):
        size += _write(formula[k + 1], first + size)
    cdef Node* node = first + size
    node.op, node.size, node.rule, node.value = op, size + 1, NO_RULE, 1
    if op == Op.VAR:
        node.column = formula[1]
    elif op == Op.CONST:
        node.value, node.fitted = formula[1], formula[0] == "const"
    return size + 1


def pack(formulas):
    """Trees from nested tuples. Their depth is the caller's to limit."""
    cdef Trees trees = allocate([_size(formula) for formula in formulas])
    cdef Py_ssize_t t
    for t in range(trees.count):
        _write(formulas[t], trees.node + trees.start[t])
    return trees
