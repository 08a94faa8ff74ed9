"""SG-GP on the Kelvin-Voigt law u = F/K*(1 - exp(-K*t/C)): how often it is found, and what a generation costs.

python bench/kelvin_voigt.py recovery [--seeds 20] [--searches default vectorial scalar]
python bench/kelvin_voigt.py generation [--rounds 5]
"""

import argparse
import random
import resource
import time
from dataclasses import replace
from statistics import mean, median

import numpy as np

from sggp import SGGP, reference
from sggp._core.trees import pack
from sggp._core.workers import Workers
from sggp.reference.sampling import Sampler, updated
from sggp.search.finish import with_scaling
from sggp.search.loop import generations
from sggp.studies.kelvin_voigt import is_the_law, most_accurate, new_task

SEARCHES = {
    "default": (SGGP(), 100_000),
    "vectorial": (SGGP.published(vectorial=True), None),
    "scalar": (SGGP.published(vectorial=False), None),
}


def make_task(rng, threads=1):
    return replace(new_task(rng), workers=Workers(threads))


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def run(search, budget, seed):
    rng = np.random.default_rng(seed)
    task, least, sizes, memory = make_task(rng), (np.inf, 0), [], None
    began = time.process_time()
    for state in generations(search, task, rng, budget):
        sizes.append(len(state.population.nodes) / len(state.population))
        rank, tree = most_accurate(state, task)
        if rank < least:
            least, best = rank, tree
        if state.generation == 100:
            memory = peak_megabytes()
    seconds = time.process_time() - began
    best = pack(with_scaling(best, task.data)) if state.scaled else best
    found = is_the_law(best) and state.evaluations <= (budget or np.inf)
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
