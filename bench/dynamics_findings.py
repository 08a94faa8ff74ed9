"""Fleck et al.'s findings on W1, with the published GA and ALPS, with and without mutation.

python bench/dynamics_findings.py [--runs 10] [--figure docs/images/w1.png]
"""

import argparse
import time

import matplotlib.pyplot as plt
import pandas as pd

import sggp

SEARCHES = {"GA": sggp.GA, "ALPS": sggp.ALPS}
HOLD = 10  # generations; shorter states are the steps of a ramp
ABRUPT_CHANGES = {210: "x3", 530: "x2"}  # and the variable that each makes irrelevant for the next 100 generations
X3_NEEDED = [209, 459, 629]  # the last generation of each hold at h = 0


def run(search: sggp.GA | sggp.ALPS, runs: int) -> sggp.Runs:
    return sggp.Runs(
        sggp.evolve(
            sggp.problems.dynamic("W1", random_state=seed), search, record=["frequencies", "impacts"], random_state=seed
        )
        for seed in range(runs)
    )


def recovery(runs: sggp.Runs) -> dict[str, object]:
    holds = runs.recovery(shortest=HOLD).query("epoch > 0")
    return {
        "holds that reach R² 0.99": f"{holds['recovered'].sum()}/{len(holds)}",
        "median generations": holds["generations"].median(),
        "most generations": holds["generations"].max(),
        "median R² at a hold's end": holds["last"].median(),
        "lowest": holds["last"].min(),
    }


def fall(curve: pd.Series, change: int) -> dict[str, object]:
    before, after = curve.loc[change - 20 : change - 1].mean(), curve.loc[change + 80 : change + 99].mean()
    fallen = (before - curve.loc[change : change + 99]) / (before - after)
    return {
        "before": before,
        "after": after,
        "share of the fall at once": fallen[change],
        "generations to 90% of it": (fallen >= 0.9).idxmax() - change + 1,
    }


def extinction(runs: sggp.Runs) -> dict[str, object]:
    best = runs.frame("quality")["best"].unstack("run").loc[X3_NEEDED]
    return {
        **runs.extinction().loc["x3"].add_prefix("x3 extinct "),
        "some variable lost for good": sum((history.extinction() == "permanently").any() for history in runs),
        "some variable lost and regained": sum((history.extinction() == "momentarily").any() for history in runs),
        "median R² where x3 is needed": best.stack().median(),
        "runs at 0.99 in all three holds": (best >= 0.99).all().sum(),
    }


def save_figure(results: dict[tuple[str, str], sggp.Runs], path: str) -> None:
    rows = [("15%", "hidden_states"), ("15%", "quality"), ("15%", "impacts"), ("15%", "frequencies")]
    rows += [("none", "quality"), ("none", "frequencies")]
    figure, axes = plt.subplots(len(rows), 2, figsize=(12, 11), layout="constrained")
    for column, name in zip(axes.T, SEARCHES, strict=True):
        for ax, (mutation, panel) in zip(column, rows, strict=True):
            results[name, mutation].plot(panel, ax=ax)
        column[0].set_title(name)
        column[4].set_title(f"{name} without mutation")
    figure.savefig(path, dpi=80)


def show(title: str, rows: dict[tuple[object, ...], dict[str, object]]) -> None:
    print(f"\n{title}\n{pd.DataFrame.from_dict(rows, orient='index').to_string(float_format='{:.5g}'.format)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--figure", help="a PNG file to write")
    arguments = parser.parse_args()
    results = {
        (name, mutation): run(search.published("W1", **settings), arguments.runs)
        for name, search in SEARCHES.items()
        for mutation, settings in {"15%": {}, "none": {"mutation_probability": 0.0}}.items()
    }
    show("Recovery after each change, by search and mutation", {key: recovery(runs) for key, runs in results.items()})
    falls = {
        (name, f"{variable} at {change}", measure): fall(results[name, "15%"].mean(measure)[variable], change)
        for name in SEARCHES
        for change, variable in ABRUPT_CHANGES.items()
        for measure in ("impacts", "frequencies")
    }
    show("A variable that stops mattering, as a mean over the runs", falls)
    show("Extinction, by search and mutation", {key: extinction(runs) for key, runs in results.items()})
    print(f"\n{time.process_time():.0f} s of CPU")
    if arguments.figure:
        save_figure(results, arguments.figure)


if __name__ == "__main__":
    main()
