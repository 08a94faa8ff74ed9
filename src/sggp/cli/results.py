"""Writes the result of a fit for people and for programs."""

import json
import math
from typing import Any

from sggp.estimators.model import Entry, Law, Model
from sggp.io.labels import split_label
from sggp.language.exports import with_error


def to_json(model: Model) -> str:
    """The first target's results. If there are several, `targets` has those of each."""
    summaries = [_summary(model, law) for law in model.laws]
    return json.dumps(_with_nulls(summaries[0] | ({"targets": summaries} if len(summaries) > 1 else {})))


def to_text(model: Model) -> str:
    return "\n\n".join(
        "\n\n".join(filter(None, [_headline(model, law), _constants(model, law), _front(law)])) for law in model.laws
    )


def _summary(model: Model, law: Law) -> dict[str, Any]:
    def scores(entry: Entry) -> dict[str, Any]:
        always = {"formula": entry.expression.to_python(), "r2": entry.r2, "mse": entry.mse}
        return always | {"complexity": entry.complexity} | entry.extras

    constants = model.constants(law.chosen)
    if model.experiments is not None:
        constants = constants.rename_axis(["experiment", "name"]).reset_index()
    summary = scores(law.chosen) | {
        "rows": law.rows,
        "target": law.target,
        "target_unit": law.unit,
        "variables": {k: v for entry in law.front for k, v in entry.fits[0].expression.variables.items()},
        "constants": constants.to_dict("records"),
        "front": [scores(entry) for entry in law.front],
        "interrupted": law.interrupted,
    }
    if model.experiments is not None:
        fits = zip(model.experiments.labels, law.chosen.fits, strict=True)
        summary["experiments"] = {str(label): fit.expression.to_python() for label, fit in fits}
    return summary


def _with_nulls(value: Any) -> Any:
    """JSON has no infinity and no NaN."""
    if isinstance(value, dict):
        return {key: _with_nulls(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_nulls, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _headline(model: Model, law: Law) -> str:
    chosen, target = law.chosen, split_label(law.target)[0]
    variables, unit_of = chosen.fits[0].expression.variables, dict(zip(model.columns, model.units, strict=True))
    units = [(target, law.unit), *((name, unit_of[column]) for name, column in variables.items())]
    legend = [f"{name} in {unit}" for name, unit in units if unit not in (None, "1")]
    legend += [f"{name} is {column!r}" for name, column in variables.items() if name != split_label(column)[0]]
    scores = [f"R2 {chosen.r2:.6f}", f"RMS error {math.sqrt(chosen.mse):.4g}"]
    scores += [] if chosen.reduced_chi2 is None else [f"reduced chi-square {chosen.reduced_chi2:.3g}"]
    lines = [
        f"{target} = {chosen.expression.describe(chosen.expression.digits)}",
        *(["where " + ", ".join(legend)] if legend else []),
        f"{', '.join(scores)}, on {law.rows:,} rows",
    ]
    return "\n".join(lines)


def _constants(model: Model, law: Law) -> str:
    table, labelled = model.constants(law.chosen), model.experiments is not None
    rows = [
        [*(map(str, label) if labelled else ()), *with_error(value, error), unit]
        for label, value, error, unit in table.itertuples()
    ]
    header = [*(map(str, table.index.names) if labelled else ()), "value" if labelled else "constant", "std. error"]
    return _aligned([[*header, "unit" * any(table.unit)], *rows]) if rows else ""


def _front(law: Law) -> str:
    rows = [["", "size", "R2", *law.chosen.shown_errors, "formula"]]
    for entry in law.front:
        errors = [f"{error:.4g}" for error in entry.shown_errors.values()]
        formula = entry.expression.display()
        rows.append(["*" * (entry is law.chosen), str(entry.complexity), f"{entry.r2:.6f}", *errors, formula])
    return _aligned(rows)


def _aligned(rows: list[list[str]]) -> str:
    """Each column but the last to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][:-1]
    return "\n".join("  ".join([*map(str.rjust, row, widths), row[-1]]).rstrip() for row in rows)
