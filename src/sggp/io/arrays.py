"""Turns users' arrays and frames into finite numbers, or says which column and row is at fault."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BLOCK = 8192  # rows


def default_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(count))


def as_table(X: Any) -> tuple[NDArray[np.float64], tuple[str, ...]]:
    """All the columns of an array, a frame or a dict of columns, and their names."""
    labels = column_labels(X)
    if labels is None:
        X = _as_matrix(X)
    names = default_names(X.shape[1]) if labels is None else tuple(labels)
    if not names:
        raise ValueError(f"X has 0 feature(s) (shape=({len(X)}, 0)) while a minimum of 1 is required.")
    return take_columns(X, names, range(len(names))), names


def column_labels(X: Any) -> dict[str, Any] | None:
    """A frame's labels by name, the label 3 being named x3; None for an array."""
    labels = X if isinstance(X, Mapping) else getattr(X, "columns", None)
    if labels is None:
        return None
    names = [f"x{label}" if isinstance(label, Integral) else str(label) for label in labels]
    if len(set(names)) < len(names):
        raise ValueError(f"X has more than one column named {Counter(names).most_common(1)[0][0]!r}")
    return dict(zip(names, labels, strict=True))


def take_columns(
    X: Any,
    names: Sequence[str] | None,
    wanted: Sequence[int],
    *,
    keep_float32: bool = False,
    reader: str = "the formula",
) -> NDArray[Any]:
    """The `wanted` columns of a table that should have the columns `names` (None: x0, x1 and any number more).

    A frame's columns are found by name, unless only default names are known and the frame has none of them.
    """
    if column_labels(X) is None or _is_float_frame(X, names):
        X = _as_matrix(X)  # of a frame, a view if pandas holds one block
        _check_width(X.shape[1], names, wanted, reader)
        if X.dtype.kind == "f" and len(wanted) == X.shape[1] and np.isfinite(X).all():
            return X if keep_float32 and X.dtype == np.float32 else X.astype(float, copy=False)
    rows, sources = _sources(X, names, wanted, reader)
    dtypes = [getattr(source, "dtype", None) for source in sources.values() or [X]]
    single = keep_float32 and all(dtype == np.float32 for dtype in dtypes)
    table = np.empty((rows, len(sources)), np.float32 if single else float, order="F")
    for j, (name, source) in enumerate(sources.items()):
        table[:, j] = as_vector(source, name, rows)
    return table


def row_blocks(X: Any, names: Sequence[str] | None, wanted: Sequence[int]) -> Iterator[NDArray[np.float64]]:
    """What `take_columns` gives, in blocks that stay in the cache. Each block overwrites the last."""
    rows, sources = _sources(X, names, wanted, "the formula")
    vectors = {name: _as_floats(source, name, rows) for name, source in sources.items()}
    buffer = np.empty((min(rows, _BLOCK), len(vectors)), order="F")
    for first in range(0, rows, _BLOCK):
        block = buffer[: rows - first]
        for j, vector in enumerate(vectors.values()):
            block[:, j] = vector[first : first + _BLOCK]
        if not np.isfinite(block).all():
            for name, vector in vectors.items():
                _check_finite(vector, name)
        yield block


def _sources(X: Any, names: Sequence[str] | None, wanted: Sequence[int], reader: str) -> tuple[int, dict[str, Any]]:
    """The number of rows, and the unchecked columns by what a message calls them."""
    labels = column_labels(X)
    asked = [f"x{j}" if names is None else names[j] for j in wanted]
    if labels is None:
        X = _as_matrix(X)
        _check_width(X.shape[1], names, wanted, reader)
        rows, sources = len(X), [X[:, j] for j in wanted]
    else:
        keys = list(labels.values())
        expected = default_names(max(wanted, default=-1) + 1 if names is None else len(names))
        if (names is None or tuple(names) == expected) and labels.keys().isdisjoint(expected):
            _check_width(len(keys), names, wanted, reader)
            sources = [X[keys[j]] for j in wanted]
        elif missing := [name for name in asked if name not in labels]:
            raise ValueError(f"X lacks the column {missing[0]!r}, which {reader} needs; it has {list(labels)[:30]}")
        else:
            sources = [X[labels[name]] for name in asked]
        rows = len(np.atleast_1d(sources[0] if sources else X[keys[0]] if keys else ()))
    if rows == 0:
        raise ValueError("X has no rows")
    return rows, {f"column {name!r}": source for name, source in zip(asked, sources, strict=True)}


def as_vector(values: Any, name: str, rows: int) -> NDArray[Any]:
    """One finite float for each row. `name` is for messages."""
    array = _as_floats(values, name, rows)
    _check_finite(array, name)
    return array


def _as_floats(values: Any, name: str, rows: int) -> NDArray[Any]:
    if values is None:
        raise ValueError(f"this requires {name} to be passed, but the target {name} is None")
    array = _unmasked(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.shape != (rows,):
        raise ValueError(f"{name} must have one number for each of the {rows} rows, but has shape {array.shape}")
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} holds complex numbers")
    if array.dtype.kind in "mM":
        raise ValueError(f"{name} holds dates or durations; convert them to numbers, such as seconds")
    if array.dtype != np.float32:
        try:
            array = array.astype(float, copy=False)
        except (ValueError, TypeError, OverflowError):
            array = np.array([_number(value, name, row) for row, value in enumerate(array.tolist())])
    return array


def _check_finite(array: NDArray[Any], name: str) -> None:
    if not np.isfinite(array).all():
        faults = np.flatnonzero(~np.isfinite(array))
        fault = "a missing value (NaN)" if np.isnan(array[faults[0]]) else "an infinite value"
        others = f", and {len(faults) - 1:,} more that are not finite" if len(faults) > 1 else ""
        raise ValueError(f"{name} has {fault} in row {faults[0]} (counting from 0){others}")


def as_weights(values: Any, rows: int) -> NDArray[np.float64] | None:
    if values is None:
        return None
    weights = as_vector(np.full(rows, values) if np.isscalar(values) else values, "sample_weight", rows).astype(float)
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative in row {np.argmax(weights < 0)} (counting from 0)")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row; at least one weight must be above zero")
    return weights


def _is_float_frame(X: Any, names: Sequence[str] | None) -> bool:
    """Whether X is a frame of just these columns in this order, all float64."""
    is_same = names is not None and tuple(getattr(X, "columns", ())) == tuple(names)
    return is_same and all(dtype == np.float64 for dtype in getattr(X, "dtypes", [None]))


def _unmasked(values: Any) -> NDArray[Any]:
    # np.asarray would expose whatever lies under a mask.
    return values.astype(float).filled(np.nan) if hasattr(values, "filled") else np.asarray(values)


def _as_matrix(X: Any) -> NDArray[Any]:
    if hasattr(X, "toarray"):
        raise TypeError("X is sparse, and sparse data is not supported; pass X.toarray()")
    try:
        matrix = _unmasked(X)
    except ValueError as error:
        raise ValueError(f"the rows of X must all have the same length: {error}") from None
    if matrix.ndim != 2:
        raise ValueError(
            f"X must have two dimensions, rows by columns, but has shape {matrix.shape}. "
            "Reshape your data with X.reshape(-1, 1) if it is a single column."
        )
    if len(matrix) == 0:
        raise ValueError("X has no rows")
    return matrix


def _check_width(width: int, names: Sequence[str] | None, wanted: Sequence[int], reader: str) -> None:
    if names is not None and width != len(names):
        raise ValueError(f"X has {width} features, but {reader} is expecting {len(names)} features as input")
    if width <= max(wanted, default=-1):
        raise ValueError(f"X has {width} columns, but {reader} uses x{max(wanted)}")


def _number(value: Any, name: str, row: int) -> float:
    try:
        return float(value)
    except (ValueError, TypeError, OverflowError) as error:
        problem = f"{name} has {str(value)[:40]!r} in row {row} (counting from 0), where a number is needed"
        if isinstance(error, TypeError):
            raise TypeError(f"{problem}: {error}") from None
        raise ValueError(problem) from None
