"""Functions of one argument that laws are made of, beyond powers."""

from functools import cache
from typing import NamedTuple

from sggp._core import algebra
from sggp._core.normal_form import Sum, Variable
from sggp._core.trees import Formula, Trees, pack
from sggp.language.parsing import parse

_TEXTS = (
    *("1 + u", "1 - u", "log(u)", "log(1 + u)", "1 + log(u)", "abs(u)"),
    *("exp(u)", "exp(-u)", "exp(u) - 1", "1 - exp(-u)", "1 + exp(u)", "1 + exp(-u)"),
    *("tanh(u)", "exp(u) + exp(-u)", "exp(u) - exp(-u)"),
    *("sin(u)", "cos(u)", "1 - cos(u)", "1 + cos(u)", "tan(u)", "asin(u)", "acos(u)", "atan(u)"),
)


class Shape(NamedTuple):
    formula: Formula
    tree: Trees
    cost: float
    needs: int
    periodic: bool

    def of(self, argument: Sum) -> Sum:
        return algebra.from_formula(self.formula, [argument])


@cache
def shapes(forbidden: int) -> tuple[Shape, ...]:
    """Those that need no forbidden operator."""
    free = algebra.as_sum(Variable(0, 0.0, 0.0, False))
    found = []
    for text in _TEXTS:
        formula = parse(text, lambda _: ("var", 0))
        form = algebra.from_formula(formula, [free])
        periodic = text.split()[-1].startswith(("sin(", "cos("))
        found.append(Shape(formula, pack([formula]), form.cost - 2.5, form.needs, periodic))
    return tuple(shape for shape in found if not shape.needs & forbidden)
