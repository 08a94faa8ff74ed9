"""The search for a formula, as the estimator and the command line both run it."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from sggp._core.evaluation import Data
from sggp._core.workers import Workers
from sggp.estimators.blas import one_blas_thread
from sggp.language.expression import Expression
from sggp.language.grammar import Grammar
from sggp.language.observations import Observations
from sggp.language.operators import resolve, suggestion
from sggp.language.options import random_generator, thread_count
from sggp.search.alps import ALPS
from sggp.search.auto import Auto
from sggp.search.discovery import Candidate, Progress, discover
from sggp.search.ga import GA
from sggp.search.protocol import Search, Task
from sggp.search.sggp import SGGP

SEARCHES: dict[str, Callable[[], Search]] = {"auto": Auto, "sggp": SGGP, "ga": GA, "alps": ALPS}

_SHORT_TABLE = 100  # rows


class Entry(NamedTuple):
    """One formula of the front, with its error in the target's own unit."""

    complexity: int
    mse: float
    r2: float
    expression: Expression


@dataclass(frozen=True)
class Result:
    front: list[Entry]
    chosen: Entry
    history: list[Progress]
    grammar: Grammar | None
    interrupted: bool


def find_formula(
    observations: Observations,
    *,
    started: float,
    search: str | Search,
    operators: Iterable[str] | None,
    grammar: Grammar | None,
    time_limit: float | None,
    max_evaluations: int | None,
    n_jobs: int | None,
    random_state: Any,
    on_progress: Callable[[Progress], None] | None = None,
) -> Result:
    """Check the settings and search. `time_limit` counts from `started`, a reading of `time.monotonic`."""
    _check_budget("time_limit", time_limit, Real, "a number of seconds")
    _check_budget("max_evaluations", max_evaluations, Integral, "a whole number")
    if grammar is not None and not isinstance(grammar, Grammar):
        raise TypeError(f"grammar must be a Grammar, such as Grammar.from_bnf(text), not {type(grammar).__name__}")
    if grammar is not None and operators is not None:
        raise ValueError("give operators or a grammar, not both: a grammar has its own operators")
    task = Task(
        _without_repeats(observations.data),
        grammar=None if grammar is None else grammar.bind(observations.names),
        operators=None if operators is None else resolve(operators),
        dimensions=None if observations.system is None else observations.system.dimensions,
        workers=Workers(thread_count(n_jobs), math.inf if time_limit is None else started + time_limit),
    )
    with one_blas_thread():
        found = discover(_search(search), task, random_generator(random_state), max_evaluations, on_progress)

    def entry(candidate: Candidate) -> Entry:
        expression = observations.expression(candidate.formula, candidate.complexity)
        return Entry(candidate.complexity, observations.mse(candidate.mse), observations.r2(candidate.mse), expression)

    front = [entry(candidate) for candidate in found.front]
    learned = None if found.grammar is None else found.grammar.bind(observations.names)
    return Result(front, front[found.front.index(found.chosen)], found.history, learned, found.interrupted)


def _without_repeats(data: Data) -> Data:
    """A short table's distinct rows, weighted by their counts.

    Copies of a few rows would pass for evidence of a formula that merely interpolates them. In a long table, equal
    rows are more likely separate measurements.
    """
    if len(data.y) > _SHORT_TABLE:
        return data
    _, first, copy_of = np.unique(np.column_stack([data.X, data.y]), axis=0, return_index=True, return_inverse=True)
    weights = np.bincount(copy_of.ravel(), data.weights).astype(float)
    return Data(data.X[first], data.y[first], weights if np.ptp(weights) else None)


def _check_budget(name: str, value: Any, kind: Any, wanted: str) -> None:
    if value is not None and (isinstance(value, bool) or not isinstance(value, kind) or not 0 < value < math.inf):
        raise ValueError(f"{name} must be {wanted} above 0, not {value!r}")


def _search(search: str | Search) -> Search:
    if isinstance(search, str):
        if search not in SEARCHES:
            raise ValueError(f"unknown search {search!r}; {suggestion(search, SEARCHES)}")
        return SEARCHES[search]()
    if isinstance(search, type) or not (hasattr(search, "start") and hasattr(search, "step")):
        raise TypeError(f"search must be one of {list(SEARCHES)} or an object such as sggp.GA(), not {search!r}")
    return search
