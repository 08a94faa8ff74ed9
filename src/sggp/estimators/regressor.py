"""The scikit-learn estimator."""

import time
import warnings
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from sggp.estimators.fitting import find_formula
from sggp.io.arrays import take_columns
from sggp.language.grammar import Grammar
from sggp.language.observations import Observations, Units
from sggp.search.protocol import Search

_HISTORY = ("generation", "evaluations", "seconds", "r2")


class SymbolicRegressor(RegressorMixin, BaseEstimator):
    """Finds a formula that gives y from the columns of X.

    Parameters
    ----------
    search : {"auto", "sggp", "ga", "alps"} or a search such as ``sggp.GA(...)``, default "auto"
    units : list of str, or dict by column, optional
        Such as "km/h", "N*s/m" or "1". They are also read from column names such as "F [N]".
    target_unit : str, optional
        Also read from the name of y.
    operators : list of str, optional
        Such as ``["+", "*", "/", "exp"]``.
    grammar : Grammar, optional
        Which formulas may exist, instead of `operators`. An earlier model's `grammar_` brings its learned weights.
    unit_constants : bool, default True
        Whether a constant may carry a unit.
    time_limit : float, optional
        Seconds for the whole of `fit`.
    max_evaluations : int, optional
        Candidates to try. With neither limit, the search does a fixed amount of work.
    n_jobs : int, default -1
        Threads; -1 for all cores.
    random_state : int or generator, optional
        Fixes the result, unless `time_limit` ends the search.

    Attributes
    ----------
    expression_ : Expression
        The chosen formula. It takes the columns as given and predicts in the target's own unit.
    front_ : DataFrame
        The best formula of each size that beats all smaller ones: complexity, mse, r2, expression.
    history_ : DataFrame
        The course of the search: generation, evaluations, seconds, r2.
    grammar_ : Grammar or None
        The search's grammar, with the weights that it learned.
    n_features_in_ : int
    feature_names_in_ : array of str
        Only if X had named columns.
    """

    def __init__(
        self,
        search: str | Search = "auto",
        *,
        units: Units = None,
        target_unit: str | None = None,
        operators: Iterable[str] | None = None,
        grammar: Grammar | None = None,
        unit_constants: bool = True,
        time_limit: float | None = None,
        max_evaluations: int | None = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.search = search
        self.units = units
        self.target_unit = target_unit
        self.operators = operators
        self.grammar = grammar
        self.unit_constants = unit_constants
        self.time_limit = time_limit
        self.max_evaluations = max_evaluations
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search for the formula. Ctrl-C ends the search and keeps what it has found."""
        started = time.monotonic()
        if not isinstance(self.unit_constants, bool | np.bool_):
            raise TypeError(f"unit_constants must be True or False, not {self.unit_constants!r}")
        observations = Observations(X, y, sample_weight, self.units, self.target_unit, self.unit_constants)
        if np.asarray(y).ndim == 2:
            message = "A column-vector y was passed when a 1d array was expected"
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        for notice in observations.notices:
            warnings.warn(notice, stacklevel=2)
        result = find_formula(
            observations,
            started=started,
            search=self.search,
            operators=self.operators,
            grammar=self.grammar,
            time_limit=self.time_limit,
            max_evaluations=self.max_evaluations,
            n_jobs=self.n_jobs,
            random_state=self.random_state,
        )
        self.expression_ = result.chosen.expression
        self.front_ = pd.DataFrame(result.front)
        self.history_ = pd.DataFrame({field: [getattr(step, field) for step in result.history] for field in _HISTORY})
        self.grammar_ = result.grammar
        self.n_features_in_ = len(observations.columns)
        if tuple(getattr(X, "columns", ())) == observations.columns:
            self.feature_names_in_ = np.array(observations.columns, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        if result.interrupted:
            warnings.warn("the search was interrupted; the model is the best that it had found", stacklevel=2)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The formula's value for each row. A frame's columns are matched by name, in any order."""
        check_is_fitted(self)
        table = take_columns(X, self.expression_.columns, range(self.n_features_in_), reader=type(self).__name__)
        return self.expression_.predict(table)
