"""`sggp bench`: each kernel's speed against its twin in `sggp.reference`."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

if TYPE_CHECKING:
    from sggp._core.trees import Trees
    from sggp.language.grammar import Grammar

COLUMNS = 5
TREES = 100


class Case(NamedTuple):
    name: str
    unit: str
    amount: int  # of units in one call
    core: Callable[[], object]
    twin: Callable[[], object]


def bench(
    rows: Annotated[int, typer.Option(min=1, max=100_000, help="Rows to evaluate on.")] = 1000,
    seconds: Annotated[float, typer.Option(min=0, max=60, help="Time to spend on each figure.")] = 0.03,
) -> None:
    """Time each kernel, on one thread, against its plain-Python twin."""
    from sggp._core.dispatch import variant
    from sggp.language.grammar import Grammar

    print(f"{variant()} kernels, {rows:,} rows, one thread")
    print(f"{'kernel':<30}{'ns per':<10}{'core':>12}{'reference':>14}{'ratio':>10}")
    grammar = Grammar.from_operators(["+", "-", "*", "/", "exp", "sin"], COLUMNS)
    trees = grammar.sample(TREES, 0, max_depth=8, max_size=40)
    for case in (*_operator_cases(rows), *_evaluation_cases(trees, rows), *_search_cases(grammar, trees)):
        core, twin = (_best_time(call, seconds) * 1e9 / case.amount for call in (case.core, case.twin))
        print(f"{case.name:<30}{case.unit:<10}{core:>12,.2f}{twin:>14,.2f}{twin / core:>9,.1f}x", flush=True)


def _best_time(call: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    while not times or sum(times) < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def _operator_cases(rows: int) -> Iterator[Case]:
    import numpy as np

    from sggp import reference
    from sggp._core import evaluation
    from sggp._core.trees import pack
    from sggp.language.operators import OPERATORS

    X = np.random.default_rng(0).uniform(0.1, 1, (rows, 2))
    for dtype in ("float64", "float32"):
        data = evaluation.Data(X.astype(dtype))
        for name, operator in OPERATORS.items():
            trees = pack([(name, ("var", 0), ("var", 1))[: 1 + operator.arity]] * TREES)
            calls = (partial(side.predict, trees, data) for side in (evaluation, reference))
            yield Case(f"{name} {dtype}", "value", TREES * rows, *calls)


def _evaluation_cases(trees: Trees, rows: int) -> Iterator[Case]:
    import numpy as np

    from sggp import reference
    from sggp._core import evaluation

    X = np.random.default_rng(0).uniform(0.5, 2, (rows, COLUMNS))
    largest = int(trees.sizes.argmax())
    for dtype in ("float64", "float32"):
        data = evaluation.Data(X.astype(dtype), X[:, 0] * X[:, 1] + 1 / X[:, 2])
        kernels: dict[str, tuple[int, Callable[..., object]]] = {
            "predict": (TREES, lambda side, data: side.predict(trees, data)),
            "score": (TREES, lambda side, data: side.score(trees, data)),
            "score, scaled": (TREES, lambda side, data: side.score(trees, data, scaled=True)),
            "fit_constants": (TREES, lambda side, data: side.fit_constants(trees.copy(), data)),
            "sensitivities": (1, lambda side, data: side.sensitivities(trees, largest, data)),
        }
        for name, (count, call) in kernels.items():
            yield Case(
                f"{name} {dtype}", "tree", count, partial(call, evaluation, data), partial(call, reference, data)
            )


def _search_cases(grammar: Grammar, trees: Trees) -> Iterator[Case]:
    from sggp._core import repeats, sampling, weights
    from sggp.reference import sampling as twin
    from sggp.reference.variation import shape

    sampler, rng = twin.Sampler(grammar.rules), random.Random(0)
    draw = partial(sampler.sample, grammar.weights, TREES, rng, max_depth=8, max_size=40)
    yield Case(
        "sample", "tree", TREES, partial(sampling.sample, grammar.tables, TREES, 0, max_depth=8, max_size=40), draw
    )

    uses, half = [derivation for _, derivation in draw()], TREES // 2
    rule: dict[str, Any] = {"rate": 0.001, "mutation_probability": 0.001, "mutation_amplitude": 0.01}
    yield Case(
        "update weights",
        "tree",
        TREES,
        partial(weights.updated, grammar.tables, trees, half, 0, **rule),
        partial(twin.updated, grammar.weights, uses[:half], uses[half:], rng, **rule),
    )

    formulas = [trees.formula(index) for index in range(TREES)]
    yield Case("fingerprints", "tree", TREES, partial(repeats.fingerprints, trees), lambda: list(map(shape, formulas)))
