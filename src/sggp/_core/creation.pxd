from libc.stdint cimport int32_t, uint64_t

from sggp._core.grammar cimport Tables
from sggp._core.trees cimport Node, Trees

# A place in a tree, and the room there.
cdef struct Site:
    int symbol
    int level
    int depth
    int size

# One derivation of a tree being grown. Those in its holes lie side by side from `first_child`.
cdef struct Slot:
    int32_t symbol
    int32_t level
    int32_t rule
    int32_t first_child

ctypedef bint (*RuleTest)(Tables tables, int rule, const void* context) noexcept nogil


cdef class Creator:
    cdef Tables tables
    cdef int max_length        # of what it grows, where the symbol's shortest subtree counts as one node
    cdef Slot* slots
    cdef int32_t* open_slots
    cdef double* running_weight
    cdef list _memory

    cdef void* reserve(self, Py_ssize_t size) except NULL
    # Draws by weight among the rules that fit the site and pass the test; NO_RULE if there is none.
    cdef int draw_rule(self, Site site, RuleTest test, const void* context, uint64_t* state) noexcept nogil
    # Writes a random subtree that fits the site, which must have room for one, and returns its size. Its top rule is
    # `rule`, or any where that is NO_RULE.
    cdef int grow(self, Node* out, Site site, int rule, uint64_t* state) noexcept nogil

    cdef bint _plan(self, Site site, int top_rule, int target, uint64_t* state) noexcept nogil
    cdef int _write(self, Node* out, int slot, uint64_t* state) noexcept nogil


# Packs trees that were written `stride` nodes apart, as threads do that cannot know each other's sizes.
cdef Trees compacted(const Node* nodes, Py_ssize_t stride, sizes)
