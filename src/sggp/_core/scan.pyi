from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Array: TypeAlias = NDArray[np.float64]

def best_additions(
    overlaps: _Array, free_norms: _Array, norms: _Array, handicaps: _Array, error: float, count: int
) -> NDArray[np.intp]: ...
def best_exchange(
    overlaps: _Array,
    free_norms: _Array,
    norms: _Array,
    handicaps: _Array,
    error: float,
    lifts: _Array,
    shares: _Array,
    own_handicaps: _Array,
) -> tuple[int, int] | None: ...
