"""The one shape that every search has."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sggp._core.evaluation import Data
from sggp._core.trees import Formula, Trees
from sggp._core.workers import Workers
from sggp.language.dimensions import Dimensions

if TYPE_CHECKING:
    from sggp.language.grammar import Grammar

Scorer = Callable[[Trees, Data], NDArray[np.float64]]


@dataclass
class Task:
    """What a search works on. Without a grammar, it builds its own from the operators and dimensions."""

    data: Data
    grammar: Grammar | None = None
    operators: tuple[str, ...] | None = None  # names from the operator table; None leaves them to the search
    dimensions: Dimensions | None = None
    workers: Workers = field(default_factory=Workers)
    changing: bool = False  # the rows may change, so an exact fit ends nothing and old scores go stale
    guesses: tuple[Formula, ...] = ()  # formulas to start from
    max_size: int | None = None  # operators, variables and numbers; None leaves it to the search
    allows: Callable[[Sequence[Formula]], Sequence[bool]] | None = None  # whether each may be an answer
    functions: tuple[Formula, ...] = ()  # the user's own, of column 0, which the default search treats as common

    def evaluate(self, trees: Trees, scorer: Scorer) -> NDArray[np.float64]:
        """Score trees, perhaps fitting them in place. All scoring passes here, so a task can change its rows midway."""
        return scorer(trees, self.data)


@dataclass(frozen=True, kw_only=True)
class State:
    """A search after a whole generation. Each search adds its own fields."""

    generation: int  # 0 for the first population
    evaluations: int
    population: Trees
    errors: NDArray[np.float64]  # mean squared error over the target's variance; infinite where not finite
    scaled: bool  # whether `errors` are those after linear scaling
    grammar: Grammar | None
    finalists: Trees | None = None  # from a search that keeps its own front; otherwise the best of each size stand in
    done: bool = False  # the search's own budget is spent, or it has nothing left to find


class Search(Protocol):
    """Settings only. A step leaves the state that it was given usable, so a cancelled step is dropped whole."""

    def start(self, task: Task, rng: np.random.Generator) -> State: ...

    def step(self, state: Any, task: Task, rng: np.random.Generator) -> State: ...
