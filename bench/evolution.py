"""Offspring per second and final error of `GA`, side by side with Operon on one thread.

    python bench/evolution.py [--seeds 7] [--generations 30] [--population 200] [--iterations 5]

Both get the same rows, population, generations, operators and Levenberg-Marquardt iterations. `GA` takes on Operon's
defaults for weighted variables, limits, tournaments and the rates of crossover and mutation.
Errors are 1 - R² on the training rows.
"""

import argparse
import time
from typing import NamedTuple

import numpy as np
from pyoperon.sklearn import SymbolicRegressor

from sggp import GA
from sggp._core.dispatch import variant
from sggp._core.evaluation import Data, predict
from sggp.search.loop import generations
from sggp.search.protocol import Task

MAX_LENGTH, MAX_DEPTH = 50, 10  # Operon's defaults
ARITHMETIC = ("add", "sub", "mul", "div")
MIXED = (*ARITHMETIC, "exp", "log", "sin", "sqrt")


def friedman(X):
    return 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]


def pagie(X):
    return 1 / (1 + X[:, 0] ** -4) + 1 / (1 + X[:, 1] ** -4)


def kotanchek(X):
    return np.exp(-((X[:, 0] - 1) ** 2)) / (1.2 + (X[:, 1] - 2.5) ** 2)


# The function, its inputs' range and number, and the operators.
PROBLEMS = {
    "Friedman 1": (friedman, (0, 1), 5, ARITHMETIC),
    "Pagie 1": (pagie, (-5, 5), 2, MIXED),
    "Kotanchek": (kotanchek, (0.3, 4), 2, MIXED),
}
NOISE = 0.01  # of the target's standard deviation, so that no error is down to rounding


class Run(NamedTuple):
    rate: float  # offspring per second of CPU time
    error: float
    length: float  # the last population's mean


def run_operon(X, y, operators, seed, options):
    model = SymbolicRegressor(
        allowed_symbols=",".join([*operators, "constant", "variable"]),
        population_size=options.population,
        generations=options.generations,
        max_evaluations=10**12,
        max_length=MAX_LENGTH,
        max_depth=MAX_DEPTH,
        optimizer_iterations=options.iterations,
        n_threads=1,
        random_state=seed,
    )
    began = time.process_time()
    model.fit(X, y)
    rate = options.population * (model.stats_["generations"] + 1) / (time.process_time() - began)
    lengths = [member.Genotype.Length for member in model.individuals_[: options.population]]
    return Run(rate, model.pareto_front_[0]["mean_squared_error"] / y.var(), np.mean(lengths))


def run_ga(X, y, operators, seed, options):
    search = GA(
        population_size=options.population,
        max_generations=options.generations,
        max_length=MAX_LENGTH,
        max_depth=MAX_DEPTH,
        iterations=options.iterations,
        operators=operators,
        weighted=True,
        tournament_size=5,
        crossover_probability=1.0,
        mutation_probability=0.25,
        pareto=False,  # as in Operon, only the error counts; shorter trees would be faster
    )
    began = time.process_time()
    data = Data(X, y)
    for state in generations(search, Task(data), np.random.default_rng(seed)):
        last = state
    rate = last.evaluations / (time.process_time() - began)
    values = predict(last.population.take([last.errors.argmin()]), data)[0]
    return Run(rate, 1 - np.corrcoef(values, y)[0, 1] ** 2, last.population.sizes.mean())


def compare(problem, rows, options):
    """The median run of Operon, of `GA` in float32 like Operon, and of `GA` in float64."""
    function, bounds, columns, operators = PROBLEMS[problem]
    runs = []
    for seed in range(1, options.seeds + 1):
        rng = np.random.default_rng(seed)
        X = rng.uniform(*bounds, (rows, columns))
        y = function(X)
        y += rng.normal(0, NOISE * y.std(), rows)
        sides = (run_operon, np.float32), (run_ga, np.float32), (run_ga, np.float64)
        runs.append([run(X.astype(dtype), y.astype(dtype), operators, seed, options) for run, dtype in sides])
    return [Run(*medians) for medians in np.median(runs, axis=0)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in ("seeds", 7), ("generations", 30), ("population", 200), ("iterations", 5):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    print(f"Kernel {variant()}; medians of {options.seeds} seeds.\n")
    print("| Problem | Rows | Engine | Offspring/s | Ratio | 1 - R² | Mean length |\n|---|---|---|---|---|---|---|")
    for problem in PROBLEMS:
        for rows in 100, 1000:
            runs = compare(problem, rows, options)
            for engine, run in zip(("Operon", "GA float32", "GA float64"), runs, strict=True):
                figures = f"{run.rate:,.0f} | {run.rate / runs[0].rate:.1f} | {run.error:.1e} | {run.length:.0f}"
                print(f"| {problem} | {rows:,} | {engine} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
