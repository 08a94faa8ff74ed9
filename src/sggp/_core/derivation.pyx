"""Parses trees back into their likeliest derivations, by dynamic programming from the leaves up."""

import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from sggp._core.grammar cimport HOLE, Piece, Tables
from sggp._core.trees cimport Node, Op, Trees, arity

from sggp._core.trees import NODE

cdef enum:
    NO_NODE = -1
    GROUPS = 512  # two for each operator code: the rules that join two holes, then the others

# In nats. Both only mend what has no derivation as it stands.
cdef double FREED_NUMBER = 50       # an exact number becomes a fitted constant
cdef double INSERTED_FACTOR = 100   # a subtree is multiplied by a fitted 1

cdef struct Entry:
    double cost
    int32_t rule
    int32_t symbol
    int32_t left    # the symbols of the two holes, or of the hole that a constant multiplies
    int32_t right

cdef Entry _layout
cdef object ENTRY = np.asarray(<Entry[:1]> &_layout).dtype


@cython.final
cdef class _Parser:
    cdef Tables tables
    cdef Entry[::1] entries   # by group
    cdef int64_t[::1] group_start
    cdef Entry[::1] factors   # the rules `constant * hole`
    cdef double[:, ::1] cost  # nodes by symbols
    cdef int32_t[:, ::1] choice  # the same shape: a rule, or -2 - rule where its factor is inserted
    cdef double[::1] plain_cost  # these two are the same without a factor at the node itself
    cdef int32_t[:, ::1] plain_choice
    cdef const Node* tree
    cdef const Node* end
    cdef Node* out

    def __init__(self, Tables tables, const double[::1] costs, Py_ssize_t longest):
        self.tables = tables
        entries, groups = np.zeros(tables.rules, ENTRY), np.empty(tables.rules, np.int16)
        is_factor = np.zeros(tables.rules, np.uint8)
        cdef Entry[::1] entry = entries
        cdef short[::1] group = groups
        cdef unsigned char[::1] factor = is_factor
        cdef const Piece* piece
        cdef int r, length
        for r in range(tables.rules):
            piece, length = tables.piece + tables.rule[r].first, tables.rule[r].length
            entry[r] = Entry(costs[r], r, tables.rule[r].symbol, piece[0].index, piece[length > 1].index)
            group[r] = 2 * piece[length - 1].op + (length != 3 or tables.rule[r].holes != 2)
            factor[r] = (
                length == 3 and piece[0].op == Op.CONST and piece[0].fitted
                and piece[1].op == HOLE and piece[2].op == Op.MUL
            )
        order = np.argsort(groups, kind="stable")
        self.entries, self.factors = entries.take(order), entries.take(np.flatnonzero(is_factor))
        self.group_start = np.searchsorted(groups[order], np.arange(GROUPS + 1)).astype(np.int64)
        self.cost = np.empty((longest, tables.symbols))
        self.choice = np.empty((longest, tables.symbols), np.int32)
        self.plain_cost, self.plain_choice = np.empty(tables.symbols), np.empty_like(self.choice)

    cdef inline int weighted_variable(self, int i) noexcept nogil:
        """The variable of the subtree at `i`, if that is a variable or a number times one."""
        if self.tree[i].op == Op.VAR:
            return i
        if self.tree[i].op == Op.MUL and self.tree[i].size == 3 and self.tree[i - 1].op != self.tree[i - 2].op:
            return i - 1 if self.tree[i - 1].op == Op.VAR else i - 2
        return NO_NODE

    cdef double match(self, int rule, int i, int32_t* lies_on) noexcept nogil:
        """The cost of what fills the rule's holes if it lies on the subtree at `i`. Notes each piece's node."""
        cdef const Piece* piece = self.tables.piece + self.tables.rule[rule].first
        cdef int k, variable
        cdef double total = 0
        for k in range(self.tables.rule[rule].length - 1, -1, -1):
            if lies_on != NULL:
                lies_on[k] = i
            if piece[k].op == HOLE:
                total += self.cost[i, piece[k].index]
                i -= self.tree[i].size
            elif piece[k].op == Op.VAR:
                variable = self.weighted_variable(i) if piece[k].fitted else i
                if variable == NO_NODE or self.tree[variable].op != Op.VAR:
                    return INFINITY
                if self.tree[variable].column != piece[k].index:
                    return INFINITY
                i -= self.tree[i].size
            elif piece[k].op != self.tree[i].op:
                return INFINITY
            else:
                if piece[k].op == Op.CONST and piece[k].fitted:
                    total += 0 if self.tree[i].fitted else FREED_NUMBER
                elif piece[k].op == Op.CONST and piece[k].value != self.tree[i].value:
                    return INFINITY
                i -= 1
        return total

    cdef inline void offer(self, int i, int symbol, double cost, int choice) noexcept nogil:
        if cost < self.cost[i, symbol]:
            self.cost[i, symbol], self.choice[i, symbol] = cost, choice

    cdef void try_templates(self, int i, int op) noexcept nogil:
        cdef int64_t k
        cdef Entry* entry
        for k in range(self.group_start[2 * op + 1], self.group_start[2 * op + 2]):
            entry = &self.entries[k]
            self.offer(i, entry.symbol, entry.cost + self.match(entry.rule, i, NULL), entry.rule)

    cdef void parse(self, int i) noexcept nogil:
        cdef int op = self.tree[i].op
        cdef int64_t k
        cdef Entry* entry
        cdef const double* left
        cdef const double* right
        for k in range(self.tables.symbols):
            self.cost[i, k] = INFINITY
        if arity(op) == 2:
            left, right = &self.cost[i - 1 - self.tree[i - 1].size, 0], &self.cost[i - 1, 0]
            for k in range(self.group_start[2 * op], self.group_start[2 * op + 1]):
                entry = &self.entries[k]
                self.offer(i, entry.symbol, entry.cost + left[entry.left] + right[entry.right], entry.rule)
        self.try_templates(i, op)
        if op == Op.MUL and self.weighted_variable(i) != NO_NODE:
            self.try_templates(i, Op.VAR)
        for k in range(self.tables.symbols):
            self.plain_cost[k], self.plain_choice[i, k] = self.cost[i, k], self.choice[i, k]
        for k in range(self.factors.shape[0]):
            entry = &self.factors[k]
            self.offer(i, entry.symbol, entry.cost + self.plain_cost[entry.right] + INSERTED_FACTOR, -2 - entry.rule)

    cdef void emit(self, const Piece* piece, double value, bint fitted) noexcept nogil:
        cdef Piece fixed = Piece(value, piece.index, piece.op, False)
        self.tables.place(&fixed, self.out, NULL)
        self.out.fitted = fitted
        self.out += 1

    cdef void write(self, int i, int choice, int32_t* lies_on) noexcept nogil:
        cdef bint inserted = choice < 0
        cdef int k, node, variable, rule = -2 - choice if inserted else choice
        cdef int length = self.tables.rule[rule].length
        cdef const Piece* piece = self.tables.piece + self.tables.rule[rule].first
        if inserted:
            lies_on[0], lies_on[1], lies_on[2] = NO_NODE, i, NO_NODE
        else:
            self.match(rule, i, lies_on)
        for k in range(length):
            node = lies_on[k]
            if piece[k].op == HOLE:
                choice = self.plain_choice[node, piece[k].index] if inserted else self.choice[node, piece[k].index]
                self.write(node, choice, lies_on + length)
            elif piece[k].op == Op.CONST and node != NO_NODE:
                self.emit(piece + k, self.tree[node].value, piece[k].fitted and not self.is_exact_exponent(node))
            elif piece[k].op == Op.VAR and self.tree[node].op == Op.MUL:
                variable = self.weighted_variable(node)
                self.emit(piece + k, self.tree[2 * node - 3 - variable].value, True)
            else:
                self.emit(piece + k, 1, piece[k].fitted)
        (self.out - 1).rule = rule

    cdef inline bint is_exact_exponent(self, int i) noexcept nogil:
        # Fitting would move it off the whole number that a negative base needs.
        return not self.tree[i].fitted and self.tree + i + 1 < self.end and self.tree[i + 1].op == Op.POW


def derive(Tables tables not None, const double[::1] costs, Trees trees not None):
    if costs.shape[0] != tables.rules:
        raise ValueError(f"{costs.shape[0]} costs do not suit {tables.rules} rules")
    cdef Py_ssize_t t, kept = 0, longest = trees.sizes.max(initial=1)
    cdef _Parser parser = _Parser(tables, costs, longest)
    # Each node may gain a factor, which is two more nodes and three more pieces.
    cdef int32_t[::1] lies_on = np.empty(6 * longest, np.int32)
    nodes, starts = np.zeros(3 * len(trees.nodes), NODE), np.zeros(trees.count + 1, np.int64)
    cdef Trees derived = Trees(nodes, starts)
    indices = np.empty(trees.count, np.int64)
    cdef int64_t[::1] index = indices
    cdef int i, size
    parser.out = derived.node
    with nogil:
        for t in range(trees.count):
            parser.tree, size = trees.node + trees.start[t], trees.start[t + 1] - trees.start[t]
            parser.end = parser.tree + size
            for i in range(size):
                parser.parse(i)
            if parser.cost[size - 1, 0] < INFINITY:
                parser.write(size - 1, parser.choice[size - 1, 0], &lies_on[0])
                index[kept] = t
                kept += 1
                derived.start[kept] = parser.out - derived.node
    return Trees(nodes[:starts[kept]].copy(), starts[:kept + 1]), indices[:kept]
