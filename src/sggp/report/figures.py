"""The report's pictures, each as an address that holds its own SVG."""

import base64
import io
import warnings
from collections.abc import Callable

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sggp.estimators.model import Law
from sggp.estimators.uncertainty import Array

_INK, _MARK, _GREY = "#1f6fb2", "#d1495b", "#6b7280"
_STYLE = {
    "svg.fonttype": "none",  # the browser has fonts for names in any script
    "svg.hashsalt": "sggp",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 5),
    "font.size": 9,
}


def typeset(latex: str) -> str:
    with style.context(["default", {"mathtext.fontset": "cm", "svg.hashsalt": "sggp"}]):
        figure = Figure()
        figure.text(0, 0, "$" + latex.replace(r"\frac", r"\dfrac") + "$", fontsize=17)
        return _address(figure, bbox_inches="tight", pad_inches=0.06)


def plot(x_label: str, y_label: str, draw: Callable[[Axes], None]) -> str:
    with style.context(["default", _STYLE]):
        figure = Figure(figsize=(4.4, 3.2), layout="constrained")
        axes = figure.add_subplot(xlabel=_printable(x_label), ylabel=_printable(y_label))
        draw(axes)
        return _address(figure, dpi=160)


def agreement(axes: Axes, predicted: Array, measured: Array) -> None:
    _scatter(axes, predicted, measured)
    ends = [min(predicted.min(), measured.min()), max(predicted.max(), measured.max())]
    axes.plot(ends, ends, color=_GREY, linewidth=0.8)


def curves(axes: Axes, x: Array, measured: Array, lines: list[tuple[Array, Array, Array]]) -> None:
    """Each line is a grid, the formula on it, and the half-width of its interval."""
    _scatter(axes, x, measured)
    for grid, values, widths in lines:
        axes.fill_between(grid, values - widths, values + widths, color=_MARK, alpha=0.15, linewidth=0)
        axes.plot(grid, values, color=_MARK, linewidth=1.2)


def residuals(axes: Axes, x: Array, errors: Array) -> None:
    _scatter(axes, x, errors)
    axes.axhline(0, color=_GREY, linewidth=0.8)


def front(axes: Axes, law: Law) -> None:
    sizes, errors = [entry.complexity for entry in law.front], np.sqrt([entry.mse for entry in law.front])
    if errors.max() > 0:
        errors = np.maximum(errors, 1e-16 * errors.max())  # an exact fit has no place on a logarithmic axis
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:.3g}")
        axes.yaxis.set_minor_formatter("{x:.3g}" if errors.max() < 10 * errors.min() else "")
    axes.step(sizes, errors, "o-", where="post", color=_INK, markersize=4, linewidth=1, label="Training rows")
    if law.chosen.validation_mse is not None:
        held_out = np.sqrt(np.array([entry.validation_mse for entry in law.front], float))
        axes.plot(sizes, held_out, "x", color=_GREY, label="Validation rows")
    axes.plot(sizes[law.choice], errors[law.choice], "o", color=_MARK, markersize=8, label="Chosen")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)


def _scatter(axes: Axes, x: Array, y: Array) -> None:
    dense = len(x) > 500
    axes.scatter(x, y, s=5 if dense else 12, color=_INK, alpha=0.4 if dense else 0.7, linewidths=0, rasterized=dense)


def _printable(label: str) -> str:
    """SVG cannot hold control characters."""
    return "".join(character if character.isprintable() else " " for character in label[:60])


def _address(figure: Figure, **options: object) -> str:
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(file, format="svg", transparent=True, metadata={"Date": None}, **options)  # type: ignore[arg-type]
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
