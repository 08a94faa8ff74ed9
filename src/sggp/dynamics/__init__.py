"""Searches on changing problems, and the analysis of their populations."""

from sggp.dynamics.history import History
from sggp.dynamics.run import evolve
from sggp.dynamics.runs import Runs

__all__ = ["History", "Runs", "evolve"]
