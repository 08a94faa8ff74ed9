from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sggp._core.grammar import Tables
from sggp._core.trees import Trees
from sggp._core.workers import Workers

MUTATIONS: tuple[str, ...]

def vary(
    tables: Tables,
    trees: Trees,
    parents: NDArray[np.int64],
    crossed: NDArray[np.bool_],
    mutated: NDArray[np.bool_],
    seed: int,
    workers: Workers,
    *,
    mutations: Sequence[str],
    max_length: int,
    max_depth: int,
    branch_length: int,
    avoid: ArrayLike = (),
) -> Trees:
    """A child for each row of `parents`, which holds two positions in `trees`.

    It is a copy of the first parent. If `crossed`, it gets a branch of the second; if `mutated`, it then gets one of
    `mutations`, whose new branches have at most `branch_length` nodes. Children derive from the grammar as their
    parents do, and pass a limit only as far as their first parent did. One whose fingerprint is in `avoid` is made
    again, a few times at most, unless it was only copied or its mutation is a shake.
    """

def check_derived(tables: Tables, trees: Trees) -> None:
    """Raise ValueError unless each tree derives from the start symbol by the rules that its nodes carry."""
