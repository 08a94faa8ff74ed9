"""What a user may ask of any search: guesses, constraints, templates, losses, callbacks and checkpoints."""

from sggp.search.steering.constraints import Constraints
from sggp.search.steering.options import Status, steered

__all__ = ["Constraints", "Status", "steered"]
