"""The tracker on real streams, on returning and steady processes, and over a long run.

python bench/drift.py real DATA [--baselines]    DATA holds the three streams as CSV, with the target last
python bench/drift.py returns | steady | flat
"""

import argparse
import pickle
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sggp

BATCH_ROWS = {"gas_turbine_nox": 168, "air_quality_no2": 48, "bike_sharing_daily": 7}
WARM_UP_BATCHES = 10
LAWS = [
    lambda a, b, c, d: a * b + c,
    lambda a, b, c, d: 4 * a * np.exp(-0.6 * d),
    lambda a, b, c, d: a * c / (b + d),
    lambda a, b, c, d: 3 * np.sin(1.5 * b) + d**2,
    lambda a, b, c, d: 2.3 * np.sqrt(a * d) - 1.1 * c,
]


class Windowed:
    """The usual practice: fit anew on the latest batches."""

    def __init__(self, model, batches):
        self.model, self.batches, self.seen = model, batches, []

    def partial_fit(self, X, y):
        self.seen = [*self.seen, (X, y)][-self.batches :]
        self.model.fit(*map(np.concatenate, zip(*self.seen, strict=True)))

    def predict(self, X):
        return self.model.predict(X)


def prequential(learner, X, y, rows):
    """The RMSE when each batch is predicted before it is learned from, and the largest formula on the way."""
    errors, largest = [], 0
    for number, start in enumerate(range(0, len(y), rows)):
        batch = slice(start, start + rows)
        if number >= WARM_UP_BATCHES:
            errors.append(learner.predict(X[batch]) - y[batch])
        learner.partial_fit(X[batch], y[batch])
        if hasattr(learner, "expression_"):
            largest = max(largest, learner.expression_.complexity)
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2))), largest


def real(options):
    for seed in range(options.seeds):
        scores = []
        for name, rows in BATCH_ROWS.items():
            table, began = pd.read_csv(options.data / f"{name}.csv").to_numpy(float), time.process_time()
            tracker, stream = sggp.DriftRegressor(random_state=seed), (table[:, :-1], table[:, -1], rows)
            rmse, largest = prequential(tracker, *stream)
            scores.append(rmse)
            print(f"seed {seed} {name}: RMSE {rmse:.4g}, at most {largest} nodes, {len(tracker.changes_)} changes, "
                  f"{time.process_time() - began:.1f} s")  # fmt: skip
            for batches in (1, 4, 16) if options.baselines and not seed else ():
                models = {
                    "ridge": make_pipeline(StandardScaler(), Ridge()),
                    "boosting": HistGradientBoostingRegressor(),
                }
                for kind, model in models.items():
                    print(f"  {kind}, {batches} batches: {prequential(Windowed(model, batches), *stream)[0]:.4g}")
        print(f"seed {seed}: geometric mean {np.exp(np.log(scores).mean()):.2f}", flush=True)


def draw(law, rows, noise, rng):
    """Rows, their target with noise of this share of its standard deviation, and the target without."""
    X = rng.uniform(1, 4, (rows, 4))
    y = law(*X.T)
    return X, y + noise * y.std() * rng.normal(size=rows), y


def returns(options):
    """Each law holds for five batches, and later returns for two."""
    for noise in (0.0, 0.05, 0.05**0.5):
        recognised = []
        for seed in range(options.seeds):
            rng, tracker = np.random.default_rng(seed), sggp.DriftRegressor(random_state=seed)
            for law in LAWS:
                for _ in range(5):
                    tracker.partial_fit(*draw(law, 100, noise, rng)[:2])
            for law in [*LAWS, *LAWS[::2][:2]]:
                tracker.partial_fit(*draw(law, 100, noise, rng)[:2])
                X, _, y = draw(law, 1000, 0, rng)
                change = tracker.changes_.iloc[-1]
                recalled = change["how"] == "recalled" and change["batch"] == tracker.n_batches_ - 1
                recognised.append(recalled and tracker.score(X, y) > 0.99)
                tracker.partial_fit(*draw(law, 100, noise, rng)[:2])
        print(f"noise {noise:.0%}: {sum(recognised)} of {len(recognised)} recalled in one batch, with R² over 0.99")


def steady(options):
    for noise, rows in ((0.05, 100), (0.05**0.5, 100)):
        late = []
        for seed in range(options.seeds):
            for law in LAWS:
                rng, tracker = np.random.default_rng(seed), sggp.DriftRegressor(random_state=seed)
                for _ in range(520):
                    tracker.partial_fit(*draw(law, rows, noise, rng)[:2])
                late.append(int((tracker.changes_["batch"] >= 20).sum()))
        print(f"noise {noise:.0%}, batches of {rows}: changes in 500 batches after the first 20: {late}", flush=True)


def flat(options):
    """Batches of 20 rows, with the next law after each period."""
    rng, tracker, began = np.random.default_rng(0), sggp.DriftRegressor(random_state=0), time.process_time()
    for number in range(10_000):
        tracker.partial_fit(*draw(LAWS[number // options.period % len(LAWS)], 20, 0.05, rng)[:2])
        if number % 1000 == 999:
            now, peak = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            state = len(pickle.dumps(tracker)) / 1024
            print(f"to batch {number + 1}: {now - began:.2f} ms a batch, state {state:.0f} KiB, peak {peak:.0f} MiB")
            began = now


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["real", "returns", "steady", "flat"])
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--baselines", action="store_true", help="also score windowed ridge and boosting")
    parser.add_argument("--period", type=int, default=10_000, help="batches between changes in the flat run")
    options = parser.parse_args()
    globals()[options.part](options)


if __name__ == "__main__":
    main()
