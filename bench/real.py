"""Test error on real measurements, against Operon and a linear fit.

python bench/real.py DATA    DATA holds real/
"""

import argparse
import json
import warnings
from multiprocessing import Pool
from pathlib import Path

import judge
import numpy as np
import peers
from recovery import search_without
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

import sggp

FEWEST_ROWS = 100
OPERON_SECONDS = 10


def load(path):
    rows = np.loadtxt(path, delimiter=",", skiprows=1)
    return rows[:, :-1], rows[:, -1]


def run(job):
    """The test error as a share of the test rows' variance, and the formula's size."""
    path, seed, method, without = job
    X, X_test, y, y_test = train_test_split(*load(path), test_size=0.25, random_state=seed)
    if method == "linear":
        prediction, formula = LinearRegression().fit(X, y).predict(X_test), "0"
    elif method == "operon":
        spread = np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
        model, formula, _ = peers.operon(X / spread, y / y.std(), OPERON_SECONDS, seed)
        prediction = model.predict(X_test / spread) * y.std()
    else:
        search = search_without(without)
        model = sggp.SymbolicRegressor(search, time_limit=float(method), n_jobs=1, random_state=seed).fit(X, y)
        with warnings.catch_warnings(action="ignore"):
            prediction, formula = model.predict(X_test), model.expression_.to_python()
    error = np.mean((prediction - y_test) ** 2) / np.var(y_test)
    return float(np.nan_to_num(error, nan=np.inf)), judge.size(formula), formula


def report(results, names, methods):
    errors = {m: np.array([[run[0] for run in results[f"{name} {m}"]] for name in names]) for m in methods}
    sizes = {m: np.array([np.median([run[1] for run in results[f"{name} {m}"]]) for name in names]) for m in methods}
    print("median test 1 - R² (size)".ljust(26), *(f"{m:>17}" for m in methods))
    for row, name in enumerate(names):
        print(name.ljust(26), *(f"{np.median(errors[m][row]):11.5f} ({sizes[m][row]:3.0f})" for m in methods))
    for method in methods[2:]:
        ratio = np.exp(np.mean(np.log(np.median(errors[method], axis=1) / np.median(errors["operon"], axis=1))))
        lead = np.min(errors["linear"] - errors[method])
        print(
            f"sggp at {method} s: error ratio to Operon {ratio:.3f}; total size {sizes[method].sum():.0f} against "
            f"{sizes['operon'].sum():.0f}; least lead in R² over a linear fit {lead:+.3f}"
        )


def small_tables(folder):
    rng = np.random.default_rng(0)
    tables = {name: load(folder / f"{name}.csv") for name in ("kepler", "hubble")}
    for name, (X, y) in (tables | {"pure noise": (rng.normal(size=(500, 5)), rng.normal(size=500))}).items():
        print(f"{name}:", sggp.SymbolicRegressor(n_jobs=1, random_state=0).fit(X, y).expression_.to_python(5))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--times", nargs="*", default=["10", "2"], help="seconds for sggp")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--only", nargs="*", help="names of tables")
    parser.add_argument("--without", nargs="*", help="run every part of the search but these")
    parser.add_argument("--out", type=Path, help="a JSON file of results; Operon's are reused if it holds them")
    options = parser.parse_args()
    paths = [path for path in sorted((options.data / "real").glob("*.csv")) if len(load(path)[1]) >= FEWEST_ROWS]
    paths = [path for path in paths if not options.only or path.stem in options.only]
    results = json.loads(options.out.read_text()) if options.out and options.out.exists() else {}
    methods = ["linear", "operon", *options.times]
    wanted = [(p, m) for p in paths for m in methods if m != "operon" or f"{p.stem} {m}" not in results]
    jobs = [(path, seed, method, options.without) for path, method in wanted for seed in range(options.seeds)]
    with Pool(options.processes) as pool:
        runs = pool.imap(run, jobs)
        results |= {f"{path.stem} {method}": [next(runs) for _ in range(options.seeds)] for path, method in wanted}
    if options.out:
        options.out.write_text(json.dumps(results, indent=1))
    report(results, [path.stem for path in paths], methods)
    if not options.only:
        small_tables(options.data / "real")


if __name__ == "__main__":
    main()
