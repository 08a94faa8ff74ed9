"""What a task allows a formula to be, and what each formula costs there."""

import math
from functools import lru_cache

import numpy as np

from sggp._core import algebra, description
from sggp._core.normal_form import NEEDS, Sum, Variable
from sggp._core.trees import Formula
from sggp.language.exports import walk
from sggp.language.grammar import Grammar
from sggp.search.protocol import Task

_PROTECTED = {"pdiv", "plog", "psqrt"}
_STAND_INS = {"sub": "add", "pow": "sqrt"}  # what else each can spell


class Setting:
    """A task's variables, units and operators, in the terms of normal forms."""

    def __init__(self, task: Task) -> None:
        X, dimensions = task.data.X, task.dimensions
        count, self.workers, self.allows = X.shape[1], task.workers, task.allows
        self.lowest, self.highest = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
        # A column far from zero, such as a time stamp, resolves its own range only this finely.
        spans = np.where(self.highest > self.lowest, self.highest - self.lowest, np.inf)
        self.blur = min(4e-15 * float((np.abs(self.highest) / spans).max(initial=0)), 1e-7)
        self.operators = frozenset(task.operators or _operators_of(task.grammar))
        allowed = self.operators | {_STAND_INS[name] for name in self.operators & _STAND_INS.keys()}
        self.forbidden = sum(bit for name, bit in NEEDS.items() if name not in allowed)

        self.units = np.array(dimensions.columns, float) if dimensions else np.zeros((count, 0))
        self.target = np.array(dimensions.target, float) if dimensions and dimensions.target is not None else None
        self.unit_constants = dimensions is None or dimensions.unit_constants
        self.has_units = bool(self.units.any() or (self.target is not None and self.target.any()))
        # No rational combination of these is zero, so one number stands for a whole unit.
        projection = np.exp(np.arange(self.units.shape[1]) / math.pi)
        self.target_unit = None if self.target is None else float(self.target @ projection)

        self.evaluations = 0.0  # a running count, to which every fit and scan adds
        self.variable_cost = description.variable(count)
        vanishes = np.count_nonzero(X, axis=0) < len(X)
        self.leaves = [
            Variable(j, self.variable_cost, unit, self.lowest[j] >= 0, vanishes[j])
            for j, unit in enumerate(self.units @ projection)
        ]
        self.variables = [algebra.as_sum(leaf) for leaf in self.leaves]

    def model(self, formula: Formula) -> Sum:
        return algebra.from_formula(formula, self.variables)

    def unit_price(self, model: Sum) -> float:
        """Of the constants that must carry a unit for `model` to have the target's."""
        return model.unit_price if self.target_unit is None else model.unit_price_as(self.target_unit)

    def cost(self, model: Sum) -> float:
        """The description length in nats; infinite for a formula that the task forbids."""
        price = self.unit_price(model) if self.has_units else 0.0
        if model.needs & self.forbidden or (price > 1e-9 and not self.unit_constants):
            return math.inf
        return model.cost + price + _families_cost(model.needs)


@lru_cache(4096)
def _families_cost(needs: int) -> float:
    return description.FAMILY * sum(any(needs & NEEDS[name] for name in family) for family in description.FAMILIES)


def _operators_of(grammar: Grammar | None) -> set[str]:
    if grammar is None:
        return set(NEEDS) - _PROTECTED
    return {node[0] for rule in grammar.rules for node in walk(rule.template)}
