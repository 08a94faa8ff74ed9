"""`sggp fit`: its options, and the order of its steps."""

import sys
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option


def _positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < float("inf"):
        raise BadParameter(f"{value} is not a number above 0")
    return value


def _threads(value: int) -> int:
    if value == 0:
        raise BadParameter("give a number of threads, or -1 for all cores")
    return value


def fit(
    file: Annotated[Path, Argument(help="A table: CSV, TSV, columns between spaces, a workbook or Parquet.")],
    target: Annotated[str | None, Option(metavar="COLUMN", help="What to predict; by default the last column.")] = None,
    unit: Annotated[list[str] | None, Option(metavar="COLUMN=UNIT", help="A column's unit. Repeatable.")] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COLUMN", help="A column to leave out. Repeatable.")] = None,
    operators: Annotated[str | None, Option(metavar="LIST", help="The operators allowed, as '+,-,*,/,exp'.")] = None,
    grammar: Annotated[Path | None, Option(metavar="FILE", help="A grammar in BNF, instead of operators.")] = None,
    search: Annotated[str, Option(metavar="NAME", help="auto, sggp, ga or alps.")] = "auto",
    unit_constants: Annotated[bool, Option(help="Whether a constant may carry a unit.")] = True,
    seconds: Annotated[
        float | None, Option("--time", metavar="SECONDS", callback=_positive, help="How long to search at most.")
    ] = None,
    evaluations: Annotated[int | None, Option(metavar="N", min=1, help="How many candidates to try at most.")] = None,
    seed: Annotated[int | None, Option(metavar="N", min=0, help="Fixes the result, unless time runs out.")] = None,
    jobs: Annotated[int, Option(metavar="N", callback=_threads, help="Threads; -1 for all cores.")] = -1,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet to read.")] = None,
    decimal: Annotated[str | None, Option(metavar="MARK", help="'.' or ',', if the numbers leave it open.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="If not UTF-8, UTF-16 or Windows-1252.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Find a formula that gives one column of a table from the others."""
    from sggp.cli.inputs import read_grammar, select
    from sggp.cli.progress import live_progress
    from sggp.cli.results import to_json, to_text
    from sggp.estimators.fitting import find_formula
    from sggp.io.tables import read_table

    table = read_table(file, sheet=sheet, decimal=decimal, encoding=encoding, ignore=ignore or ())
    _notify(table.attrs["notices"])
    selection = select(table, target, unit or [], unit_constants)
    _notify(selection.notices)
    with live_progress(selection.observations) as on_progress:
        result = find_formula(
            selection.observations,
            started=time.monotonic(),
            search=search,
            operators=None if operators is None else operators.replace(",", " ").split(),
            grammar=None if grammar is None else read_grammar(grammar),
            time_limit=seconds,
            max_evaluations=evaluations,
            n_jobs=jobs,
            random_state=seed,
            on_progress=on_progress,
        )
    if result.interrupted:
        _notify(["interrupted; this is the best that the search had found"])
    print(to_json(result, selection) if as_json else to_text(result, selection))


def _notify(notices: list[str]) -> None:
    for notice in notices:
        print(f"Note: {notice}", file=sys.stderr)
