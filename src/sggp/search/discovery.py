"""From a task and a search to a front of finished formulas, and the choice among them."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sggp._core import evaluation
from sggp._core.trees import Formula
from sggp._core.workers import Workers
from sggp.language.grammar import Grammar
from sggp.search.finish import Candidate, seconds_to_finish
from sggp.search.grammars import task_grammar
from sggp.search.loop import generations
from sggp.search.modelling.sample import some_rows
from sggp.search.protocol import Progress, Search, State, Task
from sggp.search.steering.backfitting import Backfitting
from sggp.search.steering.checkpoints import Mark, Saved
from sggp.search.steering.finishing import finished
from sggp.search.steering.losses import Loss
from sggp.search.steering.own_grammar import confined
from sggp.search.steering.phases import Leaders, Phased
from sggp.search.steering.reweighting import Reweighting
from sggp.search.steering.seeds import seeded

DEFAULT_EVALUATIONS = 100_000  # for a search with no `default_evaluations` and no budget of its own
LEG = 250_000  # evaluations after which the default search starts again from its front: the most that resuming repeats
_MOST_ROWS = 20_000  # that a search sees
_REPORT_SECONDS = 0.2
_SAVE_SECONDS = 1.0


@dataclass(frozen=True)
class Discovery:
    front: list[Candidate]  # by rising complexity, and falling error or loss
    chosen: Candidate
    history: list[Progress]  # each generation that found a better formula, and the last
    grammar: Grammar | None
    interrupted: bool  # by Ctrl-C; the rest is what had been found by then
    loss: Loss | None = None  # that the front was judged by, if not the squared error


def discover(
    search: Search,
    task: Task,
    rng: np.random.Generator,
    max_evaluations: int | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Discovery:
    """Search, then finish the formulas, all before the workers' deadline. With no limit, do a fixed amount of work."""
    deadline, run = task.workers.deadline, _Run(search, task, rng, max_evaluations, on_progress)
    task, interrupted = replace(task, workers=Workers(task.workers.threads)), False
    try:
        run.search()
        (front, chosen), loss = finished(run.finalists(), task, deadline)
    except KeyboardInterrupt:
        interrupted = True
        run.save()
        (front, chosen), loss = finished(run.finalists(), task, -math.inf)
    grammar = None if run.now is None else run.now.state.grammar
    if grammar is None:
        grammar = task_grammar(task)
        derived, _ = grammar.derive([candidate.formula for candidate in front])
        grammar = grammar.reinforced(derived) if len(derived) else grammar
    return Discovery(front, chosen, run.history(), grammar, interrupted, loss)


@dataclass(frozen=True)
class _Moment:
    """Replaced whole, so that Ctrl-C never finds half of one."""

    start: Mark  # of the leg
    state: State
    task: Task
    leaders: Leaders

    @property
    def counts(self) -> tuple[int, int]:
        """The generations and evaluations of all legs."""
        return self.start.generation + self.state.generation, self.start.evaluations + self.state.evaluations

    @np.errstate(all="ignore")
    def mark(self) -> Mark:
        return Mark(*self.counts, tuple(self.leaders.finalists(self.state, self.task)))


class _Run:
    """A search in legs, each of which is fixed by the seed and by the formulas that it starts from."""

    def __init__(
        self,
        search: Search,
        task: Task,
        rng: np.random.Generator,
        budget: int | None,
        on_progress: Callable[[Progress], None] | None,
    ) -> None:
        self.began, self.deadline, self.on_progress = time.monotonic(), task.workers.deadline, on_progress
        own_budget = getattr(search, "max_generations", None) or getattr(search, "max_evaluations", None)
        if budget is None and self.deadline == math.inf and not own_budget:
            budget = getattr(search, "default_evaluations", DEFAULT_EVALUATIONS)
        self.budget = None if budget is None else int(budget)
        self.leg = LEG if budget is not None and hasattr(search, "default_evaluations") else math.inf
        self.timed = budget is None and not own_budget

        self.method = confined(search, task)
        self.method = self.method if task.template is None else Phased(self.method, Backfitting(task.template))
        self.method = self.method if task.loss is None else Phased(self.method, Reweighting(task.loss))
        self.task, self.saved, self.key = task, Saved(int(rng.integers(2**63))), ""
        if task.checkpoint is not None:
            self.key = task.checkpoint.key(task.data, f"{search!r} {self.timed}")
            self.saved = task.checkpoint.load(self.key, task.data.X.shape[1]) or self.saved
        self.now: _Moment | None = None
        self.improvements: list[Progress] = []
        self.last: Progress | None = None
        self.lowest = math.inf  # of the errors so far
        self.reported = self.written = -math.inf

    def search(self) -> None:
        saved, budget = self.saved, self.budget or math.inf
        if (saved.complete and saved.budget == self.budget) or saved.start.evaluations >= budget:
            return
        # A time limit fixes no result, so there is nothing to repeat.
        task, start = self._searched(), saved.latest if self.timed else saved.start
        while True:
            rng, allowance = np.random.default_rng([saved.seed, start.evaluations]), budget - start.evaluations
            leg, leaders = seeded(replace(task, guesses=(*task.guesses, *start.formulas))), Leaders()
            for state in generations(self.method, leg, rng, min(allowance, self.leg)):
                leaders = leaders.after(state)
                self.now = _Moment(start, state, leg, leaders)
                if self._note(self.now):
                    return self.save()
            if self.now is None or self.now.start is not start:
                return None
            complete = self.now.state.done or self.now.state.evaluations >= allowance
            if complete or self.now.state.evaluations < self.leg:
                return self.save(complete)
            start = self.now.mark()

    def finalists(self) -> list[Formula]:
        if self.now is None:
            return list(self.saved.latest.formulas)
        mark, latest = self.now.mark(), self.saved.latest
        ahead = latest.formulas if mark.evaluations < latest.evaluations <= (self.budget or math.inf) else ()
        return [*mark.formulas, *self.now.start.formulas, *ahead]

    def history(self) -> list[Progress]:
        return self.improvements + ([] if self.last is None or self.last is self.improvements[-1] else [self.last])

    def save(self, complete: bool = False) -> None:
        checkpoint, now = self.task.checkpoint, self.now
        if checkpoint is not None and now is not None and now.counts[1] >= self.saved.latest.evaluations:
            latest = Mark(*now.counts, tuple(self.finalists()))
            checkpoint.save(self.key, Saved(self.saved.seed, now.start, latest, complete, self.budget))
        self.written = time.monotonic()

    def _searched(self) -> Task:
        """On no more rows than a search needs, and with time left to finish."""
        task, data = self.task, self.task.data
        passes = 1 + 2 * (task.loss is not None) + (task.template is not None) + bool(task.named)
        cutoff = self.deadline - min(passes * seconds_to_finish(len(data.y)), 0.4 * (self.deadline - self.began))
        if len(data.y) > _MOST_ROWS:
            rows = some_rows(len(data.y), _MOST_ROWS, np.random.default_rng(self.saved.seed))
            data = evaluation.Data(data.X[rows], data.y[rows], None if data.weights is None else data.weights[rows])
        return replace(task, data=data, workers=Workers(task.workers.threads, cutoff))

    def _note(self, now: _Moment) -> bool:
        """Record, report and save the progress. Returns whether the user wants to stop."""
        seconds, last = time.monotonic() - self.began, self.last
        if self.task.checkpoint is not None and time.monotonic() > self.written + _SAVE_SECONDS:
            self.save()
        if now.leaders.lowest < self.lowest:
            self.lowest, formula = now.leaders.lowest, now.leaders.best(now.state, now.task)
        elif last is None:
            return False
        else:
            formula = last.formula
        spent = max(seconds / max(self.deadline - self.began, 1e-9), now.counts[1] / (self.budget or math.inf))
        progress = Progress(*now.counts, seconds, min(spent, 1.0), 1 - self.lowest, formula)
        improved = last is None or formula is not last.formula
        if improved:
            self.improvements.append(progress)
        self.last = progress
        if self.on_progress is not None and (improved or seconds >= self.reported + _REPORT_SECONDS):
            self.reported = seconds
            self.on_progress(progress)
        return self.task.stops is not None and self.task.stops(progress)
