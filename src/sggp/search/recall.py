"""The memory of `GA` and `ALPS`: when the rows change, what was best before competes again."""

import numpy as np

from sggp._core.trees import Trees
from sggp.language.grammar import Grammar
from sggp.search.memory import Memory, Regime, form_of, remembered_terms
from sggp.search.modelling.sample import Sample, some_rows
from sggp.search.modelling.setting import Setting
from sggp.search.modelling.spelling import spelled
from sggp.search.protocol import State, Task
from sggp.search.recombination import recombined

_ROWS = 1000


@np.errstate(all="ignore")
def with_best(memory: Memory, state: State, generations: int, task: Task) -> Memory:
    """With the best member of a population that has had its rows for so many generations."""
    best = int(np.lexsort((state.population.sizes, state.errors.round(12)))[0])
    formula = state.population.formula(best)
    model = Setting(task).model(formula)
    regime = Regime(formula, form_of(model), float(state.errors[best]), generations)
    return memory.with_regime(regime).with_terms([model])


@np.errstate(all="ignore")
def recalled(memory: Memory, grammar: Grammar, max_length: int, task: Task) -> Trees:
    """The remembered formulas, and the sums of remembered terms that suit the task's rows best."""
    setting = Setting(task)
    sample = Sample.of(setting, task.data, some_rows(len(task.data.y), _ROWS, np.random.default_rng(0)))
    sums = recombined(remembered_terms(memory, setting), sample, [max_length, 2 * max_length], sample.rows)
    trees, _ = grammar.derive([*memory.formulas, *(spelled(model, sample) for model in sums)])
    return trees.take(np.flatnonzero(trees.sizes <= max_length))
