"""A formula over named columns, which predicts and exports itself."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sggp._core import evaluation
from sggp._core.trees import Formula, Op, Trees, pack
from sggp.io.arrays import row_blocks
from sggp.language import exports
from sggp.language.names import column_leaf, column_names, identifiers
from sggp.language.operators import OPERATORS, suggestion
from sggp.language.parsing import MAX_DEPTH, parse

if TYPE_CHECKING:
    import pandas as pd

_CELL = re.compile(r"[\w$.!]+")  # a reference such as Sheet1!$B2, or a defined name


class Expression:
    """A formula. Every export computes what `predict` computes.

    Parameters
    ----------
    formula : str or tuple
        Text such as ``"2.5*a/sqrt(b)"``, or nested tuples.
    columns : list of str, optional
        The table's columns in order. By default they are x0, x1, ...
    names : list of str, optional
        Shorter names to print for the columns, such as "F" for "F [N]".
    constant_units : list of str, optional
        The unit of each fitted constant, from left to right.
    complexity : int, optional
        By default, the number of operators, variables and numbers.
    """

    def __init__(
        self,
        formula: str | Formula,
        columns: Sequence[str] | None = None,
        *,
        names: Sequence[str] | None = None,
        constant_units: Sequence[str] | None = None,
        complexity: int | None = None,
    ) -> None:
        self.columns = column_names(columns)
        self.names = self.columns if names is None else tuple(names)
        self.formula = formula if isinstance(formula, tuple) else parse(formula, column_leaf(self.columns, self.names))
        _check_depth(self.formula)
        nodes = list(exports.walk(self.formula))
        self.complexity = len(nodes) if complexity is None else complexity
        self._used = sorted({node[1] for node in nodes if node[0] == "var"})
        self._values = [float(node[1]) for node in nodes if node[0] == "const"]
        self._units = [""] * len(self._values) if constant_units is None else list(constant_units)
        if len(self._units) != len(self._values):
            raise ValueError(f"constant_units has {len(self._units)} units for {len(self._values)} fitted constants")
        if not all(map(math.isfinite, self._values)):
            raise ValueError(f"a formula's constants must be finite, not {self._values}")

    @property
    def variables(self) -> dict[str, str]:
        """The column behind each variable that the formula uses."""
        return {name: name if self.columns is None else self.columns[j] for j, name in self._identifiers.items()}

    @property
    def constants(self) -> pd.DataFrame:
        """The fitted constants from left to right: `value`, and `unit` (empty where no units were given)."""
        import pandas as pd

        return pd.DataFrame({"value": np.array(self._values), "unit": self._units})

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The value for each row. A frame's columns are matched by name. Warns of rows outside the domain."""
        tree, blocks = renumbered(pack([self.formula]), self._used), row_blocks(X, self.columns, self._used)
        values = np.concatenate([evaluation.predict(tree, evaluation.Data(block))[0] for block in blocks])
        if not np.isfinite(values).all():
            rows = np.flatnonzero(~np.isfinite(values))
            warnings.warn(
                f"{len(rows):,} of {len(values):,} rows, the first being row {rows[0]}, are outside the domain of "
                f"{self.to_python(6)}; their predictions are NaN or infinite",
                RuntimeWarning,
                stacklevel=2,
            )
        return values

    def to_python(self, digits: int | None = None) -> str:
        """One Python expression, with its constants in full or to `digits` significant digits."""
        return exports.to_python(self.formula, self._identifiers, digits)

    def to_sympy(self) -> Any:
        """A SymPy expression over plain symbols named as in `variables`."""
        return exports.to_sympy(self.formula, self._identifiers)

    def to_latex(self, digits: int | None = None) -> str:
        """LaTeX for math mode, with its constants in full or to `digits` significant digits."""
        return exports.to_latex(self.formula, self._identifiers, digits)

    def to_c(self, name: str = "formula") -> str:
        """A C99 function of one row of the table: ``double formula(const double *x)``."""
        return exports.to_c(self.formula, self._identifiers, name)

    def to_excel(self, cells: Mapping[str, str] | None = None, row: int = 2) -> str:
        """A spreadsheet formula for `row` of a table that starts in column A, or over `cells`, given by column."""
        references = {j: f"{exports.excel_column(j)}{row:d}" for j in self._used}
        positions = {column: j for j, column in zip(self._used, self.variables.values(), strict=True)}
        for column, cell in (cells or {}).items():
            if not _CELL.fullmatch(cell):
                raise ValueError(f"{cell!r}, given for {column!r}, is not a cell reference such as 'B2'")
            if column in positions:
                references[positions[column]] = cell
            elif self.columns is not None and column not in self.columns:
                raise ValueError(f"cells names the unknown column {column!r}; {suggestion(column, self.columns)}")
        return exports.to_excel(self.formula, references)

    def describe(self, digits: int | None = None) -> str:
        """`to_python`, then a comment with the unit of each constant that has one."""
        units = [
            f"{exports.rounded(abs(value), digits)!r} in {unit}"
            for value, unit in zip(self._values, self._units, strict=True)
            if unit not in ("", "1")
        ]
        return self.to_python(digits) + ("  # " + ", ".join(units) if units else "")

    def __str__(self) -> str:
        return self.describe()

    def __repr__(self) -> str:
        return f"Expression({self.describe()!r})"

    def _repr_latex_(self) -> str:
        return f"${self.to_latex(digits=6)}$"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and (self.formula, self.variables) == (other.formula, other.variables)

    def __hash__(self) -> int:
        return hash(self.formula)

    @cached_property
    def _identifiers(self) -> dict[int, str]:
        if self.names is None:
            return {j: f"x{j}" for j in self._used}
        everything = identifiers(self.names)
        return {j: everything[j] for j in self._used}


def _check_depth(formula: Formula) -> None:
    level = [formula]
    for _ in range(MAX_DEPTH + 1):
        level = [argument for node in level if node[0] in OPERATORS for argument in node[1:]]
        if not level:
            return
    raise ValueError(f"the formula is nested more than {MAX_DEPTH} deep")


def renumbered(trees: Trees, held: Sequence[int]) -> Trees:
    """The trees, changed in place to read a table that holds only the columns `held`, in rising order."""
    variables = trees.nodes["op"] == Op.VAR
    trees.nodes["column"][variables] = np.searchsorted(held, trees.nodes["column"][variables])
    return trees
