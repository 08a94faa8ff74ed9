"""A grammar's rules as plain data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

# A formula that may also hold ("hole", symbol) and ("weighted", column, scale). In ("const", scale) and in a weighted
# variable, the scale multiplies each new draw.
Template: TypeAlias = tuple[Any, ...]

LEAVES = frozenset({"hole", "var", "weighted", "const", "exact"})
CONSTANT: Template = ("const", 1.0)

_COPIED_NODES = 50  # the most that spelling a power as a product may repeat


class Rule(NamedTuple):
    """One way to rewrite a symbol."""

    symbol: int
    template: Template


@dataclass
class Rulebook:
    """A grammar while it is being written. Symbols are numbered as `symbols` lists them, and the first is the start."""

    symbols: list[str]
    rules: list[Rule] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)

    def offer(
        self, symbol: int, weight: float, templates: Sequence[Template], shares: Sequence[float] | None = None
    ) -> None:
        """Add rules that divide `weight` among them, equally or by `shares`."""
        if templates:
            shares = shares or [1.0] * len(templates)
            unit = weight / sum(shares)
            self.rules += [Rule(symbol, template) for template in templates]
            self.weights += [unit * share for share in shares]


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


def respelled(formula: Template, available: frozenset[str]) -> Template:
    """The same function, with those operators that are not available written by others where that can be done."""
    kind = formula[0]
    if kind in LEAVES:
        return formula
    a, *rest = (respelled(argument, available) for argument in formula[1:])
    b, minus_one = rest[0] if rest else a, ("exact", -1.0)
    spellings: dict[str, list[Template]] = {
        "neg": [("mul", minus_one, a)],
        "sub": [("add", a, ("mul", minus_one, b))],
        "div": [("mul", a, ("pow", b, minus_one))] * ("pow" in available),
        "sqrt": [("pow", a, ("exact", 0.5))],
        "square": [("pow", a, ("exact", 2.0)), *[("mul", a, a)] * (length(a) < _COPIED_NODES)],
        "cube": [("pow", a, ("exact", 3.0)), *[("mul", ("mul", a, a), a)] * (length(a) < _COPIED_NODES)],
    }
    candidates = [(kind, a, *rest), *spellings.get(kind, [])]
    return next((candidate for candidate in candidates if candidate[0] in available), candidates[0])
