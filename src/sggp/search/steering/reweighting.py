"""Searches under another loss: least squares in phases, between which rows are set aside or weighted anew."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sggp._core import evaluation
from sggp._core.trees import Formula
from sggp.search.finish import front_through
from sggp.search.modelling.sample import ROUNDING, Array, Sample, some_rows
from sggp.search.protocol import Task
from sggp.search.steering import losses
from sggp.search.steering.judging import Front, allowed, as_fit, candidates, sample_of, shortlist
from sggp.search.steering.losses import Loss, values
from sggp.search.steering.phases import Judged, Phase

_FEWEST_ROWS = 8  # from which any can be told to be outliers
_NEIGHBOURS = 7
_TRUSTED = 0.7  # the share of rows that a phase keeps when it has little to go on
_NEAR_BEST = 1.25  # times the lowest absolute loss, past which a formula only looks good by ignoring real structure
_FITTED_ROWS = 20_000
_LATE_CELLS = 2_000_000  # rows times entries, once the time is up


@dataclass(frozen=True)
class Reweighting:
    """Setting a good row aside costs a search little, while one outlier hides an exact law from it."""

    loss: Loss
    cycle: int = 3

    def phase(self, number: int, pool: Sequence[Judged], task: Task) -> Phase:
        data, kind = task.data, number % self.cycle
        predicted = values(pool[0].formula, data) if pool else np.full(len(data.y), math.nan)
        if not np.isfinite(predicted).all():
            data = _kept(data, _like_neighbours(data)) if self.loss.robust or number else data
        elif not self.loss.robust and kind != 2:
            data = self._weighted(data, predicted)
        elif kind == 0:
            data = _kept(data, _like_neighbours(data) if number % 2 == 0 else np.ones(len(data.y), bool), predicted)
        else:
            errors, _ = losses.standardised(data.y, predicted, data.weights)
            trusted = errors <= np.quantile(errors, _TRUSTED if kind == 1 else 1)
            data = _kept(data, trusted & losses.inliers(data.y, predicted, data.weights))
        guesses = (*task.guesses, *(entry.formula for entry in pool))
        return Phase(replace(task, data=data, loss=None, guesses=guesses), list, data)

    def judged(self, formulas: Sequence[Formula], task: Task) -> list[Judged]:
        sample, formulas = sample_of(task), list(dict.fromkeys(formulas))
        if task.template is not None:
            formulas = [formula for formula in formulas if task.template.split(formula)]
        steadied = [_steadied(formula, sample, task) for formula in formulas]
        if self.loss.robust:
            errors = [self.loss.on(sample.data, values(formula, sample.data)) for formula in steadied]
            near = [
                f for f, error in zip(steadied, errors, strict=True) if error <= _NEAR_BEST * min(errors) < math.inf
            ]
            best = shortlist([_by_likelihood(formula, sample) for formula in near], task)[:1]
            others = shortlist([_by_likelihood(formula, sample) for formula in steadied], task)
            return best + [entry for entry in others if entry not in best]
        entries = shortlist([self._by_loss(formula, sample) for formula in [*formulas, *steadied]], task)
        refined = [self._by_loss(self.loss.fitted(entry.formula, sample.data), sample) for entry in entries[:3]]
        return shortlist([*entries, *refined], task)

    def finished(
        self, formulas: Sequence[Formula], task: Task, deadline: float, finish: Callable[[list[Formula], Task], Front]
    ) -> tuple[Front, Loss]:
        """Formulas are simplified by least squares on the rows that suit it, and then fitted to the loss itself."""
        sample, late = sample_of(task), time.monotonic() > deadline
        data = _kept(task.data, some_rows(len(task.data.y), _FITTED_ROWS, np.random.default_rng(0)))
        pool = self.judged(self._best_few(formulas, sample) if late else formulas, task)
        predicted = values(pool[0].formula, data) if pool else np.full(len(data.y), np.median(data.y))
        views = [_kept(data, losses.inliers(data.y, predicted, data.weights))]
        views += [] if self.loss.robust else [self._weighted(data, predicted)]
        formulas = [*(entry.formula for entry in pool), *formulas]
        fronts = [finish(formulas, replace(task, data=view, loss=None)) for view in views]

        loss = self.loss.scaled_to(data, values(fronts[0][1].formula, data))

        def fitted(formula: Formula, chosen: bool) -> Formula:
            exact = _by_likelihood(formula, sample).exact
            if exact or (time.monotonic() > deadline and not (chosen and loss.robust)):
                return formula
            found = loss.fitted(formula, data if chosen else sample.data, 25 if chosen else 8)
            return found if allowed([found], task)[0] else formula

        choices = [fitted(choice.formula, True) for _, choice in fronts]
        others = [fitted(entry.formula, False) for front, choice in fronts for entry in front if entry is not choice]
        if late:  # each entry costs several passes over all rows
            others = others[: _LATE_CELLS // len(task.data.y)]
        found = candidates([*choices, *others], task)
        # The front is worked out on stand-ins whose error is the loss.
        real = {replace(c, mse=loss.on(task.data, values(c.formula, task.data))): c for c in found if c.mse < math.inf}
        ranked = [entry for entry in real if entry.mse < math.inf]
        if not ranked:
            raise ValueError("no formula was found whose loss is finite")
        contenders = [entry for entry in ranked if entry.formula in choices]
        if not loss.robust or not contenders:
            contenders.append(min(ranked, key=lambda entry: self._by_loss(entry.formula, sample).score))
        choice = min(contenders, key=lambda entry: (entry.mse, entry.complexity))
        return ([real[entry] for entry in front_through(choice, ranked, -math.inf)], real[choice]), loss

    def _best_few(self, formulas: Sequence[Formula], sample: Sample) -> list[Formula]:
        return sorted(formulas, key=lambda formula: self._by_loss(formula, sample).score)[:4]

    def _by_loss(self, formula: Formula, sample: Sample) -> Judged:
        predicted = values(formula, sample.data)
        fit = as_fit(formula, float(np.mean((predicted - sample.y) ** 2)), sample)
        score = sample.score(fit._replace(loss=self.loss.excess(sample.data, predicted)))
        return Judged(formula, score, sample.exact(fit))

    def _weighted(self, data: evaluation.Data, predicted: Array) -> evaluation.Data:
        weights = self.loss.weights(data, predicted)
        return data if weights is None else evaluation.Data(data.X, data.y, weights)


def _steadied(formula: Formula, sample: Sample, task: Task) -> Formula:
    found = losses.reweighted(formula, sample.data, losses.cauchy, 8)
    return found if allowed([found], task)[0] else formula


def _by_likelihood(formula: Formula, sample: Sample) -> Judged:
    """Under noise with heavy tails, where a gross outlier costs every formula about the same."""
    errors, noise = losses.standardised(sample.y, values(formula, sample.data), sample.weights)
    if not np.isfinite(errors).all():
        return Judged(formula, math.inf, False)
    typical = noise**2 * math.exp(-3 * float(np.mean(np.log(losses.cauchy(errors, noise)))))
    fit = as_fit(formula, typical, sample)
    met = errors <= 10 * ROUNDING * np.abs(sample.y).mean()
    exact = met.mean() > 0.6 and met.sum() > 2 * fit.model.constants + 4 and bool(np.ptp(sample.y[met]) or met.all())
    return Judged(formula, sample.score(fit), exact)


def _kept(data: evaluation.Data, rows: NDArray[np.bool_ | np.intp], predicted: Array | None = None) -> evaluation.Data:
    """Some rows of a table that has enough. Given predictions, each is weighted as Huber's loss would."""
    weights = data.weights
    if predicted is not None:
        errors, noise = losses.standardised(data.y, predicted, weights)
        weights = noise / np.maximum(errors, noise) * (1 if weights is None else weights)
    if len(data.y) < _FEWEST_ROWS:
        return data
    return evaluation.Data(data.X[rows], data.y[rows], None if weights is None else weights[rows])


def _like_neighbours(data: evaluation.Data) -> NDArray[np.bool_]:
    """The rows whose target is nearest to the median of the rows around them."""
    from scipy.spatial import KDTree

    if len(data.y) < _FEWEST_ROWS:
        return np.ones(len(data.y), bool)
    ranks = np.argsort(np.argsort(data.X, axis=0, kind="stable"), axis=0) * (np.ptp(data.X, axis=0) > 0)
    order = np.argsort(np.argsort(data.y, kind="stable")) - len(data.y) / 2
    # In many columns no row is near another, so only those that the target follows most closely count.
    ranks = ranks[:, np.argsort(-np.abs(order @ ranks), kind="stable")[:5]]
    around = data.y[KDTree(ranks).query(ranks, _NEIGHBOURS)[1]]
    distances = np.abs(data.y - np.median(around, axis=1))
    return distances <= np.quantile(distances, _TRUSTED)
