"""Starting formulas that put a user's operators to work."""

from dataclasses import replace
from itertools import islice, permutations

import numpy as np

from sggp._core import evaluation
from sggp._core.trees import Formula, pack
from sggp.language.calls import Definition
from sggp.search.finish import with_scaling
from sggp.search.protocol import Task

_MOST = 60  # choices of columns for each operator


def seeded(task: Task) -> Task:
    """With each of the user's operators, applied to columns and scaled to the target, among the guesses."""
    if not task.definitions or task.template is not None or task.loss is not None:
        return task
    sizes = np.abs(task.data.X).mean(axis=0)
    trees = pack([call for own in task.definitions for call in _calls(own, np.where(sizes > 0, sizes, 1).tolist())])
    errors = evaluation.fit_constants(trees, task.data, scaled=True, tolerance=1e-3).mse
    best = np.argsort(errors, kind="stable")[: min(np.isfinite(errors).sum(), 12)]
    return replace(task, guesses=(*task.guesses, *with_scaling(trees.take(best), task.data)))


def _calls(own: Definition, sizes: list[float]) -> list[Formula]:
    calls = []
    for columns in islice(permutations(range(len(sizes)), own.arity), _MOST):
        calls.append(own.of([("var", j) for j in columns]))
        calls.append(own.of([("mul", ("const", 1 / sizes[j]), ("var", j)) for j in columns]))
    return calls
