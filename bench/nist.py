"""Correct digits of `fit_formula` on NIST's 27 nonlinear regression problems, from both official starts.

python bench/nist.py FOLDER    # holds the .dat files of https://www.itl.nist.gov/div898/strd/nls/nls_main.shtml
"""

import argparse
import re
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sggp import fit_formula

VALUE_DIGITS, ERROR_DIGITS, CERTIFIED_DIGITS = 6, 3, 11
ROUNDING_ONLY = "Lanczos1"  # its residuals are the data's own rounding, so its standard errors are not judged


@dataclass
class Problem:
    formula: str
    X: pd.DataFrame
    y: pd.Series
    constants: pd.DataFrame  # by name: start 1, start 2, value, std_error


def read(path: Path) -> Problem:
    text = path.read_text()
    left, right = re.search(r"^\s+(y|log\[y\])\s+=(.*?)\+\s+e\s*$", text, re.MULTILINE | re.DOTALL).groups()
    rows = {name: values.split() for name, values in re.findall(r"^\s+(b\d)\s+=(.*)$", text, re.MULTILINE)}
    constants = pd.DataFrame(rows, index=["start 1", "start 2", "value", "std_error"]).T.astype(float)
    header, *lines = text.rpartition("Data:")[2].strip().splitlines()
    data = pd.DataFrame([line.split() for line in lines], columns=header.split()).astype(float)
    y = data.pop("y")
    return Problem(right.replace("[", "(").replace("]", ")"), data, y if left == "y" else np.log(y), constants)


def digits(found: pd.Series, certified: pd.Series) -> float:
    """The log relative error of the worst constant."""
    error = np.nan_to_num(np.abs(found / certified - 1).to_numpy(), nan=1.0).max()
    return float(-np.log10(np.clip(error, 10.0**-CERTIFIED_DIGITS, 1)))


def measure(name: str, problem: Problem, start: str) -> dict[str, float]:
    began = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        found = fit_formula(problem.formula, problem.X, problem.y, problem.constants[start].to_dict()).constants
    values, errors = (digits(found[column], problem.constants[column]) for column in ("value", "std_error"))
    solved = values >= VALUE_DIGITS and (errors >= ERROR_DIGITS or name == ROUNDING_ONLY)
    return {"values": values, "errors": errors, "ms": 1e3 * (time.process_time() - began), "solved": solved}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--problems", type=int, help="run only the first so many")
    arguments = parser.parse_args()
    problems = {path.stem: read(path) for path in sorted(arguments.folder.glob("*.dat"))[: arguments.problems]}
    if not problems:
        parser.error(f"{arguments.folder} holds no .dat files")
    tables = {
        start: pd.DataFrame([measure(name, problem, start) for name, problem in problems.items()], list(problems))
        for start in ("start 1", "start 2")
    }
    print(pd.concat(tables, axis=1).round(1).to_string())
    for start, table in tables.items():
        print(f"{start}: {table.solved.sum()} of {len(table)} solved, fewest digits {table['values'].min():.1f}")


if __name__ == "__main__":
    main()
