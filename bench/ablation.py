"""What each part of the default search adds, on a sample.

python bench/ablation.py DATA    DATA holds feynman.json and real/
"""

import argparse
import statistics
from multiprocessing import Pool
from pathlib import Path

import real
import recovery

VARIANTS = {
    "all parts": [],
    "without term search": ["term_search"],
    "without growth": ["growth"],
    "without age layers": ["evolution"],
    "without learning (the default)": ["learning"],
    "age layers alone": ["term_search", "growth"],
    "age layers alone, without learning": ["term_search", "growth", "learning"],
}
# Each table, and the laws taken from it. The last twenty of Feynman's are its hardest.
LAWS = {"feynman-useless": slice(100, None), "unseen": slice(None)}
MEASURED = ("airfoil", "concrete", "tower")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--time", type=float, default=1.5, help="seconds for each problem")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args()
    print("".ljust(36), *LAWS, "test 1 - R² on real tables", sep="  ")
    with Pool(options.processes, recovery.warm_up) as pool:
        for variant, without in VARIANTS.items():
            settings, counts = argparse.Namespace(**vars(options), without=without, evaluations=None), []
            for name, taken in LAWS.items():
                table = recovery.TABLES[name]
                jobs = [(table, law, settings) for law in recovery.laws_of(table, options.data)[taken]]
                counts.append(
                    f"{sum(result['recovered'] for result in pool.imap(recovery.solve, jobs))} of {len(jobs)}"
                )
            paths = [options.data / "real" / f"{name}.csv" for name in MEASURED]
            runs = pool.map(real.run, [(path, seed, options.time, without) for path in paths for seed in range(2)], 1)
            error = statistics.geometric_mean(run[0] for run in runs)
            print(variant.ljust(36), *counts, f"{error:.4f}", sep="  ", flush=True)


if __name__ == "__main__":
    main()
