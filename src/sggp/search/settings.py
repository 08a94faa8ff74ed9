"""Checks of a search's settings. Each error names the search, the setting and the value received."""

from collections.abc import Collection
from math import inf, isfinite
from numbers import Integral, Real

import numpy as np

from sggp.language.operators import suggestion


def check_count(settings: object, name: str, low: int, high: float = inf, *, optional: bool = False) -> None:
    """With `optional`, None passes too."""
    if not (optional and getattr(settings, name) is None):
        _check_range(settings, name, Integral, "a whole number", low, high)


def check_number(settings: object, name: str, low: float, high: float = inf) -> None:
    _check_range(settings, name, Real, "a number", low, high)
    if not isfinite(getattr(settings, name)):
        raise ValueError(f"{label(settings, name)} must be finite")


def check_flag(settings: object, name: str) -> None:
    value = getattr(settings, name)
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{label(settings, name)} must be True or False, not {value!r}")


def check_choice(settings: object, name: str, choices: Collection[str]) -> None:
    check_among(getattr(settings, name), choices, label(settings, name))


def check_among(value: object, choices: Collection[str], subject: str) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{subject} cannot be {value!r}; {suggestion(value, choices)}")


def label(settings: object, name: str) -> str:
    return f"{type(settings).__name__}'s {name}"


def _check_range(settings: object, name: str, kind: type, noun: str, low: float, high: float) -> None:
    value = getattr(settings, name)
    bounds = f"of at least {low:,}" if high == inf else f"from {low:,} to {high:,}"
    message = f"{label(settings, name)} must be {noun} {bounds}, not {value!r}"
    if isinstance(value, bool) or not isinstance(value, kind):
        raise TypeError(message)
    if not low <= getattr(settings, name) <= high:
        raise ValueError(message)
