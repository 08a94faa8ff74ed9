"""A table's units: its dimensions, the way to coherent values, and the way back."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sggp._core.trees import Formula
from sggp.language import conversion, inference
from sggp.language.dimensions import Dimensions
from sggp.language.measures import Measure, read_unit
from sggp.language.monomials import powers_for


def is_unit(text: object) -> bool:
    try:
        read_measure(text, "")
    except ValueError:
        return False
    return True


class UnitSystem:
    """The units of a table's columns and target. A search works on coherent SI values.

    Parameters
    ----------
    units : dict
        The unit of every column, in order, such as ``{"v": "km/h", "n": None}``. A column whose unit is None is taken
        as a pure number, and listed in `unstated`.
    target_unit : str, optional
        Without one, a formula may have any unit.
    unit_constants : bool, default True
        Whether a constant may carry a unit.
    """

    def __init__(
        self, units: Mapping[str, str | None], target_unit: str | None = None, *, unit_constants: bool = True
    ) -> None:
        self.unstated = tuple(name for name, text in units.items() if text is None)
        self.columns = [read_measure("1" if text is None else text, f"column {name!r}") for name, text in units.items()]
        self.target = None if target_unit is None else read_measure(target_unit, "the target")
        self.target_scale = self.target.scale if self.target else 1.0
        self.dimensions = Dimensions(
            tuple(column.dimension for column in self.columns),
            self.target.dimension if self.target else None,
            unit_constants,
        )
        if not unit_constants and self.target and powers_for(self.target.dimension, self.dimensions.columns) is None:
            stated = ", ".join(list(dict.fromkeys(column.text for column in self.columns))[:20])
            raise ValueError(
                f"no product of the columns' units ({stated}) gives the target's, {self.target.text}; "
                "add the missing quantity as a column, or let constants carry units"
            )

    def convert_columns(self, X: NDArray[Any]) -> NDArray[Any]:
        """The table in coherent units; `X` itself if it already is."""
        return _coherent(X, self.columns)

    def convert_target(self, y: NDArray[Any]) -> NDArray[Any]:
        return _coherent(y, [self.target]) if self.target else y

    def as_given(self, formula: Formula) -> tuple[Formula, list[str]]:
        """From a formula on coherent values, one on the table as given, and its fitted constants' units."""
        return conversion.as_given(formula, self.columns, self.target)

    def to_coherent(self, formula: Formula) -> Formula:
        """From a formula on the table as given, one on coherent values."""
        return conversion.to_coherent(formula, self.columns, self.target)

    def constant_units(self, formula: Formula, labels: Sequence[Hashable] | None = None) -> list[str]:
        """The unit of each fitted constant, from the left, of a formula on the table as given.

        `labels` has a name for each; those of one name share a unit. Raises ValueError if no units would do.
        """
        columns = [column.powers for column in self.columns]
        units, clashes = inference.constant_units(formula, columns, self.target.powers if self.target else None, labels)
        if clashes:
            raise ValueError(f"the formula's units do not agree: {clashes[0]}")
        return [conversion.unit_text(unit) for unit in units]


def read_measure(text: Any, owner: str) -> Measure:
    try:
        return read_unit(text)
    except ValueError as error:
        raise ValueError(f"the unit of {owner}, {str(text)[:40]!r}: {error}") from None


def _coherent(values: NDArray[Any], measures: Sequence[Measure]) -> NDArray[Any]:
    scales, offsets = np.array([(measure.scale, measure.offset) for measure in measures]).reshape(-1, 2).T
    if (scales == 1).all() and not offsets.any():
        return values
    converted = values + offsets
    converted *= scales
    return converted
