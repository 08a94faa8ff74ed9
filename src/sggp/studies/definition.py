"""What a study consists of."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import pandas as pd
from matplotlib.figure import Figure

from sggp.studies.trials import Setup

Records: TypeAlias = dict[Setup, pd.DataFrame]  # each setup's runs, one after another, with a column `run`
Exhibits: TypeAlias = Iterator[tuple[str, pd.DataFrame | Figure]]  # each with its name; the first is "summary"


@dataclass(frozen=True)
class Study:
    setups: list[Setup]
    runs: int  # of each setup, by default
    present: Callable[[Records], Exhibits]


def stacked(tables: dict[Setup, pd.DataFrame], setting: tuple[str, float] | None = None) -> pd.DataFrame:
    """One table, led by each setup's problem, its search and the `setting` that varies, given with its usual value."""
    names = ["problem", "search", *([] if setting is None else [setting[0]])]
    keys = [(own.problem, own.search, *([] if setting is None else [own.value(*setting)])) for own in tables]
    return pd.concat(tables.values(), keys=keys, names=names).reset_index(names).reset_index(drop=True)
