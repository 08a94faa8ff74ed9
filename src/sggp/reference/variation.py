"""What crossover may produce and how likely each child is, worked out in full on nested derivations."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from sggp._core.trees import Formula, Op, Trees

BRANCH_PROBABILITY = 0.9
COMMUTING = ("add", "mul", "min", "max")

Rules: TypeAlias = Sequence[tuple[int, tuple[Any, ...]]]  # each rule's symbol and template
Path: TypeAlias = tuple[int, ...]


class Derivation(NamedTuple):
    rule: int
    symbol: int
    own_nodes: int
    holes: tuple["Derivation", ...]

    @property
    def length(self) -> int:
        return self.own_nodes + sum(hole.length for hole in self.holes)

    @property
    def depth(self) -> int:
        return 1 + max((hole.depth for hole in self.holes), default=0)

    def subtrees(self, path: Path = ()) -> Iterator[tuple[Path, "Derivation"]]:
        yield path, self
        for k, hole in enumerate(self.holes):
            yield from hole.subtrees((*path, k))

    def grafted(self, path: Path, branch: "Derivation") -> "Derivation":
        if not path:
            return branch
        holes = list(self.holes)
        holes[path[0]] = holes[path[0]].grafted(path[1:], branch)
        return self._replace(holes=tuple(holes))


def derivation(trees: Trees, index: int, rules: Rules) -> Derivation:
    """Read a tree by the rules that its nodes carry; ValueError unless it follows them from the start symbol."""
    nodes = trees.nodes[trees.starts[index] : trees.starts[index + 1]]
    stack = nodes[["op", "rule", "column", "value", "fitted", "size"]].tolist()

    def read(symbol: int) -> Derivation:
        rule, holes, before = stack[-1][1], list[Derivation](), len(stack)
        if rule < 0 or rules[rule][0] != symbol:
            raise ValueError(f"rule {rule} does not derive symbol {symbol}")
        follow(rules[rule][1], rule, holes)
        return Derivation(rule, symbol, before - len(stack) - sum(hole.length for hole in holes), tuple(holes))

    def follow(template: tuple[Any, ...], carried: int, holes: list[Derivation]) -> None:
        kind = template[0]
        if kind == "hole":
            holes.insert(0, read(template[1]))
            return
        before, (op, rule, column, value, fitted, size) = len(stack), stack.pop()
        if kind in ("var", "weighted"):
            agrees = op == Op.VAR and column == template[1] and (fitted if kind == "weighted" else value == 1)
        elif kind in ("const", "exact"):
            agrees = op == Op.CONST and (fitted if kind == "const" else value == template[1])
        else:
            agrees = op == Op[kind.upper()]
            for argument in reversed(template[1:]):
                follow(argument, -1, holes)
        if not agrees or rule != carried or size != before - len(stack):
            raise ValueError(f"node {before - 1} is not {template}")

    whole = read(0)
    if stack:
        raise ValueError("nodes are left over")
    return whole


def crossovers(first: Derivation, second: Derivation, max_length: int, max_depth: int) -> dict[Derivation, float]:
    """Each possible child's probability, for one cut; the cuts that no branch of `second` suits are left out."""
    children: dict[Derivation, float] = defaultdict(float)
    for path, cut, cut_probability in _weighed(list(first.subtrees())):
        grafts = [(first.grafted(path, branch), branch) for _, branch in second.subtrees()]
        fitting = [
            (child, branch)
            for child, branch in grafts
            if branch.symbol == cut.symbol and child.length <= max_length and child.depth <= max_depth
        ]
        for child, _, probability in _weighed(fitting):
            children[child] += cut_probability * probability
    return children


def _weighed(choices: list[tuple[Any, Derivation]]) -> Iterator[tuple[Any, Derivation, float]]:
    branches = [choice for choice in choices if choice[1].holes]
    leaves = [choice for choice in choices if not choice[1].holes]
    for kind, other, share in (branches, leaves, BRANCH_PROBABILITY), (leaves, branches, 1 - BRANCH_PROBABILITY):
        for tag, subtree in kind:
            yield tag, subtree, (share if other else 1) / len(kind)


def shape(formula: Formula) -> str:
    """The twin of a fingerprint: the formula without its fitted numbers, and with commuting arguments sorted."""
    kind = formula[0]
    if kind in ("const", "exact", "var"):
        return kind if kind == "const" else f"{kind} {formula[1]}"
    arguments = [shape(argument) for argument in formula[1:]]
    return f"{kind}({', '.join(sorted(arguments) if kind in COMMUTING else arguments)})"
