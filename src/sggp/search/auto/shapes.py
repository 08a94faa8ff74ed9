"""Functions of one argument that laws are made of, beyond whole and half powers."""

from functools import cache
from typing import NamedTuple

from sggp._core import algebra
from sggp._core.normal_form import Sum, Variable
from sggp._core.trees import Formula, Trees, pack
from sggp.language.parsing import parse

# By how rare they are, in nats. A decimal is only a start for a fitted constant.
_TEXTS = {
    1.0: ("1 + u", "1 - u", "sin(u)", "cos(u)", "exp(-u)", "log(u)"),
    2.0: ("exp(u)", "exp(u) - 1", "1 - exp(-u)", "tanh(u)"),
    3.0: ("1 - cos(u)", "1 + exp(u)", "1 + exp(-u)", "log(1 + u)", "exp(u) + exp(-u)", "u**0.25", "u**0.7"),
    4.0: ("1 + cos(u)", "1 + log(u)", "exp(u) - exp(-u)", "tan(u)", "asin(u)", "acos(u)", "atan(u)", "abs(u)"),
}


class Shape(NamedTuple):
    formula: Formula
    tree: Trees
    rarity: float
    needs: int
    periodic: bool

    def of(self, argument: Sum) -> Sum:
        return algebra.from_formula(self.formula, [argument])


@cache
def shapes(forbidden: int) -> tuple[Shape, ...]:
    """Those that need no forbidden operator, the commonest first."""
    free = algebra.as_sum(Variable(0, 0.0, 0.0, False))
    found = []
    for rarity, texts in _TEXTS.items():
        for text in texts:
            formula = parse(text, lambda _: ("var", 0))
            periodic = text.split()[-1].startswith(("sin(", "cos("))
            found.append(Shape(formula, pack([formula]), rarity, algebra.from_formula(formula, [free]).needs, periodic))
    return tuple(shape for shape in found if not shape.needs & forbidden)
