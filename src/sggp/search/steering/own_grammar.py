"""Keeps every answer inside a grammar that the user gave."""

from collections.abc import Sequence
from dataclasses import replace

from sggp._core.trees import Formula
from sggp.search.breeding import Breeding
from sggp.search.grammars import task_grammar
from sggp.search.protocol import Search, Task
from sggp.search.sggp import SGGP

_DRAWS = 24


def confined(search: Search, task: Task) -> Search:
    """Without linear scaling, unless the grammar can put a slope and an offset on its formulas."""
    if task.grammar is None or not isinstance(search, Breeding | SGGP):
        return search
    grammar, size = task_grammar(task), search.max_size if isinstance(search, SGGP) else search.max_length
    trees = grammar.sample(_DRAWS, 0, max_depth=search.max_depth, max_size=size)
    scaled = [("add", ("mul", ("const", 2.5), trees.formula(t)), ("const", 0.5)) for t in range(len(trees))]
    if len(grammar.derive(scaled)[1]) == len(scaled):
        return search
    return replace(search, scaled=False) if isinstance(search, SGGP) else replace(search, scaling="none")


def derived(formulas: Sequence[Formula], task: Task) -> list[Formula]:
    """Those that the grammar derives, as it writes them."""
    trees, _ = task_grammar(task).derive(formulas)
    return [trees.formula(t) for t in range(len(trees))]
