"""From the command line's files and options to what a fit takes."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from sggp.io.cells import decode
from sggp.io.labels import find_column
from sggp.io.layout import describe_rows
from sggp.language.grammar import Grammar
from sggp.language.observations import Observations


class Selection(NamedTuple):
    target: str
    inputs: pd.DataFrame  # as given, in the rows that are used
    observations: Observations
    notices: list[str]


def select(table: pd.DataFrame, target: str | None, units: Sequence[str], unit_constants: bool) -> Selection:
    """The number columns and the complete rows of a table."""
    numeric = [name for name, dtype in zip(table.columns, table.dtypes, strict=True) if dtype == np.float64]
    others = [name for name in table.columns if name not in numeric]
    if len(numeric) < 2:
        also = f"; {_listed(others)} hold text, dates or nothing" if others else ""
        raise ValueError(f"a fit needs two columns of numbers, but the table has {_listed(numeric) or 'none'}{also}")
    target = numeric[-1] if target is None else find_column(target, list(table.columns), "--target")
    if target not in numeric:
        raise ValueError(f"the target {target!r} holds text, dates or nothing, but must hold numbers")
    stated = dict(_unit_option(option, list(table.columns)) for option in units)

    notices = [f"left out the columns with text, dates or nothing: {_listed(others)}"] if others else []
    table = _complete_rows(table[numeric], notices)
    inputs = table.drop(columns=target)
    input_units = {name: unit for name, unit in stated.items() if name in inputs}
    observations = Observations(inputs, table[target], None, input_units, stated.get(target), unit_constants)
    notices += [*observations.notices, f"fitting {target!r} to {_listed(list(inputs.columns))} on {len(table):,} rows"]
    return Selection(target, inputs, observations, notices)


def read_grammar(path: Path) -> Grammar:
    try:
        return Grammar.from_bnf(decode(path.read_bytes()))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _unit_option(option: str, columns: Sequence[str]) -> tuple[str, str]:
    name, _, unit = (part.strip() for part in option.rpartition("="))
    if not name or not unit:
        raise ValueError(f"--unit takes COLUMN=UNIT, such as speed=km/h, not {option!r}")
    return find_column(name, columns, "--unit"), unit


def _complete_rows(table: pd.DataFrame, notices: list[str]) -> pd.DataFrame:
    for name, values in table.items():
        if (infinite := np.isinf(values.to_numpy())).any():
            raise ValueError(f"column {name!r} is infinite in {describe_rows(table.index[infinite].tolist())}")
    missing = table.isna()
    incomplete = missing.any(axis=1).to_numpy()
    if not incomplete.any():
        return table
    if incomplete.all():
        raise ValueError(f"every row lacks a value, most often in {missing.sum().idxmax()!r}; leave it out by --ignore")
    rows, columns = describe_rows(table.index[incomplete].tolist()), _listed(table.columns[missing.any()].tolist())
    notices.append(f"left out {rows}, for missing values in {columns}")
    return table[~incomplete]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:12])) + (f" and {len(names) - 12:,} more" if len(names) > 12 else "")
