"""Gathers what the report says of each target, and fills in the page."""

import os
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray

import sggp
from sggp.estimators.inputs import Table, checked_rows, members
from sggp.estimators.model import Law, Model, equation
from sggp.estimators.uncertainty import Array
from sggp.io.files import write_atomically
from sggp.io.labels import split_label
from sggp.language.exports import with_error
from sggp.language.expression import Expression
from sggp.language.observations import Rows
from sggp.report import figures

if TYPE_CHECKING:
    from sggp.estimators.regressor import SymbolicRegressor

_PLOTTED_ROWS = 5000
_SHUFFLES = 5
_TYPESET_NODES, _TYPESET_BRACKETS = 150, 12  # beyond these, a formula is shown as text only
_LAST_TYPESET_LETTER = "\u03ff"  # Latin and Greek


def write_report(model: "SymbolicRegressor | Model", X: Any, y: Any, path: str | os.PathLike[str]) -> None:
    """Write one self-contained HTML page on a fitted model, with its fit to the rows X and y."""
    fitted = getattr(model, "model_", model)
    if not isinstance(fitted, Model):
        raise ValueError("write_report needs a fitted SymbolicRegressor")
    tables = checked_rows(Table(X, y), fitted.columns, fitted.experiments, [law.target for law in fitted.laws])
    with np.errstate(all="ignore"):
        sections = [_Section(fitted, law, *table).content() for law, table in zip(fitted.laws, tables, strict=True)]
    write_page("page.html", path, sections=sections)


def write_page(template: str, path: str | os.PathLike[str], **content: Any) -> None:
    environment = Environment(loader=PackageLoader("sggp.report", ""), autoescape=True, undefined=StrictUndefined)
    page = environment.get_template(template).render(content, version=sggp.__version__)
    write_atomically(path, page.encode(errors="replace"))


class _Scores(NamedTuple):
    """On the rows given, without weights, and where the formula is finite."""

    mse: float
    r2: float
    undefined: int  # rows
    rounding: float  # a difference in mse that means nothing


def _scores(predicted: Array, y: Array) -> _Scores:
    finite = np.isfinite(predicted)
    if not finite.any():
        return _Scores(np.nan, np.nan, len(y), 0)
    mse = float(np.mean((predicted - y)[finite] ** 2))
    return _Scores(mse, 1 - mse / y[finite].var(), int((~finite).sum()), 1e-24 * np.mean(y**2))


def _predict(law: Law, X: Array, groups: Sequence[NDArray[np.intp]]) -> Array:
    values = np.empty(len(X))
    for fit, rows in zip(law.chosen.fits, groups, strict=True):
        if len(rows):
            values[rows] = fit.expression.evaluate(X[rows])[0]
    return values


class _Section:
    def __init__(self, model: Model, law: Law, rows: Rows, codes: NDArray[np.intp]) -> None:
        self.model, self.law, self.given = model, law, len(codes)
        self.ranges = rows.X.min(axis=0), rows.X.max(axis=0)
        self.scores = _scores(_predict(law, rows.X, members(codes, len(law.chosen.fits))), rows.y)
        shown = np.random.default_rng(0).permutation(len(codes))[:_PLOTTED_ROWS]
        self.rows, self.groups = rows.take(shown), members(codes[shown], len(law.chosen.fits))
        self.predicted = self.predict(self.rows.X)
        self.finite = np.isfinite(self.predicted)
        if not self.finite.any():
            raise ValueError(f"the formula for {law.target!r} is not finite on any of these rows")

    def predict(self, X: Array) -> Array:
        return _predict(self.law, X, self.groups)

    def content(self) -> dict[str, Any]:
        law, chosen = self.law, self.law.chosen
        return {
            "law": law,
            "name": split_label(law.target)[0],
            "latex": (latex := self.latex()),
            "typeset": latex and figures.typeset(latex),
            "experiment": self.model.experiments and self.model.experiments.column,
            "constants": self.constants(),
            "variables": self.variables(),
            "plots": self.plots(),
            "given": self.given,
            "scores": self.scores,
            "other_rows": self.given != law.rows
            or not np.isclose(self.scores.mse, chosen.mse, 1e-3, self.scores.rounding),
            "robust": self.model.settings.loss in ("huber", "absolute"),
            "plotted": int(self.finite.sum()),
            "exports": {
                "Python": chosen.expression.to_python(),
                "LaTeX": chosen.expression.to_latex(),
                "C": chosen.expression.to_c(),
            },
        }

    def latex(self) -> str | None:
        """None for a formula that is too large to typeset. A name in another script becomes that of its position."""
        expression = self.law.chosen.expression
        names = [self.symbol(name, f"x{j}") for j, name in enumerate(expression.names or ())]
        plain = Expression(expression.formula, expression.columns, names=names, digits=expression.digits)
        latex = equation(self.symbol(split_label(self.law.target)[0], "y"), plain)
        depth = np.cumsum([(mark in "({") - (mark in ")}") for mark in latex]).max()
        return latex if plain.complexity <= _TYPESET_NODES and depth <= _TYPESET_BRACKETS else None

    @staticmethod
    def symbol(name: str, otherwise: str) -> str:
        return name if max(name, default="") <= _LAST_TYPESET_LETTER else otherwise

    def constants(self) -> list[tuple[Any, ...]]:
        table = self.model.constants(self.law.chosen)
        return [
            (label if self.model.experiments else (), *with_error(value, error), unit)
            for label, value, error, unit in table.itertuples()
        ]

    def variables(self) -> list[dict[str, Any]]:
        """By falling impact: what R² loses when the variable is shuffled within each experiment."""
        expression, rng = self.law.chosen.fits[0].expression, np.random.default_rng(0)
        X, y, _ = self.rows
        error, variables = np.mean((self.predicted - y)[self.finite] ** 2), []
        for j, (name, column) in zip(expression.used, expression.variables.items(), strict=True):
            shuffled, squares = X.copy(), []
            for _ in range(_SHUFFLES):
                for rows in self.groups:
                    shuffled[rows, j] = rng.permutation(X[rows, j])
                squares.append((self.predict(shuffled) - y) ** 2)
            loss = np.ma.masked_invalid(squares).mean() - error
            impact = float(np.nan_to_num(max(loss / y.var(), 0.0), posinf=0))
            alias = self.symbol(name, f"x{j}")
            variables.append(
                {"name": name if alias == name else f"{name} ({alias})", "column": column, "impact": impact}
                | {"unit": self.model.units[j], "low": self.ranges[0][j], "high": self.ranges[1][j]}
            )
        return sorted(variables, key=lambda variable: -variable["impact"])

    def plots(self) -> dict[str, str]:
        law, used = self.law, self.law.chosen.fits[0].expression.used
        predicted, measured = self.predicted[self.finite], self.rows.y[self.finite]
        unit = "" if law.unit in (None, "1") else f" [{law.unit}]"
        if len(used) == 1 and len(self.groups) <= figures.MOST_CURVES:
            x, label = self.rows.X[self.finite, used[0]], self.model.columns[used[0]]
            title = "Fit, with its 95% prediction interval"
            fit = figures.plot(label, law.target, partial(figures.curves, curves=self.curves(used[0])))
        else:
            x, label, title = predicted, f"Predicted{unit}", "Fit"
            fit = figures.plot(label, f"Measured{unit}", partial(figures.agreement, predicted=x, measured=measured))
        errors = partial(figures.residuals, x=x, errors=measured - predicted)
        return {
            title: fit,
            "Residuals": figures.plot(label, f"Measured − predicted{unit}", errors),
            "Error against size": figures.plot(
                "Size", f"RMS error{unit}" if law.chosen.loss is None else "Loss", partial(figures.front, law=law)
            ),
        }

    def curves(self, column: int) -> list[figures.Curve]:
        curves, labels = [], [None] if self.model.experiments is None else map(str, self.model.experiments.labels)
        for label, fit, rows in zip(labels, self.law.chosen.fits, self.groups, strict=True):
            if len(rows):
                x, grid = self.rows.X[rows, column], np.zeros((300, len(self.model.columns)))
                grid[:, column] = np.linspace(x.min(), x.max(), 300)
                values = fit.expression.evaluate(grid)[0]
                widths = fit.half_widths(grid, 0.95, None, None, self.law.chosen.spent)
                curves.append(figures.Curve(label, x, self.rows.y[rows], grid[:, column], values, widths))
        return curves
