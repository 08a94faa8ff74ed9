from sggp._core.grammar import Tables
from sggp._core.trees import Trees
from sggp._core.workers import Workers

MAX_DEPTH: int
MAX_SIZE: int

def sample(
    tables: Tables, count: int, seed: int, *, max_depth: int, max_size: int, workers: Workers | None = None
) -> Trees:
    """Derivations of the start symbol. Each rule is drawn by weight among those that can finish within the limits."""
