"""Many formulas in packed storage, evaluated and fitted in one call."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sggp._core import evaluation
from sggp._core.trees import Formula, Op, pack
from sggp._core.workers import Workers
from sggp.io.arrays import as_vector, as_weights, take_columns
from sggp.language.expression import Expression, renumbered
from sggp.language.names import column_leaf, column_names
from sggp.language.options import thread_count
from sggp.language.parsing import Leaf, parse
from sggp.language.rules import replace_leaves


class Population:
    """Formulas that are computed together, in float32 if X is float32 and otherwise in float64.

    Parameters
    ----------
    formulas : list of str or Expression
        Floats in them are constants that `fit_constants` may change; integers and pi are exact.
    columns : list of str, optional
        The table's columns in order. By default they are those of the first Expression, or x0, x1, ...
    n_jobs : int, default 1
        Threads; -1 for all cores.
    """

    def __init__(
        self, formulas: Iterable[str | Expression], columns: Sequence[str] | None = None, *, n_jobs: int | None = 1
    ) -> None:
        if isinstance(formulas, str | Expression):
            raise TypeError("formulas must be a list; put a single formula in brackets")
        formulas = list(formulas)
        if columns is None:
            columns = next((formula.columns for formula in formulas if isinstance(formula, Expression)), None)
        self.columns = column_names(columns)
        leaf = column_leaf(self.columns)
        parsed = []
        for index, formula in enumerate(formulas):
            try:
                parsed.append(_over(formula, leaf) if isinstance(formula, Expression) else parse(formula, leaf))
            except (ValueError, TypeError) as error:
                raise type(error)(f"formula {index}: {error}") from None
        if not parsed:
            raise ValueError("formulas is empty")
        trees = pack(parsed)
        self._used = np.unique(trees.nodes["column"][trees.nodes["op"] == Op.VAR]).tolist()
        self._trees = renumbered(trees, self._used)
        self._workers = Workers(thread_count(n_jobs))

    def __len__(self) -> int:
        return len(self._trees)

    def __getitem__(self, index: int) -> Expression:
        """One formula with its present constants."""
        if not isinstance(index, Integral):
            raise TypeError(f"a population's index must be a whole number, not {index!r}")
        tree = self._trees.take([range(len(self))[index]])
        variables = tree.nodes["op"] == Op.VAR
        tree.nodes["column"][variables] = np.array(self._used)[tree.nodes["column"][variables]]
        return Expression(tree.formula(0), self.columns)

    def __repr__(self) -> str:
        return f"<Population of {len(self):,} formulas, {len(self._trees.nodes):,} nodes>"

    def predict(self, X: Any) -> NDArray[Any]:
        """Formulas by rows; NaN or infinite outside a formula's domain."""
        return evaluation.predict(self._trees, evaluation.Data(self._table(X)), self._workers)

    def mse(self, X: Any, y: Any, sample_weight: Any = None) -> NDArray[np.float64]:
        """Each formula's mean squared error; infinite where it is not finite on every row."""
        return evaluation.score(self._trees, self._data(X, y, sample_weight), self._workers).mse

    def fit_constants(self, X: Any, y: Any, sample_weight: Any = None, *, iterations: int = 10) -> NDArray[np.float64]:
        """Improve the constants in place by Levenberg-Marquardt, and return the new mean squared errors."""
        if not isinstance(iterations, Integral) or not 0 <= iterations < 2**31:
            raise ValueError(f"iterations must be a whole number, 0 or more, not {iterations!r}")
        data = self._data(X, y, sample_weight)
        return evaluation.fit_constants(self._trees, data, self._workers, iterations=iterations).mse

    def _table(self, X: Any) -> NDArray[Any]:
        return take_columns(X, self.columns, self._used, keep_float32=True, reader="the population")

    def _data(self, X: Any, y: Any, sample_weight: Any) -> evaluation.Data:
        table = self._table(X)
        return evaluation.Data(table, as_vector(y, "y", len(table)), as_weights(sample_weight, len(table)))


def _over(expression: Expression, leaf: Leaf) -> Formula:
    """Its formula, with each column found by name."""
    columns = dict(zip(expression.used, expression.variables.values(), strict=True))
    return replace_leaves(expression.formula, lambda old: leaf(columns[old[1]]) if old[0] == "var" else old)
