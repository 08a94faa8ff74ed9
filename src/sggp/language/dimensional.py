"""Generates the grammar of dimensionally consistent formulas: one symbol for each of a small set of units."""

import heapq
import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import reduce

from sggp._core.description import UNIT_CONSTANT
from sggp.language.dimensions import Dimensions, Unit
from sggp.language.measures import coherent, spell
from sggp.language.monomials import Codes, Monomials, fewest_factors, powers_for
from sggp.language.operators import OPERATORS, UnitRule
from sggp.language.rules import CONSTANT, Rulebook, Template
from sggp.language.vocabulary import Vocabulary, unrestricted_rules

UNITS = 40  # that a generated grammar keeps, unless the columns alone have more
MAX_UNITS = 625

_COLUMN_UNITS = 200  # the most that get a symbol; other columns take part through monomials and constants
_FAR = 6  # the factors counted for a unit that no short monomial reaches
_MONOMIALS = 6  # for each unit; four times as many for the target and for pure numbers
_PRICE = math.exp(-UNIT_CONSTANT)
_RARE = 0.05  # the share of forms that are there mainly so that formulas from elsewhere derive
_EXPONENTS = [Fraction(text) for text in ("-4", "-3", "-2", "-1", "-1/2", "1/3", "1/2", "3/2", "2", "3", "4")]


def unit_box(dimensions: Dimensions, limit: int) -> list[Unit]:
    """Every unit with whole exponents from -limit to limit in the bases that the problem uses."""
    used = [any(powers) for powers in zip(*dimensions.columns, *filter(None, [dimensions.target]), strict=True)]
    if limit < 1 or (2 * limit + 1) ** sum(used) > MAX_UNITS:
        raise ValueError(
            f"exponents from {-limit} to {limit} in {sum(used)} base dimensions must make 1 to {MAX_UNITS} units; "
            "list the allowed units, or let the grammar choose them"
        )
    powers = [Fraction(power) for power in range(-limit, limit + 1)]
    return list(itertools.product(*[powers if is_used else [Fraction(0)] for is_used in used]))


def dimensional_rules(
    dimensions: Dimensions, words: Vocabulary, allowed: Sequence[Unit] | None = None, *, published: bool = False
) -> Rulebook:
    """With `published`, only the rules of Ratle & Sebag, each with weight 1."""
    if allowed is not None and len(allowed) > MAX_UNITS:
        raise ValueError(f"{len(allowed):,} units are allowed; the limit is {MAX_UNITS}")
    if any(map(any, [*dimensions.columns, dimensions.target or ()])):
        book = _Writer(dimensions, words, allowed, published).write()
    else:
        book = unrestricted_rules(words)
    if published:
        book.weights = [1.0] * len(book.rules)
    return book


class _Writer:
    """Units are held as codes. Beside their symbols stand `any`, for a consistent formula of whatever unit, and
    `free`, for one that has a constant with a unit as a factor and so suits every place.
    """

    def __init__(
        self, dimensions: Dimensions, words: Vocabulary, allowed: Sequence[Unit] | None, published: bool
    ) -> None:
        self.dimensions, self.words, self.published, self.operators = dimensions, words, published, words.operators
        self.codes = Codes([*dimensions.columns, dimensions.target or (), *(allowed or ())])
        self.columns = [self.codes.encode(unit) for unit in dimensions.columns]
        self.target = None if dimensions.target is None else self.codes.encode(dimensions.target)
        self.factors = fewest_factors(self.columns)
        self.monomials = Monomials(self.columns)
        self.multiplies = "mul" in self.operators
        self.priced = dimensions.unit_constants and words.fitted and self.multiplies and not published

        chosen = self.cheapest_units() if allowed is None else map(self.codes.encode, allowed)
        units = list(dict.fromkeys([self.target or 0, 0, *chosen]))
        self.common = units if allowed is not None else units[:UNITS]  # a product takes at least one of these
        names = [spell(coherent(self.codes.decode(unit))) for unit in units]
        names = ["any", *names] if self.target is None else [*names, *["any"] * self.priced]
        self.book = Rulebook([*names, *["free"] * self.priced])
        self.hole = {unit: ("hole", k) for k, unit in enumerate(units, self.target is None)}
        self.any = ("hole", 0 if self.target is None else len(units))
        self.free = ("hole", len(names))
        self.ease = {unit: 0.5 ** (self.factors.get(unit, _FAR) if unit else 2) for unit in units}

    def cheapest_units(self) -> list[int]:
        """The columns' units, then those with the fewest factors from the columns and on to the target or to 1."""
        own = [unit for unit, _ in Counter(self.columns).most_common(_COLUMN_UNITS)]
        costs = {}
        for unit, factors in self.factors.items():
            onward = _FAR if self.target is None else self.factors.get(self.target - unit, _FAR)
            costs[unit] = factors + min(onward, factors + 0.5)
        for unit in [*own, self.target or 0]:  # sums of squares are common, under a root or not
            if 2 * unit in costs:
                costs[2 * unit] = min(costs[2 * unit], 3.2)
        units = dict.fromkeys([self.target or 0, 0, *own])
        others = heapq.nsmallest(UNITS, (unit for unit in costs if unit not in units), key=costs.__getitem__)
        return [*units, *others[: max(UNITS - len(units), UNITS // 4)]]

    def write(self) -> Rulebook:
        for unit, (_, symbol) in self.hole.items():
            for name, weight in self.operators.items():
                self.offer_operator(unit, symbol, name, weight)
            self.offer_leaves(unit, symbol)
        if self.priced or self.target is None:
            self.offer_any()
        if self.priced:
            self.offer_free(self.free[1], sum(self.operators.values()) + self.words.leaf_weight, 1.0)
        return self.book

    def offer_operator(self, unit: int, symbol: int, name: str, weight: float) -> None:
        row, here, pure, book = OPERATORS[name], self.hole[unit], self.hole[0], self.book
        if row.units is UnitRule.SAME:
            self.words.offer_operator(book, symbol, weight, name, here)
        elif row.units is UnitRule.PRODUCT and row.arity == 1:
            book.offer(symbol, weight, [(name, base) for base in self.roots(unit, row.exponents[0])])
        elif row.units is UnitRule.PRODUCT:
            self.offer_products(unit, symbol, name, weight)
        else:
            # A function that only pure numbers could derive would almost never be drawn, so it comes as a factor.
            calls = self.calls(name)
            if self.multiplies and (unit or self.published):
                book.offer(symbol, weight, [("mul", here, call) for call in calls])
            elif unit == 0:
                book.offer(symbol, weight, calls)
                if name == "pow" and self.words.fitted:
                    book.offer(symbol, weight * _RARE, [(name, pure, pure)])
            if name == "pow" and unit and not self.published:
                powers = [(name, base, ("exact", float(p))) for p in _EXPONENTS for base in self.roots(unit, p)]
                book.offer(symbol, weight * _RARE, powers)

    def calls(self, name: str) -> list[Template]:
        """A function of a pure number: bare, and with the constants that would take several lucky draws to reach."""
        pure = self.hole[0]
        if self.published or not (self.words.fitted and self.multiplies):
            return [(name, *[pure] * OPERATORS[name].arity)]
        exponent = [CONSTANT] * (name == "pow")
        inner: Template = ("mul", CONSTANT, pure)
        if exponent and "add" in self.operators:
            inner = ("add", ("exact", 1.0), inner)
        calls: list[Template] = [(name, pure, *exponent), (name, inner, *exponent)]
        return [*calls, ("add", CONSTANT, calls[1])] if "add" in self.operators else calls

    def roots(self, unit: int, exponent: Fraction) -> list[Template]:
        """The symbol, if there is one, that gives `unit` when raised to `exponent`."""
        base, remainder = divmod(unit * exponent.denominator, exponent.numerator)
        return [self.hole[base]] if not remainder and base in self.hole else []

    def offer_products(self, unit: int, symbol: int, name: str, weight: float) -> None:
        hole, ease, sign = self.hole, self.ease, int(OPERATORS[name].exponents[1])
        pairs = [(a, b) for b in self.common if (a := unit - sign * b) in hole]
        if len(self.common) < len(hole):
            pairs = list(dict.fromkeys(pairs + [(a, b) for a in self.common if (b := sign * (unit - a)) in hole]))
        products = [(name, hole[a], hole[b]) for a, b in pairs]
        self.book.offer(symbol, weight, products, [ease[a] * ease[b] for a, b in pairs])
        if name == "mul" and self.words.fitted and not self.published:
            self.book.offer(symbol, weight, [(name, CONSTANT, hole[unit])])

    def offer_leaves(self, unit: int, symbol: int) -> None:
        words, book, weight = self.words, self.book, self.words.leaf_weight
        own = [j for j, column in enumerate(self.columns) if column == unit]
        found = [(words.variable(j), 1) for j in own] + ([] if self.published else self.monomial_leaves(unit))
        if unit == 0:
            words.offer_numbers(book, symbol, weight / 3)
        book.offer(symbol, weight, [leaf for leaf, _ in found], [0.5 ** min(factors, 20) for _, factors in found])
        if not self.priced:
            return
        # Where the columns cannot form the unit, a constant has no rival and so no price.
        weight = (sum(self.operators.values()) + weight) * (_PRICE if found else 0.5)
        magnitude = words.magnitude(-1) if unit == self.target else words.magnitude(own[0]) if unit and own else 1.0
        self.offer_free(symbol, weight, magnitude)
        if unit in (0, self.target):
            book.offer(symbol, weight, [words.rescaled(j, magnitude if unit else 1) for j in range(words.columns)])

    def monomial_leaves(self, unit: int) -> list[tuple[Template, int]]:
        """Products of several columns that have this unit, or roots of such, each with its number of factors."""
        count = _MONOMIALS * (4 if unit in (0, self.target) else 1)
        monomials, root = self.monomials.shortest(unit, count), 1
        if not monomials and not self.operators.keys().isdisjoint({"sqrt", "psqrt", "pow"}):
            monomials, root = self.monomials.shortest(2 * unit, count), 2
        products = [
            {abs(factor) - 1: math.copysign(monomial.count(factor), factor) / root for factor in monomial}
            for monomial in monomials
        ]
        if not products and unit and unit == self.target:
            powers = powers_for(self.codes.decode(unit), self.dimensions.columns)
            products = [{j: float(power) for j, power in powers.items()}] if powers else []
        leaves = [(self.product(powers), math.ceil(sum(map(abs, powers.values())))) for powers in products]
        return [(leaf, factors) for leaf, factors in leaves if leaf and leaf[0] not in ("var", "weighted")]

    def product(self, powers: Mapping[int, float]) -> Template | None:
        """The product written with the operators at hand, if it can be."""
        root = next((name for name in ("sqrt", "psqrt") if name in self.operators), None)
        if root and any(power % 1 for power in powers.values()) and not any(p % 0.5 for p in powers.values()):
            square = self.product({j: 2 * power for j, power in powers.items()})
            return square and (root, square)
        above: list[Template] = []
        below: list[Template] = []
        for j, power in powers.items():
            side, variable, power = above if power > 0 else below, self.words.variable(j), abs(power)
            if (name := {2.0: "square", 3.0: "cube"}.get(power)) in self.operators:
                side.append((name, variable))
            elif power != 1 and "pow" in self.operators:
                side.append(("pow", variable, ("exact", power)))
            elif power % 1 or power > 24:
                return None
            else:
                side += [variable] * int(power)
        divide = next((name for name in ("div", "pdiv") if name in self.operators), None)
        if (below and not divide) or (max(len(above), len(below)) > 1 and not self.multiplies):
            return None
        top, bottom = (reduce(lambda a, b: ("mul", a, b), side or [("exact", 1.0)]) for side in (above, below))
        return (divide, top, bottom) if below else top

    def offer_any(self) -> None:
        words, book, symbol, free = self.words, self.book, self.any[1], self.free
        for name, weight in self.operators.items():
            row = OPERATORS[name]
            if row.units is UnitRule.DIMENSIONLESS:
                words.offer_operator(book, symbol, weight / 2, name, self.hole[0])
            elif row.units is UnitRule.PRODUCT or row.arity == 1:
                words.offer_operator(book, symbol, weight, name, self.any)
            else:
                sums = [(name, hole, hole) for hole in self.hole.values()]
                book.offer(symbol, weight / 2, sums, [ease**2 for ease in self.ease.values()])
                if self.priced:
                    book.offer(symbol, weight * _RARE, [(name, self.any, free), (name, free, self.any)])
            if name == "pow" and self.priced:
                book.offer(symbol, weight * _RARE, [(name, self.any, CONSTANT)])
        book.offer(symbol, words.leaf_weight, [words.variable(j) for j in range(words.columns)])
        words.offer_numbers(book, symbol, words.leaf_weight * _RARE)

    def offer_free(self, symbol: int, weight: float, magnitude: float) -> None:
        """The ways to have a constant with a unit as a factor."""
        free, rest = self.free, self.any
        forms: dict[Template, float] = {("const", magnitude): 1.0, ("mul", CONSTANT, rest): 1.0}
        for name in self.operators:
            row = OPERATORS[name]
            if row.units is UnitRule.PRODUCT and row.arity == 2:
                forms |= {(name, free, rest): 4 * _RARE, (name, rest, free): _RARE}
            elif row.units is not UnitRule.DIMENSIONLESS and (symbol == free[1] or row.units is UnitRule.PRODUCT):
                forms[name, *[free] * row.arity] = _RARE
        self.book.offer(symbol, weight, list(forms), list(forms.values()))
