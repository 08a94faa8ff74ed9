"""Chooses the kernel variant. It asks the processor first, since even importing a variant may use its instructions."""

import os
from functools import cache
from importlib import import_module


cdef extern from *:
    """
    #if defined(_M_X64)
      #include <windows.h>
      #define HAS_AVX2 IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE)
      #define HAS_AVX512 IsProcessorFeaturePresent(PF_AVX512F_INSTRUCTIONS_AVAILABLE)
    #elif defined(__x86_64__)
      #define HAS(feature) __builtin_cpu_supports(feature)
      #define HAS_AVX2 (HAS("avx2") && HAS("fma"))
      #define HAS_AVX512 (HAS("avx512f") && HAS("avx512dq") && HAS("avx512vl") && HAS("avx512bw"))
    #else
      #define HAS_AVX2 0
      #define HAS_AVX512 0
    #endif
    #if defined(__aarch64__) || defined(_M_ARM64)
      #define HAS_NEON 1
    #else
      #define HAS_NEON 0
    #endif
    """
    const bint HAS_AVX2, HAS_AVX512, HAS_NEON

VARIANTS = ("baseline", "avx2", "avx512", "neon")


def supported():
    usable = (not HAS_NEON, HAS_AVX2, HAS_AVX512, HAS_NEON)
    return tuple([name for name, works in zip(VARIANTS, usable) if works])


@cache
def variant():
    choices = supported()
    name = os.environ.get("SGGP_KERNEL") or choices[len(choices) - 1]
    if name not in choices:
        problem = "this processor cannot run" if name in VARIANTS else "is not a kernel variant"
        raise ValueError(f"SGGP_KERNEL is {name!r}, which {problem}; choose from {', '.join(choices)}")
    return name


@cache
def kernels(name, bits):
    return import_module(f"sggp._core.kernel_float{bits}_{name}").KERNELS
