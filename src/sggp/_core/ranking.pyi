import numpy as np
from numpy.typing import NDArray

def ranks(
    errors: NDArray[np.float64],
    sizes: NDArray[np.int64],
    shapes: NDArray[np.uint64],
    exact: float,
    *,
    pareto: bool,
    distinct: bool,
) -> NDArray[np.float64]:
    """Each member's place from 0, by error and then by size. Errors tie if they agree to 7 digits or are below `exact`.

    With `pareto`, the front comes first: a member dominates each later one that is no shorter. With `distinct`, a
    member with the shape or the error of an earlier one goes behind the rest, as those that are not finite do.
    """
