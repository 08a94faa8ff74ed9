"""Long and wide tables, and how closely `time_limit` is kept.

python bench/scale.py
"""

import resource
import time
from multiprocessing import get_context

import judge
import numpy as np

import sggp

LAW = "2.5*x0*x1/(1 + x2**2)"


def run(rows, columns, noise, seconds):
    """In a process of its own, so that the peak of memory is this fit's."""
    variables = [{"name": f"x{j}", "low": 1.0, "high": 5.0} for j in range(columns)]
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (rows, columns))
    y = judge.evaluate(LAW, [variable["name"] for variable in variables], X)
    y = y + noise * np.sqrt(np.mean(y**2)) * rng.standard_normal(rows)
    model = sggp.SymbolicRegressor(time_limit=seconds, n_jobs=1, random_state=0)
    started = time.perf_counter()
    model.fit(X, y)
    taken, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    law = {"name": "scale", "formula": LAW, "variables": variables}
    recovered = judge.recovered(law, model.expression_.to_python(), noise)
    allowed = 500 + 3 * (X.nbytes + y.nbytes) / 1e6
    print(
        f"{rows:>9,} x {columns:<3} noise {noise:<4} {taken:5.2f} of {seconds:>4} s  {peak:4.0f} of {allowed:.0f} MB  "
        f"{'recovered' if recovered else 'missed':9}  {model.expression_.to_python(4)[:60]}",
        flush=True,
    )


def main():
    cases = [(rows, columns, noise, 10) for rows, columns in ((10**6, 10), (1000, 200)) for noise in (0, 0.01, 0.1)]
    # At this much noise the search never ends by itself.
    cases += [
        (1000, 5, 3, 0.2),
        (1000, 5, 3, 2),
        (20_000, 30, 3, 1),
        (1000, 200, 3, 1),
        (10**6, 10, 3, 1),
        (10**6, 10, 3, 5),
    ]
    for case in cases:
        process = get_context("spawn").Process(target=run, args=case)
        process.start()
        process.join()


if __name__ == "__main__":
    main()
