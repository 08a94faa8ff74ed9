"""Options that several commands take."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

File = Annotated[Path, Argument(help="A table: CSV, TSV, columns between spaces, a workbook or Parquet.")]
ModelFile = Annotated[Path, Argument(help="A file that `sggp fit --save` or `model.save` wrote.")]
Ignore = Annotated[list[str] | None, Option(metavar="COLUMN", help="A column to leave out. Repeatable.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet to read.")]
Decimal = Annotated[str | None, Option(metavar="MARK", help="'.' or ',', if the numbers leave it open.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="If not UTF-8, UTF-16 or Windows-1252.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]
Size = Annotated[int | None, Option(metavar="N", min=1, help="Use the front's largest formula of at most this size.")]


def notify(notices: Iterable[str]) -> None:
    for notice in notices:
        print(f"Note: {notice}", file=sys.stderr)
