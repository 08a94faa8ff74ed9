"""`Population.mse` and `Population.fit_constants` side by side with pyoperon, and two threads against one.

    python bench/kernels.py [--trees 1000] [--repeats 5] [--only mse|fit|search|threads]

Both sides get the same random formulas of 5 to 49 nodes, and take turns; each time is the best of the repeats. Operon
computes in float32. Our times include checking and laying out the table on every call; Operon's table is built before.
One thread is timed by its CPU time, and two against one by the wall clock, which needs two idle cores.
"""

import argparse
import time
from functools import partial

import numpy as np
import pyoperon

from sggp import Population
from sggp._core import evaluation
from sggp._core.dispatch import variant
from sggp._core.trees import pack
from sggp.language.names import column_leaf
from sggp.language.parsing import parse

COLUMNS = 10
ITERATIONS = 10
BINARY = ("+", "-", "*", "/")
FUNCTIONS = {"+ - * /": (), "mixed": ("exp", "log", "sin", "sqrt")}
MSE_TARGETS = {("+ - * /", "float32"): 6, ("mixed", "float32"): 3, ("+ - * /", "float64"): 3, ("mixed", "float64"): 1.5}


def table(rows):
    rng = np.random.default_rng(rows)
    X = rng.uniform(0.5, 2, (rows, COLUMNS)).astype(np.float32)
    return X, (X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) / X[:, 3] + 0.1 * rng.normal(size=rows)).astype(np.float32)


def random_text(rng, size, functions, binary):
    """A formula of `size` nodes, with {} around each variable. Operon's parser needs the spaces."""
    if size == 1:
        return f"{{x{rng.integers(COLUMNS)}}}" if rng.random() < 0.7 else f"{rng.uniform(0.5, 2):.4f}"
    if functions and (size == 2 or rng.random() < 0.25):
        return f"{rng.choice(functions)}({random_text(rng, size - 1, functions, binary)})"
    left = rng.integers(1, size - 1) if functions else 1 + 2 * rng.integers(size // 2)
    first, second = (random_text(rng, part, functions, binary) for part in (left, size - 1 - left))
    return f"({first} {rng.choice(binary)} {second})"


def bare(text):
    return text.replace("{", "").replace("}", "")


def weighted(text):
    return text.replace("{", "(1.0 * ").replace("}", ")")


def finite_texts(count, functions, X, y, binary=BINARY):
    """Sizes are drawn first and kept, so that dropping formulas that are not finite does not favour short ones."""
    rng = np.random.default_rng(0)
    sizes = rng.integers(5, 50, count) if functions else 5 + 2 * rng.integers(23, size=count)
    texts, missing = np.empty(count, object), np.arange(count)
    while len(missing):
        texts[missing] = [random_text(rng, size, functions, binary) for size in sizes[missing]]
        missing = missing[~(Population(map(bare, texts[missing])).mse(X, y) < 1e30)]
    return list(texts)


def best_times(repeats, *sides, clock=time.thread_time):
    """Each side prepares a call, untimed. Returns the best time and the last result of each."""
    times, results = np.full(len(sides), np.inf), [None] * len(sides)
    for _ in range(repeats):
        for k, prepare in enumerate(sides):
            call = prepare()
            start = clock()
            results[k] = call()
            times[k] = min(times[k], clock() - start)
    return times, results


class Operon:
    """Holds all that Operon's objects point to."""

    def __init__(self, texts, X, y):
        self.cells = np.asfortranarray(np.column_stack([X, y]))
        self.dataset = pyoperon.Dataset(self.cells)
        *inputs, target = sorted(self.dataset.Variables, key=lambda variable: variable.Index)
        self.problem = pyoperon.Problem(self.dataset)
        self.problem.TrainingRange = self.problem.TestRange = pyoperon.Range(0, len(X))
        self.problem.Target, self.problem.InputHashes = target, [variable.Hash for variable in inputs]
        self.dispatch, self.metric, self.rng = pyoperon.DispatchTable(), pyoperon.MSE(), pyoperon.RandomGenerator(0)
        self.evaluator = pyoperon.Evaluator(self.problem, self.dispatch, self.metric, False)
        self.solver = pyoperon.LMOptimizer(self.dispatch, self.problem, ITERATIONS, len(X))
        self.optimizer = pyoperon.CoefficientOptimizer(self.solver)
        names = {f"x{variable.Index}": variable.Hash for variable in inputs}
        self.trees = [pyoperon.InfixParser.Parse(bare(text), names) for text in texts]
        self.individuals = self.wrapped(self.trees)

    @staticmethod
    def wrapped(trees):
        individuals = [pyoperon.Individual() for _ in trees]
        for individual, tree in zip(individuals, trees, strict=True):
            individual.Genotype = tree
        return individuals

    def mse(self, individuals):
        evaluator, rng = self.evaluator, self.rng
        return [evaluator(rng, individual)[0] for individual in individuals]

    def fit(self):
        return [self.optimizer(self.rng, tree)[0] for tree in self.trees]


def verdict(ratio, target):
    return f"{ratio:5.1f}x (target {target}x{'' if ratio >= target else ', MISSED'})"


def scoring(count, repeats):
    print("\nPopulation.mse, in microseconds per tree")
    for kind, functions in FUNCTIONS.items():
        for rows in (100, 1000, 100_000):
            X, y = table(rows)
            texts = finite_texts(count, functions, X, y)
            operon, population = Operon(texts, X, y), Population(map(bare, texts))
            calls = [partial(operon.mse, operon.individuals)]
            calls += [partial(population.mse, X.astype(dtype), y.astype(dtype)) for dtype in ("float32", "float64")]
            times, errors = best_times(
                repeats * (1 if rows > 1000 else 10), *(lambda call=call: call for call in calls)
            )
            if np.isclose(errors[0], errors[1], rtol=0.01).mean() < 0.9:
                raise SystemExit("the two sides do not compute the same formulas")
            line = f"{kind:8}{rows:8,} rows  Operon {times[0] / count * 1e6:8.2f}"
            for dtype, seconds in zip(("float32", "float64"), times[1:], strict=True):
                line += (
                    f"  {dtype} {seconds / count * 1e6:7.2f} {verdict(times[0] / seconds, MSE_TARGETS[kind, dtype])}"
                )
            print(line, flush=True)


def fitting_call(texts, X, y, n_jobs=1):
    return partial(Population(map(weighted, texts), n_jobs=n_jobs).fit_constants, X, y, iterations=ITERATIONS)


def fitting(count, repeats):
    print(f"\nPopulation.fit_constants, {ITERATIONS} iterations, in microseconds per tree, with the median error")
    for kind, functions in FUNCTIONS.items():
        for rows in (100, 1000):
            X, y = table(rows)
            texts = finite_texts(count, functions, X, y)
            operon = Operon(texts, X, y)
            if [tree.CoefficientsCount for tree in operon.trees] != [weighted(text).count(".") for text in texts]:
                raise SystemExit("the two sides do not fit the same constants")
            ours = (partial(fitting_call, texts, X.astype(dtype), y.astype(dtype)) for dtype in ("float32", "float64"))
            times, (trees, *errors) = best_times(repeats, lambda operon=operon: operon.fit, *ours)
            theirs = np.median(operon.mse(operon.wrapped(trees)))
            line = f"{kind:8}{rows:8,} rows  Operon {times[0] / count * 1e6:6.1f} mse {theirs:.4f}"
            for dtype, seconds, mse in zip(("float32", "float64"), times[1:], np.median(errors, axis=1), strict=True):
                line += f"  {dtype} {seconds / count * 1e6:5.1f} {verdict(times[0] / seconds, 3)} mse {mse:.4f}"
                line += "" if mse <= theirs else " WORSE"
            print(line, flush=True)


def searching(count, repeats):
    print("\nAs the searches call the core: float64, row weights, scaled, with powers, in microseconds per tree")
    for rows in (64, 256, 2000):
        X, y = table(rows)
        texts = finite_texts(count, FUNCTIONS["mixed"], X, y, (*BINARY, *BINARY, "**"))
        trees = pack([parse(bare(text), column_leaf(None)) for text in texts])
        lay_out = partial(evaluation.Data, X.astype(float), y, 1 / X[:, 0])
        data = lay_out()
        times, _ = best_times(
            repeats,
            lambda lay_out=lay_out: lay_out,
            lambda trees=trees, data=data: partial(evaluation.predict, trees, data),
            lambda trees=trees, data=data: partial(evaluation.score, trees, data, scaled=True),
            lambda trees=trees, data=data: partial(evaluation.fit_constants, trees.copy(), data, scaled=True),
        )
        predict, score, fit = times[1:] / count * 1e6
        print(
            f"{rows:6,} rows  predict {predict:.2f}  score {score:.2f}  fit {fit:.1f}  (Data {times[0] * 1e6:.1f} once)"
        )


def threading(count, repeats):
    print("\nTwo threads against one, on mixed trees in float64")
    for rows in (100, 1000, 10_000):
        X, y = table(rows)
        texts, X, y = finite_texts(count, FUNCTIONS["mixed"], X, y), X.astype(float), y.astype(float)
        calls = [partial(Population(map(bare, texts), n_jobs=n_jobs).mse, X, y) for n_jobs in (1, 2)]
        mse, _ = best_times(10 * repeats, *(lambda call=call: call for call in calls), clock=time.perf_counter)
        fit, _ = best_times(
            repeats, *(partial(fitting_call, texts, X, y, n_jobs) for n_jobs in (1, 2)), clock=time.perf_counter
        )
        print(f"{rows:7,} rows  mse {verdict(mse[0] / mse[1], 1.7)}  fit_constants {verdict(fit[0] / fit[1], 1.7)}")


def main():
    parts = {"mse": scoring, "fit": fitting, "search": searching, "threads": threading}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trees", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    print(f"{variant()} kernels, {options.trees:,} trees")
    for name in [options.only] if options.only else parts:
        parts[name](options.trees, options.repeats)


if __name__ == "__main__":
    main()
