"""Runs a search again and again, each time on a problem that is derived from the best formulas so far."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sggp._core import evaluation
from sggp._core.trees import Formula, Trees, concatenate, pack
from sggp.search.finish import with_scaling
from sggp.search.fitness import relative_errors
from sggp.search.loop import first_generation
from sggp.search.protocol import Search, State, Task
from sggp.search.steering.seeds import seeded

_EVALUATIONS, _GENERATIONS = 1200, 20  # that the first phase takes at least
_GROWTH = 1.4  # of each phase over the last


@dataclass(frozen=True)
class Leaders:
    """The best tree of each size in a run so far, by falling error."""

    trees: Trees = field(default_factory=lambda: pack([]))
    errors: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))

    @property
    def lowest(self) -> float:
        return float(self.errors.min(initial=math.inf))

    def after(self, state: State) -> Leaders:
        sizes, errors = np.concatenate([self.trees.sizes, state.population.sizes]), np.r_[self.errors, state.errors]
        order = np.lexsort((errors, sizes))
        lowest = np.minimum.accumulate(np.r_[math.inf, errors[order][:-1]])
        kept = order[errors[order] < lowest * (1 - 1e-6)]
        if not (kept >= len(self.errors)).any():
            return self
        return Leaders(concatenate([self.trees, state.population]).take(kept), errors[kept])

    def best(self, state: State, task: Task) -> Formula:
        return _formulas(self.trees.take([-1]), state, task)[0]

    def finalists(self, state: State, task: Task) -> list[Formula]:
        if isinstance(state, PhasedState):
            return state.answers()
        trees = self.trees if state.finalists is None else state.finalists
        formulas = _formulas(trees, state, task)
        if state.scaled and task.allows is not None:  # there may be no room for the offset, or for the slope
            formulas += [formula[1] for formula in formulas] + [trees.formula(t) for t in range(len(trees))]
        return formulas


def _formulas(trees: Trees, state: State, task: Task) -> list[Formula]:
    return with_scaling(trees, task.data) if state.scaled else [trees.formula(t) for t in range(len(trees))]


class Judged(NamedTuple):
    """A formula for the task as the user set it."""

    formula: Formula
    score: float  # in nats; lower is better
    exact: bool


class Phase(NamedTuple):
    task: Task
    lift: Callable[[list[Formula]], list[Formula]]  # from its formulas to those of the user's task
    rows: evaluation.Data  # on which to report the error of the lifted ones
    last: bool = False


class Plan(Protocol):
    @property
    def cycle(self) -> int:
        """The number of phases after which all kinds have had a turn."""

    def phase(self, number: int, pool: Sequence[Judged], task: Task) -> Phase: ...

    def judged(self, formulas: Sequence[Formula], task: Task) -> list[Judged]:
        """Those worth keeping, refitted, with the best first."""


@dataclass(frozen=True, kw_only=True)
class PhasedState(State):
    number: int  # of the phase
    phase: Phase
    inner: State
    leaders: Leaders  # of this phase
    pool: tuple[Judged, ...]  # from earlier phases
    stale: int  # phases since the pool's best last improved
    ended: bool  # whether the phase has

    def answers(self) -> list[Formula]:
        fresh = [] if self.ended else self.phase.lift(self.leaders.finalists(self.inner, self.phase.task))
        return [*(entry.formula for entry in self.pool), *fresh]


@dataclass(frozen=True)
class Phased:
    search: Search
    plan: Plan

    @np.errstate(all="ignore")
    def start(self, task: Task, rng: np.random.Generator) -> PhasedState:
        return self._begun(None, tuple(self.plan.judged(task.guesses, task)), task, rng)

    @np.errstate(all="ignore")
    def step(self, state: PhasedState, task: Task, rng: np.random.Generator) -> PhasedState:
        if state.ended:
            return self._begun(state, state.pool, task, rng)
        inner = self.search.step(state.inner, state.phase.task, rng)
        return self._advanced(state, inner, inner.evaluations - state.inner.evaluations, task)

    def _begun(
        self, before: PhasedState | None, pool: tuple[Judged, ...], task: Task, rng: np.random.Generator
    ) -> PhasedState:
        number = 0 if before is None else before.number + 1
        phase = self.plan.phase(number, pool, task)
        inner = first_generation(self.search, seeded(phase.task), rng)
        state = PhasedState(
            generation=-1 if before is None else before.generation,
            evaluations=0 if before is None else before.evaluations,
            population=pack([]),
            errors=np.zeros(0),
            scaled=False,
            grammar=None,
            number=number,
            phase=phase,
            inner=inner,
            leaders=Leaders(),
            pool=pool,
            stale=0 if before is None else before.stale,
            ended=False,
        )
        return self._advanced(state, inner, inner.evaluations, task)

    def _advanced(self, state: PhasedState, inner: State, spent: int, task: Task) -> PhasedState:
        phase, leaders = state.phase, state.leaders.after(inner)
        if leaders.lowest < state.leaders.lowest:
            best = pack(phase.lift([leaders.best(inner, phase.task)]))
            errors = relative_errors(evaluation.score(best, phase.rows).mse, phase.rows)
            state = replace(state, population=best, errors=errors)
        state = replace(
            state,
            generation=state.generation + 1,
            evaluations=state.evaluations + spent,
            grammar=inner.grammar if task.template is None else None,
            inner=inner,
            leaders=leaders,
            done=phase.last and inner.done,
        )
        spent_enough = inner.evaluations >= _EVALUATIONS * _GROWTH ** min(state.number, 20)
        if phase.last or not (inner.done or (spent_enough and inner.generation >= _GENERATIONS)):
            return state

        answers = state.answers()
        pool = tuple(self.plan.judged(answers, task))
        improved = bool(pool) and (not state.pool or pool[0].score < state.pool[0].score - 1)
        stale = 0 if improved else state.stale + 1
        done = (bool(pool) and pool[0].exact) or (inner.done and stale >= self.plan.cycle)
        return replace(
            state, evaluations=state.evaluations + len(answers), pool=pool, stale=stale, ended=True, done=done
        )
