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
    @property
    def first_rules(self) -> NDArray[np.int32]:
        """Where each symbol's rules begin, and then where the last one's end."""
    def reweighted(self, weights: NDArray[np.float64]) -> Tables: ...
    def smallest_size(self, depth: int, symbol: int = 0) -> int | None:
        """The fewest nodes that finish `symbol` within `depth` derivations; None if nothing does."""

def compile_rules(
    symbols: int, left_sides: Sequence[int], templates: Sequence[tuple[Any, ...]]
) -> tuple[tuple[Any, ...], NDArray[np.int64], NDArray[np.bool_]]:
    """The structure that `Tables` takes, the rules that it holds (those that can finish), and the symbols in reach."""
