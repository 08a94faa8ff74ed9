"""Finds starting values for a formula's named constants where the user gives none."""

import numpy as np
from numpy.typing import NDArray

from sggp._core import evaluation
from sggp.estimators.least_squares import Problem, Vector
from sggp.language.observations import Rows

_ROWS = 200
_STARTS = 400
_NODES = 20_000  # in all starts together, so that a long formula gets fewer


@np.errstate(all="ignore")
def scout(problem: Problem, rows: Rows) -> Vector:
    """The best end of many short fits, from values of the sizes that the table suggests. Always the same."""
    rows, rng = rows.thinned(_ROWS), np.random.default_rng(0)
    data, unknowns = evaluation.Data(*rows), np.array(problem.unknowns)
    _, first_places = np.unique(unknowns, return_index=True)
    count = max(min(_STARTS, _NODES // len(problem.tree.nodes)), 1)
    trees = problem.tree.take(np.zeros(count, np.int64))
    fitted = trees.nodes["fitted"] != 0

    trees.nodes["value"][fitted] = _draw(problem, rows, (count, len(first_places)), rng)[:, unknowns].ravel()
    evaluation.fit_constants(trees, data, iterations=25, tolerance=1e-4)
    # The core fits each place of a name on its own, so they are made equal again before the starts are compared.
    ends = trees.nodes["value"][fitted].reshape(count, -1)[:, first_places]
    trees.nodes["value"][fitted] = ends[:, unknowns].ravel()
    errors = evaluation.score(trees, data).mse
    # Mirrored signs and aliases of a frequency fit equally well. The plainest is meant.
    equals = ends[as_good_as_best(errors, problem)]
    return equals[np.lexsort([np.arcsinh(np.abs(equals)).sum(axis=1), (equals < 0).sum(axis=1)])[0]]


def as_good_as_best(errors: Vector, problem: Problem) -> NDArray[np.bool_]:
    return errors <= errors.min() * (1 + 1e-6) + (1e-10 * problem.y_scale) ** 2


def _draw(problem: Problem, rows: Rows, shape: tuple[int, int], rng: np.random.Generator) -> Vector:
    """Each value is near 1, a value of y or of a column, its inverse, or the ratio of y to it."""
    from_y = rng.choice(rows.y, shape)
    from_x = rows.X[rng.integers(len(rows.X), size=shape), rng.choice(problem.columns or [0], shape)]
    sizes = np.choose(rng.integers(5, size=shape), [np.ones(shape), from_y, from_x, 1 / from_x, from_y / from_x])
    signs = np.where(rng.random(shape) < 0.15, -1, 1)
    values = sizes * signs * np.exp(rng.choice([0.1, 1.0, 2.0], shape) * rng.normal(size=shape))
    return np.where(np.isfinite(values) & (values != 0), values, 1.0)
