from functools import cache

VARIANTS: tuple[str, ...]

def supported() -> tuple[str, ...]:
    """The variants that this processor runs, the fastest last."""

@cache
def variant() -> str:
    """The name of the kernel in use: the fastest, or the one that SGGP_KERNEL named at the first call."""

def kernels(name: str, bits: int) -> object:
    """A capsule with the `Kernels` of a supported variant, for floats of 32 or 64 bits."""
