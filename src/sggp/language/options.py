"""Reads the options that every run takes: `n_jobs` and `random_state`."""

from numbers import Integral
from typing import Any

import numpy as np


def thread_count(n_jobs: int | None) -> int:
    """Threads for `n_jobs` as scikit-learn reads it: None is one, -1 all cores, -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a number of threads, or -1 for all cores, not {n_jobs!r}")
    if n_jobs > 0:
        return min(int(n_jobs), 1024)
    from joblib import cpu_count  # knows of containers' limits

    return max(cpu_count() + 1 + int(n_jobs), 1)


def random_generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31, size=4)  # a generator over its bits could not spawn others
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise ValueError(
            f"random_state must be a whole number from 0 up, or a generator, not {random_state!r}"
        ) from None


def check_one_source(operators: object, grammar: object) -> None:
    if operators is not None and grammar is not None:
        raise ValueError("give operators or a grammar, not both: a grammar has its own operators")
