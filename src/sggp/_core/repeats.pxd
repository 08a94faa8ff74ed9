from libc.stdint cimport uint64_t

from sggp._core.trees cimport Node


# `stack` is scratch space for `length` hashes.
cdef uint64_t fingerprint(const Node* tree, int length, uint64_t* stack) noexcept nogil
