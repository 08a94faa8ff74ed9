"""Ratle & Sebag's test problem, u = F/K*(1 - exp(-K*t/C)), and one recorded run on it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sggp._core.evaluation import Data, score
from sggp._core.trees import Trees
from sggp.dynamics.measures import Census
from sggp.dynamics.problem import Array, Table
from sggp.dynamics.rows import Rows
from sggp.language.expression import Expression
from sggp.language.grammar import Grammar
from sggp.language.units import UnitSystem
from sggp.search.fitness import exact_error, relative_errors
from sggp.search.ga import GA
from sggp.search.loop import generations
from sggp.search.protocol import State, Task
from sggp.search.sggp import SGGP

UNITS = {"F": "N", "K": "N/m", "C": "N*s/m", "t": "s"}
EVALUATIONS = 2_000_000
UNCONFINED = "unconfined"  # vectorial SG-GP under plain GP's limits

_TRAINING_ROWS, _TEST_ROWS = 32, 1000
_LAW_TOLERANCE = 1e-9
_EARLY, _EARLY_STEP, _STEP = 100_000, 2000, 20_000  # evaluations; sizes move fastest early on
_EXPLORATION = 0.001  # leaves a chance to the rules that a first population lacks


def displacement(X: Array) -> Array:
    force, stiffness, viscosity, seconds = X.T
    return force / stiffness * (1 - np.exp(-stiffness * seconds / viscosity))


def measurements(rng: np.random.Generator, rows: int, low: float = 1.0, high: float = 5.0) -> Table:
    X = rng.uniform([low, low, low, 0], high, (rows, len(UNITS)))
    return Table(X, displacement(X))


def new_task(rng: np.random.Generator) -> Task:
    return Task(Data(*measurements(rng, _TRAINING_ROWS)), dimensions=UnitSystem(UNITS, "m").dimensions)


def is_the_law(tree: Trees) -> bool:
    """Whether the relative error is below 1e-9 on new points from wider ranges."""
    X, y = measurements(np.random.default_rng([1, 1]), _TEST_ROWS, 0.5, 10.0)
    return bool(score(tree, Data(X, y)).mse[0] < _LAW_TOLERANCE**2 * np.mean(y**2))


def most_accurate(state: State, task: Task) -> tuple[tuple[float, float], Trees]:
    """The best member's error and size, and the member. Of equally accurate ones, it is the shortest."""
    errors, sizes = np.maximum(state.errors, exact_error(task.data)), state.population.sizes
    k = np.where(errors == errors.min(), sizes, np.inf).argmin()
    return (errors[k], sizes[k]), state.population.take([k])


def run(method: str, changes: dict[str, Any], seed: int, budget: float) -> pd.DataFrame:
    """Some of the generations, each with the best formula so far. A seed gives every method the same rows."""
    rng = np.random.default_rng(seed)
    task, search = new_task(rng), _search(method, changes)
    if method == UNCONFINED:
        task = replace(task, grammar=_like_a_first_population(task, rng))
    test = measurements(np.random.default_rng([seed, 2]), _TEST_ROWS)
    rows, limit = Rows(Table(task.data.X, task.data.y), test, seed), EVALUATIONS * budget
    least, due, records = (np.inf, np.inf), 0, []
    for state in generations(search, task, rng, limit):
        rank, tree = most_accurate(state, task)
        if rank < least:
            least, best = rank, tree
        if state.evaluations >= min(due, limit):
            step = _EARLY_STEP if state.evaluations < _EARLY else _STEP
            due = (state.evaluations // step + 1) * step
            records.append(_of_population(state, rows, task) | _of_best(best, Data(*test)) | {"error": least[0]})
    return pd.DataFrame(records)


def _search(method: str, changes: dict[str, Any]) -> GA | SGGP:
    if method == UNCONFINED:
        plain = GA.published("GP")
        return SGGP.published(max_size=plain.max_length, max_depth=plain.max_depth, **changes)
    if method in ("vectorial", "scalar"):
        return SGGP.published(vectorial=method == "vectorial", **changes)
    return GA.published(method, **changes)


def _like_a_first_population(task: Task, rng: np.random.Generator) -> Grammar:
    """The published grammar, weighted by how often CFG-GP's random trees use each rule, which gives their mean size.

    With equal weights its trees would fill any limit from the start, and could not be seen to grow.
    """
    first = GA.published("CFG-GP").start(task, rng)
    return first.grammar.reinforced(first.population, 1.0, exploration=_EXPLORATION)


def _of_population(state: State, rows: Rows, task: Task) -> dict[str, float]:
    trees = state.population
    weights = 0 if state.grammar is None else state.grammar.weights.nbytes
    return {
        "generation": state.generation,
        "evaluations": state.evaluations,
        "mean_size": trees.sizes.mean(),
        "largest_size": trees.sizes.max(),
        "introns": Census(state, rows, task.workers).introns()[1],
        "tree_bytes": trees.nodes.nbytes + trees.starts.nbytes,
        "weight_bytes": weights,
    }


def _of_best(best: Trees, test: Data) -> dict[str, object]:
    return {
        "best_size": best.sizes[0],
        "test_error": relative_errors(score(best, test).mse, test)[0],
        "found": is_the_law(best),
        "formula": Expression(best.formula(0), list(UNITS)).to_python(),
    }
