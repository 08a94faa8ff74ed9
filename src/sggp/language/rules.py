"""A grammar's rules as plain data."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

# A formula that may also hold ("hole", symbol) and ("weighted", column, scale). In ("const", scale) and in a weighted
# variable, the scale multiplies each new draw.
Template: TypeAlias = tuple[Any, ...]

LEAVES = frozenset({"hole", "var", "weighted", "const", "exact"})
CONSTANT: Template = ("const", 1.0)


class Rule(NamedTuple):
    """One way to rewrite a symbol."""

    symbol: int
    template: Template


def leaves(template: Template) -> Iterator[Template]:
    """The template's leaves, from the left."""
    if template[0] in LEAVES:
        yield template
    else:
        for argument in template[1:]:
            yield from leaves(argument)


def replace_leaves(template: Template, replace: Callable[[Template], Template]) -> Template:
    """The template with `replace` applied to each leaf, from the left."""
    if template[0] in LEAVES:
        return replace(template)
    return (template[0], *[replace_leaves(argument, replace) for argument in template[1:]])


def length(template: Template) -> int:
    """Nodes and holes together."""
    return 1 if template[0] in LEAVES else 1 + sum(map(length, template[1:]))
