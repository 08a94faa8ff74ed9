"""A folder of finished runs, a file for each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from sggp.io.files import check_writable, write_atomically
from sggp.search.spreading import spread
from sggp.studies.trials import Trial


@dataclass(frozen=True)
class Headway:
    done: int  # runs, with those that the folder already had
    total: int
    share: float  # that is done of the work that this call began with


class Store:
    """Only the calling process writes, so a cluster's workers need no shared disk."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder

    def __contains__(self, trial: Trial) -> bool:
        return self._path(trial).exists()

    def read(self, trial: Trial) -> pd.DataFrame:
        try:
            return pd.read_parquet(self._path(trial))
        except ValueError as error:
            raise ValueError(f"{self._path(trial)} is damaged; delete it to have it run again ({error})") from None

    def complete(
        self, trials: Sequence[Trial], processes: int, scheduler: str | None, report: Callable[[Headway], object]
    ) -> None:
        """Run the trials that have no file yet, and write each as it finishes."""
        missing = [trial for trial in trials if trial not in self]
        if not missing:
            return
        check_writable(self._path(missing[0]))
        done, spent, work = len(trials) - len(missing), 0.0, sum(trial.cost for trial in missing)
        report(Headway(done, len(trials), 0.0))
        with closing(spread([trial.run for trial in missing], processes, scheduler)) as results:
            for number, frame in results:
                write_atomically(self._path(missing[number]), frame.to_parquet())
                done, spent = done + 1, spent + missing[number].cost
                report(Headway(done, len(trials), min(spent / work, 1.0)))

    def _path(self, trial: Trial) -> Path:
        return self._folder / f"{trial.name}.parquet"
