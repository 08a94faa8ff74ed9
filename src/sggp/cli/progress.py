"""Shows a search's progress on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sggp.estimators.fitting import Watcher
from sggp.language.observations import Observations
from sggp.search.protocol import Progress

_TERMINAL_SECONDS = 0.1
_LOG_SECONDS = 2.0


@contextmanager
def live_progress() -> Iterator[Watcher]:
    """A callback that redraws one line on a terminal, and elsewhere adds a line now and then."""

    def status(observations: Observations, progress: Progress) -> str:
        formula = observations.expression(progress.formula).describe(4).partition("  #")[0]
        return f"{progress.seconds:5.1f} s  {progress.evaluations:>9,} tried  R2 {progress.r2:.6f}  {formula}"

    if not sys.stderr.isatty():
        yield _every(_LOG_SECONDS, lambda *report: print(status(*report), file=sys.stderr))
        return

    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    def draw(observations: Observations, progress: Progress) -> None:
        line = Table.grid(padding=(0, 1), expand=True)
        line.add_column(width=20)
        line.add_column(ratio=1, no_wrap=True)
        line.add_row(ProgressBar(total=1, completed=progress.spent), Text(status(observations, progress)))
        live.update(line, refresh=True)

    with Live(console=Console(stderr=True), transient=True, auto_refresh=False) as live:
        yield _every(_TERMINAL_SECONDS, draw)


def _every(seconds: float, show: Watcher) -> Watcher:
    due = 0.0

    def show_if_due(observations: Observations, progress: Progress) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + seconds
            show(observations, progress)

    return show_if_due
