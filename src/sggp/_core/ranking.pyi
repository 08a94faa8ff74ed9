import numpy as np
from numpy.typing import NDArray

def front_numbers(sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """The Pareto front, from 0, of each tree, given their sizes in order of rising error.

    A tree dominates each later one that is no shorter.
    """
