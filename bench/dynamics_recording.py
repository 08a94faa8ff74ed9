"""What recording adds to a generation of the published searches, and to memory.

python bench/dynamics_recording.py [--problems W3 F2] [--share 0.1] [--generations 5000] [--everything]
"""

import argparse
import gc
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np

import sggp
from sggp.search.protocol import Search, State, Task

RECORD = ["frequencies", "impacts"]


class Timed:
    """Sums the CPU time of a search's own steps. Whatever else `evolve` takes is charged to recording."""

    def __init__(self, search: Search) -> None:
        self.search, self.seconds = search, 0.0

    def start(self, task: Task, rng: np.random.Generator) -> State:
        return self._timed(self.search.start, task, rng)

    def step(self, state: State, task: Task, rng: np.random.Generator) -> State:
        return self._timed(self.search.step, state, task, rng)

    def _timed(self, method: Callable[..., State], *arguments: Any) -> State:
        began = time.process_time()
        state = method(*arguments)
        self.seconds += time.process_time() - began
        return state


def overhead(name: str, search: sggp.GA | sggp.ALPS, share: float, record: list[str] | None) -> None:
    problem, timed, evolve = sggp.problems.dynamic(name, random_state=0), Timed(search), sggp.evolve
    began = time.process_time()
    history = evolve(problem, timed, max_generations=int(share * search.max_generations), record=record, random_state=0)
    added = time.process_time() - began - timed.seconds
    print(
        f"{name} {type(search).__name__:4} {len(history):5} generations: {1e3 * timed.seconds / len(history):7.1f} ms"
        f" of search and {1e3 * added / len(history):5.1f} ms of recording in each, +{added / timed.seconds:.1%}"
    )


def memory(generations: int) -> None:
    def note(state: State, epoch: int) -> None:
        if state.generation in (generations // 10, generations):
            gc.collect()
            used.append(tracemalloc.get_traced_memory()[0])

    used: list[int] = []
    problem = sggp.problems.dynamic("W1", cycle=True, random_state=0)
    search = sggp.GA.published("W1", max_generations=generations)
    tracemalloc.start()
    history = sggp.evolve(problem, search, record=RECORD, on_generation=note, random_state=0)
    tracemalloc.stop()
    frames = [history.progress, *(getattr(history, name) for name in history.recorded)]
    rows = sum(frame.memory_usage(index=False).sum() + 8 * len(frame) for frame in frames) / len(history)
    growth = (used[1] - used[0]) / (generations - generations // 10)
    print(f"W1 GA, {generations} generations: each adds {growth:.0f} bytes, its rows being {rows:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", default=["W3", "F2"])
    parser.add_argument("--share", type=float, default=0.1, help="of each published run's generations")
    parser.add_argument("--generations", type=int, default=5000, help="of the run whose memory is traced, or 0")
    parser.add_argument("--everything", action="store_true", help="record all measures, as evolve does by default")
    arguments = parser.parse_args()
    for name in arguments.problems:
        for search in (sggp.GA, sggp.ALPS):
            overhead(name, search.published(name), arguments.share, None if arguments.everything else RECORD)
    if arguments.generations:
        memory(arguments.generations)


if __name__ == "__main__":
    main()
