"""A grammar's weights, summed over the rules that differ only in their symbols."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sggp._core.trees import Trees
from sggp.dynamics.problem import Array
from sggp.language.exports import to_python
from sggp.language.grammar import Grammar
from sggp.language.names import identifiers
from sggp.language.rules import Rule, Template, replace_leaves

_HOLE, _CONSTANT = -1, -2  # as columns


class RuleShapes:
    """Numbers the shapes of rules, such as `·*exp(·)`. A dimensional grammar has thousands of rules in few shapes."""

    def __init__(self, variables: Sequence[str]) -> None:
        self.numbers: dict[str, int] = {}  # by label
        self._names = dict(enumerate(identifiers(variables))) | {_HOLE: "·", _CONSTANT: "<constant>"}
        self._rules: Sequence[Rule] = ()
        self._symbols = self._shapes = np.empty(0, np.int64)  # by rule

    def chances(self, grammar: Grammar, population: Trees) -> Array:
        """Rows of a depth, a shape's number and its share of the weight.

        That share is a mean over the symbols, each counting as often as the population rewrites it.
        """
        if grammar.rules is not self._rules:
            self._read(grammar.rules)
        used = population.nodes["rule"]
        uses = np.bincount(self._symbols[used[used >= 0]], minlength=len(grammar.symbols))
        rules = np.flatnonzero(uses[self._symbols])
        symbols, shapes = self._symbols[rules], self._shapes[rules]
        present = np.unique(shapes)
        rows = []
        for depth, weights in enumerate(grammar.weights[:, rules], 1):
            chances = weights / np.bincount(symbols, weights)[symbols] * uses[symbols] / uses.sum()
            rows.append(np.column_stack([np.full(len(present), depth), present, np.bincount(shapes, chances)[present]]))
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
