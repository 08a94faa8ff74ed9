"""The default search's age layers: seeded from its front, and drawing from a grammar that learns from it."""

from dataclasses import dataclass, replace

import numpy as np

from sggp.search.alps import ALPS, LayeredState
from sggp.search.auto.findings import Findings
from sggp.search.auto.jobs import adopt
from sggp.search.auto.workspace import Workspace
from sggp.search.finish import with_scaling
from sggp.search.modelling.sample import front, most_promising, promising
from sggp.search.modelling.spelling import spelled
from sggp.search.protocol import Task

_LAYERS = ALPS(population_size=60, max_layers=4, age_gap=5)
_GENERATIONS = 6
_ROWS = 200


@dataclass(frozen=True)
class Evolve:
    """Some generations, whose best go to the few rows' pool if `few`, and else to the many rows'."""

    few: bool

    def run(
        self,
        layers: LayeredState | None,
        findings: Findings,
        space: Workspace,
        task: Task,
        rng: np.random.Generator,
        learning: bool,
    ) -> LayeredState:
        if task.grammar is None:
            task = replace(task, data=space.many.take(slice(None, None, max(space.many.rows // _ROWS, 1))).data)
        else:
            task = replace(task, data=space.many.data)
        spent = 0 if layers is None else layers.evaluations
        layers = layers or _LAYERS.start(task, rng)
        assert layers.grammar is not None
        leaders = [*most_promising(front(findings.main.members), 8), *filter(None, [findings.best])]
        seeds, _ = layers.grammar.derive([spelled(fit.model, space.many) for fit in leaders])
        if len(seeds):
            grammar = layers.grammar.reinforced(seeds) if learning else layers.grammar
            layers = _LAYERS.admit(replace(layers, grammar=grammar), seeds, task, layer=-1)
        for _ in range(_GENERATIONS):
            layers = _LAYERS.step(layers, task, rng)
        space.setting.evaluations += layers.evaluations - spent

        _, distinct = np.unique(np.log(layers.errors).round(4), return_index=True)
        errors, sizes = layers.errors[distinct], layers.population.sizes[distinct]
        trees = layers.population.take(distinct[promising(errors, 1.5 * sizes, 12)])
        formulas = with_scaling(trees, task.data) if layers.scaled else [trees.formula(t) for t in range(len(trees))]
        adopt([space.setting.model(formula) for formula in formulas], findings, space, self.few)
        return layers
