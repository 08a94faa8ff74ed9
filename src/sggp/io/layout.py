"""Finds the header, the units and the first row of data among a table's opening rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest

from sggp.io.labels import split_bracket, split_label, unit_text
from sggp.io.numbers import MISSING, NUMBER

MAX_COLUMNS = 10_000
OPENING_ROWS = 500  # the data must start within these
COMMENT = r"(?:#|%|//|```).*"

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
    return bool(row) and re.match(COMMENT, row[0]) is not None and not is_missing(row[0])


def find_layout(rows: Sequence[Row]) -> Layout:
    """`rows` are the opening ones, with their cells stripped."""
    if (width := max(map(len, rows), default=0)) > MAX_COLUMNS:
        raise ValueError(f"the table has {width:,} columns; the limit is {MAX_COLUMNS:,}")
    filled = [at for at, row in enumerate(rows) if not all(map(is_missing, row))]
    proper = [at for at in filled if not is_comment(rows[at])]
    numeric = _number_columns([rows[at] for at in proper])
    if not numeric:
        raise NoTable(f"no column of numbers starts within the first {OPENING_ROWS} rows" if filled else "it is empty")

    def counts(at: int) -> tuple[int, int]:
        cells = [rows[at][j] for j in numeric if j < len(rows[at]) and not is_missing(rows[at][j])]
        numbers = sum(map(_is_quantity, cells))
        return numbers, len(cells) - numbers

    def is_label(at: int) -> bool:
        numbers, words = counts(at)
        return words > numbers or (numbers > 0 and words > 0 and _is_units(rows[at], numeric) and _ones(rows[at]))

    # Data starts at a row of mostly numbers, or above it where the first rows have gaps.
    first = next((at for at in proper if 2 * counts(at)[0] > len(numeric) and not is_label(at)), None)
    first = next(at for at in proper if counts(at)[0]) if first is None else first
    labels = [at for at in proper if at < first and is_label(at) and 2 * sum(counts(at)) >= len(numeric)]
    under = [at for at in proper if labels and labels[-1] < at < first][:1]
    labels += [at for at in under if is_label(at) and _is_units(rows[at], numeric)]  # units for only a few columns
    header_has_numbers = counts(first)[1] > 0 and not labels and first != proper[-1]
    if header_has_numbers:
        labels = [first]
    commented = [at for at in filled if at < first and is_comment(rows[at]) and len(rows[at]) == len(rows[first])]
    if not labels:
        labels = [at for at in commented if not any(map(is_number, _unmarked(rows[at])))]
    if not labels:
        first = min([first, *(at for at in proper if at < first and counts(at)[0] and not counts(at)[1])])
        notice = "there is no header, so the columns are named x0, x1, ..."
        return Layout([], first, [notice, *_skipped([at for at in proper if at < first])])

    header, units = labels[-1], None
    names = _unmarked(rows[header])
    if len(labels) > 1:
        upper = _unmarked(rows[labels[-2]])
        names_all = all(j < len(upper) and upper[j] for j in numeric) and len({upper[j] for j in numeric}) == len(
            numeric
        )
        if names_all and _is_units(names, numeric):
            header, units = labels[-2], header
            names = [_with_unit(name, cell) for name, cell in zip_longest(upper, names, fillvalue="")]
        elif names_all and counts(header)[0]:
            header, names = labels[-2], upper  # the lower row is data with stray words
    notices = _skipped([at for at in proper if at < header])
    if units is not None:
        notices.append(f"row {units + 1} is read as the units")
    return Layout(names, (header if units is None else units) + 1, notices)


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


def _ones(row: Row) -> bool:
    return all(cell == "1" for cell in row if is_number(cell))


def _bare(cell: str) -> str:
    before, inside = split_bracket(cell)
    return cell if before else inside


def _is_units(row: Row, numeric: Sequence[int]) -> bool:
    cells = [row[j] for j in numeric if j < len(row) and row[j]]
    units = [
        cell for cell in cells if _bare(cell) != cell or (not _is_quantity(cell) or cell == "1") and unit_text(cell)
    ]
    return 2 * len(units) >= len(cells) and any(cell != "1" for cell in units)


def _with_unit(name: str, cell: str) -> str:
    return name if not name or not _bare(cell) or split_label(name)[1] else f"{name} [{_bare(cell)}]"


def _skipped(rows: Sequence[int]) -> list[str]:
    return [f"left out {describe_rows([at + 1 for at in rows])}, above the table"] if rows else []


def describe_rows(rows: Sequence[int]) -> str:
    """Row numbers for a message."""
    if len(rows) == 1:
        return f"row {rows[0]}"
    return "rows " + ", ".join(map(str, rows[:10])) + (f" and {len(rows) - 10:,} more" if len(rows) > 10 else "")
