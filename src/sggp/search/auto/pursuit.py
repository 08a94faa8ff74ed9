"""Picks a few terms from a bank whose sum fits a target: orthogonal least squares with exchanges."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sggp._core import scan
from sggp.search.auto.bank import Bank
from sggp.search.modelling.sample import Array

_EXACT = 1e-22  # of the target's squared length


class Solution(NamedTuple):
    terms: list[int]
    coefficients: Array  # for the terms' own values
    forced: Array  # the coefficients of the columns that were given
    error: float  # over the target's squared length


class Pursuit:
    """Rows are multiplied by `weights`. The `forced` columns are in every solution."""

    def __init__(self, bank: Bank, target: Array, weights: Array, forced: Array, patience: float) -> None:
        self.bank, self.weights = bank, weights / np.abs(weights).max()
        self.target, self.forced = target * self.weights, forced * self.weights
        self.total = float(self.target @ self.target)
        self.handicaps, self.norms = bank.handicaps(patience), bank.norms(self.weights)
        _, strengths, directions = np.linalg.svd(self.forced, full_matrices=False)
        self.fixed = directions[strengths > 1e-10 * strengths.max(initial=0)]
        fixed_dots = bank.dots(self.fixed * self.weights) if len(self.fixed) else np.zeros((0, len(bank)))
        self.outside = self.norms - np.einsum("ij,ij->j", fixed_dots, fixed_dots)
        self.left = self._outside_forced(self.target)

    def solutions(self, depth: int, rng: np.random.Generator, pairs: bool, detour: int = 0) -> Iterator[Solution]:
        """The best few of each size up to `depth`, ending at an exact one.

        With `pairs`, every pair of terms is checked for whether it completes an exact fit. With `detour`, the first
        term is only that far down the list of the best, so that another run ends elsewhere.
        """
        chosen: list[int] = []
        columns, dots = np.zeros((0, len(self.target))), np.zeros((0, len(self.bank)))
        for _ in range(3 * depth):
            self.bank.setting.workers.check()
            basis, triangle = np.linalg.qr(columns.T)
            inverse, shares = np.linalg.inv(triangle), self.left @ basis
            residual = self.left - basis @ shares
            error = float(residual @ residual)
            if not error > _EXACT * self.total:
                break
            parts = inverse.T @ dots
            free = self.outside - np.einsum("ij,ij->j", parts, parts)
            state = (self.bank.dots(residual[None] * self.weights)[0], free, self.norms, self.handicaps, error)
            exchange = None
            if len(chosen) > 1:
                duals = inverse / np.linalg.norm(inverse, axis=1)[:, None]
                exchange = scan.best_exchange(*state, duals @ parts, duals @ shares, self.handicaps[chosen])
            if exchange is not None and exchange[1] not in chosen:
                slot, term = exchange
                chosen[slot] = term
                columns[slot], dots[slot] = self._column(term)
                continue
            if len(chosen) > 1:
                yield self._solved(chosen)
            if pairs and len(chosen) in (0, 1, 2, 4, depth):
                for pair in self._completing_pairs(basis, residual, state[0], free, rng):
                    if (solution := self._solved([*chosen, *pair])).error < 1e-9 * error / self.total:
                        yield solution
                        return
            best = scan.best_additions(*state, 4 + detour).tolist()
            if len(chosen) == depth or not best:
                break
            for term in best[: 2 if chosen else 4] if len(chosen) < 3 else ():
                yield self._solved([*chosen, term])
            chosen.append(best[0 if chosen else min(detour, len(best) - 1)])
            column, dot = self._column(chosen[-1])
            columns, dots = np.vstack([columns, column]), np.vstack([dots, dot])
        yield self._solved(chosen)

    def _outside_forced(self, vector: Array) -> Array:
        return vector - (vector @ self.fixed.T) @ self.fixed

    def _column(self, term: int) -> tuple[Array, Array]:
        column = self._outside_forced(self.bank.scaled_values(term) * self.weights)
        return column, self.bank.dots(column[None] * self.weights)[0]

    def _solved(self, terms: list[int]) -> Solution:
        columns = np.vstack([self.forced, *[self.bank.scaled_values(term) * self.weights for term in terms]])
        lengths = np.maximum(np.linalg.norm(columns, axis=1), 1e-300)
        solution = np.linalg.lstsq(columns.T / lengths, self.target, rcond=1e-13)[0] / lengths
        residual = self.target - solution @ columns
        forced, coefficients = np.split(solution, [len(self.forced)])
        scales = [self.bank.scale(term) for term in terms]
        return Solution(list(terms), coefficients / scales, forced, float(residual @ residual) / self.total)

    def _completing_pairs(
        self, basis: Array, residual: Array, overlaps: Array, free: Array, rng: np.random.Generator
    ) -> list[tuple[int, int]]:
        """Two terms sum to the residual if their parts at right angles to it are parallel, which a sort reveals."""
        probes = self._outside_forced(rng.standard_normal((3, len(residual))))
        probes -= probes @ basis @ basis.T
        probes -= np.outer(probes @ residual, residual / (residual @ residual))
        first, second, third = self.bank.dots(probes * self.weights)
        usable = np.flatnonzero(free > 1e-11 * self.norms)
        order = usable[np.argsort((first / second)[usable])]
        checks = (third / second)[order]
        hits = np.flatnonzero(np.abs(np.diff(checks)) < 1e-5 * np.abs(checks[1:]))
        a, b = order[hits], order[hits + 1]
        apart = np.abs(overlaps[a] * second[b] / (overlaps[b] * second[a]) - 1) > 1e-3
        alike = np.abs(first[a] * second[b] / (first[b] * second[a]) - 1) < 1e-5
        a, b = a[apart & alike], b[apart & alike]
        best = np.argsort(self.bank.costs[a] + self.bank.costs[b], kind="stable")[:3]
        return list(zip(a[best].tolist(), b[best].tolist(), strict=True))
