"""Picks sums of a few given terms by stepwise least squares."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement

import numpy as np

from sggp._core import algebra
from sggp._core.normal_form import Sum
from sggp.search.modelling.sample import Array, Sample

_MOST_PICKED = 24
_COLUMNS, _PAIRED_COLUMNS = 60, 14
_RESOLVED = 1e-13  # the share of a sum of squares that survives rounding in the normal equations
_INDEPENDENT = 1e-9


def simple_terms(sample: Sample, columns: Sequence[int]) -> list[Sum]:
    """The columns, their squares and their products; of many columns, those most correlated with the target."""
    centred = sample.X[:, columns] - sample.X[:, columns].mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    ranked = np.argsort(-np.abs((sample.y - sample.mean) @ centred) / np.maximum(lengths, 1e-300), kind="stable")
    variables = [sample.setting.variables[columns[j]] for j in ranked[:_COLUMNS] if lengths[j]]
    pairs = combinations_with_replacement(variables[:_PAIRED_COLUMNS], 2)
    return [algebra.scale(term, 1.0) for term in [*variables, *(algebra.multiply(*pair) for pair in pairs)]]


def levels(values: Array, block: int) -> Array:
    """Along the last axis, each value's mean with its neighbours in blocks of this length."""
    count = values.shape[-1]
    edges = np.linspace(0, count, max(count // block, 1) + 1).astype(int)
    return (np.add.reduceat(values, edges[:-1], axis=-1) / np.diff(edges)).repeat(np.diff(edges), axis=-1)


def recombined(
    terms: Sequence[Sum], sample: Sample, sizes: Sequence[int], evidence: float, block: int | None = None
) -> list[Sum]:
    """For each limit on the size, the best sum when the rows count as `evidence` independent ones.

    With `block`, the target may have another level in each block of so many rows, which no term is asked to explain.
    """
    setting = sample.setting
    offsets = setting.cost(algebra.constant(1.0)) < math.inf
    priced = {term.identity: (term, cost) for term in terms if (cost := setting.cost(term)) < math.inf}.values()
    if not priced:
        return []
    values = np.vstack([sample.predict([term for term, _ in priced]), sample.y])
    values[~np.isfinite(np.square(values).sum(axis=1))] = 0
    means = values @ sample.roots**2 / sample.rows * offsets
    centred = (values - (levels(values, block) if block and offsets else means[:, None])) * sample.roots
    lengths = np.maximum(np.linalg.norm(centred, axis=1), 1e-300)
    centred *= (lengths > _RESOLVED * np.linalg.norm(values, axis=1))[:, None] / lengths[:, None]
    candidates, costs = [term for term, _ in priced], np.array([cost for _, cost in priced])
    nodes = np.array([term.size + 1 for term in candidates])

    best: dict[int, tuple[float, list[int], Array]] = {}
    for picked, slopes, left in _path(centred @ centred.T, costs, nodes, max(sizes), sample.rows):
        length = evidence / 2 * math.log(left) + costs[picked].sum()
        for size in sizes:
            if nodes[picked].sum() < size and length < best.get(size, (math.inf,))[0]:
                best[size] = length, picked, slopes * lengths[-1] / lengths[picked]
    sums = []
    for _, picked, slopes in best.values():
        parts = [algebra.scale(candidates[t], slope) for t, slope in zip(picked, slopes.tolist(), strict=True)]
        sums.append(algebra.add(parts))
        if offsets:
            sums.append(algebra.add([*parts, algebra.constant(float(means[-1] - slopes @ means[picked]))]))
    return sums


def _path(gram: Array, costs: Array, nodes: Array, size: int, rows: int) -> Iterator[tuple[list[int], Array, float]]:
    """Adds terms until well past `size`, then drops them. Yields each set, its slopes and the share left unexplained.

    `gram` has the target last, and is swept in place.
    """
    picked: list[int] = []
    adding = True
    while adding or len(picked) > 1:
        left, pivots = gram[-1, -1], np.abs(gram.diagonal()[:-1])
        changes = gram[-1, :-1] ** 2 / np.maximum(pivots, 1e-300)
        if adding:
            gains = np.where(gram.diagonal()[:-1] > _INDEPENDENT, changes / np.sqrt(costs), -1)
            term = int(gains.argmax())
            room = len(picked) < min(_MOST_PICKED, rows - 3) and nodes[picked].sum() < 2 * size
            adding = bool(room and left > _RESOLVED and gains[term] > 0)
            if not adding:
                continue
            picked = [*picked, term]
        else:
            term = picked[int((changes[picked] / nodes[picked]).argmin())]
            picked = [other for other in picked if other != term]
        pivot, column = gram[term, term], gram[term].copy()
        gram -= np.outer(column, column / pivot)
        gram[term] = gram[:, term] = column / abs(pivot)
        gram[term, term] = -1 / pivot
        yield picked, gram[-1, picked], max(gram[-1, -1], _RESOLVED)
