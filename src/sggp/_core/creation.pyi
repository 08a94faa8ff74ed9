from sggp._core.grammar import Tables
from sggp._core.trees import Trees
from sggp._core.workers import Workers

def create(
    tables: Tables, count: int, seed: int, workers: Workers, *, max_length: int, max_depth: int, initial_length: int
) -> Trees:
    """Random trees whose lengths are uniform over those that the grammar and the limits allow.

    `initial_length` is a further limit, towards which the grammar's shortest formula counts as one node.
    """
