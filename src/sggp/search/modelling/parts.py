"""Ways to look inside a normal form."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from sggp._core.normal_form import Call, Exact, Part, Sum, Term, Variable

T = TypeVar("T")

ONE, MINUS, ZERO = Exact(1), Exact(-1), Exact(0)


class Number(NamedTuple):
    value: float
    term: Term
    base: Part | None  # of which it is the exponent; None for the term's coefficient
    alone: bool  # whether the term is its sum's only one
    carries_unit: bool


def sums(model: Sum) -> Iterator[Sum]:
    """The model and every sum inside it."""
    yield model
    for term in model.terms:
        for base, _ in term.factors:
            for inner in inner_sums(base):
                yield from sums(inner)


def inner_sums(base: Part) -> tuple[Sum, ...]:
    return base.arguments if isinstance(base, Call) else (base,) if isinstance(base, Sum) else ()


def columns(model: Sum) -> set[int]:
    bases = (base for inner in sums(model) for term in inner.terms for base, _ in term.factors)
    return {base.column for base in bases if isinstance(base, Variable)}


def numbers(model: Sum, unit: float | None) -> Iterator[Number]:
    """Every coefficient and exponent in the order that `renumber` takes them, for a model that must have `unit`."""
    unit = model.unit if unit is None else unit
    for term in model.terms:
        alone = len(model.terms) == 1
        yield Number(term.coefficient, term, None, alone, abs(term.unit - unit) > 1e-9)
        for base, exponent in term.factors:
            for inner in inner_sums(base):
                yield from numbers(inner, base.unit)
            yield Number(exponent, term, base, alone, False)


def is_exact(number: float) -> bool:
    return type(number) is Exact


def any_of(items: Sequence[T] | NDArray[Any], rng: np.random.Generator) -> T:
    return items[int(rng.integers(len(items)))]
