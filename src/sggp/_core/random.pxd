# SplitMix64. Each slot of a population draws from its own stream, so the thread count never matters.
from libc.math cimport M_PI, cos, log, sqrt
from libc.stdint cimport uint64_t


cdef inline uint64_t mix(uint64_t z) noexcept nogil:
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ULL
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebULL
    return z ^ (z >> 31)


cdef inline uint64_t stream(uint64_t seed, uint64_t slot) noexcept nogil:
    return mix(mix(seed) + slot)


cdef inline uint64_t bits(uint64_t* state) noexcept nogil:
    state[0] += 0x9e3779b97f4a7c15ULL
    return mix(state[0])


cdef inline double uniform(uint64_t* state) noexcept nogil:
    """On [0, 1)."""
    return (bits(state) >> 11) * (1.0 / 9007199254740992.0)


cdef inline int below(uint64_t* state, int count) noexcept nogil:
    return <int> (((bits(state) >> 32) * <uint64_t> count) >> 32)


cdef inline double normal(uint64_t* state) noexcept nogil:
    cdef double radius = sqrt(-2 * log(1 - uniform(state)))
    return radius * cos(2 * M_PI * uniform(state))
