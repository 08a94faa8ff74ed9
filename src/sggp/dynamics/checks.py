"""Checks of single arguments."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from sggp.search.settings import check_among

RandomState: TypeAlias = int | np.random.Generator | np.random.RandomState | None


def whole_number(name: str, value: Any, lowest: int = 1, highest: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        allowed = f"{lowest} or more" if highest == math.inf else f"from {lowest} to {highest}"
        raise ValueError(f"{name} must be a whole number, {allowed}, not {value!r}")
    return int(value)


def positive_number(name: str, value: Any, highest: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) <= highest or value == math.inf:
        bound = "" if highest == math.inf else f" and at most {highest}"
        raise ValueError(f"{name} must be a finite number above 0{bound}, not {value!r}")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    check_among(value, choices, f"the {name}")
    return value
