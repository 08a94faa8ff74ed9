"""Shows a study's runs and the time left on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from sggp.studies.store import Headway


@contextmanager
def time_left(name: str, shown: bool) -> Iterator[Callable[[Headway], None]]:
    """A callback that redraws a bar on a terminal or in a notebook, and elsewhere adds a line for each run."""
    console, began = Console(stderr=True, quiet=not shown), time.monotonic()
    live = shown and (console.is_terminal or console.is_jupyter)
    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=console, transient=True, refresh_per_second=1, disable=not live) as bar:
        task = bar.add_task(name, total=1)

        def report(at: Headway) -> None:
            status = f"{name}: {at.done} of {at.total} runs"
            if at.share:
                status += f", {timedelta(seconds=round((time.monotonic() - began) * (1 / at.share - 1)))} left"
            bar.update(task, completed=at.share, description=status)
            if not live:
                console.print(status, highlight=False)

        yield report
