"""How far beyond its training rows a formula is taken without a warning."""

import sys
import warnings
from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sggp.io.arrays import check_finite

Range = tuple[float, float]
FarRows = dict[str, NDArray[np.bool_]]  # by what a message calls the column

FINITE: Range = (-sys.float_info.max, sys.float_info.max)

_SPANS = 0.5  # of the training values, that a row may lie beyond them
_TAILS = 10.0  # likewise, of the distance that the last few cover


def trusted_range(values: NDArray[np.float64]) -> Range:
    """The values' range with a margin, which is wider at a long tail: there, new records are ordinary."""
    depth = min(max(len(values) // 10, 1), 5, len(values) - 1)
    places = [0, depth, len(values) - 1 - depth, len(values) - 1]
    low, near_low, near_high, high = np.partition(values, places)[places].tolist()
    margin = _SPANS * (high - low)
    below, above = max(margin, _TAILS * (near_low - low)), max(margin, _TAILS * (high - near_high))
    return max(low - below, FINITE[0]), min(high + above, FINITE[1])


def far_rows(columns: Mapping[str, NDArray[np.float64]], bounds: NDArray[np.float64]) -> FarRows:
    """For each column that leaves its bounds, the rows in which it does. Refuses values that are not finite."""
    far = {}
    for (name, values), (low, high) in zip(columns.items(), bounds, strict=True):
        check_finite(values, name)
        if (rows := (values < low) | (values > high)).any():
            far[name] = rows
    return far


def warn_of_doubtful_rows(values: NDArray[np.float64], far: FarRows) -> None:
    if message := doubtful_rows(values, far, range(len(values))):
        warnings.warn(message, RuntimeWarning, stacklevel=3)


def doubtful_rows(values: NDArray[np.float64], far: FarRows, numbers: Any) -> str | None:
    """Counts the rows that are far out or have no finite prediction. `values` may be rows by targets."""
    finite = np.isfinite(values)
    if finite.all() and not far:
        return None
    undefined = ~finite.reshape(len(values), -1).all(axis=1)
    distant = reduce(np.logical_or, far.values(), np.zeros(len(values), bool))
    reasons = {
        f"far outside the training range of {', '.join(list(far)[:5])}{', ...' * (len(far) > 5)}": distant,
        "outside the domain of the formula, with predictions that are NaN or infinite": undefined,
    }
    counts = {reason: count for reason, rows in reasons.items() if (count := np.count_nonzero(rows))}
    told = [f"{reason} ({count:,})" if len(counts) > 1 else reason for reason, count in counts.items()]
    rows = np.flatnonzero(distant | undefined)
    return f"{len(rows):,} of {len(values):,} rows, the first being row {numbers[rows[0]]}, are {' or '.join(told)}"
