"""Recognises named constants in a formula's fitted ones."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import combinations, count, product

import numpy as np

from sggp._core import description
from sggp._core.trees import Formula
from sggp.language import inference
from sggp.language.measures import coherent, dimension
from sggp.language.rules import leaves, replace_leaves
from sggp.search.modelling.sample import Array, Sample
from sggp.search.modelling.spelling import spelled
from sggp.search.protocol import Task
from sggp.search.steering.judging import sample_of

_EXPONENTS = (1, -1, 2, -2, 0.5, -0.5, 3, -3, 4, -4)
_TRIED = 6  # readings of each constant
_MOST_CHANGES = 6


def with_names(formula: Formula, task: Task) -> Formula:
    """With each fitted constant that the data allow as a simple number times powers of the named constants."""
    sample = sample_of(task)
    fits = sample.fit([sample.setting.model(formula)])
    for _ in range(_MOST_CHANGES if fits else 0):
        rivals = sample.fit(map(sample.setting.model, _readings(formula, task, sample)))
        best = min([*fits, *rivals], key=sample.score)
        if best is fits[0]:
            break
        fits, formula = [best], spelled(best.model, sample)
    return formula


def _readings(formula: Formula, task: Task, sample: Sample) -> Iterator[Formula]:
    """The formula with one fitted constant named, in each of the likeliest ways."""
    named, dimensions = list(task.named), task.dimensions
    powers = _powers(len(named))
    sizes = powers @ np.log(np.abs(sample.X[0, named]))
    costs = ((powers != 0) * (sample.setting.variable_cost + np.abs(np.log(np.abs(powers) + (powers == 0))))).sum(
        axis=1
    )
    numbers = [leaf[1] for leaf in leaves(formula) if leaf[0] == "const"]
    suits = np.ones((len(numbers), len(powers)), bool)
    if dimensions is not None and dimensions.target is not None:
        units, _ = inference.constant_units(formula, [*map(coherent, dimensions.columns)], coherent(dimensions.target))
        for k, unit in enumerate(units):
            suits[k] = (powers @ sample.setting.units[named] == np.array(dimension(unit), float)).all(axis=1)
    for k, number in enumerate(numbers):
        ratios = np.log(abs(number)) - sizes
        options = [
            (costs[m] + simple.cost + math.log(abs(math.log(simple.value) - ratios[m]) + 1e-13), m, simple.value)
            for m in np.flatnonzero(suits[k] & (np.abs(ratios) < 7)).tolist()
            for simple in description.simple_near(math.exp(ratios[m]), 9.0)
        ]
        for _, m, value in sorted(options)[:_TRIED]:
            reading: Formula = ("exact", math.copysign(value, number))
            for j, power in zip(named, powers[m].tolist(), strict=True):
                base = ("var", j) if sample.X[0, j] > 0 else ("neg", ("var", j))
                reading = ("mul", reading, ("pow", base, ("exact", power))) if power else reading
            yield _with_constant(formula, k, reading)


def _with_constant(formula: Formula, k: int, reading: Formula) -> Formula:
    places = count()
    return replace_leaves(formula, lambda leaf: reading if leaf[0] == "const" and next(places) == k else leaf)


@cache
def _powers(constants: int) -> Array:
    """Products of up to three constants, as rows of exponents."""
    rows = []
    for size in (1, 2, 3):
        for chosen in combinations(range(constants), size):
            for exponents in product(_EXPONENTS[: 6 if size == 3 else None], repeat=size):
                rows.append(np.bincount(chosen, exponents, constants))
    return np.array(rows)
