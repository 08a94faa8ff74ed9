import numpy as np
from numpy.typing import NDArray

from sggp._core.grammar import Tables
from sggp._core.trees import Trees
from sggp._core.workers import Workers

SPAN: float

def carried(tables: Tables, trees: Trees, once: bool) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For each use of a rule, its tree and its place in the flattened weights. With `once`, a tree's repeats go."""

def updated(
    tables: Tables,
    trees: Trees,
    best: int,
    seed: int,
    *,
    rate: float,
    mutation_probability: float,
    mutation_amplitude: float,
    workers: Workers | None = None,
) -> Tables:
    """Multiply a weight by 1 + rate for each of the first `best` trees that carries it, and divide for each other.

    Then, with `mutation_probability`, multiply or divide it by 1 + mutation_amplitude.
    """
