"""Simulations behind the claims on prediction intervals, on the range warning and on experiments.

python bench/trust.py [intervals] [ranges] [experiments] [--repeats N]
"""

import argparse
import time
import warnings

import numpy as np

import sggp
from sggp.language.ranges import trusted_range

# name: the law of x and its constants, and the range of each constant over the experiments
LAWS = {
    "decay": (lambda x, a, k: a * np.exp(-k * x), [(1, 50), (0.1, 2)]),
    "saturation": (lambda x, top, half: top * x / (half + x), [(1, 20), (0.2, 4)]),
    "power": (lambda x, a, p: a * x**p, [(0.5, 5), (0.3, 2.8)]),
    "cooling": (lambda x, a, k, b: b + a * np.exp(-k * x), [(20, 80), (0.3, 1.5), (-10, 25)]),
    "wave": (lambda x, a, w, phase: a * np.sin(w * x + phase), [(1, 4), (1, 5), (0, 3)]),
    "peak": (lambda x, a, m, s: a * np.exp(-(((x - m) / s) ** 2)), [(1, 9), (1.5, 3.5), (0.4, 1.2)]),
    "logistic": (lambda x, a, k, m: a / (1 + np.exp(-k * (x - m))), [(2, 9), (1.5, 4), (1.5, 3.5)]),
}
COLUMNS = {
    "uniform": lambda rng, n: rng.uniform(1, 3, n),
    "normal": lambda rng, n: rng.normal(size=n),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "log-uniform, 6 decades": lambda rng, n: 10 ** rng.uniform(0, 6, n),
    "log-normal": lambda rng, n: rng.lognormal(size=n),
}


def intervals(repeats: int) -> None:
    print("Share of new measurements inside the 95% interval")
    for rows, varying in [(12, False), (100, False), (100, True)]:
        hits: dict[str, list[float]] = {"fit_formula": [], "search": []}
        for seed in range(20 * repeats):
            rng = np.random.default_rng(seed)
            X = rng.uniform(1, 3, (rows + 500, 2))
            sigma = rng.uniform(0.02, 0.2, len(X)) if varying else np.full(len(X), 0.05)
            y = 2.7 * X[:, 0] * np.exp(-0.6 * X[:, 1]) + sigma * rng.normal(size=len(X))
            old, new = (sigma[:rows], sigma[rows:]) if varying else (None, None)
            models = {"fit_formula": sggp.fit_formula("a*x0*exp(-k*x1)", X[:rows], y[:rows], sigma=old)}
            if rows < 100 or seed < 4 * repeats:  # coverage varies much more between fits to few rows
                search = sggp.SymbolicRegressor(max_evaluations=1500, random_state=seed, n_jobs=1)
                models["search"] = search.fit(X[:rows], y[:rows], sigma=old)
            for name, model in models.items():
                low, high = model.predict_interval(X[rows:], sigma=new)
                hits[name].append(np.mean((low <= y[rows:]) & (y[rows:] <= high)))
        shares = "   ".join(f"{name} {np.mean(found):.1%} ({len(found)} fits)" for name, found in hits.items())
        print(f"{rows:>4} rows, {'stated, unequal' if varying else 'estimated':<15} noise   {shares}")


def ranges(repeats: int) -> None:
    print("Share of random 80/20 splits of one column that get the warning, at 30, 200 and 2,000 rows")
    rng = np.random.default_rng(0)
    for name, draw in COLUMNS.items():
        shares = []
        for rows in (30, 200, 2000):
            splits = [(trusted_range(draw(rng, rows * 4 // 5)), draw(rng, rows // 5)) for _ in range(400 * repeats)]
            shares.append(np.mean([test.min() < low or test.max() > high for (low, high), test in splits]))
        print(f"{name:<24}" + "".join(f"{share:8.2%}" for share in shares))


def experiments(repeats: int) -> None:
    print("6 experiments of 40 rows with 1% noise. Found: at most the law's constants, and as near to it as the noise")
    for name, (law, bounds) in LAWS.items():
        found, began = 0, time.process_time()
        for seed in range(repeats):
            rng = np.random.default_rng(seed)
            x, run = rng.uniform(0.1, 5, (6, 40)), np.repeat(np.arange(6), 40)
            truth = law(x, *(rng.uniform(low, high, (6, 1)) for low, high in bounds))
            noise = 0.01 * truth.std(axis=1, keepdims=True)
            X = {"x": x.ravel(), "run": run}
            model = sggp.SymbolicRegressor(experiment="run", max_evaluations=12_000, random_state=seed, n_jobs=1)
            model.fit(X, (truth + noise * rng.normal(size=x.shape)).ravel())
            distance = np.sqrt(np.mean(((model.predict(X).reshape(x.shape) - truth) / noise) ** 2))
            found += distance < 0.5 and np.count_nonzero(model.constants_.std_error) <= 6 * len(bounds)
        seconds = (time.process_time() - began) / repeats
        print(f"{name:<12}found {found}/{repeats}  {seconds:4.1f} s each   last: {model.expression_}")


def main() -> None:
    parts = {part.__name__: part for part in (intervals, ranges, experiments)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.parts:
        parts[name](options.repeats)


if __name__ == "__main__":
    main()
