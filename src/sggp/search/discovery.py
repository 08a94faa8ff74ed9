"""From a task and a search to a front of finished formulas, and the choice among them."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sggp._core import evaluation
from sggp._core.trees import Formula, Trees, concatenate, pack
from sggp._core.workers import Workers
from sggp.language.grammar import Grammar
from sggp.search.finish import Candidate, finish, seconds_to_finish, with_scaling
from sggp.search.grammars import task_grammar
from sggp.search.loop import generations
from sggp.search.modelling.sample import some_rows
from sggp.search.protocol import Search, State, Task

DEFAULT_EVALUATIONS = 100_000  # for a search with no `default_evaluations` and no budget of its own
_MOST_ROWS = 20_000  # that a search sees
_REPORT_SECONDS = 0.2


@dataclass(frozen=True)
class Progress:
    generation: int
    evaluations: int
    seconds: float
    spent: float  # share of the budget
    r2: float
    formula: Formula


@dataclass(frozen=True)
class Discovery:
    front: list[Candidate]  # by rising complexity and falling error
    chosen: Candidate
    history: list[Progress]  # each generation that found a better formula, and the last
    grammar: Grammar | None
    interrupted: bool  # by Ctrl-C; the rest is what had been found by then


def discover(
    search: Search,
    task: Task,
    rng: np.random.Generator,
    max_evaluations: int | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Discovery:
    """Search, then finish the formulas, all before the workers' deadline. With no limit, do a fixed amount of work."""
    began, deadline, data = time.monotonic(), task.workers.deadline, task.data
    own_budget = getattr(search, "max_generations", None) or getattr(search, "max_evaluations", None)
    if max_evaluations is None and deadline == math.inf and not own_budget:
        max_evaluations = getattr(search, "default_evaluations", DEFAULT_EVALUATIONS)
    cutoff = deadline - min(seconds_to_finish(len(data.y)), 0.4 * (deadline - began))
    if len(data.y) > _MOST_ROWS:
        rows = some_rows(len(data.y), _MOST_ROWS, rng)
        data = evaluation.Data(data.X[rows], data.y[rows], None if data.weights is None else data.weights[rows])

    record, interrupted = _Record(data), False
    try:
        searching = replace(task, data=data, workers=Workers(task.workers.threads, cutoff))
        for state in generations(search, searching, rng, max_evaluations):
            seconds = time.monotonic() - began
            spent = max(seconds / max(deadline - began, 1e-9), state.evaluations / (max_evaluations or math.inf))
            progress = record.note(state, seconds, min(spent, 1.0))
            if progress is not None and on_progress is not None:
                on_progress(progress)
    except KeyboardInterrupt:
        interrupted, deadline = True, time.monotonic()

    with np.errstate(all="ignore"):
        front, chosen = finish(record.finalists(), replace(task, workers=Workers(task.workers.threads)), deadline)
    grammar = None if record.state is None else record.state.grammar
    if grammar is None:
        grammar = task_grammar(task)
        derived, _ = grammar.derive([candidate.formula for candidate in front])
        grammar = grammar.reinforced(derived) if len(derived) else grammar
    return Discovery(front, chosen, record.history(), grammar, interrupted)


class _Record:
    """The best tree of each size so far, and the run's progress."""

    def __init__(self, data: evaluation.Data) -> None:
        self.data, self.trees, self.errors = data, pack([]), np.zeros(0)
        self.state: State | None = None
        self.improvements: list[Progress] = []
        self.last: Progress | None = None
        self.reported = -math.inf

    def note(self, state: State, seconds: float, spent: float) -> Progress | None:
        """Returns the progress if it is worth reporting."""
        self.state, before = state, self.errors.min(initial=math.inf)
        self._keep_best(state)
        if not len(self.errors):
            return None
        improved = self.last is None or self.errors[-1] < before
        formula = self._formulas(self.trees.take([-1]))[0] if improved or self.last is None else self.last.formula
        self.last = Progress(state.generation, state.evaluations, seconds, spent, 1 - float(self.errors[-1]), formula)
        if improved:
            self.improvements.append(self.last)
        elif seconds < self.reported + _REPORT_SECONDS:
            return None
        self.reported = seconds
        return self.last

    def history(self) -> list[Progress]:
        return self.improvements + [self.last] * (self.last is not None and self.last is not self.improvements[-1])

    def finalists(self) -> list[Formula]:
        if self.state is None:
            return []
        return self._formulas(self.trees if self.state.finalists is None else self.state.finalists)

    def _keep_best(self, state: State) -> None:
        sizes, errors = np.concatenate([self.trees.sizes, state.population.sizes]), np.r_[self.errors, state.errors]
        order = np.lexsort((errors, sizes))
        lowest = np.minimum.accumulate(np.r_[math.inf, errors[order][:-1]])
        kept, known = order[errors[order] < lowest * (1 - 1e-6)], len(self.errors)
        if (kept >= known).any():
            self.trees, self.errors = concatenate([self.trees, state.population]).take(kept), errors[kept]

    def _formulas(self, trees: Trees) -> list[Formula]:
        if self.state is not None and self.state.scaled:
            return with_scaling(trees, self.data)
        return [trees.formula(t) for t in range(len(trees))]
