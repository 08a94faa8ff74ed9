"""The grammar that a search uses when the user gives none."""

from collections.abc import Sequence

import numpy as np

from sggp._core.evaluation import Data
from sggp.language.dimensional import dimensional_rules, unit_box
from sggp.language.grammar import CONSTANT_RANGE, Grammar
from sggp.language.vocabulary import Operators, Vocabulary, operator_weights, unrestricted_rules
from sggp.search.protocol import Task

_PUBLISHED_EXPONENT = 2
_ROWS = 256  # that are enough to tell a column's magnitude


def task_grammar(
    task: Task,
    *,
    operators: Operators = None,
    weighted: bool = False,
    constants: bool | Sequence[float] = True,
    constant_range: tuple[float, float] = CONSTANT_RANGE,
    leaf_share: float | None = None,
    published: bool = False,
) -> Grammar:
    """The task's own grammar, or else one from its dimensions and its operators, which take the place of `operators`.

    `published` gives Ratle & Sebag's grammar where there are dimensions. The other options are those of `Vocabulary`.
    """
    columns = task.data.X.shape[1]
    if task.grammar is not None:
        if not task.grammar.suits(columns):
            return task.grammar.bind([f"x{j}" for j in range(columns)])
        return task.grammar
    magnitudes = None if weighted or published else _magnitudes(task.data)
    chosen = operator_weights(task.operators or operators)
    words = Vocabulary(chosen, columns, weighted, constants, leaf_share, magnitudes)
    if task.dimensions is None:
        return Grammar(unrestricted_rules(words), columns, constant_range)
    allowed = unit_box(task.dimensions, _PUBLISHED_EXPONENT) if published else None
    return Grammar(dimensional_rules(task.dimensions, words, allowed, published=published), columns, constant_range)


def _magnitudes(data: Data) -> list[float]:
    """The mean absolute value of each column and of the target, kept where their ratios are finite."""
    step = max(len(data.X) // _ROWS, 1)
    sizes = np.abs(np.column_stack([data.X[::step], data.y[::step]]), dtype=np.float64)
    means = np.minimum(sizes, 1e150).mean(axis=0)
    return np.where(means > 0, np.maximum(means, 1e-150), 1.0).tolist()
