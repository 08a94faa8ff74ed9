"""Keeps BLAS on one thread, so that it neither competes with the kernels' threads nor makes results depend on cores."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)  # finding the loaded libraries takes longer than a small fit


def one_blas_thread() -> AbstractContextManager[object]:
    return _controller().limit(limits=1, user_api="blas")
