"""The options of a fit, as the estimator and the command line both give them."""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from sggp.dynamics.checks import whole_number
from sggp.language.constants import Constants
from sggp.language.grammar import Grammar
from sggp.language.observations import Units
from sggp.language.operators import suggestion
from sggp.language.options import check_one_source
from sggp.search.alps import ALPS
from sggp.search.auto import Auto
from sggp.search.ga import GA
from sggp.search.protocol import Search
from sggp.search.sggp import SGGP
from sggp.search.steering import Constraints

MAX_SEARCHES = 1000
SEARCHES: dict[str, Callable[[], Search]] = {"auto": Auto, "sggp": SGGP, "ga": GA, "alps": ALPS}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The parameters of `SymbolicRegressor`, which describes them."""

    search: str | Search = "auto"
    units: Units = None
    target_unit: str | Units = None
    operators: Iterable[str] | None = None
    grammar: Grammar | None = None
    constraints: Constraints | Mapping[str, Constraints] | None = None
    guesses: Any = None
    loss: str | Callable[..., Any] = "squared"
    unit_constants: bool = True
    constants: Constants = None
    experiment: str | int | None = None
    cv: Any = None
    time_limit: float | None = None
    max_evaluations: int | None = None
    callbacks: Any = None
    checkpoint: str | os.PathLike[str] | None = None
    warm_start: bool = False
    n_searches: int = 1
    scheduler: str | None = None
    n_jobs: int | None = -1
    random_state: Any = None

    def __post_init__(self) -> None:
        _check_budget("time_limit", self.time_limit, Real, "a number of seconds")
        _check_budget("max_evaluations", self.max_evaluations, Integral, "a whole number")
        self._check_spreading()
        for name in ("unit_constants", "warm_start"):
            if not isinstance(flag := getattr(self, name), bool | np.bool_):
                raise TypeError(f"{name} must be True or False, not {flag!r}")
        if self.grammar is not None and not isinstance(self.grammar, Grammar):
            kind = type(self.grammar).__name__
            raise TypeError(f"grammar must be a Grammar, such as Grammar.from_bnf(text), not {kind}")
        check_one_source(self.operators, self.grammar)
        search = self.search
        if isinstance(search, str):
            if search not in SEARCHES:
                raise ValueError(f"unknown search {search!r}; {suggestion(search, SEARCHES)}")
        elif isinstance(search, type) or not (hasattr(search, "start") and hasattr(search, "step")):
            raise TypeError(f"search must be one of {list(SEARCHES)} or an object such as sggp.GA(), not {search!r}")

    def _check_spreading(self) -> None:
        if whole_number("n_searches", self.n_searches, highest=MAX_SEARCHES) == 1:
            if self.scheduler is not None:
                raise ValueError("a scheduler spreads independent searches, so it needs at least 2 of them")
        elif self.callbacks is not None or self.checkpoint is not None:
            raise ValueError("callbacks and a checkpoint follow one search, so they cannot go with several")

    def method(self) -> Search:
        return SEARCHES[self.search]() if isinstance(self.search, str) else self.search


def _check_budget(name: str, value: Any, kind: Any, wanted: str) -> None:
    if value is not None and (isinstance(value, bool) or not isinstance(value, kind) or not 0 < value < math.inf):
        raise ValueError(f"{name} must be {wanted} above 0, not {value!r}")
