"""Drops the terms and fixes the constants that the data do not ask for."""

import math
from collections.abc import Iterator

import numpy as np

from sggp._core import algebra, description
from sggp._core.normal_form import Exact, Sum
from sggp.search.modelling import parts
from sggp.search.modelling.linearisation import Linearisation
from sggp.search.modelling.parts import ZERO, Number
from sggp.search.modelling.rewriting import rewrites
from sggp.search.modelling.sample import Fit, Sample


def with_tidied(fits: list[Fit], sample: Sample, count: int) -> list[Fit]:
    """Joined by simpler relatives of the `count` most promising, and of the cheapest exact one."""
    leaders = sorted(filter(sample.exact, fits), key=lambda fit: fit.cost)[:1] or sample.most_promising(fits, count)
    return fits + [simpler for fit in leaders for simpler in tidied(fit, sample)]


def tidied(fit: Fit, sample: Sample) -> list[Fit]:
    """Simpler relatives of `fit`, found by simplifying again while the score improves by much."""
    found: list[Fit] = []
    for _ in range(10):
        line = Linearisation(fit, sample)
        relatives = [*restrictions(line), *_without_idle_terms(line), *rewrites(fit.model, sample.exact(fit))]
        fits = sample.fit(relatives)
        found += fits
        best = min(fits, key=sample.score, default=fit)
        if not sample.score(best) < sample.score(fit) - (1e-6 if sample.exact(fit) else 12):
            break
        fit = best
    return found


def restrictions(line: Linearisation) -> Iterator[Sum]:
    """The model with more and more constants fixed, in the order that costs least by Wald's approximation."""
    model, sample = line.model, line.sample
    if not model.constants:
        return
    fitted = [n for n in parts.numbers(model, sample.setting.target_unit) if not parts.is_exact(n.value)]
    values, spread = np.array([number.value for number in fitted]), line.spread.copy()
    error = line.fit.loss * sample.variance * sample.rows
    digits, half_rows = -0.5 * math.log(min(line.fit.loss, 1.0)), max(sample.rows - len(fitted), 1) / 2
    # Among rough constants, an odd ratio is a coincidence, and fixing it would only stop the formula from adapting.
    dearest = 3.1 if line.fit.loss > 1e-14 else math.inf
    fixed: dict[int, Exact] = {}
    losing_steps = 0
    while len(fixed) < len(fitted) and losing_steps < 2:
        variances = np.maximum((spread * spread).sum(axis=1), 1e-300).tolist()
        options = [
            (half_rows * math.log1p((shift := (value - to)) * shift / variance / error) - saving - digits, index, to)
            for index, (number, value, variance) in enumerate(zip(fitted, values.tolist(), variances, strict=True))
            if index not in fixed and abs(value) < 1e300
            for to, saving in _simple_values(number, value, dearest)
        ]
        if not options:
            break
        options.sort()
        if not fixed:
            # The approximation can mislead the whole chain, so its runners-up are tried on their own.
            for change, index, to in options[1:3]:
                if change < 0:
                    yield _fixing(model, values - _shift(spread, index, values[index] - to), {index: to})
        change, index, to = options[0]
        if change > 0:
            if fixed:
                yield _fixing(model, values, fixed)
            if change > half_rows:
                if not fixed:
                    yield _fixing(model, values - _shift(spread, index, values[index] - to), {index: to})
                return
            losing_steps += 1
        elif len(fixed) in (1, 3):
            yield _fixing(model, values, fixed)
        error += (values[index] - to) ** 2 / variances[index]
        values = values - _shift(spread, index, values[index] - to)
        spread -= np.outer(spread @ spread[index], spread[index] / variances[index])
        fixed[index] = to
    if fixed:
        yield _fixing(model, values, fixed)


def _without_idle_terms(line: Linearisation) -> Iterator[Sum]:
    """Terms with no effect that Wald's test cannot drop: an exact 1 beside 1e15, or all of exp(1e-17*x)'s argument."""
    level = 3 * line.fit.loss * line.sample.variance
    idle = [
        term
        for inner in parts.sums(line.model)
        for term in inner.terms
        if (len(inner.terms) == 1) != parts.is_exact(term.coefficient)
        and np.mean((line.slope(term) * line.value(term)) ** 2) < level
    ]
    for terms in (idle[:1], idle)[: len(idle)]:
        yield algebra.substitute(line.model, dict.fromkeys(terms, algebra.constant(ZERO)))


def _shift(spread: np.ndarray, index: int, change: float) -> np.ndarray:
    """How all constants follow when one is moved by `change`."""
    return spread @ spread[index] * (change / max(spread[index] @ spread[index], 1e-300))


def _fixing(model: Sum, values: np.ndarray, fixed: dict[int, Exact]) -> Sum:
    return algebra.renumber(model, [fixed.get(index, value) for index, value in enumerate(values.tolist())], True)


def _simple_values(number: Number, value: float, dearest: float) -> Iterator[tuple[Exact, float]]:
    """What a constant might be fixed to, with the nats that each would save."""
    if number.base is not None:
        yield ZERO, description.FITTED_EXPONENT + number.base.cost
        for steps in (1, 2) if dearest < math.inf else (1, 2, 3, 4):
            if abs(value) < 16 and (rounded := round(value * steps) / steps):
                yield Exact(rounded), description.FITTED_EXPONENT - description.exponent(rounded)
        return
    if not number.alone:
        yield ZERO, number.term.cost + number.carries_unit * description.UNIT_CONSTANT
    if not number.carries_unit:
        for simple in description.simple_near(value, dearest):
            yield Exact(math.copysign(simple.value, value)), description.FITTED - simple.cost
