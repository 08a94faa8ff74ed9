"""The rows that `sggp track` learns from: read from a file or a live pipe, with lags, and from where a run stopped."""

from __future__ import annotations

import csv
import io
import math
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sggp.cli.inputs import listed
from sggp.cli.options import notify
from sggp.io.labels import find_column, split_label
from sggp.io.layout import is_comment, is_missing

MOST_LAG, MOST_LAGGED = 10_000, 1000
_LONGEST_LINE = 1 << 20
_MOST_NOTES = 10


class Source(NamedTuple):
    columns: list[str]
    numeric: list[str]
    rows: Iterator[tuple[int, Sequence[Any]]]  # each with its number; a cell is a float where it can be read as one


def from_table(table: pd.DataFrame) -> Source:
    numeric = [str(name) for name, dtype in table.dtypes.items() if dtype == np.float64]
    return Source(list(table.columns), numeric, ((row[0], row[1:]) for row in table.itertuples(name=None)))


def from_pipe(decimal: str | None, encoding: str | None) -> Source:
    """Line by line, so that nothing waits for rows that have not come. The first line is the header."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
    try:
        text = io.TextIOWrapper(sys.stdin.buffer, encoding or "utf-8-sig", errors="replace")
    except LookupError:
        raise ValueError(f"unknown encoding {encoding!r}; try one such as 'cp1251' or 'shift_jis'") from None
    every = enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1)
    lines = ((number, line.strip("\r\n")) for number, line in every if line.strip() and not is_comment([line]))
    header = next(lines, (0, ""))[1]
    separator = next((mark for mark in "\t;|," if mark in header), " ")

    def split(line: str) -> list[str]:
        try:
            cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
        except csv.Error:
            return []
        return [cell.strip() for cell in cells]

    def value(cell: str) -> float | str:
        try:
            return float(cell.replace(",", ".") if decimal == "," or (separator == ";" and not decimal) else cell)
        except ValueError:
            return math.nan if is_missing(cell) else cell

    columns = split(header)
    rows = ((number, [*map(value, split(line))]) for number, line in lines if line != header)
    if not header or (first := next(rows, None)) is None:
        raise ValueError("standard input ended before a header and a row")
    if len(set(columns)) < len(columns) or all(isinstance(value(name), float) for name in columns):
        raise ValueError("the first line of standard input must give each column a name of its own")
    if len(first[1]) != len(columns):
        raise ValueError(f"the header has {len(columns)} name(s), but row {first[0]} has {len(first[1])} values")
    numeric = [name for name, cell in zip(columns, first[1], strict=True) if isinstance(cell, float)]
    return Source(columns, numeric, chain([first], rows))


class Plan(NamedTuple):
    """What each column is for."""

    inputs: list[str]
    target: str
    time: str | None
    weight: str | None
    lags: list[tuple[str, int]]

    @classmethod
    def of(
        cls,
        source: Source,
        target: str | None,
        time: str | None,
        weight: str | None,
        ignore: Sequence[str],
        lags: Sequence[str],
    ) -> Plan:
        def numbers(name: str, option: str) -> str:
            if (name := find_column(name, source.columns, option)) not in source.numeric:
                raise ValueError(f"{option} names {name!r}, which holds text, dates or nothing, but must hold numbers")
            return name

        time = time and find_column(time, source.columns, "--time-column")
        target, weight = target and numbers(target, "--target"), weight and numbers(weight, "--weight")
        taken = {target, time, weight, *(find_column(name, source.columns, "--ignore") for name in ignore)}
        inputs = [name for name in source.numeric if name not in taken]
        lagged = [(numbers(name, "--lag"), step) for name, steps in map(_lag_option, lags) for step in steps]
        if len(inputs) + bool(lagged) < 1 + (not target) or not (inputs or target):
            raise ValueError(f"tracking needs a target and an input, but the columns of numbers are {listed(inputs)}")
        if len(lagged) > MOST_LAGGED:
            raise ValueError(f"--lag asks for {len(lagged):,} columns; the limit is {MOST_LAGGED:,}")
        if others := [name for name in source.columns if name not in taken and name not in source.numeric]:
            notify([f"left out the columns with text, dates or nothing: {listed(others)}"])
        target = target or inputs.pop()
        plan = cls(inputs, target, time, weight, list(dict.fromkeys(lagged)))
        if len(set(plan.features)) < len(plan.features):
            raise ValueError("--lag would make a column with the name of another; rename that one, or --ignore it")
        return plan

    @property
    def features(self) -> list[str]:
        """A lagged column keeps its unit."""
        lagged = [(*split_label(column), step) for column, step in self.lags]
        return self.inputs + [f"{name}_lag{step}" + f" [{unit}]" * bool(unit) for name, unit, step in lagged]

    @property
    def read(self) -> list[str]:
        return list(dict.fromkeys([*self.inputs, self.target, *filter(None, [self.weight]), *dict(self.lags)]))


def _lag_option(option: str) -> tuple[str, list[int]]:
    name, _, steps = option.rpartition("=")
    numbers = [step.strip() for step in steps.split(",")]
    if not name or not all(n.isdecimal() and len(n) < 9 and 0 < int(n) <= MOST_LAG for n in numbers):
        raise ValueError(f"--lag takes COLUMN=STEPS with steps from 1 to {MOST_LAG:,}, as in T=1,2, not {option!r}")
    return name.strip(), list(map(int, numbers))


class Batch(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    weights: Any
    time: str | None  # of its last row


class Feed:
    """Cuts a source into batches. `position` is where it stands after the batch that it gave last."""

    def __init__(self, source: Source, plan: Plan, position: dict[str, Any] | None) -> None:
        if missing := [name for name in [*plan.read, *filter(None, [plan.time])] if name not in source.columns]:
            raise ValueError(f"the table lacks the column {missing[0]!r}, which the saved tracker uses")
        self.source, self.plan, self.earlier = source, plan, position
        self.places = [source.columns.index(name) for name in plan.read]
        self.clock = None if plan.time is None else source.columns.index(plan.time)
        depth = max((step for _, step in plan.lags), default=0)
        self.recent = deque(([*map(float, row)] for row in (position or {}).get("recent", ())), maxlen=depth + 1)
        self.first, self.last, self.count, self.left_out = "", "", 0, 0
        self.time: str | None = (position or {}).get("time")

    @property
    def position(self) -> dict[str, Any]:
        recent = [[*map(repr, row)] for row in self.recent]
        return {"first": self.first, "last": self.last, "count": self.count, "time": self.time, "recent": recent}

    def batches(self, size: int) -> Iterator[Batch]:
        rows, names = self._complete_rows(), self.plan.features
        while batch := list(islice(rows, size)):
            values = np.array(batch)
            X, y = pd.DataFrame(values[:, :-2], columns=names), pd.Series(values[:, -2], name=self.plan.target)
            yield Batch(X, y, values[:, -1] if self.plan.weight else None, self.time)

    def _complete_rows(self) -> Iterator[list[float]]:
        """The features, the target and the weight. A row that is left out still counts as a step for the lags."""
        plan, read, ordered = self.plan, self.plan.read, True
        lags = [(read.index(name), step) for name, step in plan.lags]
        target, weight = read.index(plan.target), None if plan.weight is None else read.index(plan.weight)
        for number, values, time in self._new_rows():
            if ordered and _precedes(time, self.time):
                ordered = False
                notify([f"the time goes back in row {number}; rows are taken in the order in which they come"])
            self.time = time or self.time
            self.recent.append(values)
            if len(self.recent) < (self.recent.maxlen or 0):
                continue
            row = [*values[: len(plan.inputs)], *(self.recent[-1 - step][j] for j, step in lags), values[target]]
            row.append(1.0 if weight is None else values[weight])
            if all(map(math.isfinite, row)) and row[-1] > 0:
                yield row
                continue
            self.left_out += 1
            if self.left_out <= _MOST_NOTES:
                notify([f"left out row {number}, which lacks a number that is needed"])

    def _new_rows(self) -> Iterator[tuple[int, list[float], str | None]]:
        """Without those that an earlier run has learned from.

        A source that starts like the earlier one is the same, perhaps grown. In another, only the times can tell.
        """
        earlier, repeated, overlapping = self.earlier, 0, False
        for number, cells in self.source.rows:
            values, time = self._read(cells)
            self.count, self.last = self.count + 1, repr([values, time])
            if self.count == 1:
                self.first = self.last
                if earlier is not None:
                    repeated = earlier["count"] * (self.first == earlier["first"])
                    overlapping = not repeated and self.time is not None
            if earlier is not None and self.count == repeated and self.last != earlier["last"]:
                raise ValueError(f"the table starts like the one that was tracked, but differs from it by row {number}")
            overlapping = overlapping and (time == self.time or _precedes(time, self.time))
            if self.count > repeated and not overlapping:
                yield number, values, time

    def _read(self, cells: Sequence[Any]) -> tuple[list[float], str | None]:
        if len(cells) != len(self.source.columns):
            return [math.nan] * len(self.places), None
        time = None if self.clock is None or pd.isna(cells[self.clock]) else str(cells[self.clock]).removesuffix(".0")
        return [float(cell) if isinstance(cell := cells[j], float) else math.nan for j in self.places], time


def _precedes(time: str | None, other: str | None) -> bool:
    """For numbers and ISO 8601 times; any others have no order."""
    readers: Iterable[Any] = (float, datetime.fromisoformat) if time and other else ()
    for read in readers:
        try:
            return bool(read(time) < read(other))
        except (ValueError, TypeError):
            continue
    return False
