"""The order of merit within a population, by comparing every pair. Errors tie only where they are equal."""

from collections.abc import Sequence
from math import inf


def ranks(
    errors: Sequence[float], sizes: Sequence[int], shapes: Sequence[int], exact: float, *, pareto: bool, distinct: bool
) -> list[int]:
    order = sorted(range(len(errors)), key=lambda k: (max(errors[k], exact), sizes[k]))
    tiers: dict[int, float] = {}
    for k in order:
        if errors[k] == inf or (distinct and any(shapes[j] == shapes[k] or errors[j] == errors[k] for j in tiers)):
            tiers[k] = inf
        else:
            dominating = [tier for j, tier in tiers.items() if pareto and tier < inf and sizes[j] <= sizes[k]]
            tiers[k] = 1 + max(dominating, default=-1)
    order.sort(key=tiers.__getitem__)
    return [order.index(k) for k in range(len(errors))]
