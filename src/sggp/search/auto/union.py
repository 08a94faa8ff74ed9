"""Term search, growth and age layers that draw from a stochastic grammar, on one front and one budget."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from sggp._core.trees import Formula, pack
from sggp.search.auto import planning
from sggp.search.auto.evolution import Evolve, Populations
from sggp.search.auto.findings import Findings
from sggp.search.auto.jobs import Grow, Guesses, Rework, Solve
from sggp.search.auto.workspace import Workspace
from sggp.search.protocol import State, Task
from sggp.search.settings import check_flag


@dataclass(frozen=True, kw_only=True)
class AutoState(State):
    space: Workspace
    findings: Findings
    agenda: tuple[planning.Job, ...]
    populations: Populations


@dataclass(frozen=True, kw_only=True)
class Auto:
    """The default search. Each part can be switched on or off, to see what it adds."""

    term_search: bool = True
    growth: bool = True
    evolution: bool = True
    learning: bool = False  # of the grammar's weights during the run; it has shown no gain

    default_evaluations: ClassVar[int] = 20_000

    def __post_init__(self) -> None:
        for name in ("term_search", "growth", "evolution", "learning"):
            check_flag(self, name)

    def start(self, task: Task, rng: np.random.Generator) -> AutoState:
        return self.step(self._fresh(task, rng, task.guesses), task, rng)

    def step(self, state: AutoState, task: Task, rng: np.random.Generator) -> AutoState:
        if task.data is not state.space.data:
            remembered = tuple(state.population.formula(t) for t in range(min(len(state.population), 30)))
            fresh = self._fresh(task, rng, remembered)
            state = replace(
                fresh,
                generation=state.generation,
                evaluations=state.evaluations,
                populations=Populations(state.grammar),
            )
        space, findings, populations = state.space, state.findings.copy(), state.populations
        space.setting.evaluations, space.setting.workers = state.evaluations + 1, task.workers
        with np.errstate(all="ignore"):
            job, *rest = state.agenda or planning.episode(findings, space, rng)
            if task.grammar is not None and (not populations.layers or findings.exact or state.generation % 8 == 7):
                job, rest = Evolve(few=False), [job, *rest]
            if isinstance(job, Evolve):
                if self.evolution or task.grammar is not None:
                    populations = populations.evolved(job, findings, space, task, rng, self.learning)
            elif self.term_search if isinstance(job, Solve | Rework) else self.growth or not isinstance(job, Grow):
                job.run(findings, space, rng)
            if task.grammar is not None and findings.best is not state.findings.best:
                populations = populations.evolved(
                    Evolve(False, generations=0), findings, space, task, rng, learning=False
                )

        if task.grammar is None:
            finalists = findings.finalists(space)
            trees = pack([fit.model.formula for fit in finalists])
            errors, done = np.array([fit.loss for fit in finalists]), findings.settled(space)
        else:
            # Only what the layers hold is sure to lie in the user's grammar; the other parts merely seed them.
            layers = populations.layers[False]
            trees, errors, done = layers.population, layers.errors, layers.done
        return replace(
            state,
            generation=state.generation + 1,
            evaluations=int(space.setting.evaluations),
            population=trees,
            errors=errors,
            grammar=populations.grammar if self.learning else None,
            finalists=trees if task.grammar is None else None,
            done=done and not task.changing,
            findings=findings,
            agenda=tuple(rest),
            populations=populations,
        )

    def _fresh(self, task: Task, rng: np.random.Generator, guesses: tuple[Formula, ...]) -> AutoState:
        with np.errstate(all="ignore"):
            space = Workspace(task, rng)
            agenda = (*[Guesses(guesses)] * bool(guesses), *planning.opening(space, rng))
        return AutoState(
            generation=-1,
            evaluations=0,
            population=pack([]),
            errors=np.zeros(0),
            scaled=False,
            grammar=None,
            space=space,
            findings=Findings(
                solved=frozenset(
                    (True, job.recipe.units) for job in agenda if isinstance(job, Solve) and not space.rounded
                )
            ),
            agenda=agenda,
            populations=Populations(),
        )
