import numpy as np
from numpy.typing import NDArray

from sggp._core.trees import Trees

def variable_counts(trees: Trees, columns: int) -> NDArray[np.int32]:
    """Trees by columns: how many leaves name each."""

def depths(trees: Trees) -> NDArray[np.int32]:
    """Levels of each tree; a lone leaf has one."""

def derivation_levels(trees: Trees) -> NDArray[np.int32]:
    """For each node, how many derivations begin above it."""

def shape_hashes(trees: Trees) -> NDArray[np.uint64]:
    """For each node, a hash of its subtree's operators and variables. Numbers are left out."""

def redirected(
    trees: Trees, members: NDArray[np.int64], columns: NDArray[np.int64], substitutes: NDArray[np.int64]
) -> Trees:
    """Copies of the members. In copy t, the leaves that named `columns[t]` name `substitutes[t]`."""

def with_scaling(trees: Trees, slope: NDArray[np.float64], offset: NDArray[np.float64]) -> Trees:
    """Each tree as `tree * slope + offset`."""

def effective_size(
    trees: Trees, index: int, values: NDArray[np.float64], derivatives: NDArray[np.float64], tolerance: float
) -> int:
    """Nodes left of one tree once each subtree that can has given way to a constant or to one of its arguments.

    It can if that moves the tree's values, to first order, by at most `tolerance` of their standard deviation.
    `values` and `derivatives` are the tree's `sensitivities`.
    """
