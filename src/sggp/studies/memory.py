"""The published GA and ALPS with and without a memory of earlier regimes."""

import numpy as np
import pandas as pd

from sggp.dynamics.benchmarks import INTERVALS, dynamic
from sggp.dynamics.clocks import Spent
from sggp.dynamics.history import TARGET
from sggp.studies.definition import Exhibits, Records, Study, stacked
from sggp.studies.drawing import facets, shared_legend
from sggp.studies.fleck import RUNS
from sggp.studies.trials import Setup

_MEMORY = ("memory", False)


def _outcomes(name: str, runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each run. Each hidden state is an attempt, which is a return if that state has held before."""
    problem, generations = dynamic(name, random_state=0), range(runs["generation"].max() + 1)
    epochs = [problem.epoch_after(problem.clock.ticks(Spent(generation, 0, 0.0))) for generation in generations]
    hidden = problem.schedule.values[epochs].reshape(len(epochs), -1)
    state = np.r_[0, np.cumsum((hidden[1:] != hidden[:-1]).any(axis=1))]
    starts = np.flatnonzero(np.diff(state, prepend=-1))
    runs = runs.assign(state=state[runs["generation"]], solved=runs["best"] >= TARGET)
    attempts = runs.groupby(["run", "state"]).agg(first=("best", "first"), recovered=("solved", "any"))
    returns = np.flatnonzero(pd.DataFrame(hidden[starts]).duplicated())
    columns = {
        "best": runs.groupby("run")["best"].mean(),
        "recovered": attempts["recovered"].groupby("run").mean(),
        "on_return": attempts["first"].where(attempts.index.isin(returns, level="state")).groupby("run").mean(),
    }
    return pd.DataFrame(columns).reset_index()


def _memory(records: Records) -> Exhibits:
    outcomes = {setup: _outcomes(setup.problem, runs) for setup, runs in records.items()}
    means = {s: pd.DataFrame([{"runs": len(own), **own.drop(columns="run").mean()}]) for s, own in outcomes.items()}
    curves = {setup: runs.groupby("generation")[["best"]].mean().reset_index() for setup, runs in records.items()}
    yield "summary", stacked(means, _MEMORY)
    yield "runs", stacked(outcomes, _MEMORY)
    yield "curves", (best := stacked(curves, _MEMORY))
    figure, parts = facets(best, "problem", 1.7, sharex="row", sharey=True)
    for ax, part in parts:
        for remembers, own in part.groupby("memory"):
            label, colour = ("with memory", "C3") if remembers else ("as published", "C0")
            ax.plot(own["generation"], own["best"], color=colour, lw=1, label=label)
        ax.set(ylabel="best R²", xmargin=0)
    figure.supxlabel("generation", fontsize="medium")
    shared_legend(figure)
    yield "quality", figure


_BASE = [Setup(problem, search) for problem in INTERVALS for search in ("GA", "ALPS")]

STUDIES = {"memory": Study([own for setup in _BASE for own in setup.varied(*_MEMORY, (False, True))], RUNS, _memory)}
