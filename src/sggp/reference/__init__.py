"""The plain-Python twin of the core's kernels: the tests' oracle and the micro-benchmarks' baseline."""

from sggp.reference.evaluation import fit_constants, predict, score, sensitivities

__all__ = ["fit_constants", "predict", "score", "sensitivities"]
