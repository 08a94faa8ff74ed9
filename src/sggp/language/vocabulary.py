"""What a generated grammar is made of, and the grammar of all formulas over it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from sggp.language.operators import DEFAULT_OPERATORS, OPERATORS, lookup, resolve
from sggp.language.rules import CONSTANT, Rulebook, Template

Operators: TypeAlias = Iterable[str] | Mapping[str, float] | None

# Others can spell these two, so they are seldom drawn; with them, formulas from elsewhere derive as they stand.
_SHORTHANDS = {"neg": 0.2, "cube": 0.2}
_CONSTANT_EXPONENT = 0.8  # the share of powers whose exponent is a plain constant
_ONE = 0.2  # the share of numbers that are an exact 1


def operator_weights(operators: Operators) -> dict[str, float]:
    """The weight of each operator by its name in the table: 1, unless `operators` is a dict."""
    if operators is None:
        return dict.fromkeys(DEFAULT_OPERATORS, 1.0) | _SHORTHANDS
    weights = dict.fromkeys(resolve(operators), 1.0)
    for symbol, weight in operators.items() if isinstance(operators, Mapping) else ():
        if not 1e-12 <= weight <= 1e12:
            raise ValueError(f"the weight of {symbol!r} must be between 1e-12 and 1e12, not {weight!r}")
        weights[lookup(symbol).name] = float(weight)
    return weights


@dataclass(frozen=True)
class Vocabulary:
    operators: dict[str, float]
    columns: int
    weighted: bool = False  # each variable has a fitted weight
    constants: bool | Sequence[float] = True  # fitted ones, none, or the fixed values allowed
    leaf_share: float | None = None  # of a symbol's weight; by default the leaves weigh as two operators
    magnitudes: Sequence[float] | None = None  # of each column and then the target, to start constants at their scale

    def __post_init__(self) -> None:
        if self.columns < 1:
            raise ValueError("a grammar needs at least one variable")
        if not isinstance(self.constants, bool) and not all(map(math.isfinite, self.constants)):
            raise ValueError(f"constants must be True, False or finite numbers, not {self.constants!r}")

    @property
    def fitted(self) -> bool:
        return self.constants is True

    @property
    def leaf_weight(self) -> float:
        if self.leaf_share is None:
            return 2.0
        return sum(self.operators.values()) * self.leaf_share / (1 - self.leaf_share)

    def variable(self, column: int) -> Template:
        return ("weighted", column, 1.0) if self.weighted else ("var", column)

    def magnitude(self, column: int) -> float:
        return self.magnitudes[column] if self.magnitudes else 1.0

    def rescaled(self, column: int, magnitude: float = 1.0) -> Template:
        """The column times a constant that brings it to about `magnitude`."""
        return ("mul", ("const", magnitude / self.magnitude(column)), ("var", column))

    def offer_numbers(self, book: Rulebook, symbol: int, weight: float) -> None:
        if not isinstance(self.constants, bool):
            book.offer(symbol, weight, [("exact", float(value)) for value in self.constants])
        elif self.fitted and self.weighted:
            book.offer(symbol, weight, [CONSTANT])
        elif self.fitted:
            book.offer(symbol, weight, [CONSTANT, ("exact", 1.0)], [1 - _ONE, _ONE])

    def offer_operator(self, book: Rulebook, symbol: int, weight: float, name: str, argument: Template) -> None:
        """The operator with `argument` in each of its places."""
        template = (name, *[argument] * OPERATORS[name].arity)
        if name == "pow" and self.fitted:
            powers = [(name, argument, CONSTANT), template]
            book.offer(symbol, weight, powers, [_CONSTANT_EXPONENT, 1 - _CONSTANT_EXPONENT])
        else:
            book.offer(symbol, weight, [template])


def unrestricted_rules(words: Vocabulary) -> Rulebook:
    """One symbol that derives every formula. The variables together weigh as much as the numbers together."""
    book, half, columns = Rulebook(["e"]), words.leaf_weight / 2, range(words.columns)
    for name, weight in words.operators.items():
        words.offer_operator(book, 0, weight, name, ("hole", 0))
    book.offer(0, half, [words.variable(j) for j in columns])
    words.offer_numbers(book, 0, half)
    if words.magnitudes and words.fitted and "mul" in words.operators:
        book.offer(0, half, [words.rescaled(j) for j in columns])
    return book
