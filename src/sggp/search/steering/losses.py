"""Losses other than the squared error, and fitting a formula's constants to them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sggp._core import evaluation
from sggp._core.trees import Formula, pack
from sggp.language.measures import Measure
from sggp.language.operators import suggestion
from sggp.search.modelling.sample import ROUNDING, Array

NAMES = ("squared", "huber", "absolute")

_MAD = 1.4826  # standard deviations of normal noise in its median absolute value
_HUBER, _CAUCHY = 1.345, 2.385  # standard deviations at which each keeps 95% of least squares' efficiency
_OUTLYING = 4.0  # standard deviations
_CALLS = 120  # of a user's function, for each constant that is fitted to it


@dataclass(frozen=True)
class Loss:
    """Call it with the target and the predictions in the target's own unit."""

    kind: str | Callable[[Array, Array], Any]
    target: Measure | None = None
    delta: float = 0.0  # below which an error counts by its square, in the target's own unit

    @classmethod
    def read(cls, loss: Any, target: Measure | None) -> Loss | None:
        """None for the squared error."""
        if isinstance(loss, str) and loss not in NAMES:
            raise ValueError(f"unknown loss {loss!r}; {suggestion(loss, NAMES)}")
        if not isinstance(loss, str) and not callable(loss):
            raise TypeError(f"loss must be one of {list(NAMES)} or a function of (y, predicted), not {loss!r}")
        return None if loss == "squared" else cls(loss, target)

    @property
    def robust(self) -> bool:
        return isinstance(self.kind, str)

    def __call__(self, y: Array, predicted: Array, weights: Array | None = None) -> float:
        if not np.isfinite(predicted).all():
            return math.inf
        losses = self._of_rows(y, predicted)
        mean = float(np.average(losses, weights=weights) if losses.ndim else losses)
        return mean if math.isfinite(mean) else math.inf

    def inliers(self, y: Array, predicted: Array, weights: Array | None = None) -> NDArray[np.bool_]:
        """The rows that are not outliers; under a user's function, all of them."""
        return inliers(y, predicted, weights) if self.robust else np.ones(len(y), bool)

    def on(self, data: evaluation.Data, predicted: Array) -> float:
        """On coherent values, as are all that follow."""
        return self(self._given(data.y), self._given(predicted), data.weights)

    def excess(self, data: evaluation.Data, predicted: Array) -> float:
        """Over the loss of predictions that are right but for rounding."""
        perfect, rounded = self.on(data, data.y), self.on(data, data.y + ROUNDING * np.abs(data.y).mean())
        if perfect == math.inf:
            return max(self.on(data, predicted), 1e-300)
        return max(self.on(data, predicted) - perfect, abs(rounded - perfect), 1e-300)

    def scaled_to(self, data: evaluation.Data, predicted: Array) -> Loss:
        """Huber's loss with its `delta` set from the noise that these predictions leave."""
        noise = _MAD * float(np.median(np.abs(self._given(data.y) - self._given(predicted))))
        return replace(self, delta=_HUBER * noise) if self.kind == "huber" else self

    def weights(self, data: evaluation.Data, predicted: Array) -> Array | None:
        """With which squared errors stand in for a user's function near these predictions, if it is one of rows."""
        errors = predicted - data.y
        errors = np.copysign(np.maximum(np.abs(errors), spread(data.y, errors)), errors)
        y = self._given(data.y)
        weights = self._of_rows(y, self._given(data.y + errors)) - self._of_rows(y, y)
        if not weights.ndim:
            return None
        weights = weights / (errors / np.abs(errors).max()) ** 2 * (1 if data.weights is None else data.weights)
        usable = np.isfinite(weights).all() and weights.max() > 0
        return np.maximum(weights / weights.max(), 1e-30) if usable else None

    def fitted(self, formula: Formula, data: evaluation.Data, rounds: int = 25) -> Formula:
        """With the constants that lower the loss, from where they stand."""
        if self.robust:
            delta = self.delta * (self.target.scale if self.target else 1)
            found = reweighted(
                formula, data, lambda errors, noise: noise / np.maximum(errors, delta or 1e-6 * noise), rounds
            )
        else:
            found = self._simplex(formula, data)
        return min(formula, found, key=lambda own: self.on(data, values(own, data)))

    def _simplex(self, formula: Formula, data: evaluation.Data) -> Formula:
        from scipy.optimize import minimize

        tree = pack([formula])
        fitted = np.flatnonzero(tree.nodes["fitted"])
        if not len(fitted):
            return formula
        # Along these directions the predictions move by about the present error, each in a way of its own.
        start, (own, slopes) = tree.nodes["value"][fitted], evaluation.sensitivities(tree, 0, data)
        sizes = np.linalg.norm(slopes[fitted], axis=1)
        if not (np.isfinite(sizes).all() and sizes.all()):
            return formula
        directions, strengths, _ = np.linalg.svd(slopes[fitted] / sizes[:, None], full_matrices=False)
        useful = strengths > 1e-8
        steps = directions[:, useful] / strengths[useful] / sizes[:, None] * np.linalg.norm(own[-1] - data.y)

        def loss(point: Array) -> float:
            tree.nodes["value"][fitted] = start + steps @ point
            return self.on(data, evaluation.predict(tree, data)[0])

        count = steps.shape[1]
        simplex = np.vstack([np.zeros(count), 0.3 * np.eye(count)])
        options = {"initial_simplex": simplex, "maxfev": _CALLS * count, "xatol": 1e-5, "fatol": math.inf}
        loss(minimize(loss, simplex[0], method="Nelder-Mead", options=options | {"adaptive": count > 2}).x)
        return tree.formula(0)

    def _given(self, values: Array) -> Array:
        return np.array(values, float) if self.target is None else values / self.target.scale - self.target.offset

    def _of_rows(self, y: Array, predicted: Array) -> Array:
        """Each row's loss, or a single number from a user's function."""
        if isinstance(self.kind, str):
            errors = np.abs(y - predicted)
            within = np.minimum(errors, self.delta)
            return errors - within + (within * (within / self.delta) / 2 if self.delta else 0)
        result = self.kind(y, predicted)
        losses = np.asarray(result)
        if losses.dtype.kind not in "biuf" or losses.shape not in ((), y.shape):
            raise TypeError(f"the loss function must return a number, or one for each row, not {str(result)[:60]!r}")
        return losses.astype(float)


def values(formula: Formula, data: evaluation.Data) -> Array:
    return evaluation.predict(pack([formula]), data)[0]


def spread(y: Array, errors: Array) -> float:
    """The noise's standard deviation if most errors are noise, and never less than rounding."""
    return max(_MAD * float(np.median(np.abs(errors))), ROUNDING * float(np.abs(y).mean()), 1e-300)


def standardised(y: Array, predicted: Array, weights: Array | None) -> tuple[Array, float]:
    """The size of each error, given its row's weight, and the noise among them."""
    errors = np.abs(y - predicted) * (1 if weights is None else np.sqrt(weights / weights.mean()))
    return errors, spread(y, errors)


def inliers(y: Array, predicted: Array, weights: Array | None) -> NDArray[np.bool_]:
    errors, noise = standardised(y, predicted, weights)
    return ~(errors > _OUTLYING * noise)


def cauchy(errors: Array, noise: float) -> Array:
    """Weights under which a far outlier has no pull at all."""
    return 1 / (1 + np.minimum(errors / (_CAUCHY * noise), 1e30) ** 2)


def reweighted(formula: Formula, data: evaluation.Data, weigh: Callable[[Array, float], Array], rounds: int) -> Formula:
    """Least squares again and again, with weights from the sizes of the last errors and their spread."""
    tree = pack([formula])
    for _ in range(rounds if tree.nodes["fitted"].any() else 0):
        before, errors = tree.nodes["value"].copy(), np.abs(evaluation.predict(tree, data)[0] - data.y)
        if not np.isfinite(errors).all():
            break
        weights = weigh(errors, spread(data.y, errors)) * (1 if data.weights is None else data.weights)
        evaluation.fit_constants(tree, evaluation.Data(data.X, data.y, weights), iterations=3, tolerance=1e-6)
        if np.allclose(tree.nodes["value"], before, rtol=1e-13, atol=0):
            break
    return tree.formula(0)
