"""Robust losses, templates and Ctrl-C: python bench/steering.py [--only PART] [--seeds N] [--rows N]"""

import _thread
import argparse
import threading
import time
import warnings

import numpy as np
import pandas as pd

import sggp

# Each law, and a template for it that can be inverted.
LAWS = {
    "2.7*a*b + c": "c + f(a, b)",
    "a/b*(1 - exp(-b*d/c))": "a/b*f(b, c, d)",
    "1.3*a*exp(-b/c) + d": "d + a*f(b, c)",
    "a*b/sqrt(c**2 + d**2)": "a*b*f(c, d)",
    "a*sin(1.7*b)/c": "a/c*f(b)",
    "a*log(1 + b*c)/d**2": "a/d**2*f(b, c)",
}


def table(law: str, rows: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    X = pd.DataFrame(rng.uniform(1, 4, (rows, 4)), columns=list("abcd"))
    return X, sggp.Expression(law, list("abcd")).predict(X)


def error(model: sggp.SymbolicRegressor, law: str) -> float:
    """Against the law on new rows, in standard deviations of the target."""
    X, y = table(law, 500, np.random.default_rng(99))
    return float(np.sqrt(np.mean((model.predict(X) - y) ** 2)) / y.std())


def outliers(options: argparse.Namespace) -> None:
    for noise, tolerance in ((0.0, 1e-9), (0.01, 0.01)):
        for loss in ("squared", "huber", "absolute"):
            found = 0
            for seed, law in enumerate(list(LAWS) * options.seeds):
                rng = np.random.default_rng(seed)
                X, y = table(law, 200, rng)
                y += y.std() * (rng.normal(0, noise, 200) + (rng.random(200) < 0.15) * rng.uniform(3, 20, 200))
                model = sggp.SymbolicRegressor(loss=loss, max_evaluations=5000, n_jobs=1, random_state=seed)
                found += error(model.fit(X, y), law) < tolerance
            print(f"noise {noise:<5} {loss:<9} within {tolerance:g} of the law: {found}/{len(LAWS) * options.seeds}")


def templates(options: argparse.Namespace) -> None:
    seconds, found = np.zeros(2), np.zeros(2, int)
    for seed, law in enumerate(list(LAWS) * options.seeds):
        X, y = table(law, 200, np.random.default_rng(seed))
        for k, template in enumerate((None, LAWS[law])):
            model = sggp.SymbolicRegressor(constraints=sggp.Constraints(template=template), n_jobs=1, random_state=seed)
            began = time.process_time()
            model.fit(X, y)
            seconds[k] += time.process_time() - began
            found[k] += error(model, law) < 1e-9
    for k, name in enumerate(("plain", "template")):
        print(f"{name:<9} exact: {found[k]}/{len(LAWS) * options.seeds} in {seconds[k]:.2f} s of CPU")


def interrupts(options: argparse.Namespace) -> None:
    rng = np.random.default_rng(0)
    X, y = table("a*sin(1.7*b)/c + d**b/50", options.rows, rng)
    y += rng.normal(0, 0.1, len(y))
    cases = {
        "plain": {},
        "huber": {"loss": "huber"},
        "template": {"constraints": sggp.Constraints(template="f(a, b, c) + g(b, d)", increasing="d")},
    }
    for name, case in cases.items():
        pressed: list[float] = []

        def press(pressed: list[float] = pressed) -> None:
            pressed.append(time.monotonic())
            _thread.interrupt_main()

        threading.Timer(3 + options.rows * 2e-6, press).start()
        sggp.SymbolicRegressor(time_limit=600, n_jobs=2, random_state=0, **case).fit(X, y)
        print(f"{name:<9} {options.rows:,} rows: back {time.monotonic() - pressed[0]:.2f} s after Ctrl-C")


def main() -> None:
    parts = {part.__name__: part for part in (outliers, templates, interrupts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--rows", type=int, default=100_000, help="of the table on which Ctrl-C is timed")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in [options.only] if options.only else parts:
        parts[name](options)


if __name__ == "__main__":
    main()
