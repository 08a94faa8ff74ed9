"""Rows in the order of time, and what a formula's errors on them say."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sggp._core import evaluation
from sggp._core.trees import Formula, pack
from sggp.search.modelling.sample import Array
from sggp.search.steering.losses import Loss, spread

_ROUNDING = 1e-11  # a relative error that counts as none
_HUBER, _OUTLYING = 1.345, 3.0  # standard deviations
_MOST_CORRELATION = 0.9


class Stretch(NamedTuple):
    """Consecutive rows in coherent units."""

    X: Array
    y: Array
    weights: Array

    @property
    def count(self) -> int:
        return len(self.y)

    @property
    def data(self) -> evaluation.Data:
        return evaluation.Data(*self)

    @property
    def floor(self) -> float:
        """The weighted squared error that rounding accounts for."""
        return max(_ROUNDING**2 * float(self.weights @ (self.y * self.y)) / len(self.y), 1e-290)

    def last(self, count: int) -> Stretch:
        return Stretch(self.X[-count:], self.y[-count:], self.weights[-count:])

    def then(self, later: Stretch) -> Stretch:
        return Stretch(*map(np.concatenate, zip(self, later, strict=True)))

    def predict(self, formula: Formula) -> Array:
        return evaluation.predict(pack([formula]), evaluation.Data(self.X))[0]

    def residuals(self, predicted: Array) -> Array:
        """Times the roots of the weights. Where a prediction is not finite, it is huge."""
        return np.fmax(np.fmin((self.y - predicted) * np.sqrt(self.weights), 1e140), -1e140)


def error_of(residuals: Array, loss: Loss | None) -> float:
    """The mean square; under a robust loss, with each outlier counted as a mild one."""
    if loss is not None:
        residuals = np.minimum(np.abs(residuals), _OUTLYING * spread(residuals, residuals))
    return float(residuals @ residuals) / len(residuals)


def pulls(residuals: Array, noise: float, loss: Loss | None) -> Array:
    """Factors on the rows' weights with which one step of least squares stands in for the loss."""
    if loss is None:
        return np.ones(len(residuals))
    knee = (_HUBER if loss.kind == "huber" else 0.3) * noise**0.5
    return knee / np.maximum(np.abs(residuals), knee)


def correlation_of(residuals: Array) -> float:
    """Of each residual with the next, less what chance would give."""
    centred = residuals - residuals.mean()
    raw = float(centred[1:] @ centred[:-1]) / max(float(centred @ centred), 1e-300)
    return min(raw, _MOST_CORRELATION) if raw > 2 / len(residuals) ** 0.5 else 0.0


def independent(rows: float, correlation: float) -> float:
    """The number of independent rows that would carry as much evidence."""
    return rows * (1 - correlation) / (1 + correlation)
