"""A model's predictions for a table from a file, which may have gaps and columns to spare."""

import numpy as np
import pandas as pd

from sggp.cli.inputs import listed, missing_cells
from sggp.estimators.model import Model
from sggp.io.labels import split_label
from sggp.io.layout import describe_rows
from sggp.language.ranges import doubtful_rows


def predictions(model: Model, table: pd.DataFrame, level: float | None) -> tuple[pd.DataFrame, list[str]]:
    """A row for each of the table's, and what the user should know of them."""
    labels = [] if model.experiments is None else [model.experiments.column]
    units = dict(zip(model.columns, model.units, strict=True))
    inputs = pd.DataFrame({name: table[_source(name, units.get(name), table)] for name in [*model.needed, *labels]})
    inputs = inputs.reindex(table.index)
    for name in model.needed:
        if inputs[name].dtype != np.float64:
            raise ValueError(f"column {name!r} holds text, dates or nothing, but the model needs numbers there")
    missing = missing_cells(inputs)
    complete, notices = ~missing.any(axis=1).to_numpy(bool), []
    if not complete.any():
        raise ValueError(f"every row lacks a value in {listed(inputs.columns[missing.any()].tolist())}")
    if gaps := np.setdiff1d(np.arange(table.index[0], table.index[-1]), table.index).tolist():
        notices.append(f"no line is printed for {describe_rows(gaps)}, with no values, so the later lines move up")
    if not complete.all():
        rows, columns = describe_rows(table.index[~complete].tolist()), inputs.columns[missing.any()].tolist()
        notices.append(f"no prediction for {rows}, for missing values in {listed(columns)}")

    inputs = inputs[complete].reindex(columns=model.all_columns) if not model.needed else inputs[complete]
    values, far = model.evaluate(inputs)
    notices += filter(None, [doubtful_rows(values, far, inputs.index)])
    parts = {"predicted": values}
    if level is not None:
        widths = model.half_widths(inputs, level, [None] * len(model.laws))
        notices += model.misfits
        parts |= {"lower": values - widths, "upper": values + widths}
    # No name starts with the user's text, which a spreadsheet might take for a formula.
    result = {
        f"{part} {law.target}": numbers.reshape(len(inputs), -1)[:, k]
        for k, law in enumerate(model.laws)
        for part, numbers in parts.items()
    }
    return pd.DataFrame(result, inputs.index).reindex(table.index), notices


def _source(column: str, unit: str | None, table: pd.DataFrame) -> str:
    """The table's column of that name. Its header may leave the unit out, but not state another."""
    if column in table:
        return column
    name = split_label(column)[0]
    for other in table.columns:
        if split_label(other) in ((name, None), (name, unit)):
            return other
    if namesakes := [other for other in table.columns if split_label(other)[0] == name]:
        raise ValueError(
            f"the model needs the column {column!r} in {unit or 'no unit'}, but the table has {namesakes[0]!r}"
        )
    raise ValueError(
        f"the table lacks the column {column!r}, which the model needs; it has {listed(list(table.columns))}"
    )
