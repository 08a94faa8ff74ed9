"""Evaluation, scoring and constant fitting, one NumPy call per node."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sggp._core.evaluation import PROTECTION, Data, Scores
from sggp._core.trees import Op, Trees

Array = NDArray[Any]


def _unless_tiny(x: Array, usual: Array, otherwise: float) -> Array:
    return np.where(np.abs(x) < PROTECTION, otherwise, usual)


# Each operator's value from its arguments, and its derivative by each argument from the arguments and the value.
RULES: dict[int, tuple[Callable[..., Array], Callable[..., tuple[Any, ...]]]] = {
    Op.NEG: (np.negative, lambda a, v: (-1,)),
    Op.SQUARE: (np.square, lambda a, v: (2 * a,)),
    Op.CUBE: (lambda a: a * a * a, lambda a, v: (3 * a * a,)),
    Op.SQRT: (np.sqrt, lambda a, v: (0.5 / v,)),
    Op.EXP: (np.exp, lambda a, v: (v,)),
    Op.LOG: (np.log, lambda a, v: (1 / a,)),
    Op.SIN: (np.sin, lambda a, v: (np.cos(a),)),
    Op.COS: (np.cos, lambda a, v: (-np.sin(a),)),
    Op.TAN: (np.tan, lambda a, v: (1 + v * v,)),
    Op.TANH: (np.tanh, lambda a, v: (1 - v * v,)),
    Op.ASIN: (np.arcsin, lambda a, v: (1 / np.sqrt(1 - a * a),)),
    Op.ACOS: (np.arccos, lambda a, v: (-1 / np.sqrt(1 - a * a),)),
    Op.ATAN: (np.arctan, lambda a, v: (1 / (1 + a * a),)),
    Op.ABS: (np.abs, lambda a, v: (np.sign(a),)),
    Op.PSQRT: (lambda a: np.sqrt(np.abs(a)), lambda a, v: (np.where(a == 0, 0, 0.5 * v / a),)),
    Op.PLOG: (lambda a: _unless_tiny(a, np.log(np.abs(a)), 0), lambda a, v: (_unless_tiny(a, 1 / a, 0),)),
    Op.ADD: (np.add, lambda a, b, v: (1, 1)),
    Op.SUB: (np.subtract, lambda a, b, v: (1, -1)),
    Op.MUL: (np.multiply, lambda a, b, v: (b, a)),
    Op.DIV: (np.divide, lambda a, b, v: (1 / b, -v / b)),
    Op.POW: (np.power, lambda a, b, v: (b * a ** (b - 1), np.where(v == 0, 0, v * np.log(a)))),
    Op.MIN: (np.minimum, lambda a, b, v: (a <= b, a > b)),
    Op.MAX: (np.maximum, lambda a, b, v: (a >= b, a < b)),
    Op.PDIV: (
        lambda a, b: _unless_tiny(b, a / b, 1),
        lambda a, b, v: (_unless_tiny(b, 1 / b, 0), _unless_tiny(b, -v / b, 0)),
    ),
}


def _tree(trees: Trees, index: int) -> Array:
    return trees.nodes[trees.starts[index] : trees.starts[index + 1]]


def _arguments(nodes: Array, i: int) -> list[int]:
    return [i - 1] if nodes["op"][i] < Op.ADD else [i - 1 - nodes["size"][i - 1], i - 1]


@np.errstate(all="ignore")
def _values(nodes: Array, X: Array) -> list[Array]:
    values = []
    for i, (op, value, column) in enumerate(nodes[["op", "value", "column"]].tolist()):
        if op == Op.CONST:
            values.append(np.full(len(X), value, X.dtype))
        elif op == Op.VAR:
            values.append(value * X[:, column])
        else:
            values.append(RULES[op][0](*(values[k] for k in _arguments(nodes, i))))
    return values


@np.errstate(all="ignore")
def _adjoints(nodes: Array, values: list[Array]) -> Array:
    adjoints = np.ones((len(nodes), len(values[0])))
    for i in reversed(range(len(nodes))):
        if nodes["op"][i] in RULES:
            arguments = _arguments(nodes, i)
            partials = RULES[nodes["op"][i]][1](*(values[k] for k in arguments), values[i])
            for k, partial in zip(arguments, partials, strict=True):
                adjoints[k] = adjoints[i] * partial
    return adjoints


@np.errstate(all="ignore")
def _score(nodes: Array, data: Data, scaled: bool) -> tuple[float, float, float]:
    f, y = _values(nodes, data.X)[-1].astype(float), data.y.astype(float)
    slope, offset = 1.0, 0.0
    if scaled and np.isfinite(f).all():
        covariance = np.cov(f, y, aweights=data.weights, bias=True)
        slope = covariance[0, 1] / covariance[0, 0] if np.ptp(f) > 0 else 0.0
        offset = np.average(y - slope * f, weights=data.weights)
    mse = np.average((offset + slope * f - y) ** 2, weights=data.weights)
    return (mse, slope, offset) if np.isfinite(mse) else (np.inf, 1.0, 0.0)


@np.errstate(all="ignore")
def _fit(nodes: Array, data: Data, iterations: int, scaled: bool, tolerance: float) -> None:
    fitted = np.flatnonzero(nodes["fitted"])
    root_weights = np.ones(len(data.X)) if data.weights is None else np.sqrt(data.weights)
    damping = 1e-3
    for _ in range(iterations):
        mse, slope, offset = _score(nodes, data, scaled)
        values = _values(nodes, data.X)
        adjoints = _adjoints(nodes, values)
        inputs = [data.X[:, node["column"]] if node["op"] == Op.VAR else 1 for node in nodes[fitted]]
        columns = [slope * adjoints[i] * x for i, x in zip(fitted, inputs, strict=True)]
        if not columns or not np.isfinite(mse):
            return
        if scaled:
            columns += [values[-1], np.ones(len(data.X))]
        jacobian = np.nan_to_num(np.transpose(columns), posinf=0, neginf=0) * root_weights[:, None]
        norms = np.linalg.norm(jacobian, axis=0)
        norms[norms == 0] = 1
        residuals = (data.y - offset - slope * values[-1]) * root_weights
        system = np.vstack([jacobian / norms, np.sqrt(damping) * np.eye(len(fitted), len(columns))])
        step = np.linalg.lstsq(system, np.append(residuals, np.zeros(len(fitted))))[0] / norms
        trial = nodes.copy()
        trial["value"][fitted] += step[: len(fitted)]
        gain = mse - _score(trial, data, scaled)[0]
        damping *= 0.1 if gain > 0 else 10
        if gain > 0:
            nodes[:] = trial
            if gain < tolerance * mse:
                return


def predict(trees: Trees, data: Data) -> Array:
    """Trees by rows."""
    rows = [_values(_tree(trees, t), data.X)[-1] for t in range(len(trees))]
    return np.array(rows, data.X.dtype).reshape(len(trees), len(data.X))


def score(trees: Trees, data: Data, *, scaled: bool = False) -> Scores:
    """Each tree's weighted mean squared error, after the least-squares slope and offset if `scaled`."""
    return Scores(*np.reshape([_score(_tree(trees, t), data, scaled) for t in range(len(trees))], (-1, 3)).T)


def fit_constants(
    trees: Trees, data: Data, *, iterations: int = 10, scaled: bool = False, tolerance: float = 0.0
) -> Scores:
    """The textbook Levenberg-Marquardt, in place."""
    for t in range(len(trees)):
        _fit(_tree(trees, t), data, iterations, scaled, tolerance)
    return score(trees, data, scaled=scaled)


def sensitivities(trees: Trees, index: int, data: Data) -> tuple[Array, Array]:
    """Nodes by rows, twice: each node's value, and the derivative of the tree's value by it."""
    values = _values(_tree(trees, index), data.X)
    return np.array(values, float), _adjoints(_tree(trees, index), values)
