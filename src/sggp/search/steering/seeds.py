"""Starting formulas that put a user's operators to work, or give a search a foothold within tight constraints."""

from dataclasses import replace
from itertools import combinations, islice, permutations

import numpy as np

from sggp._core import evaluation
from sggp._core.trees import Formula, pack
from sggp.language.calls import Definition, columns_of
from sggp.search.finish import with_scaling
from sggp.search.protocol import Task

_MOST = 60  # choices of columns for each kind of formula
_KEPT = 12


def seeded(task: Task) -> Task:
    """With the best of those formulas among the guesses. A task that runs in phases has each phase seeded instead."""
    if task.template is not None or task.loss is not None:
        return task
    return replace(task, guesses=(*task.guesses, *_calls(task), *_lines(task)))


def with_required(formula: Formula, task: Task) -> Formula:
    """With a small fitted term for each required column that it lacks."""
    if not _adds(task):
        return formula
    for j in sorted(set(task.required) - columns_of(formula)):
        slope = 1e-6 * (np.abs(task.data.y).mean() or 1) / (np.abs(task.data.X[:, j]).max() or 1)
        formula = ("add", formula, ("mul", ("const", float(slope)), ("var", j)))
    return formula


def bare_formulas(task: Task) -> list[Formula]:
    """The sum and the product of the required columns, than which no formula that holds them all is smaller."""
    joined: dict[str, Formula] = {}
    for name in ("add", "mul"):
        for j in task.required if task.operators is None or name in task.operators else ():
            joined[name] = (name, joined[name], ("var", j)) if name in joined else ("var", j)
    return list(joined.values())


def _calls(task: Task) -> list[Formula]:
    """The user's operators, applied to columns and scaled to the target."""
    if not task.definitions:
        return []
    sizes = np.abs(task.data.X).mean(axis=0)
    trees = pack([call for own in task.definitions for call in _uses(own, np.where(sizes > 0, sizes, 1).tolist())])
    errors = evaluation.fit_constants(trees, task.data, scaled=True, tolerance=1e-3).mse
    best = np.argsort(errors, kind="stable")[: min(np.isfinite(errors).sum(), _KEPT)]
    return with_scaling(trees.take(best), task.data)


def _uses(own: Definition, sizes: list[float]) -> list[Formula]:
    calls = []
    for columns in islice(permutations(range(len(sizes)), own.arity), _MOST):
        calls.append(own.of([("var", j) for j in columns]))
        calls.append(own.of([("mul", ("const", 1 / sizes[j]), ("var", j)) for j in columns]))
    return calls


def _lines(task: Task) -> list[Formula]:
    """The linear fits in a few columns that the constraints allow."""
    if task.allows is None or not _adds(task):
        return []
    columns, mean = range(task.data.X.shape[1]), ("const", float(task.data.y.mean()))
    choices = [chosen for count in range(4) for chosen in islice(combinations(columns, count), _MOST)]
    trees = pack([with_required(mean, replace(task, required=(*task.required, *chosen))) for chosen in choices])
    order = np.argsort(evaluation.fit_constants(trees, task.data, tolerance=1e-3).mse, kind="stable")
    lines = list(dict.fromkeys(trees.formula(t) for t in order))
    return [line for line, obeys in zip(lines, task.allows(lines), strict=True) if obeys][:_KEPT]


def _adds(task: Task) -> bool:
    return task.operators is None or {"add", "mul"} <= set(task.operators)
