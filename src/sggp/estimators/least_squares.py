"""Fits the named constants of one formula to the last digit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from sggp._core import evaluation
from sggp._core.trees import Formula, Op, pack
from sggp.estimators.uncertainty import Design, gradient_blocks

Vector = NDArray[np.float64]

_EPSILON = float(np.finfo(float).eps)
_EVALUATIONS = 2000
_POLISHING_STEPS = 30


class Solution(NamedTuple):
    values: Vector
    design: Design
    mse: float
    converged: bool


class Problem:
    """The formula's fitted constants, from the left, take the values of the unknowns numbered in `unknowns`."""

    def __init__(self, formula: Formula, unknowns: Sequence[int], data: evaluation.Data) -> None:
        self.tree, self.unknowns, self.data = pack([formula]), list(unknowns), data
        self.nodes = np.flatnonzero(self.tree.nodes["fitted"])
        self.columns = np.unique(self.tree.nodes["column"][self.tree.nodes["op"] == Op.VAR]).tolist()
        self.root_weights = np.ones(len(data.y)) if data.weights is None else np.sqrt(data.weights)
        weights = np.square(self.root_weights / self.root_weights.max())
        self.y_scale = float(np.abs(data.y).max()) or 1.0
        self.row_scales = np.sqrt(weights / weights.mean()) / self.y_scale

    def predict(self, values: Vector) -> Vector:
        self.tree.nodes["value"][self.nodes] = values[self.unknowns]
        return evaluation.predict(self.tree, self.data)[0]

    def residuals(self, values: Vector) -> Vector:
        return (self.predict(values) - self.data.y) * self.row_scales

    def cost(self, values: Vector) -> float:
        cost = float(np.square(self.residuals(values)).sum())
        return cost if np.isfinite(cost) else np.inf

    def jacobian(self, values: Vector) -> Vector:
        self.tree.nodes["value"][self.nodes] = values[self.unknowns]
        takes = np.eye(len(values))[self.unknowns]
        by_unknown = np.concatenate([block @ takes for block in gradient_blocks(self.tree, self.data.X)])
        return np.nan_to_num(by_unknown * self.row_scales[:, None], posinf=0, neginf=0)


@np.errstate(all="ignore")
def solve(problem: Problem, start: Vector) -> Solution:
    """Least squares from `start`, at which the formula must be finite."""
    # From a poor start, each way of measuring a step ends in a false minimum where the other does not.
    sizes = np.where(start == 0, 1, np.abs(start))
    ends = [_descend(problem, start, sizes, x_scale) for x_scale in ("jac", 1.0)]
    costs = [problem.cost(values) for values, _ in ends]
    values, converged = ends[int(costs[1] < costs[0] * (1 - 1e-9) - (100 * _EPSILON) ** 2 * len(problem.data.y))]
    values = _polished(problem, values)
    mse = problem.cost(values) / len(problem.data.y) * problem.y_scale**2
    design = Design(problem.jacobian(values) * (problem.root_weights / problem.row_scales)[:, None])
    return Solution(values, design, mse, converged)


def _descend(problem: Problem, start: Vector, sizes: Vector, x_scale: str | float) -> tuple[Vector, bool]:
    result = least_squares(
        lambda x: problem.residuals(x * sizes),
        start / sizes,
        lambda x: problem.jacobian(x * sizes) * sizes,
        x_scale=x_scale,
        ftol=1e-14,
        xtol=1e-14,
        gtol=None,
        max_nfev=_EVALUATIONS,
    )
    return result.x * sizes, result.status > 0


def _normalised(jacobian: Vector) -> tuple[Vector, Vector]:
    sizes = np.abs(jacobian).max(axis=0)
    sizes[sizes == 0] = 1
    return jacobian / sizes, sizes


def _polished(problem: Problem, values: Vector) -> Vector:
    """Gauss-Newton steps while they shrink: the cost is too flat at its minimum to give more than half the digits."""
    limit, last_size = problem.cost(values) * (1 + 1e-10), np.inf
    for _ in range(_POLISHING_STEPS):
        jacobian, sizes = _normalised(problem.jacobian(values))
        step = np.linalg.lstsq(jacobian, -problem.residuals(values))[0]
        size = float(np.linalg.norm(jacobian @ step))
        if not size < last_size or problem.cost(values + step / sizes) > limit:
            break
        values, last_size = values + step / sizes, size
    return values
