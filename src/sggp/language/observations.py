"""A user's table, target and weights: checked, and with their units worked out."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from sggp._core.evaluation import Data
from sggp._core.trees import Formula
from sggp.io.arrays import as_table, as_vector, as_weights
from sggp.io.labels import find_column, split_label
from sggp.language.expression import Expression
from sggp.language.units import UnitSystem

Units = Mapping[str, str | None] | Sequence[str | None] | None


class Observations:
    """`data` holds the rows of positive weight, in coherent units if `convert`; `expression` leads back from those."""

    def __init__(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        units: Units = None,
        target_unit: str | None = None,
        unit_constants: bool = True,
        *,
        convert: bool = True,
    ) -> None:
        table, self.columns = as_table(X)
        target = as_vector(y, "y", len(table)).astype(float, copy=False)
        weights = as_weights(sample_weight, len(table))
        if weights is not None and not weights.all():
            table, target, weights = table[weights > 0], target[weights > 0], weights[weights > 0]

        names, stated = zip(*map(split_label, self.columns), strict=True)
        uses = Counter(names)
        self.names = tuple(
            name if uses[name] == 1 else column for name, column in zip(names, self.columns, strict=True)
        )
        self.units = dict(zip(self.columns, stated, strict=True)) | _units_by_column(units, self.columns)
        if target_unit is None and isinstance(label := getattr(y, "name", None), str):
            target_unit = split_label(label)[1]
        self.target_unit = target_unit

        self.system = None
        if target_unit is not None or any(unit is not None for unit in self.units.values()):
            self.system = UnitSystem(self.units, target_unit, unit_constants=unit_constants)
        if self.system is not None and convert:
            table, target = self.system.convert_columns(table), self.system.convert_target(target)
        self.data = Data(table, target, weights)
        self._variance = self._mean(np.square(target - target[0] - self._mean(target - target[0])))

    @property
    def notices(self) -> list[str]:
        """What the user should know of how the units were read."""
        if self.system is None or not self.system.unstated:
            return []
        listed = ", ".join(map(repr, self.system.unstated[:10])) + ", ..." * (len(self.system.unstated) > 10)
        return [f"taken as pure numbers, as no unit is given: {listed}"]

    def expression(self, formula: Formula, complexity: int | None = None) -> Expression:
        """A formula over `data` as one that takes the columns as given and predicts in the target's own unit."""
        formula, units = (formula, None) if self.system is None else self.system.as_given(formula)
        return Expression(formula, self.columns, names=self.names, constant_units=units, complexity=complexity)

    def mse(self, mse: float) -> float:
        """An error on `data`, in the square of the target's own unit."""
        return mse if self.system is None else mse / self.system.target_scale**2

    def r2(self, mse: float) -> float:
        """R² from an error on `data`. As in scikit-learn, a constant target scores 1 if it is met and otherwise 0."""
        return 1 - mse / self._variance if self._variance > 0 else float(mse == 0)

    def _mean(self, values: Any) -> float:
        return float(np.average(values, weights=self.data.weights))


def _units_by_column(units: Units, columns: Sequence[str]) -> dict[str, str | None]:
    if units is None:
        return {}
    if hasattr(units, "items"):
        return {
            find_column(f"x{name}" if isinstance(name, int) else name, columns, "units"): unit
            for name, unit in units.items()
        }
    if isinstance(units, str) or not isinstance(units, Iterable):
        raise TypeError(f"units must be a list with a unit for each column, or a dict by column, not {units!r}")
    units = list(units)
    if len(units) != len(columns):
        raise ValueError(f"units has {len(units)} entries, but X has {len(columns)} columns")
    return dict(zip(columns, units, strict=True))
