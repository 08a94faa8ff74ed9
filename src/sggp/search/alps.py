"""Tree GP in an age-layered population structure (ALPS)."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from sggp._core.trees import Trees, concatenate
from sggp.search.breeding import Breeding, BreedingState
from sggp.search.presets import alps_settings
from sggp.search.protocol import Task
from sggp.search.settings import check_choice, check_count, check_number


def _fibonacci(layer: int) -> int:
    current, following = 1, 2
    for _ in range(layer):
        current, following = following, current + following
    return current


AGEING_SCHEMES = {
    "linear": lambda layer: layer + 1,
    "fibonacci": _fibonacci,
    "polynomial": lambda layer: layer + 1 if layer < 2 else layer**2,
    "exponential": lambda layer: 2**layer,
}


@dataclass(frozen=True, kw_only=True)
class LayeredState(BreedingState):
    ages: NDArray[np.float64]  # of each member, in generations
    layers: NDArray[np.int64]  # of each member; 0 is the youngest
    open_layers: int


@dataclass(frozen=True, kw_only=True)
class ALPS(Breeding):
    """Layers that breed like a `GA` and shelter young lineages from old ones; the youngest restarts at intervals.

    `population_size` and `elites` count per layer. The settings are those of `Breeding`, and:
    """

    population_size: int = 100
    max_layers: int = 10
    age_gap: int = 20  # generations between restarts of layer 0, and the unit of the age limits
    ageing: Literal["linear", "fibonacci", "polynomial", "exponential"] = "polynomial"
    age_inheritance: float = 1.0  # the older parent's share in a child's age
    mating_range: int = 1  # how many layers below its own a layer also draws parents from

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self, "max_layers", 2, 100)
        check_count(self, "age_gap", 1, 1_000_000)
        check_choice(self, "ageing", AGEING_SCHEMES)
        check_number(self, "age_inheritance", 0, 1)
        check_count(self, "mating_range", 0, 100)
        self._check_nodes(self.max_layers * self.population_size, "max_layers * population_size * max_length")

    @classmethod
    def published(cls, name: str, *, speed: int = 1, **overrides: Any) -> Self:
        """Fleck et al.'s settings and budget for "W1" to "W3", "F1" or "F2"; `speed` 2 and 3 are Fast2 and Fast3."""
        return cls(**alps_settings(name, speed) | overrides)

    def age_limit(self, layer: int) -> int:
        """The age above which a member leaves `layer`, and the generation at which the next layer opens."""
        return self.age_gap * AGEING_SCHEMES[self.ageing](layer)

    def start(self, task: Task, rng: np.random.Generator, trees: Trees | None = None) -> LayeredState:
        """Layer 0 alone: random trees, joined by `trees` as in `admit`."""
        size = self.population_size
        state = LayeredState(
            **vars(self._first_state(task, rng)), ages=np.zeros(size), layers=np.zeros(size, np.int64), open_layers=1
        )
        return self._concluded(state, task) if trees is None else self.admit(state, trees, task)

    def step(self, state: LayeredState, task: Task, rng: np.random.Generator) -> LayeredState:
        state, known = self._recalled(state, self._promote_elders(self._breed_layers(state, task, rng), task), task)
        if state.open_layers < self.max_layers and state.generation >= self.age_limit(state.open_layers - 1):
            state = self._open_layer(state, task, rng)
        if state.generation % self.age_gap == 0:
            trees, errors = self._newcomers(state.grammar, task, rng)
            state = _joined(_members(state, np.flatnonzero(state.layers)), trees, errors, layer=0)
        return self.admit(state, known, task, layer=-1) if known else self._concluded(state, task)

    def admit(self, state: LayeredState, trees: Trees, task: Task, layer: int = 0) -> LayeredState:
        """Evaluate `trees`, which derive from the state's grammar, and let them displace worse members of `layer`.

        They start at age 0. A negative `layer` counts from the top.
        """
        if not -state.open_layers <= layer < state.open_layers:
            raise ValueError(f"layer={layer} is not open; the open layers are 0 to {state.open_layers - 1}")
        state = _joined(state, *self._adopt(state, trees, task), layer=layer % state.open_layers)
        return self._concluded(self._trimmed(state, task), task)

    def _breed_layers(self, state: LayeredState, task: Task, rng: np.random.Generator) -> LayeredState:
        pools = [
            np.flatnonzero((layer - self.mating_range <= state.layers) & (state.layers <= layer))
            for layer in range(state.open_layers)
        ]
        brood = self._breed(state, pools, task, rng)
        return replace(
            state,
            generation=state.generation + 1,
            evaluations=state.evaluations + brood.evaluations,
            population=brood.trees,
            errors=brood.errors,
            ages=self._inherited(state.ages[brood.parents]) + 1,
            layers=brood.pools,
        )

    def _inherited(self, parents_ages: NDArray[np.float64]) -> NDArray[np.float64]:
        younger, older = parents_ages.min(axis=1), parents_ages.max(axis=1)
        return younger + self.age_inheritance * (older - younger)

    def _promote_elders(self, state: LayeredState, task: Task) -> LayeredState:
        limits = np.array([*map(self.age_limit, range(state.open_layers - 1)), np.inf], float)
        elders = state.ages > limits[state.layers]
        return self._trimmed(replace(state, layers=state.layers + elders), task) if elders.any() else state

    def _trimmed(self, state: LayeredState, task: Task) -> LayeredState:
        layers = [np.flatnonzero(state.layers == layer) for layer in range(state.open_layers)]
        return _members(state, self._survivors(state.population, state.errors, layers, task))

    def _open_layer(self, state: LayeredState, task: Task, rng: np.random.Generator) -> LayeredState:
        brood = self._breed(state, [np.flatnonzero(state.layers == state.open_layers - 1)], task, rng)
        ages = self._inherited(state.ages[brood.parents])
        opened = _joined(state, brood.trees, brood.errors, layer=state.open_layers, ages=ages)
        return replace(opened, evaluations=state.evaluations + brood.evaluations, open_layers=state.open_layers + 1)


def _members(state: LayeredState, kept: NDArray[np.int64]) -> LayeredState:
    return replace(
        state,
        population=state.population.take(kept),
        errors=state.errors[kept],
        ages=state.ages[kept],
        layers=state.layers[kept],
    )


def _joined(
    state: LayeredState, trees: Trees, errors: NDArray[np.float64], layer: int, ages: NDArray[np.float64] | float = 0.0
) -> LayeredState:
    """With freshly evaluated trees added to a layer."""
    return replace(
        state,
        evaluations=state.evaluations + len(trees),
        population=concatenate([state.population, trees]),
        errors=np.concatenate([state.errors, errors]),
        ages=np.concatenate([state.ages, np.broadcast_to(ages, len(trees))]),
        layers=np.concatenate([state.layers, np.full(len(trees), layer)]),
    )
