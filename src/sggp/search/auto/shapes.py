"""Functions of one argument that laws are made of, beyond whole and half powers."""

from functools import cache
from typing import NamedTuple

from sggp._core import algebra
from sggp._core.normal_form import NEEDS, Sum, Variable
from sggp._core.trees import Formula, Trees, pack
from sggp.language.parsing import parse

# By how rare they are, in nats. A decimal is only a start for a fitted constant.
_TEXTS = {
    1.0: ("1 + u", "1 - u", "sin(u)", "cos(u)", "exp(-u)", "log(u)"),
    2.0: ("exp(u)", "exp(u) - 1", "1 - exp(-u)", "tanh(u)"),
    3.0: (
        "1 - cos(u)",
        "1 + exp(u)",
        "1 + exp(-u)",
        "log(1 + u)",
        "log(1 - u)",
        "exp(u) + exp(-u)",
        "u**0.25",
        "u**0.7",
    ),
    4.0: ("1 + cos(u)", "1 + log(u)", "exp(u) - exp(-u)", "tan(u)", "asin(u)", "acos(u)", "atan(u)", "abs(u)"),
}


class Shape(NamedTuple):
    formula: Formula
    tree: Trees
    rarity: float
    needs: int

    @property
    def periodic(self) -> bool:
        return bool(self.needs & (NEEDS["sin"] | NEEDS["cos"]))

    def of(self, argument: Sum) -> Sum:
        return algebra.from_formula(self.formula, [argument])


def shapes(forbidden: int, own: tuple[Formula, ...]) -> tuple[Shape, ...]:
    """The user's own and those that need no forbidden operator, the commonest first."""
    return tuple(shape for shape in (*[_shape(f, 0.5) for f in own], *_usual()) if not shape.needs & forbidden)


@cache
def _usual() -> list[Shape]:
    return [_shape(parse(text, lambda _: ("var", 0)), rarity) for rarity, texts in _TEXTS.items() for text in texts]


def _shape(formula: Formula, rarity: float) -> Shape:
    needs = algebra.from_formula(formula, [algebra.as_sum(Variable(0, 0.0, 0.0, False))]).needs
    return Shape(formula, pack([formula]), rarity, needs)
