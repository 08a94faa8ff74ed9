import numpy as np
from numpy.typing import NDArray

from sggp._core.trees import Trees

def fingerprints(trees: Trees) -> NDArray[np.uint64]:
    """A hash of each tree that ignores its fitted numbers and the order of arguments that commute."""
