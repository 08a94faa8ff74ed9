"""Choosing parents. Each rule draws positions in `costs` with replacement, and prefers lower costs."""

import numpy as np
from numpy.typing import NDArray


def proportional(costs: NDArray[np.float64], count: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """In proportion to the margin over the worst finite cost; uniformly among the best where there is no margin."""
    finite = np.isfinite(costs)
    margins = np.where(finite, costs.max(where=finite, initial=0.0) - costs, 0.0)
    if not margins.any():
        return rng.choice(np.flatnonzero(costs == costs.min()), count)
    margins /= margins.max()  # so that their sum cannot overflow
    return rng.choice(len(costs), count, p=margins / margins.sum())


def tournament(costs: NDArray[np.float64], count: int, rng: np.random.Generator, size: int) -> NDArray[np.int64]:
    """The best of `size` uniform draws, the earliest on a tie."""
    entrants = rng.integers(len(costs), size=(count, size))
    return entrants[np.arange(count), costs[entrants].argmin(axis=1)]


def generalized_rank(
    costs: NDArray[np.float64], count: int, rng: np.random.Generator, pressure: float
) -> NDArray[np.int64]:
    """Rank r, counted from 0, in proportion to (r + 2)**(1/pressure) - (r + 1)**(1/pressure); never the last."""
    ranks = (1 + rng.random(count) * (len(costs) ** (1 / pressure) - 1)) ** pressure - 1
    return np.argsort(costs, kind="stable")[ranks.astype(np.int64)]
