"""Problems whose rows change while a search runs: published ones and your own, with their schedules and clocks."""

from sggp.dynamics.benchmarks import RandomFunction, dynamic
from sggp.dynamics.clocks import EvaluationClock, GenerationClock, TimeClock
from sggp.dynamics.custom import from_function, from_tables, static
from sggp.dynamics.problem import Problem
from sggp.dynamics.schedules import Schedule, hold, ramp

__all__ = [
    "EvaluationClock",
    "GenerationClock",
    "Problem",
    "RandomFunction",
    "Schedule",
    "TimeClock",
    "dynamic",
    "from_function",
    "from_tables",
    "hold",
    "ramp",
    "static",
]
