"""From the command line's files and options to what a fit takes."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from sggp.estimators.inputs import Table
from sggp.io.cells import decode
from sggp.io.labels import find_column, split_label
from sggp.io.layout import describe_rows, is_missing
from sggp.language.grammar import Grammar
from sggp.language.units import read_measure


class Roles(NamedTuple):
    """What each column of a table is for."""

    inputs: list[str]
    targets: list[str]
    sigmas: list[str]  # none, or one for each target
    weight: str | None
    experiment: str | None
    units: dict[str, str]  # those given by option

    def rows(self, table: pd.DataFrame, notices: list[str]) -> Table:
        """The complete rows of a table with these columns."""
        labels, weights = [self.experiment] * bool(self.experiment), [self.weight] * bool(self.weight)
        columns = [*self.inputs, *self.targets, *self.sigmas, *weights, *labels]
        if missing := [name for name in columns if name not in table]:
            raise ValueError(f"the validation table lacks the column {missing[0]!r}")
        table = _complete_rows(table[columns], notices)
        for name, wrong in [*((name, table[name] <= 0) for name in self.sigmas), *((w, table[w] < 0) for w in weights)]:
            if wrong.any():
                raise ValueError(f"column {name!r} is not above 0 in {describe_rows(table.index[wrong].tolist())}")
        pairs = zip(self.targets, self.sigmas, strict=False)
        sigma = {target: table[name] * self._scale(name, target) for target, name in pairs}
        weight = table[self.weight] if self.weight else None
        return Table(table[[*self.inputs, *labels]], table[self.targets], weight, sigma or None)

    def stated_units(self, columns: Sequence[str]) -> dict[str, str] | None:
        return {name: self.units[name] for name in columns if name in self.units} or None

    def _scale(self, sigma: str, target: str) -> float:
        """Of an uncertainty's unit, in the target's."""
        own, wanted = (self.units.get(name) or split_label(name)[1] for name in (sigma, target))
        if own is None or own == wanted:
            return 1.0
        measure, goal = read_measure(own, f"column {sigma!r}"), read_measure(wanted or "1", "the target")
        if wanted is None or measure.dimension != goal.dimension:
            raise ValueError(f"the uncertainties {sigma!r} are in {own}, but {target!r} is in {wanted or 'no unit'}")
        return measure.scale / goal.scale


def assign_roles(
    table: pd.DataFrame,
    notices: list[str],
    *,
    targets: Sequence[str],
    sigmas: Sequence[str],
    weight: str | None,
    experiment: str | None,
    units: Sequence[str],
) -> Roles:
    columns = list(table.columns)
    numeric = [name for name, dtype in zip(columns, table.dtypes, strict=True) if dtype == np.float64]

    def numbers(name: str, option: str) -> str:
        if (name := find_column(name, columns, option)) not in numeric:
            raise ValueError(f"{option} names {name!r}, which holds text, dates or nothing, but must hold numbers")
        return name

    targets, sigmas = [numbers(name, "--target") for name in targets], [numbers(name, "--sigma") for name in sigmas]
    weight = None if weight is None else numbers(weight, "--weight")
    experiment = None if experiment is None else find_column(experiment, columns, "--experiment")
    taken = Counter([*targets, *sigmas, *filter(None, [weight, experiment])])
    if twice := [name for name, count in taken.items() if count > 1]:
        raise ValueError(f"the options name the column {twice[0]!r} twice")
    inputs, others = (
        [name for name in numeric if name not in taken],
        [name for name in columns if name not in {*numeric, *taken}],
    )
    if len(inputs) < 1 + (not targets):
        also = f"; {listed(others)} hold text, dates or nothing" if others else ""
        raise ValueError(
            f"a fit needs two columns of numbers, but the table has {listed([*inputs, *targets]) or 'none'}{also}"
        )
    targets = targets or [inputs.pop()]
    if len(sigmas) not in (0, len(targets)):
        raise ValueError(f"give --sigma once for each of the {len(targets)} target(s), in their order")
    if others:
        notices.append(f"left out the columns with text, dates or nothing: {listed(others)}")
    return Roles(inputs, targets, sigmas, weight, experiment, dict(unit_option(option, columns) for option in units))


def read_grammar(path: Path) -> Grammar:
    try:
        return Grammar.from_bnf(decode(path.read_bytes()))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def named_constants(options: Sequence[str]) -> dict[str, str | None] | None:
    """From NAME, for one that is built in, and NAME=VALUE."""
    parts = [option.partition("=") for option in options]
    return {name.strip(): value.strip() if sign else None for name, sign, value in parts} or None


def missing_cells(table: pd.DataFrame) -> pd.DataFrame:
    """Which cells are missing. An infinite number is an error."""
    for name, values in table.select_dtypes("number").items():
        if (infinite := np.isinf(values.to_numpy())).any():
            raise ValueError(f"column {name!r} is infinite in {describe_rows(table.index[infinite].tolist())}")
    missing = table.isna()
    for name, values in table.select_dtypes(exclude="number").items():
        missing[name] |= values.isin([label for label in values.unique() if is_missing(str(label))])
    return missing


def listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:12])) + (f" and {len(names) - 12:,} more" if len(names) > 12 else "")


def unit_option(option: str, columns: Sequence[str]) -> tuple[str, str]:
    name, _, unit = (part.strip() for part in option.rpartition("="))
    if not name or not unit:
        raise ValueError(f"--unit takes COLUMN=UNIT, such as speed=km/h, not {option!r}")
    return find_column(name, columns, "--unit"), unit


def _complete_rows(table: pd.DataFrame, notices: list[str]) -> pd.DataFrame:
    missing = missing_cells(table)
    incomplete = missing.any(axis=1).to_numpy()
    if not incomplete.any():
        return table
    if incomplete.all():
        raise ValueError(f"every row lacks a value, most often in {missing.sum().idxmax()!r}; leave it out by --ignore")
    rows, columns = describe_rows(table.index[incomplete].tolist()), listed(table.columns[missing.any()].tolist())
    notices.append(f"left out {rows}, for missing values in {columns}")
    return table[~incomplete]
