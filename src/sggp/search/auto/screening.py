"""Tells, without a formula, whether some values depend on the columns, and on which."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sggp.search.modelling.sample import Array

MOST_COLUMNS = 10


class Screen:
    def __init__(self, X: Array) -> None:
        self.varying = np.flatnonzero(X.min(axis=0) < X.max(axis=0))
        self.bins = int(np.clip(len(X) // 30, 2, 8))
        self._ranked = np.array([_ranks(X[:, j]) for j in self.varying]).reshape(-1, len(X))
        self.binned = (self._ranked * self.bins).astype(np.intp)

    def dependence(self, values: Array) -> Array:
        """How far the level or the spread of `values` differs along each varying column; about 1 where it does not."""
        cells = (self.binned + self.bins * np.arange(len(self.binned))[:, None]).ravel()
        counts = np.maximum(np.bincount(cells, minlength=self.bins * len(self.binned)), 1)
        total = np.zeros(len(self.binned))
        for signal in (_ranks(values), _ranks(np.abs(values - np.median(values)))):
            signal = (signal - signal.mean()) / (signal.std() or 1.0)
            sums = np.bincount(cells, np.tile(signal, len(self.binned)), len(counts))
            total += (sums * sums / counts).reshape(-1, self.bins).sum(axis=1)
        return total / (2 * self.bins - 2)

    def is_smooth(self, values: Array) -> bool:
        """Whether neighbouring rows have clearly more similar values than noise would give them."""
        signal = _ranks(values) - 0.5
        return bool(signal @ signal[self._neighbours] > 5 * (signal @ signal) / np.sqrt(len(signal)))

    @cached_property
    def _neighbours(self) -> NDArray[np.intp]:
        points = self._ranked - self._ranked.mean(axis=1, keepdims=True)
        squares = (points * points).sum(axis=0)
        distances = squares - 2 * points.T @ points
        np.fill_diagonal(distances, np.inf)
        return distances.argmin(axis=1)

    def columns(self, kept: set[int], residual: Array, extra: int, rng: np.random.Generator) -> tuple[int, ...]:
        """Those in `kept`, and `extra` more that the residual seems to depend on."""
        merits = np.log(self.dependence(residual) + 0.1) + 0.15 * rng.gumbel(size=len(self.varying))
        others = [j for j in self.varying[np.argsort(-merits)].tolist() if j not in kept][:extra]
        return tuple(sorted([*others, *rng.permutation(sorted(kept))[: MOST_COLUMNS + 2 - len(others)].tolist()]))


def _ranks(values: Array) -> Array:
    """From 0 to below 1; equal values have equal ranks."""
    return np.searchsorted(np.sort(values), values) / len(values)
