"""Rows in the order of time, and what a formula's errors on them say."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sggp._core import evaluation
from sggp._core.trees import Formula, Trees, pack
from sggp.search.modelling.sample import Array
from sggp.search.steering.losses import Loss, spread

_ROUNDING = 1e-11  # a relative error that counts as none
_HUBER, _OUTLYING, _GROSS = 1.345, 3.0, 10.0  # standard deviations
_MOST_CORRELATION = 0.9


class Stretch(NamedTuple):
    """Consecutive rows in coherent units."""

    X: Array
    y: Array
    weights: Array

    @property
    def size(self) -> int:
        return len(self.y)

    @property
    def data(self) -> evaluation.Data:
        return evaluation.Data(*self)

    @property
    def floor(self) -> float:
        """The weighted squared error that rounding accounts for."""
        return max(_ROUNDING**2 * float(self.weights @ (self.y * self.y)) / len(self.y), 1e-290)

    def last(self, count: int) -> Stretch:
        return self if count >= len(self.y) else Stretch(self.X[-count:], self.y[-count:], self.weights[-count:])

    def then(self, later: Stretch) -> Stretch:
        return Stretch(*map(np.concatenate, zip(self, later, strict=True)))

    def predict(self, formula: Formula) -> Array:
        return evaluation.predict(_packed(formula), evaluation.Data(self.X))[0]

    def without_glitches(self, formula: Formula) -> Stretch:
        """Without the rare rows whose error dwarfs the whole spread of the target."""
        low, high = np.quantile(self.y, [0.05, 0.95])
        glitches = np.abs(self.y - self.predict(formula)) > _GROSS * (high - low)
        glitches &= np.abs(self.y - (low + high) / 2) > _GROSS * (high - low)
        return Stretch(*(part[~glitches] for part in self)) if high > low and glitches.any() else self

    def residuals(self, predicted: Array) -> Array:
        """Times the roots of the weights. Where a prediction is not finite, it is huge."""
        return np.fmax(np.fmin((self.y - predicted) * np.sqrt(self.weights), 1e140), -1e140)


@lru_cache(8)
def _packed(formula: Formula) -> Trees:
    return pack([formula])


def error_of(residuals: Array, loss: Loss | None) -> float:
    """The mean square; under a robust loss, with each outlier counted as a mild one."""
    if loss is not None:
        residuals = np.minimum(np.abs(residuals), _OUTLYING * spread(residuals, residuals))
    return float(residuals @ residuals) / len(residuals)


def pulls(residuals: Array, noise: float, loss: Loss | None) -> Array:
    """Factors on the rows' weights with which one step of least squares stands in for the loss.

    Even under the squared loss, a gross error has little pull: it is a glitch, or else a matter for the alarm.
    """
    knee = (_GROSS if loss is None else _HUBER if loss.kind == "huber" else 0.3) * noise**0.5
    return (knee / np.maximum(np.abs(residuals), knee)) ** (2 if loss is None else 1)


def correlation_of(residuals: Array) -> float:
    """Of each residual with the next, less what chance would give."""
    centred = residuals - residuals.mean()
    raw = float(centred[1:] @ centred[:-1]) / max(float(centred @ centred), 1e-300)
    return min(raw, _MOST_CORRELATION) if raw > 2 / len(residuals) ** 0.5 else 0.0


def independent(rows: float, correlation: float) -> float:
    """The number of independent rows that would carry as much evidence."""
    return rows * (1 - correlation) / (1 + correlation)
