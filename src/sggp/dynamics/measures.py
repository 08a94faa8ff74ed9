"""What is measured of a population in one generation."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sggp._core import analysis
from sggp._core.evaluation import Data, Scores, score, sensitivities
from sggp._core.trees import Trees
from sggp._core.workers import Workers
from sggp.dynamics.problem import Array
from sggp.dynamics.rows import SHUFFLES, Rows
from sggp.search.alps import LayeredState
from sggp.search.protocol import State

Indices = NDArray[np.int64]

BATCH_NODES = 16_000  # copies of this many stay in the cache until they are scored
INTRON_TOLERANCE = 1e-6  # of the standard deviation of a tree's values
INTRON_TREES = 32
TIE = 1e-12  # of R²


def r_squared(mse: Array, data: Data) -> Array:
    """Worse than the mean, or not finite, counts as 0. It is NaN if the target does not vary."""
    if np.ptp(data.y) == 0:
        return np.full(len(mse), np.nan)
    with np.errstate(over="ignore"):
        return np.fmax(1 - mse / data.y.var(), 0)


@dataclass
class Census:
    """A generation's population on the rows of its epoch. Work that several measures share is done once.

    The members are scored anew, since the search's own errors may be of an earlier epoch.
    """

    state: State
    rows: Rows
    workers: Workers

    def quality(self) -> Array:
        """The best member's R², and the mean."""
        return self._best_and_mean(self._quality)

    def test_quality(self) -> Array:
        """As `quality`, for the same best member. Nothing is fitted to the test rows."""
        models, test = self.state.population, self.rows.test
        if test is None:
            return np.full(2, np.nan)
        if self.state.scaled:
            models = analysis.with_scaling(models, self._scores.slope, self._scores.offset)
        return self._best_and_mean(r_squared(score(models, test, self.workers).mse, test))

    def frequencies(self) -> Array:
        """By variable, its share of all the leaves that name a variable."""
        totals = self._counts.sum(axis=0)
        return totals / max(totals.sum(), 1)

    def impacts(self) -> Array:
        """By variable, what shuffling it takes from the members' squared correlation, as a mean over them."""
        members, columns = np.nonzero(self._counts)
        totals = np.bincount(columns, self._losses(members, columns, shuffles=1), self._counts.shape[1])
        return totals / len(self._counts)

    def best_impacts(self) -> Array:
        """By variable, the best member's impact, as a mean over several shuffles."""
        impacts = np.zeros(self._counts.shape[1])
        used = np.flatnonzero(self._counts[self._best])
        if len(used):
            shuffles, columns = np.indices((SHUFFLES, len(used))).reshape(2, -1)
            losses = self._losses(np.full(len(columns), self._best), used[columns], shuffles + 1)
            impacts[used] = losses.reshape(SHUFFLES, -1).mean(axis=0)
        return impacts

    def sizes(self) -> Array:
        """In nodes: the best member's, the mean and the largest. Then the mean depth."""
        sizes = self.state.population.sizes
        return np.array([sizes[self._best], sizes.mean(), sizes.max(), analysis.depths(self.state.population).mean()])

    def introns(self) -> Array:
        """The share of nodes that do nothing, in the best member and in a sample of the members that are finite."""
        population, finite = self.state.population, np.flatnonzero(np.isfinite(self._scores.mse))
        if not len(finite):
            return np.full(2, np.nan)
        rng = np.random.default_rng([self.rows.seed, self.state.generation])
        members = np.append(self._best, rng.choice(finite, min(INTRON_TREES, len(finite)), replace=False))
        sizes = population.sizes[members]
        idle = sizes - [
            analysis.effective_size(population, t, *sensitivities(population, t, self.rows.few), INTRON_TOLERANCE)
            for t in members
        ]
        return np.array([idle[0] / sizes[0], idle[1:].sum() / sizes[1:].sum()])

    def diversity(self) -> Array:
        """The shares that are distinct: of the trees' shapes, of their subtrees' shapes, and of their qualities."""
        hashes = analysis.shape_hashes(self.state.population)
        roots = hashes[self.state.population.starts[1:] - 1]
        return np.array([_distinct_share(values) for values in (roots, hashes, self._quality.round(9))])

    def layers(self) -> Array:
        """A row per occupied layer: its number, members, mean and greatest age, and best and mean quality."""
        if not isinstance(self.state, LayeredState):
            return np.empty(0)
        layers, ages, rows = self.state.layers, self.state.ages, []
        for layer in np.unique(layers):
            age, quality = ages[layers == layer], self._quality[layers == layer]
            rows.append([layer, len(age), age.mean(), age.max(), quality.max(), quality.mean()])
        return np.array(rows)

    def best_model(self) -> Trees:
        """The best tree, with the slope and offset that the search judged it by."""
        tree, best = self.state.population.take([self._best]), slice(self._best, self._best + 1)
        if not self.state.scaled or self._scores.mse[self._best] == np.inf:
            return tree
        return analysis.with_scaling(tree, self._scores.slope[best], self._scores.offset[best])

    @cached_property
    def _scores(self) -> Scores:
        return score(self.state.population, self.rows.train, self.workers, scaled=self.state.scaled)

    @cached_property
    def _quality(self) -> Array:
        return r_squared(self._scores.mse, self.rows.train)

    @cached_property
    def _best(self) -> int:
        """The fittest member; of those equal but for rounding, the shortest."""
        mse = self._scores.mse
        tied = np.flatnonzero(mse <= mse.min() + TIE * self.rows.train.y.var())
        return int(tied[self.state.population.sizes[tied].argmin()])

    @cached_property
    def _counts(self) -> NDArray[np.int32]:
        return analysis.variable_counts(self.state.population, self.rows.train.X.shape[1])

    @cached_property
    def _unshuffled(self) -> Array:
        """Each member's squared correlation with the target, on the rows that impacts are measured on."""
        if self.state.scaled and len(self.rows.shuffled.y) == len(self.rows.train.y):
            return self._quality
        return r_squared(self._impact_errors(self.state.population), self.rows.shuffled)

    def _impact_errors(self, trees: Trees) -> Array:
        return score(trees, self.rows.shuffled, self.workers, scaled=True).mse

    def _losses(self, members: Indices, columns: Indices, shuffles: Indices | int) -> Array:
        """What each member loses when its entry of `columns` is read from a shuffled copy."""
        population, substitutes = self.state.population, columns + shuffles * self._counts.shape[1]
        mse, step = np.empty(len(members)), 1 + BATCH_NODES * len(population) // len(population.nodes)
        for first in range(0, len(members), step):
            batch = slice(first, first + step)
            copies = analysis.redirected(population, members[batch], columns[batch], substitutes[batch])
            mse[batch] = self._impact_errors(copies)
        return self._unshuffled[members] - r_squared(mse, self.rows.shuffled)

    def _best_and_mean(self, values: Array) -> Array:
        return np.array([values[self._best], values.mean()])


def _distinct_share(values: NDArray[np.generic]) -> float:
    ordered = np.sort(values)
    return float((1 + np.count_nonzero(ordered[1:] != ordered[:-1])) / len(values))
