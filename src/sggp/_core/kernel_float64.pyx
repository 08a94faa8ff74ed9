"""The evaluation kernels in float64."""

cdef extern from *:
    "typedef double real; typedef uint64_t word;"
    ctypedef double real
    ctypedef unsigned long long word

include "kernel/loops.pxi"
