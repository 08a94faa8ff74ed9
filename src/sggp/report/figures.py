"""The report's pictures, each as an address that holds its own SVG."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sggp.estimators.model import Law
from sggp.estimators.uncertainty import Array

_INK, _MARK, _GREY = "#1f6fb2", "#d1495b", "#6b7280"
_COLOURS = (*(f"C{k}" for k in range(10)), "black", "navy")
MOST_CURVES = len(_COLOURS)
_STYLE = {
    "svg.fonttype": "none",  # the browser has fonts for names in any script
    "svg.hashsalt": "sggp",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 5),
    "font.size": 9,
}


class Curve(NamedTuple):
    """A formula of one variable, with its rows."""

    label: str | None  # of the experiment
    x: Array
    measured: Array
    grid: Array
    values: Array
    widths: Array  # half those of the interval


def typeset(latex: str) -> str:
    with style.context(["default", {"mathtext.fontset": "cm", "svg.hashsalt": "sggp"}]):
        figure = Figure()
        figure.text(0, 0, "$" + latex.replace(r"\frac", r"\dfrac") + "$", fontsize=17)
        return _address(figure, bbox_inches="tight", pad_inches=0.06)


def plot(x_label: str, y_label: str, draw: Callable[[Axes], None], inches: tuple[float, float] = (4.4, 3.2)) -> str:
    with style.context(["default", _STYLE]):
        figure = Figure(figsize=inches, layout="constrained")
        axes = figure.add_subplot(xlabel=printable(x_label), ylabel=printable(y_label))
        draw(axes)
        return _address(figure, dpi=160)


def agreement(axes: Axes, predicted: Array, measured: Array) -> None:
    _scatter(axes, predicted, measured)
    ends = [min(predicted.min(), measured.min()), max(predicted.max(), measured.max())]
    axes.plot(ends, ends, color=_GREY, linewidth=0.8)


def curves(axes: Axes, curves: list[Curve]) -> None:
    lines, labels = [], []
    for (label, x, measured, grid, values, widths), own in zip(curves, _COLOURS, strict=False):
        colour = _MARK if label is None else own
        _scatter(axes, x, measured, _INK if label is None else own)
        axes.fill_between(grid, values - widths, values + widths, color=colour, alpha=0.15, linewidth=0)
        lines += axes.plot(grid, values, color=colour, linewidth=1.2)
        labels += [] if label is None else [printable(label[:20])]
    if labels:
        axes.legend(lines, labels, frameon=False, fontsize=8, ncols=1 + len(labels) // 7)


def residuals(axes: Axes, x: Array, errors: Array) -> None:
    _scatter(axes, x, errors)
    axes.axhline(0, color=_GREY, linewidth=0.8)


def front(axes: Axes, law: Law) -> None:
    """By what the front is ranked by: the loss if one was set, and otherwise the RMS error."""
    sizes, by_loss = [entry.complexity for entry in law.front], law.chosen.loss is not None
    errors = np.array([entry.error for entry in law.front]) ** (1 if by_loss else 0.5)
    if errors.max() > 0 and errors.min() >= 0:  # a user's loss may be negative
        errors = np.maximum(errors, 1e-16 * errors.max())  # an exact fit has no place on a logarithmic axis
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("{x:g}" if errors.max() < 10 * errors.min() else "")
    axes.step(sizes, errors, "o-", where="post", color=_INK, markersize=4, linewidth=1, label="Training rows")
    if law.chosen.validation_mse is not None:
        held_out = [entry.shown_errors["validation loss" if by_loss else "validation RMS"] for entry in law.front]
        axes.plot(sizes, held_out, "x", color=_GREY, label="Validation rows")
    axes.plot(sizes[law.choice], errors[law.choice], "o", color=_MARK, markersize=8, label="Chosen")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)


def _scatter(axes: Axes, x: Array, y: Array, colour: str = _INK) -> None:
    dense = len(x) > 500
    axes.scatter(x, y, s=5 if dense else 12, color=colour, alpha=0.4 if dense else 0.7, linewidths=0, rasterized=dense)


def printable(label: str) -> str:
    """SVG cannot hold control characters."""
    return "".join(character if character.isprintable() else " " for character in label[:60])


def _address(figure: Figure, **options: object) -> str:
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(file, format="svg", transparent=True, metadata={"Date": None}, **options)  # type: ignore[arg-type]
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
