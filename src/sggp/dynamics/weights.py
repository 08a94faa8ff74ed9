"""A grammar's weights, summed over the rules that differ only in their symbols."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sggp._core.analysis import derivation_levels
from sggp._core.trees import Trees
from sggp.dynamics.problem import Array
from sggp.language.exports import to_python
from sggp.language.grammar import Grammar
from sggp.language.names import identifiers
from sggp.language.rules import Rule, Template, replace_leaves

_HOLE, _CONSTANT = -1, -2  # as columns


class RuleShapes:
    """Numbers the shapes of rules, such as `<e>*exp(<e>)`; thousands of dimensional rules have few shapes."""

    def __init__(self, variables: Sequence[str]) -> None:
        self.numbers: dict[str, int] = {}  # by label
        self._names = dict(enumerate(identifiers(variables))) | {_HOLE: "<e>", _CONSTANT: "<const>"}
        self._rules: Sequence[Rule] = ()
        self._symbols = self._shapes = np.empty(0, np.int64)  # by rule

    def chances(self, grammar: Grammar, population: Trees) -> Array:
        """Rows of a depth, a shape's number and its share of the weight.

        That share is a mean over the symbols, each counting as often as the population rewrites it at that depth.
        """
        if grammar.rules is not self._rules:
            self._read(grammar.rules)
        weights, derived = grammar.weights, population.nodes["rule"] >= 0
        depths, symbols = len(weights), len(grammar.symbols)
        levels = np.minimum(derivation_levels(population)[derived], depths - 1)
        rewritten = self._symbols[population.nodes["rule"][derived]]
        uses = np.bincount(levels * symbols + rewritten, minlength=depths * symbols).reshape(depths, symbols)
        rows = [np.empty((0, 3))]
        for level in np.flatnonzero(uses.any(axis=1)):
            per_weight = uses[level] / uses[level].sum() / np.bincount(self._symbols, weights[level], symbols)
            chances = np.bincount(self._shapes, weights[level] * per_weight[self._symbols])
            shapes = np.flatnonzero(chances)
            rows.append(np.column_stack([np.full(len(shapes), level + 1), shapes, chances[shapes]]))
        return np.vstack(rows)

    def _read(self, rules: Sequence[Rule]) -> None:
        shapes = [replace_leaves(rule.template, _anonymous) for rule in rules]
        labels = {shape: to_python(shape, self._names, digits=4) for shape in dict.fromkeys(shapes)}
        self._shapes = np.array([self.numbers.setdefault(labels[shape], len(self.numbers)) for shape in shapes])
        self._symbols = np.array([rule.symbol for rule in rules])
        self._rules = rules


def _anonymous(leaf: Template) -> Template:
    if leaf[0] == "exact":
        return leaf
    return ("var", {"hole": _HOLE, "const": _CONSTANT}.get(leaf[0], leaf[1]))
