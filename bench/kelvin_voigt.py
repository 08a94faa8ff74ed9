"""SG-GP on the Kelvin-Voigt law u = F/K*(1 - exp(-K*t/C)): how often it is found, and what a generation costs.

python bench/kelvin_voigt.py recovery [--seeds 20] [--searches default vectorial scalar]
python bench/kelvin_voigt.py generation [--rounds 5]
"""

import argparse
import random
import resource
import time
from statistics import mean, median

import numpy as np

from sggp import SGGP, reference
from sggp._core import evaluation
from sggp._core.trees import pack
from sggp._core.workers import Workers
from sggp.language.units import UnitSystem
from sggp.reference.sampling import Sampler, updated
from sggp.search.fitness import exact_error
from sggp.search.loop import generations
from sggp.search.protocol import Task

UNITS = {"F": "N", "K": "N/m", "C": "N*s/m", "t": "s"}
SEARCHES = {
    "default": (SGGP(), 100_000),
    "vectorial": (SGGP.published(vectorial=True), None),
    "scalar": (SGGP.published(vectorial=False), None),
}


def measurements(rng, rows, low=1.0, high=5.0):
    X = rng.uniform([low, low, low, 0], high, (rows, 4))
    force, stiffness, viscosity, seconds = X.T
    return evaluation.Data(X, force / stiffness * (1 - np.exp(-stiffness * seconds / viscosity)))


def make_task(rng, threads=1):
    return Task(measurements(rng, 32), dimensions=UnitSystem(UNITS, "m").dimensions, workers=Workers(threads))


def is_the_law(tree, scaled, task, rng):
    """Whether the relative error is below 1e-9 on new points from wider ranges."""
    scores, new = evaluation.score(tree, task.data, scaled=scaled), measurements(rng, 1000, 0.5, 10.0)
    residuals = scores.offset[0] + scores.slope[0] * evaluation.predict(tree, new)[0] - new.y
    return bool(np.linalg.norm(residuals) < 1e-9 * np.linalg.norm(new.y))


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def run(search, budget, seed):
    rng = np.random.default_rng(seed)
    task, least, sizes, memory = make_task(rng), (np.inf, 0), [], None
    began = time.process_time()
    for state in generations(search, task, rng, budget):
        sizes.append(len(state.population.nodes) / len(state.population))
        # The answer is the most accurate formula, and of the exact ones the shortest.
        errors, lengths = np.maximum(state.errors, exact_error(task.data)), state.population.sizes
        k = np.where(errors == errors.min(), lengths, np.inf).argmin()
        if (errors[k], lengths[k]) < least:
            least, best = (errors[k], lengths[k]), state.population.take([k])
        if state.generation == 100:
            memory = peak_megabytes()
    seconds = time.process_time() - began
    found = is_the_law(best, state.scaled, task, rng) and state.evaluations <= (budget or np.inf)
    return found, state.evaluations, seconds, sizes[0], sizes[-1], peak_megabytes() - (memory or peak_megabytes())


def recovery(names, seeds):
    print("search     found  evaluations: median, most  CPU s: mean, most  mean size: first, last  memory growth, MB")
    for name in names:
        found, spent, seconds, first, last, growth = zip(*[run(*SEARCHES[name], s) for s in range(seeds)], strict=True)
        print(
            f"{name:9} {sum(found):3}/{seeds:<3} {median(spent):14,.0f} {max(spent):10,} {mean(seconds):11.3f} "
            f"{max(seconds):6.3f} {mean(first):16.1f} {mean(last):6.1f} {max(growth):18.1f}",
            flush=True,
        )


def core_seconds(search, threads, steps=300):
    rng = np.random.default_rng(0)
    task = make_task(rng, threads)
    state = search.start(task, rng)
    began = time.perf_counter()
    for _ in range(steps):
        state = search.step(state, task, rng)
    return (time.perf_counter() - began) / steps


def reference_seconds(search, sampler, grammar, data):
    rng, began = random.Random(0), time.perf_counter()
    drawn = sampler.sample(
        grammar.weights, search.population_size, rng, max_depth=search.max_depth, max_size=search.max_size
    )
    ranked = [drawn[k][1] for k in np.argsort(reference.score(pack([formula for formula, _ in drawn]), data).mse)]
    updated(
        grammar.weights,
        ranked[: search.best_count],
        ranked[-search.worst_count :],
        rng,
        rate=search.learning_rate,
        mutation_probability=search.mutation_probability,
        mutation_amplitude=search.mutation_amplitude,
    )
    return time.perf_counter() - began


def generation(rounds):
    print("Milliseconds for one published generation (500 formulas, 32 rows), the least of each round's mean")
    for name in ("vectorial", "scalar"):
        search, rng = SEARCHES[name][0], np.random.default_rng(0)
        task = make_task(rng)
        grammar = search.start(task, rng).grammar
        twin = (search, Sampler(grammar.rules), grammar, task.data)
        reference_seconds(*twin)  # fills its tables of admissible rules, which the core too builds only once
        times = [(reference_seconds(*twin), core_seconds(search, 1), core_seconds(search, 2)) for _ in range(rounds)]
        slow, one, two = 1e3 * np.min(times, axis=0)
        print(
            f"{name:9}  reference {slow:.0f}  one thread {one:.2f} ({slow / one:.0f}x)  "
            f"two threads {two:.2f} ({one / two:.2f}x one)"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["recovery", "generation"])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--searches", nargs="+", choices=list(SEARCHES), default=list(SEARCHES))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if options.measure == "recovery":
        recovery(options.searches, options.seeds)
    else:
        generation(options.rounds)
