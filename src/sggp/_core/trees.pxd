from libc.stdint cimport int32_t, int64_t, uint8_t

# Leaves, then unary, then binary operators, so that the code gives the arity.
cpdef enum Op:
    CONST
    VAR
    NEG
    SQUARE
    CUBE
    SQRT
    EXP
    LOG
    SIN
    COS
    TAN
    TANH
    ASIN
    ACOS
    ATAN
    ABS
    PSQRT
    PLOG
    ADD
    SUB
    MUL
    DIV
    POW
    MIN
    MAX
    PDIV

cdef enum:
    NO_RULE = -1

# A tree is a run of nodes in postfix order. Node i's last argument ends at i - 1, the one before it at
# i - 1 - nodes[i - 1].size.
cdef struct Node:
    double value     # a constant, or a variable's weight (1 when it has none)
    int32_t size     # nodes in the subtree that ends here
    int32_t column   # of a variable
    int32_t rule     # the grammar rule whose derivation has its root here, or NO_RULE
    uint8_t op
    uint8_t fitted   # whether constant fitting may change `value`


cdef inline int arity(int op) noexcept nogil:
    return (op >= Op.NEG) + (op >= Op.ADD)


cdef class Trees:
    cdef readonly object nodes
    cdef readonly object starts
    cdef Node* node          # tree t is node[start[t]:start[t + 1]]
    cdef int64_t* start
    cdef Py_ssize_t count
