"""Writes the result of a fit for people and for programs."""

import json
import math
import warnings
from typing import Any

import numpy as np
import pandas as pd

from sggp._core.trees import Formula
from sggp.cli.inputs import Selection
from sggp.estimators.fitting import Entry, Result
from sggp.io.labels import split_label
from sggp.language.exports import rounded
from sggp.language.expression import Expression
from sggp.language.rules import replace_leaves

_SAMPLE_ROWS = 1000


def to_json(result: Result, selection: Selection) -> str:
    def scores(entry: Entry) -> dict[str, Any]:
        errors = {
            name: value if math.isfinite(value) else None for name, value in (("r2", entry.r2), ("mse", entry.mse))
        }
        return {"formula": entry.expression.to_python(), **errors, "complexity": entry.complexity}

    expression = result.chosen.expression
    summary = scores(result.chosen) | {
        "rows": len(selection.inputs),
        "target": selection.target,
        "target_unit": selection.observations.target_unit,
        "variables": {name: column for entry in result.front for name, column in entry.expression.variables.items()},
        "constants": expression.constants.to_dict("records"),
        "front": [scores(entry) for entry in result.front],
        "interrupted": result.interrupted,
    }
    return json.dumps(summary)


def to_text(result: Result, selection: Selection) -> str:
    sample = selection.inputs.iloc[:: len(selection.inputs) // _SAMPLE_ROWS + 1]
    chosen, observations = result.chosen, selection.observations
    target = split_label(selection.target)[0]
    units = {name: observations.units[column] for name, column in chosen.expression.variables.items()}
    legend = [
        f"{name} in {unit}"
        for name, unit in {target: observations.target_unit, **units}.items()
        if unit not in (None, "1")
    ]
    legend += [
        f"{name} is {column!r}"
        for name, column in chosen.expression.variables.items()
        if name != split_label(column)[0]
    ]
    lines = [
        f"{target} = {chosen.expression.describe(_digits(chosen, sample))}",
        *(["where " + ", ".join(legend)] if legend else []),
        f"R2 {chosen.r2:.6f}, RMS error {math.sqrt(chosen.mse):.4g}, on {len(selection.inputs):,} rows",
        "",
        f"  {'size':>4}  {'R2':>9}  {'RMS error':>10}  formula",
    ]
    for entry in result.front:
        mark, formula = "*" if entry is chosen else " ", entry.expression.to_python(_digits(entry, sample))
        lines.append(f"{mark} {entry.complexity:>4}  {entry.r2:>9.6f}  {math.sqrt(entry.mse):>10.4g}  {formula}")
    return "\n".join(lines)


def _digits(entry: Entry, sample: pd.DataFrame) -> int | None:
    """Enough for the printed formula to be as good as the full one, also where its terms nearly cancel."""
    expression = entry.expression
    with warnings.catch_warnings(action="ignore"):  # rounding may take a row out of the domain
        full = expression.predict(sample)
        allowed = max(0.03 * math.sqrt(entry.mse), 1e-5 * float(np.ptp(full)))
        for digits in (6, 9, 12):
            printed = Expression(_rounded(expression.formula, digits), expression.columns)
            if np.abs(printed.predict(sample) - full).max() <= allowed:
                return digits
    return None


def _rounded(formula: Formula, digits: int) -> Formula:
    return replace_leaves(formula, lambda leaf: ("const", rounded(leaf[1], digits)) if leaf[0] == "const" else leaf)
