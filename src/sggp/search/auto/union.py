"""Term search, growth and age layers with a learning grammar, on one front and one budget."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sggp._core.trees import pack
from sggp.search.alps import LayeredState
from sggp.search.auto import planning
from sggp.search.auto.evolution import Evolve
from sggp.search.auto.findings import Findings
from sggp.search.auto.jobs import Grow, Solve
from sggp.search.auto.workspace import Workspace
from sggp.search.protocol import State, Task
from sggp.search.settings import check_flag


@dataclass(frozen=True, kw_only=True)
class AutoState(State):
    space: Workspace
    findings: Findings
    agenda: tuple[planning.Job, ...]
    layers: LayeredState | None


@dataclass(frozen=True, kw_only=True)
class Auto:
    """The default search. Each part can be switched off, to see what it adds."""

    term_search: bool = True
    growth: bool = True
    evolution: bool = True
    learning: bool = True

    default_evaluations: ClassVar[int] = 40_000

    def __post_init__(self) -> None:
        for name in ("term_search", "growth", "evolution", "learning"):
            check_flag(self, name)

    def start(self, task: Task, rng: np.random.Generator) -> AutoState:
        with np.errstate(all="ignore"):
            space = Workspace(task, rng)
            return self._advanced(0, space, Findings(), tuple(planning.opening(space, rng)), None, task, rng)

    def step(self, state: AutoState, task: Task, rng: np.random.Generator) -> AutoState:
        space = state.space
        space.setting.evaluations, space.setting.workers = state.evaluations, task.workers
        with np.errstate(all="ignore"):
            return self._advanced(
                state.generation + 1, space, state.findings.copy(), state.agenda, state.layers, task, rng
            )

    def _advanced(
        self,
        generation: int,
        space: Workspace,
        findings: Findings,
        agenda: tuple[planning.Job, ...],
        layers: LayeredState | None,
        task: Task,
        rng: np.random.Generator,
    ) -> AutoState:
        job, *rest = agenda or planning.episode(findings, space, rng)
        space.setting.evaluations += 1
        if isinstance(job, Evolve):
            layers = job.run(layers, findings, space, task, rng, self.learning) if self.evolution else layers
        elif self.term_search if isinstance(job, Solve) else self.growth or not isinstance(job, Grow):
            job.run(findings, space, rng)
        finalists = findings.finalists(space)
        trees = pack([fit.model.formula for fit in finalists])
        return AutoState(
            generation=generation,
            evaluations=int(space.setting.evaluations),
            population=trees,
            errors=np.array([fit.loss for fit in finalists]),
            scaled=False,
            grammar=None if layers is None else layers.grammar,
            finalists=trees,
            done=_settled(findings, space),
            space=space,
            findings=findings,
            agenda=tuple(rest),
            layers=layers,
        )


def _settled(findings: Findings, space: Workspace) -> bool:
    """Whether the best formula has stood for so long, given its length, that a better one is unlikely."""
    best, unchallenged = findings.best, space.setting.evaluations - findings.found_at
    if best is None:
        return False
    if findings.exact:
        return unchallenged >= 400 * max(best.model.constants - 2, 0) ** 2 + 20 * max(best.cost - 70, 0)
    if not len(space.screen.varying):
        return True
    return best.loss < 0.3 and unchallenged > 1500 * np.exp(best.cost / 20) and findings.noisy
