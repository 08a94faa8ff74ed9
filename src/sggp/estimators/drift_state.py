"""All that a `DriftRegressor` knows, as data that is replaced whole."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sggp._core import evaluation
from sggp._core.trees import Formula, pack
from sggp.estimators.settings import Settings
from sggp.io.arrays import as_vector, as_weights, column_labels, take_columns
from sggp.language.calls import columns_of
from sggp.language.constants import Constants, with_constants
from sggp.language.expression import Expression
from sggp.language.observations import Observations
from sggp.language.rules import length
from sggp.search.modelling.sample import Array
from sggp.search.tracking.state import Tracked, Turn
from sggp.search.tracking.stream import Stretch

CHANGE_COLUMNS = ["batch", "row", "time", "onset", "how", "before", "after", "gained", "lost"]
MOST_CHANGES = 1000
IMPACT_ROWS = 250
_NOTABLE = 0.02  # a change of impact
_LARGEST = 1e100  # of a value or a weight, which leaves room for products and squares


@dataclass(frozen=True)
class Schema:
    """The stream's columns and their units."""

    columns: tuple[str, ...]
    named: bool
    units: tuple[str | None, ...]
    target: str
    target_unit: str | None
    unit_constants: bool
    constants: Constants

    @classmethod
    def of(cls, X: Any, y: Any, settings: Settings) -> Schema:
        if (labels := column_labels(y)) is not None and len(labels) == 1:
            y = y[next(iter(labels.values()))]
        unit: Any = settings.target_unit
        seen = Observations(X, y, None, settings.units, unit, settings.unit_constants, constants=settings.constants)
        named = all(isinstance(label, str) for label in (column_labels(X) or {"": 0}).values())
        units, flag = tuple(seen.units.values()), bool(settings.unit_constants)
        return cls(seen.columns, named, units, seen.target, seen.target_unit, flag, settings.constants)

    @cached_property
    def observations(self) -> Observations:
        """Of one made-up row: only the names and the units count."""
        X, y = dict.fromkeys(self.columns, np.ones(1)), pd.Series([1.0], name=self.target)
        return Observations(X, y, None, self.units, self.target_unit, self.unit_constants, constants=self.constants)

    @property
    def target_scale(self) -> float:
        return 1.0 if self.observations.system is None else self.observations.system.target_scale

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "observations"}

    def table(self, X: Any) -> Array:
        return take_columns(X, self.columns, range(len(self.columns)), reader="DriftRegressor")

    def batch(self, X: Any, y: Any, sample_weight: Any) -> Stretch:
        """A checked copy of the rows of positive weight, in coherent units."""
        table, system = with_constants(self.table(X), self.observations.constants), self.observations.system
        target, weights = as_vector(y, "y", len(table)).astype(float), as_weights(sample_weight, len(table))
        if system is not None:
            table, target = system.convert_columns(table), system.convert_target(target)
        if max(np.abs(table).max(), np.abs(target).max(), 0 if weights is None else weights.max()) > _LARGEST:
            raise ValueError(f"the batch holds a value beyond {_LARGEST:g}, which is too large to be squared safely")
        if weights is None:
            return Stretch(np.array(table, order="C"), target, np.ones(len(target)))
        return Stretch(np.ascontiguousarray(table[weights > 0]), target[weights > 0], weights[weights > 0])

    def expression(self, formula: Formula) -> Expression:
        return self.observations.expression(formula, length(formula))


class Change(NamedTuple):
    batch: int  # counting from 0
    row: int  # the rows seen by then
    time: str | None
    onset: int | None  # the first row of the new regime, if it came abruptly
    how: str
    before: Formula
    after: Formula
    shifts: tuple[tuple[int, float], ...]  # of the impacts, by column

    @classmethod
    def of(cls, turn: Turn, after: Formula, X: Array, batch: int, rows: int, time: Any) -> Change:
        old, new = impacts(turn.before, X), impacts(after, X)
        shifts = {j: new.get(j, 0.0) - old.get(j, 0.0) for j in sorted(old | new)}
        notable = [(j, shift) for j, shift in shifts.items() if abs(shift) > _NOTABLE * (j in old and j in new)]
        label, onset = None if time is None else str(time), None if turn.rows is None else rows - turn.rows
        return cls(batch, rows, label, onset, turn.source, turn.before, after, tuple(notable))

    def shown(self, schema: Schema) -> tuple[Any, ...]:
        ranked = sorted((shift for shift in self.shifts if shift[0] < len(schema.columns)), key=lambda s: -abs(s[1]))
        gained = {schema.columns[j]: shift for j, shift in ranked if shift > 0}
        lost = {schema.columns[j]: -shift for j, shift in ranked if shift < 0}
        return *self[:5], schema.expression(self.before), schema.expression(self.after), gained, lost


@dataclass(frozen=True)
class Progress:
    schema: Schema
    state: Tracked
    seed: int
    batches: int
    rows: int
    error: float = math.nan  # on the last batch
    changes: tuple[Change, ...] = ()

    @cached_property
    def expression(self) -> Expression:
        return self.schema.expression(self.state.formula)


@np.errstate(all="ignore")
def impacts(formula: Formula, X: Array) -> dict[int, float]:
    """By column in use: the mean squared change that shuffling it makes, over twice the formula's variance.

    The impacts of a sum of unrelated parts add up to 1.
    """
    X, used = X[-IMPACT_ROWS:], sorted(columns_of(formula))
    tables = X[None].repeat(len(used) + 1, axis=0)
    tables[range(len(used)), :, used] = X[_shuffle(len(X))].T[used]
    values = evaluation.predict(pack([formula]), evaluation.Data(tables.reshape(-1, X.shape[1]))).reshape(-1, len(X))
    values = values[:, np.isfinite(values.sum(axis=0))]
    centred = values[-1] - values[-1].sum() / max(values.shape[1], 1)
    spread, moves = 2 * float(centred @ centred), np.square(values[:-1] - values[-1]).sum(axis=1).tolist()
    return {j: min(move / spread, 1e6) if 0 < spread < math.inf else 0.0 for j, move in zip(used, moves, strict=True)}


@cache
def _shuffle(rows: int) -> NDArray[np.intp]:
    return np.random.default_rng(0).permutation(rows)
