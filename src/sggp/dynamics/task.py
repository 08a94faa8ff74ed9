"""A task whose rows follow a problem's clock."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sggp._core.trees import Trees
from sggp.dynamics.clocks import Spent
from sggp.dynamics.problem import Problem
from sggp.dynamics.rows import Rows
from sggp.search.protocol import Scorer, State, Task


@dataclass(kw_only=True)
class ClockedTask(Task):
    """The run calls `begin_generation` and `end_generation` around each step; the clock stands still in between."""

    problem: Problem
    load: Callable[[int], Rows]  # by epoch
    rows: Rows
    epoch: int = 0
    ticks: int = 0  # unlike the epoch, it never stops or starts again
    spent: Spent = Spent(0, 0, 0.0)  # before the present generation
    scored: int = 0  # trees in the present generation
    began: float = 0.0

    def begin_generation(self) -> None:
        self._follow_clock(self.spent)
        self.scored, self.began = 0, time.monotonic()

    def end_generation(self, state: State) -> None:
        self.spent = Spent(state.generation + 1, state.evaluations, self._now().seconds)

    def schedule_is_over(self) -> bool:
        return self.problem.clock.ticks(self.spent) >= self.problem.epochs

    def evaluate(self, trees: Trees, scorer: Scorer) -> NDArray[np.float64]:
        clock = self.problem.clock
        if not clock.immediate:
            return scorer(trees, self.data)
        errors, first = np.empty(len(trees)), 0
        while first < len(trees):
            now = self._now()
            self._follow_clock(now)
            last = min(first + clock.batch(now), len(trees))
            part = trees.take(slice(first, last))
            errors[first:last] = scorer(part, self.data)
            trees.nodes[trees.starts[first] : trees.starts[last]] = part.nodes  # the fitted constants
            self.scored += last - first
            first = last
        return errors

    def _now(self) -> Spent:
        generations, evaluations, seconds = self.spent
        return Spent(generations, evaluations + self.scored, seconds + time.monotonic() - self.began)

    def _follow_clock(self, spent: Spent) -> None:
        self.ticks = max(self.ticks, self.problem.clock.ticks(spent))
        previous, self.epoch = self.epoch, self.problem.epoch_after(self.ticks)
        if not self.problem.same_rows(previous, self.epoch):
            self.rows = self.load(self.epoch)
            self.data = self.rows.train
