"""The grammar that a search uses when the user gives none."""

from collections.abc import Sequence
from itertools import islice, permutations

import numpy as np

from sggp._core.evaluation import Data
from sggp.language.calls import Definition
from sggp.language.dimensional import dimensional_rules, unit_box
from sggp.language.grammar import CONSTANT_RANGE, Grammar
from sggp.language.rules import Rulebook, leaves
from sggp.language.vocabulary import Operators, Vocabulary, operator_weights, unrestricted_rules
from sggp.search.protocol import Task

_PUBLISHED_EXPONENT = 2
_MOST_USES = 60  # choices of columns for a user's operator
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
        book = unrestricted_rules(words)
    else:
        allowed = unit_box(task.dimensions, _PUBLISHED_EXPONENT) if published else None
        book = dimensional_rules(task.dimensions, words, allowed, published=published)
    for own in task.definitions:
        _offer_definition(book, own, task)
    return Grammar(book, columns, constant_range)


def _offer_definition(book: Rulebook, own: Definition, task: Task) -> None:
    """A user's operator on pure numbers. Two holes would derive two formulas, so a repeated argument is a column."""
    pure = book.symbols.index("1") if "1" in book.symbols else 0
    if sum(leaf[0] == "var" for leaf in leaves(own.formula)) == own.arity:
        book.offer(pure, 1.0, [own.of([("hole", pure)] * own.arity)])
    else:
        columns = [j for j in range(task.data.X.shape[1]) if not (task.dimensions and any(task.dimensions.columns[j]))]
        choices = islice(permutations(columns, own.arity), _MOST_USES)
        book.offer(pure, 1.0, [own.of([("var", j) for j in chosen]) for chosen in choices])


def _magnitudes(data: Data) -> list[float]:
    """The mean absolute value of each column and of the target, kept where their ratios are finite."""
    step = max(len(data.X) // _ROWS, 1)
    sizes = np.abs(np.column_stack([data.X[::step], data.y[::step]]), dtype=np.float64)
    means = np.minimum(sizes, 1e150).mean(axis=0)
    return np.where(means > 0, np.maximum(means, 1e-150), 1.0).tolist()
