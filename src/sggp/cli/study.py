"""`sggp study`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from sggp.cli.options import Scheduler, notify

INTERRUPTED = 130  # the exit status after Ctrl-C

NAMES = (
    "From Ratle & Sebag: comparison, learning-rate, mutation-amplitude, depth, vectorial, bloat, generalisation. "
    "From Fleck et al.: schedules, base, speeds, mutation-rates, extinction. Beyond the papers: memory."
)


def study(
    name: Annotated[str, Argument(help=NAMES)],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for tables, figures and finished runs.")],
    runs: Annotated[int | None, Option(metavar="N", help="Runs of each setting; by default 20 or 10.")] = None,
    problem: Annotated[list[str] | None, Option(metavar="NAME", help="Only this problem. Repeatable.")] = None,
    search: Annotated[list[str] | None, Option(metavar="NAME", help="Only this search. Repeatable.")] = None,
    budget: Annotated[float, Option(metavar="SHARE", help="End each run after this share of its length.")] = 1.0,
    finished_only: Annotated[bool, Option("--finished-only", help="Run nothing; present what DIR has.")] = False,
    jobs: Annotated[int, Option(metavar="N", help="Processes; -1 for all cores.")] = -1,
    scheduler: Scheduler = None,
) -> None:
    """Repeat an experiment of the papers. The same command resumes it."""
    from sggp.studies import running

    try:
        result = running.study(
            name,
            out,
            runs=runs,
            problems=problem or None,
            searches=search or None,
            budget=budget,
            finished_only=finished_only,
            n_jobs=jobs,
            scheduler=scheduler,
        )
    except KeyboardInterrupt:
        notify(["interrupted; the finished runs are kept, and the same command resumes"])
        raise Exit(INTERRUPTED) from None
    print(result.tables["summary"].to_string(index=False, float_format="{:.4g}".format))
    notify([f"wrote {', '.join(path.name for path in result.files)} to {out}"])
