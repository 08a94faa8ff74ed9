"""Finds the formula behind a table of measurements."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sggp import problems as problems
    from sggp.dynamics import History as History
    from sggp.dynamics import Runs as Runs
    from sggp.dynamics import evolve as evolve
    from sggp.estimators.drift import DriftRegressor as DriftRegressor
    from sggp.estimators.formula import FormulaFit as FormulaFit
    from sggp.estimators.formula import fit_formula as fit_formula
    from sggp.estimators.regressor import SymbolicRegressor as SymbolicRegressor
    from sggp.estimators.regressor import load as load
    from sggp.io.tables import read_table as read_table
    from sggp.language.expression import Expression as Expression
    from sggp.language.grammar import Grammar as Grammar
    from sggp.language.population import Population as Population
    from sggp.report.page import write_report as write_report
    from sggp.search.alps import ALPS as ALPS
    from sggp.search.ga import GA as GA
    from sggp.search.sggp import SGGP as SGGP
    from sggp.search.steering import Constraints as Constraints
    from sggp.studies.running import study as study

__version__ = "0.1.0"

# Each name is imported on first use, so that a command pays only for the libraries that it needs.
_HOMES = {
    "ALPS": "search.alps",
    "Constraints": "search.steering",
    "DriftRegressor": "estimators.drift",
    "Expression": "language.expression",
    "FormulaFit": "estimators.formula",
    "GA": "search.ga",
    "Grammar": "language.grammar",
    "History": "dynamics",
    "Population": "language.population",
    "Runs": "dynamics",
    "SGGP": "search.sggp",
    "SymbolicRegressor": "estimators.regressor",
    "evolve": "dynamics",
    "fit_formula": "estimators.formula",
    "load": "estimators.regressor",
    "read_table": "io.tables",
    "study": "studies.running",
    "write_report": "report.page",
}
__all__ = [*_HOMES, "problems"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'sggp' has no attribute {name!r}")
    if name not in _HOMES:
        return import_module(f"sggp.{name}")
    globals()[name] = getattr(import_module(f"sggp.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
