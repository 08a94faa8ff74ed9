"""The one shape that every search has."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sggp._core.evaluation import Data, score
from sggp._core.trees import Formula, Trees
from sggp._core.workers import Workers
from sggp.language.dimensions import Dimensions

if TYPE_CHECKING:
    from sggp.language.calls import Definition
    from sggp.language.grammar import Grammar
    from sggp.search.steering.checkpoints import Checkpoint
    from sggp.search.steering.losses import Loss
    from sggp.search.steering.templates import Template

Scorer = Callable[[Trees, Data], NDArray[np.float64]]
Test = Callable[[Sequence[Formula]], Sequence[bool]]


@dataclass(frozen=True)
class Progress:
    generation: int
    evaluations: int
    seconds: float
    spent: float  # share of the budget
    r2: float
    formula: Formula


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
    allows: Test | None = None  # whether each may be an answer
    definitions: tuple[Definition, ...] = ()  # the user's own operators
    named: tuple[int, ...] = ()  # the columns that hold named constants

    # Only `discover` reads the rest.
    confirms: Test | None = None  # like `allows`, but thorough and slow
    required: tuple[int, ...] = ()  # columns without which `allows` refuses a formula
    template: Template | None = None
    loss: Loss | None = None  # None is the squared error
    stops: Callable[[Progress], bool] | None = None  # asked after each generation
    checkpoint: Checkpoint | None = None

    @property
    def functions(self) -> tuple[Formula, ...]:
        """The user's operators of one argument, which the default search treats as common."""
        return tuple(own.formula for own in self.definitions if own.arity == 1)

    def evaluate(self, trees: Trees, scorer: Scorer) -> NDArray[np.float64]:
        """Score trees, perhaps fitting them in place. All scoring passes here, so a task can change its rows midway."""
        return scorer(trees, self.data)

    def enforced(self, trees: Trees, errors: NDArray[np.float64], scaled: bool) -> NDArray[np.float64]:
        """The errors, made infinite for the trees that `allows` refuses. If `scaled`, a slope's sign counts too."""
        if self.allows is None:
            return errors
        finite = np.flatnonzero(np.isfinite(errors))
        trees, errors = trees.take(finite), errors.copy()
        turned = score(trees, self.data, self.workers, scaled=True).slope < 0 if scaled else np.zeros(len(trees))
        formulas = [("neg", trees.formula(t)) if turn else trees.formula(t) for t, turn in enumerate(turned)]
        errors[finite[~np.array(self.allows(formulas), bool)]] = np.inf
        return errors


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
