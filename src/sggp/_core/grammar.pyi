from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

class Tables:
    """A grammar compiled for the kernels; `grammar.pxd` has the layout."""

    symbols: int
    rules: int
    levels: int
    columns: int
    weights: NDArray[np.float64]  # levels by rules
    def __init__(
        self, structure: tuple[Any, ...], weights: NDArray[np.float64], constant_range: tuple[float, float]
    ) -> None: ...
    def reweighted(self, weights: NDArray[np.float64]) -> Tables: ...
    def smallest_size(self, depth: int, symbol: int = 0) -> int | None:
        """The fewest nodes that finish `symbol` within `depth` derivations; None if nothing does."""

def compile_rules(
    symbols: int, left_sides: Sequence[int], templates: Sequence[tuple[Any, ...]]
) -> tuple[tuple[Any, ...], NDArray[np.int64]]:
    """The structure that `Tables` takes, and which rules it holds, in its order: those that can be finished."""
