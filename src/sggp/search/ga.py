"""Tree GP with one population."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sggp._core.trees import Trees, concatenate
from sggp.search.breeding import Breeding, BreedingState
from sggp.search.presets import ga_settings
from sggp.search.protocol import Task


@dataclass(frozen=True, kw_only=True)
class GA(Breeding):
    """A genetic algorithm on trees. Its settings are those of `Breeding`."""

    @classmethod
    def published(cls, name: str, *, speed: int = 1, **overrides: Any) -> Self:
        """A paper's settings and budget.

        "W1", "W2", "W3", "F1" and "F2" are from Fleck et al., whose Fast2 and Fast3 variants are `speed` 2 and 3.
        "GP" and "CFG-GP" are Ratle & Sebag's baselines.
        """
        return cls(**ga_settings(name, speed) | overrides)

    def start(self, task: Task, rng: np.random.Generator, trees: Trees | None = None) -> BreedingState:
        """The first population: random trees, joined by `trees` as in `admit`."""
        state = self._first_state(task, rng)
        return self._concluded(state, task) if trees is None else self.admit(state, trees, task)

    def step(self, state: BreedingState, task: Task, rng: np.random.Generator) -> BreedingState:
        brood = self._breed(state, [np.arange(len(state.population))], task, rng)
        bred = replace(
            state,
            generation=state.generation + 1,
            evaluations=state.evaluations + brood.evaluations,
            population=brood.trees,
            errors=brood.errors,
        )
        bred, known = self._recalled(state, bred, task)
        return self.admit(bred, known, task) if known else self._concluded(bred, task)

    def admit(self, state: BreedingState, trees: Trees, task: Task) -> BreedingState:
        """Evaluate `trees`, which derive from the state's grammar, and let them displace worse members."""
        trees, errors = self._adopt(state, trees, task)
        population, errors = concatenate([state.population, trees]), np.concatenate([state.errors, errors])
        kept = self._survivors(population, errors, [np.arange(len(errors))], task)
        state = replace(
            state, evaluations=state.evaluations + len(trees), population=population.take(kept), errors=errors[kept]
        )
        return self._concluded(state, task)
