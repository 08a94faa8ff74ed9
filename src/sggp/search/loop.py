"""Runs any search within a budget."""

from collections.abc import Iterator

import numpy as np

from sggp._core.workers import Cancelled
from sggp.search.protocol import Search, State, Task


def generations(
    search: Search, task: Task, rng: np.random.Generator, max_evaluations: float | None = None
) -> Iterator[State]:
    """Yield each generation until the search is done, the evaluations are spent or the workers' deadline passes.

    The caller may change `task.data` between generations, and stop when it likes.
    """
    try:
        state = first_generation(search, task, rng)
        yield state
        while not state.done and (max_evaluations is None or state.evaluations < max_evaluations):
            task.workers.check()
            state = search.step(state, task, rng)
            yield state
    except Cancelled:
        return


def first_generation(search: Search, task: Task, rng: np.random.Generator) -> State:
    """A search that can `admit` trees is given the task's guesses that way; any other reads them itself."""
    state = search.start(task, rng)
    if task.guesses and state.grammar is not None and hasattr(search, "admit"):
        trees, _ = state.grammar.derive(task.guesses)
        if len(trees):
            return search.admit(state, trees, task)
    return state
