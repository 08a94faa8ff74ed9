"""Follows the constants of one formula with Kalman filters that forget at different rates."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from sggp._core import evaluation
from sggp._core.trees import Formula, pack
from sggp.search.modelling.sample import Array
from sggp.search.steering.losses import Loss
from sggp.search.tracking.stream import Stretch, correlation_of, error_of, independent, pulls

# Each filter remembers about so many rows: for the formula's level, and for all its constants.
_LEVEL_ROWS, _ALL_ROWS = np.array([*product((math.inf, 300, 50, 8), (math.inf, 3000, 400, 60, 10))]).T
_PRIOR = 300 / (300 + 2000 / _LEVEL_ROWS + 20_000 / _ALL_ROWS)  # a filter that forgets fast must earn its share
FILTERS = len(_ALL_ROWS)
_RIDGE = 1.0  # keeps constants from wandering in directions that the rows hardly probe
_UNDEFINED = 1e270  # an error that only rows without a finite prediction give
_REPLAYED_BATCHES = 32
_STEPS, _STEP_ROWS = 3, 2  # a batch is learned in up to so many steps, so that its end counts most
_RECORD_BATCHES, _RECORD_ROWS = 33, 200  # a filter is judged on whichever is more


@dataclass(frozen=True)
class Follower:
    """The formula's constants are the mean of the filters', weighted by how well each has predicted."""

    formula: Formula
    basis: Array  # constants by coordinates: a step of 1 in a coordinate moves the predictions by about 1
    drift: Array  # the shape of the coordinates' random walk
    level: Array  # the direction that moves all predictions alike
    unit: float  # a usual weight
    offsets: Array  # filters by coordinates, from the formula's constants
    covariances: Array
    losses: Array  # of each filter on rows that it had not seen, fading
    evidence: float  # the independent rows behind `losses`
    correlation: float  # of successive errors

    @classmethod
    def replayed(cls, formula: Formula, rows: Stretch, loss: Loss | None) -> tuple[Follower, float]:
        """After following a formula that was fitted to these rows through them; and its error on the way."""
        predicted, slopes = _linearised(formula, rows)
        basis, unit = _basis(slopes), float(rows.weights.mean())
        residuals, slopes = rows.residuals(predicted), slopes @ basis
        drift = np.linalg.inv(slopes.T @ slopes / rows.size + _RIDGE * np.eye(len(basis))).astype(float)
        level = drift @ slopes.mean(axis=0)
        start = np.zeros((FILTERS, len(basis))), np.tile(drift, (FILTERS, 1, 1)), np.zeros(FILTERS)
        follower = cls(formula, basis, drift, level, unit, *start, 0.0, correlation_of(residuals))
        slopes *= np.sqrt(rows.weights)[:, None]
        factors, errors = pulls(residuals, max(error_of(residuals, loss), rows.floor), loss), []
        for part in _parts(rows.size, min(_REPLAYED_BATCHES, rows.size // 4)):
            errors.append(residuals[part] - slopes[part] @ (follower.shares @ follower.offsets))
            follower = follower._filtered(residuals[part], slopes[part], factors[part], 1)
        on_the_way = np.concatenate(errors)
        return replace(follower, correlation=correlation_of(on_the_way)), error_of(on_the_way, loss)

    @property
    def shares(self) -> Array:
        logs = np.log(self.losses + 1e-300)
        odds = _PRIOR * np.exp(self.evidence / 2 * (logs.min() - logs))
        return odds / odds.sum()

    @property
    def window(self) -> float:
        """About how many rows the constants rest on."""
        return 1 / max(float(self.shares @ (1 / _ALL_ROWS)), 1e-18)

    def learned(self, batch: Stretch, noise: float, loss: Loss | None) -> Follower:
        """With the filters advanced. `moved` then gives the formula their constants."""
        predicted, slopes = _linearised(self.formula, batch)
        if not np.isfinite(predicted).all():
            return self
        residuals, slopes = batch.residuals(predicted), slopes @ self.basis * np.sqrt(batch.weights)[:, None]
        return self._filtered(residuals, slopes, pulls(residuals, noise, loss), min(_STEPS, batch.size // _STEP_ROWS))

    def moved(self, latest: Stretch, loss: Loss | None) -> Follower:
        """The filters see the formula to first order, so a move that does worse than they foresee is shortened."""
        step, trees = self.shares @ self.offsets, pack([self.formula] * 4)
        fitted, shares = trees.nodes["fitted"] != 0, np.array([0, 1, 0.3, 0.05])
        trees.nodes["value"][fitted] += np.outer(shares, self.basis @ step).ravel()
        values = evaluation.predict(trees, evaluation.Data(latest.X))
        errors = [error_of(latest.residuals(own), loss) for own in values]
        foreseen = error_of(latest.residuals(values[0] + (values[3] - values[0]) / shares[3]), loss)
        best = 1 if errors[1] <= 1.1 * foreseen < _UNDEFINED else int(np.argmin(errors))
        return replace(self, formula=trees.formula(best), offsets=self.offsets - shares[best] * step)

    def _filtered(self, residuals: Array, slopes: Array, factors: Array, steps: int) -> Follower:
        rows, offsets, covariances = len(residuals), self.offsets, self.covariances
        kept = 1 - min(1 / _RECORD_BATCHES, rows / _RECORD_ROWS)
        losses = kept * self.losses + (residuals - offsets @ slopes.T) ** 2 @ factors / self.unit
        walks = self.drift / _ALL_ROWS[:, None, None] ** 2
        walks += np.outer(self.level, self.level) / _LEVEL_ROWS[:, None, None] ** 2
        for part in _parts(rows, steps):
            own, pulled = slopes[part], slopes[part] * (factors[part, None] / self.unit)
            prior = covariances + len(own) * walks
            covariances = np.linalg.solve(np.eye(len(self.level)) + prior @ (own.T @ pulled), prior)
            covariances = (covariances + covariances.transpose(0, 2, 1)) / 2
            offsets = offsets + (covariances @ ((residuals[part] - offsets @ own.T) @ pulled)[:, :, None])[:, :, 0]
        if not np.isfinite(offsets.sum() + covariances.sum() + losses.sum()):
            return self
        evidence = kept * self.evidence + independent(rows, self.correlation)
        return replace(self, offsets=offsets, covariances=covariances, losses=losses, evidence=evidence)


def _parts(rows: int, count: int) -> list[slice]:
    count = max(count, 1)
    return [slice(rows * k // count, rows * (k + 1) // count) for k in range(count)]


def _linearised(formula: Formula, rows: Stretch) -> tuple[Array, Array]:
    """The predictions, and rows by constants of their derivatives."""
    trees = pack([formula])
    values, slopes = evaluation.sensitivities(trees, 0, evaluation.Data(rows.X))
    slopes = slopes[trees.nodes["fitted"] != 0].T
    return values[-1], np.where(np.abs(slopes) < 1e140, slopes, 0.0)


def _basis(slopes: Array) -> Array:
    """Scales each constant's effect; and if one constant is an offset, lets it take the others' mean effects."""
    means, sizes = slopes.mean(axis=0), np.sqrt(np.square(slopes).mean(axis=0))
    basis, spreads = np.eye(len(means)), slopes.std(axis=0)
    flat = spreads <= 1e-9 * sizes
    for offset in np.flatnonzero(flat & (sizes > 0))[:1]:
        basis[offset] -= np.where(flat, 0, means / means[offset])
        sizes = np.where(flat, sizes, spreads)
    return basis / np.where(sizes > 0, sizes, np.inf)
