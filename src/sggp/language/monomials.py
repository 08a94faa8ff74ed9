"""Products of powers of the columns, and the units that they reach."""

import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import islice
from typing import TypeAlias

from sggp.language.dimensions import Unit

# Columns counted from 1, negative in the denominator, in rising order: (-2, 1, 1) is x0**2/x1.
Monomial: TypeAlias = tuple[int, ...]

_RADIX = 1 << 96
_HALVES = 300  # monomials that are multiplied in pairs
_STEPS = 12_000  # products tried for each further factor
_FACTORS = 6


class Codes:
    """Units as integers, so that the code of a product is the sum of the codes, and that of a pure number 0."""

    def __init__(self, units: Iterable[Unit]) -> None:
        units = list(units)
        self.length = max(map(len, units))
        self.denominator = 2 * math.lcm(*{power.denominator for unit in units for power in unit})

    def encode(self, unit: Unit) -> int:
        digits = (power.numerator * self.denominator // power.denominator for power in unit)
        return sum(digit * _RADIX**k for k, digit in enumerate(digits) if digit)

    def decode(self, code: int) -> Unit:
        powers = []
        for _ in range(self.length):
            code, digit = divmod(code + _RADIX // 2, _RADIX)
            powers.append(Fraction(digit - _RADIX // 2, self.denominator))
        return tuple(powers)


def powers_for(target: Unit, columns: Sequence[Unit]) -> dict[int, Fraction] | None:
    """The power of each column in some product whose unit is `target`, whole where it can be; None if there is none."""
    rows = [(list(unit), {j: 1}) for unit, j in {unit: j for j, unit in enumerate(columns)}.items()]
    rest, powers = list(target), dict.fromkeys(range(len(columns)), Fraction(0))
    for base in range(len(target)):
        # Euclid's algorithm leaves one row with this base, by whole multiples only.
        while len(live := [row for row in rows if row[0][base]]) > 1:
            unit, factors = min(live, key=lambda row: (abs(row[0][base]), sum(map(abs, row[1].values()))))
            for other, other_factors in live:
                if other is not unit:
                    times = round(other[base] / unit[base])
                    other[:] = [a - times * b if b else a for a, b in zip(other, unit, strict=True)]
                    for j, power in factors.items():
                        other_factors[j] = other_factors.get(j, 0) - times * power
        for unit, factors in live:
            rows = [row for row in rows if row[0] is not unit]
            share = rest[base] / unit[base]
            rest = [a - share * b for a, b in zip(rest, unit, strict=True)]
            for j, power in factors.items():
                powers[j] += share * power
    return None if any(rest) else {j: power for j, power in powers.items() if power}


def fewest_factors(columns: Sequence[int]) -> dict[int, int]:
    """For the units near the columns, by code, how many columns must be multiplied or divided to reach each."""
    steps = list(dict.fromkeys(sign * code for sign in (1, -1) for code in columns if code))
    reached, frontier = {0: 0}, [0]
    for factors in range(1, _FACTORS + 1):
        if len(frontier) * len(steps) > _STEPS:
            break
        products = dict.fromkeys([code + step for code in frontier for step in steps])
        frontier = [code for code in products if code not in reached]
        reached |= dict.fromkeys(frontier, factors)
    return reached


class Monomials:
    """Finds the shortest monomials of a unit as products of two short ones."""

    def __init__(self, columns: Sequence[int]) -> None:
        codes = {sign * (j + 1): sign * code for j, code in enumerate(columns) if code for sign in (1, -1)}
        level: list[tuple[Monomial, int]] = [((), 0)]
        self.levels: list[dict[int, list[Monomial]]] = [{0: [()]}]
        while len(self.levels) <= _FACTORS:
            longer = (
                ((*monomial, factor), code + step)
                for monomial, code in level
                for factor, step in codes.items()
                if not monomial or (factor >= monomial[-1] and -factor not in monomial)
            )
            most = max(_HALVES, len(codes))
            level = list(islice(longer, most + 1))
            if not 0 < len(level) <= most:
                break
            self.levels.append({})
            for monomial, code in level:
                self.levels[-1].setdefault(code, []).append(monomial)

    def shortest(self, unit: int, count: int) -> list[Monomial]:
        """Up to `count` monomials, none with over two factors more than the first."""
        found: list[Monomial] = []
        for factors in range(1, 2 * len(self.levels) - 1):
            if len(found) == count or (found and factors > len(found[0]) + 2):
                break
            found += islice(self._with(unit, factors), count - len(found))
        return found

    def _with(self, unit: int, factors: int) -> Iterator[Monomial]:
        tails = self.levels[factors - factors // 2]
        for code, heads in self.levels[factors // 2].items():
            for tail in tails.get(unit - code, ()):
                for head in heads:
                    if not head or (head[-1] <= tail[0] and not any(-factor in tail for factor in head)):
                        yield head + tail
