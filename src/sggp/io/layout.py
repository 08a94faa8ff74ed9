"""Finds the header, the units and the first row of data among a table's opening rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest

from sggp.io.arrays import MAX_COLUMNS
from sggp.io.labels import split_bracket, split_label, unit_text
from sggp.io.numbers import MISSING, NUMBER

OPENING_ROWS = 500  # the data must start within these
COMMENT = r"(?s:(?:%|//|```|#[0-9]*[^0-9]).*|#)"  # but not a label such as #12

Row = Sequence[str]

_NUMBER, _MISSING = re.compile(NUMBER), re.compile(MISSING)
_QUANTITY = re.compile(rf"{NUMBER}\s?(?:%|°?[^\W\d_][\w/^]{{0,6}})")  # 12% or 1.5 km/h
_MARKER = re.compile(r"^(?:#+\s*(?=\S)|//\s*)")


class NoTable(ValueError):
    """The rows hold no column of numbers."""


@dataclass(frozen=True)
class Layout:
    names: list[str]  # "" where a column has none; empty without a header
    first_data: int  # counting rows from 0
    notices: list[str]


def is_number(cell: str) -> bool:
    return len(cell) < 400 and _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell) is not None


def is_comment(row: Row) -> bool:
    return bool(row) and re.fullmatch(COMMENT, row[0]) is not None and not is_missing(row[0])


def find_layout(rows: Sequence[Row]) -> Layout:
    """`rows` are the opening ones, with their cells stripped."""
    if (width := max(map(len, rows), default=0)) > MAX_COLUMNS:
        raise ValueError(f"the table has {width:,} columns; the limit is {MAX_COLUMNS:,}")
    opening = _Opening(rows)
    first = opening.first_data()
    labels = opening.labels(first)
    if not labels:
        first = next(at for at in opening.proper if at == first or opening.has_only_numbers(at))
        return Layout([], first, ["there is no header, so the columns are named x0, x1, ...", *opening.skipped(first)])

    header = labels[-1]
    if len(labels) > 1 and opening.names_every_column(upper := labels[-2]):
        lower = _unmarked(rows[header])
        if opening.are_units(lower) and header == upper + 1:
            names = [_with_unit(*cells) for cells in zip_longest(_unmarked(rows[upper]), lower, fillvalue="")]
            return Layout(names, header + 1, [*opening.skipped(upper), f"row {header + 1} is read as the units"])
        if not opening.names_every_column(header) or opening.counts(header)[0]:
            header = upper  # the lower row is data with stray words
    return Layout(_unmarked(rows[header]), header + 1, opening.skipped(header))


class _Opening:
    """Judges rows, given by their positions, by what they hold in the columns of numbers."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        self.filled = [at for at, row in enumerate(rows) if not all(map(is_missing, row))]
        self.proper = [at for at in self.filled if not is_comment(rows[at])]
        self.numeric = _number_columns([rows[at] for at in self.proper])
        if not self.filled:
            raise NoTable("it is empty")
        if not self.numeric:
            raise NoTable(f"no column of numbers starts within the first {OPENING_ROWS} rows")

    def first_data(self) -> int:
        """The first row of mostly numbers, unless it is a detail such as "Range, 0, 100" above the header."""
        rows = (at for at in self.proper if 2 * self.counts(at)[0] > len(self.numeric) and not self.is_label(at))
        first = next(rows, None)
        if first is None:
            return next(at for at in self.proper if self.counts(at)[0])
        if not any(self.names_every_column(at) and self.is_label(at) for at in self.proper if at < first):
            for at in self.proper[self.proper.index(first) :]:
                if self.is_label(at) and self.names_every_column(at):
                    return next((later for later in rows if later > at), first)
                if self.has_only_numbers(at):
                    break
        return first

    def labels(self, first: int) -> list[int]:
        """The rows that may name the columns or give their units."""
        above = [at for at in self.proper if at < first and self.is_label(at)]
        labels = [at for at in above if 2 * sum(self.counts(at)) >= len(self.numeric)]
        if labels:
            under = labels[-1] + 1
            return labels + [under] * (under in above and self.are_units(self.rows[under]))  # units for a few columns
        if first != self.proper[-1] and (self.counts(first)[1] or self.counts_up(first)):
            return [first]  # a header with numbers among its names
        comments = [at for at in self.filled if at < first and is_comment(self.rows[at])]
        fitting = [at for at in comments if len(self.rows[at]) == len(self.rows[first])]
        return [at for at in fitting if not any(map(is_number, _unmarked(self.rows[at])))]

    def cells(self, row: Row) -> list[str]:
        return [row[j] for j in self.numeric if j < len(row) and row[j]]

    def counts(self, at: int) -> tuple[int, int]:
        """Numbers and words."""
        cells = [cell for cell in self.cells(self.rows[at]) if not is_missing(cell)]
        numbers = sum(map(_is_quantity, cells))
        return numbers, len(cells) - numbers

    def has_only_numbers(self, at: int) -> bool:
        numbers, words = self.counts(at)
        return numbers > 0 and words == 0

    def is_label(self, at: int) -> bool:
        numbers, words = self.counts(at)
        return words > numbers or words > 0 and numbers == self.rows[at].count("1") and self.are_units(self.rows[at])

    def names_every_column(self, at: int) -> bool:
        return len(set(self.cells(_unmarked(self.rows[at])))) == len(self.numeric)

    def are_units(self, row: Row) -> bool:
        cells = self.cells(row)
        units = [c for c in cells if _bare(c) != c or (c == "1" or not _is_quantity(c)) and unit_text(c)]
        return 2 * len(units) >= len(cells) and any(cell != "1" for cell in units)

    def counts_up(self, at: int) -> bool:
        """Whether a row reads 0, 1, 2 or 2019, 2020, 2021 above fractions, as only a header does."""
        cells = self.cells(self.rows[at])
        if len(self.rows[at]) < 3 or len(cells) < 2 or not re.fullmatch("0|[0-9]{4}", cells[0]):
            return False
        below = (cell for later in self.proper if later > at for cell in self.cells(self.rows[later]))
        return cells == [str(int(cells[0]) + k) for k in range(len(cells))] and not all(map(str.isdigit, below))

    def skipped(self, top: int) -> list[str]:
        rows = [at + 1 for at in self.proper if at < top]
        return [f"left out {describe_rows(rows)}, above the table"] if rows else []


@lru_cache(maxsize=4096)
def _is_quantity(cell: str) -> bool:
    return is_number(cell) or (len(cell) < 50 and _QUANTITY.fullmatch(cell) is not None)


def _number_columns(rows: Sequence[Row]) -> list[int]:
    """Those in which at least half of the values are numbers, judged from the last rows that have the usual width."""
    rows = [row for row in rows if any(map(_is_quantity, row))][-30:]
    numbers = Counter(j for row in rows for j, cell in enumerate(row) if _is_quantity(cell))
    values = Counter(j for row in rows for j, cell in enumerate(row) if not is_missing(cell))
    return sorted(j for j in numbers if 2 * numbers[j] >= values[j])


def _unmarked(row: Row) -> list[str]:
    return [_MARKER.sub("", row[0]), *row[1:]]


def _bare(cell: str) -> str:
    before, inside = split_bracket(cell)
    return cell if before else inside


def _with_unit(name: str, cell: str) -> str:
    return name if not name or not _bare(cell) or split_label(name)[1] else f"{name} [{_bare(cell)}]"


def describe_rows(rows: Sequence[int]) -> str:
    """Row numbers for a message."""
    if len(rows) == 1:
        return f"row {rows[0]}"
    return "rows " + ", ".join(map(str, rows[:10])) + (f" and {len(rows) - 10:,} more" if len(rows) > 10 else "")
