import numpy as np
from numpy.typing import NDArray

from sggp._core.grammar import Tables
from sggp._core.trees import Trees

def derive(tables: Tables, costs: NDArray[np.float64], trees: Trees) -> tuple[Trees, NDArray[np.int64]]:
    """The cheapest derivation of each tree from `pack` that has one, given each rule's cost, and which trees do."""
