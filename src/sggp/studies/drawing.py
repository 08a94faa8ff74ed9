"""What the studies' figures share."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_PANEL_WIDTH = 5.5  # inches


def panels(rows: int, columns: int, height: float, width: float = _PANEL_WIDTH, **sharing: Any) -> tuple[Figure, Any]:
    """A figure and its axes, by row and column."""
    figure = Figure(figsize=(width * columns + 0.5, height * rows + 0.7), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **sharing)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def facets(
    table: pd.DataFrame, row: str, height: float, **sharing: Any
) -> tuple[Figure, Iterator[tuple[Axes, pd.DataFrame]]]:
    """A column of panels for each search and a row for each value of `row`, each with its part of the table."""
    rows, searches = list(table[row].unique()), list(table["search"].unique())
    figure, axes = panels(len(rows), len(searches), height, **sharing)

    def parts() -> Iterator[tuple[Axes, pd.DataFrame]]:
        for (i, j), ax in np.ndenumerate(axes):
            part = table[(table[row] == rows[i]) & (table["search"] == searches[j])]
            ax.set_title(f"{searches[j]}, {rows[i]}" + ", no runs" * part.empty, loc="left", fontsize="medium")
            if not part.empty:
                yield ax, part

    return figure, parts()


def trace(
    ax: Axes, runs: pd.DataFrame, x: str, y: str, average: str = "mean", *, color: str, label: str | None = None
) -> None:
    """The average over the runs, with each run faint behind it."""
    each = runs.pivot(index=x, columns="run", values=y)
    if each.shape[1] > 1:
        ax.plot(each, color=color, alpha=min(0.3, 2.5 / each.shape[1]), lw=0.6)
    ax.plot(each.agg(average, axis="columns"), color=color, lw=1.5, label=label)


def counted(runs: pd.DataFrame) -> str:
    count = runs["run"].nunique()
    return f"{count} run{'s' * (count > 1)}"


def shared_legend(figure: Figure, order: Sequence[str] = ()) -> None:
    """Above the panels, with each label once."""
    entries = {label: line for ax in figure.axes for line, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    labels = [label for label in order or entries if label in entries]
    lines = [entries[label] for label in labels]
    figure.legend(
        lines, labels, loc="outside upper center", ncols=min(len(labels), 2 + len(figure.axes)), frameon=False
    )
