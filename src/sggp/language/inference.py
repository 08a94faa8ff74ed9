"""Works out the unit of each fitted constant of a formula."""

from collections.abc import Hashable, Sequence
from fractions import Fraction
from itertools import count
from typing import Any

from sggp._core.trees import Formula
from sggp.language.measures import Powers, dimension, product, spell
from sggp.language.operators import OPERATORS, UnitRule

# Powers of named units (by text) and of the constants' unknown units (by number).
_Form = dict[Any, Fraction]


def exponent_value(formula: Formula) -> Fraction | None:
    """The value of an exponent that is a number, perhaps written with a sign or as a fraction."""
    kind = formula[0]
    if kind in ("const", "exact"):
        simple = Fraction(formula[1]).limit_denominator(1000)
        return simple if float(simple) == formula[1] else Fraction(formula[1])
    values = [exponent_value(argument) for argument in formula[1:]] if kind in ("neg", "div") else [None]
    if values[0] is None or values[-1] is None:
        return None
    return -values[0] if kind == "neg" else values[0] / values[1] if values[1] else None


def constant_units(
    formula: Formula,
    columns: Sequence[Powers],
    target: Powers | None,
    labels: Sequence[Hashable] | None = None,
) -> tuple[list[Powers], list[str]]:
    """The unit of each fitted constant from the left, and each clash of dimensions that no constant can mend.

    Constants with the same label share a unit. Of the two natural solutions, that with fewer dimensions is taken.
    """
    solutions = [_Solver(columns, labels, pivot).solve(formula, target) for pivot in (min, max)]
    return min(solutions, key=lambda solution: sum(any(dimension(unit)) for unit in solution[0]))


class _Solver:
    """Each sum and function gives a linear equation between exponents, which is eliminated as it is met."""

    def __init__(self, columns: Sequence[Powers], labels: Sequence[Hashable] | None, pivot: Any) -> None:
        numbers: dict[Hashable, int] = {}
        self.unknowns = count() if labels is None else (numbers.setdefault(label, len(numbers)) for label in labels)
        self.columns, self.pivot = columns, pivot
        self.met: list[int] = []
        self.solved: dict[int, _Form] = {}
        self.clashes: list[str] = []

    def solve(self, formula: Formula, target: Powers | None) -> tuple[list[Powers], list[str]]:
        unit = self.unit(formula)
        if target is not None:
            self.equate(unit, target, "the formula is in {}, but the target in {}")
        return [_named_part(self.solved.get(unknown, {})) for unknown in self.met], self.clashes

    def unit(self, formula: Formula) -> _Form:
        kind = formula[0]
        if kind == "var":
            return self.columns[formula[1]]
        if kind == "exact":
            return {}
        if kind == "const":
            self.met.append(next(self.unknowns))
            return {self.met[-1]: Fraction(1)}
        row, units = OPERATORS[kind], [self.unit(argument) for argument in formula[1:]]
        if row.units is UnitRule.PRODUCT:
            return product(zip(units, row.exponents, strict=True))
        if row.units is UnitRule.SAME:
            self.equate(units[0], units[-1], f"'{(*row.symbols, kind)[0]}' joins {{}} and {{}}")
            return units[0]
        result: _Form = {}
        if kind == "pow" and (exponent := exponent_value(formula[2])) is not None:
            base = self.known(units[0])
            # Under a fitted power a constant takes the base's unit away, as in (x/c)**p.
            if formula[2][0] != "const" or (base == _named_part(base) and any(dimension(base))):
                result, units = product([(base, exponent)]), units[1:]
        for unit in units:
            self.equate(unit, {}, f"{kind} is given {{}}, but takes a pure number")
        return result

    def known(self, form: _Form) -> _Form:
        return product((self.solved.get(key, {key: Fraction(1)}), power) for key, power in form.items())

    def equate(self, left: _Form, right: _Form, clash: str) -> None:
        ratio = self.known(product([(left, 1), (right, -1)]))
        if unknowns := [key for key in ratio if isinstance(key, int)]:
            unknown = self.pivot(unknowns)
            power = ratio.pop(unknown)
            self.solved[unknown] = product([(ratio, -1 / power)])
            self.solved |= {key: self.known(form) for key, form in self.solved.items() if unknown in form}
        elif any(dimension(ratio)):
            self.clashes.append(clash.format(*(spell(_named_part(self.known(side))) for side in (left, right))))


def _named_part(form: _Form) -> Powers:
    """The unit where the constants that nothing determines are pure numbers."""
    return {key: power for key, power in form.items() if isinstance(key, str)}
