"""Drawing derivations and updating their weights, one rule at a time."""

import itertools
import math
import random
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sggp._core.trees import Formula

_LEAVES = ("hole", "var", "weighted", "const", "exact")

Uses: TypeAlias = list[tuple[int, int]]  # the level and rule of each step of a derivation


def _pieces(template: Formula) -> list[Formula]:
    return [template] if template[0] in _LEAVES else [template, *itertools.chain(*map(_pieces, template[1:]))]


class Sampler:
    """Draws from rules given as (symbol, template), as `Grammar.rules` holds them."""

    def __init__(self, rules: Sequence[tuple[int, Any]], constant_range: tuple[float, float] = (-2.0, 2.0)) -> None:
        self.rules, self.constant_range = rules, constant_range
        self.admissible = cache(self._admissible)
        self.smallest = cache(self._smallest)

    def _admissible(self, symbol: int, depth: int) -> list[tuple[int, float]]:
        """The symbol's rules that can finish within `depth`, each with the fewest nodes that it then needs."""
        sizes = [
            (r, sum(self.smallest(piece[1], depth - 1) if piece[0] == "hole" else 1 for piece in _pieces(template)))
            for r, (left, template) in enumerate(self.rules)
            if left == symbol and depth > 0
        ]
        return [(r, size) for r, size in sizes if size < math.inf]

    def _smallest(self, symbol: int, depth: int) -> float:
        return min((size for _, size in self.admissible(symbol, depth)), default=math.inf)

    def sample(
        self, weights: NDArray[np.float64], count: int, rng: random.Random, *, max_depth: int, max_size: int
    ) -> list[tuple[Formula, Uses]]:
        """Formulas with their derivations. Holes are filled from the left, and each leaves room for the later ones."""
        rows, spare = weights.tolist(), 0.0

        def fill(template: Formula, level: int) -> Formula:
            nonlocal spare
            kind = template[0]
            if kind == "hole":
                least = self.smallest(template[1], max_depth - level)
                fitting = [rule for rule in self.admissible(template[1], max_depth - level) if rule[1] <= least + spare]
                row = rows[min(level, len(rows) - 1)]
                [(rule, size)] = rng.choices(fitting, [row[r] for r, _ in fitting])
                spare -= size - least
                uses.append((level, rule))
                return fill(self.rules[rule][1], level + 1)
            if kind == "const":
                return (kind, template[1] * rng.uniform(*self.constant_range))
            if kind == "weighted":
                return ("mul", ("const", template[2] * rng.gauss(1, 1)), ("var", template[1]))
            return template if kind in _LEAVES else (kind, *[fill(argument, level) for argument in template[1:]])

        drawn = []
        for _ in range(count):
            uses: Uses = []
            spare = max_size - self.smallest(0, max_depth)
            drawn.append((fill(("hole", 0), 0), uses))
        return drawn


def updated(
    weights: NDArray[np.float64],
    best: Sequence[Uses],
    worst: Sequence[Uses],
    rng: random.Random,
    *,
    rate: float,
    mutation_probability: float,
    mutation_amplitude: float,
) -> NDArray[np.float64]:
    """The paper's update, without the rescaling that keeps long runs finite."""
    rows = weights.tolist()
    for derivations, factor in ((best, 1 + rate), (worst, 1 / (1 + rate))):
        for uses in derivations:
            for level, rule in {(min(level, len(rows) - 1), rule) for level, rule in uses}:
                rows[level][rule] *= factor
    for row in rows:
        for rule in range(len(row)):
            if rng.random() < mutation_probability:
                row[rule] *= (1 + mutation_amplitude) ** rng.choice((1, -1))
    return np.array(rows)
