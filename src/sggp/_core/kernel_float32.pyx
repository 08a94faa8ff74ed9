"""The evaluation kernels in float32."""

cdef extern from *:
    "typedef float real; typedef uint32_t word;"
    ctypedef float real
    ctypedef unsigned int word

include "kernel/loops.pxi"
