"""Decides what the default search tries next: a fixed opening, then episodes drawn to suit what has been found."""

from dataclasses import replace
from typing import Any

import numpy as np

from sggp._core import algebra
from sggp._core.normal_form import Sum, Variable
from sggp.search.auto.evolution import Evolve
from sggp.search.auto.findings import Findings
from sggp.search.auto.jobs import Baselines, Grow, Restart, Solve
from sggp.search.auto.lexicon import Recipe
from sggp.search.auto.screening import MOST_COLUMNS
from sggp.search.auto.term_search import Effort
from sggp.search.auto.views import OUTER
from sggp.search.auto.workspace import Workspace
from sggp.search.modelling import parts
from sggp.search.modelling.parts import any_of
from sggp.search.modelling.sample import Fit, front

Job = Baselines | Evolve | Grow | Restart | Solve

_FORMS: tuple[tuple[Any, str], ...] = (
    *[("sum", "y"), ("product", "y"), ("sum", "1/y"), ("sum", "y**2"), ("ratio", "y"), ("sum", "1/y**2")],
    *[("sum", "sqrt"), ("sum", "1/sqrt"), ("ratio", "y**2"), ("ratio", "sqrt")],
)


def opening(space: Workspace, rng: np.random.Generator) -> list[Job]:
    """Cheap solves first, since most laws fall to one of them."""
    setting, varying = space.setting, tuple(space.screen.varying.tolist())
    columns = (
        varying if len(varying) <= MOST_COLUMNS + 2 else space.screen.columns(set(), space.many.y, MOST_COLUMNS, rng)
    )
    jobs: list[Job] = [Baselines(varying if len(varying) <= 30 else columns)]
    if not columns:
        return jobs
    formable = setting.has_units and space.lattice(columns, True).particular(setting.target) is not None
    kinds = [True] * formable + [False] * setting.unit_constants
    recipes = [Recipe(columns, strict, seed=int(rng.integers(2**32))) for strict in kinds]
    jobs[:0] = [Solve(recipe, "power_laws") for recipe in recipes]
    for recipe in recipes:
        jobs += [Solve(recipe, form, transform) for form, transform in _FORMS[:6]]
        jobs += [
            Solve(recipe, form, transform, Effort(12_000, 4)) for form, transform in _FORMS[:5] if form != "product"
        ]
        jobs += [Solve(recipe, "sum", name, Effort(3000, 3)) for name in OUTER]
        jobs += [Solve(recipe, "power_laws", few=False), *[Grow(replace(recipe, size=400), False, False)] * 2]
    return jobs


def episode(findings: Findings, space: Workspace, rng: np.random.Generator) -> list[Job]:
    """A fresh start that is grown for a while under shelter, and then some growth of the best so far."""
    few = findings.exact or rng.random() < (0.08 if findings.noisy else 0.75)
    recipe = _recipe(findings, space, few, rng)
    if not recipe.columns:
        return [Restart()]
    growing = recipe if few else replace(recipe, size=500)
    long_formula = not few and findings.best is not None and findings.best.model.constants > 6
    jobs: list[Job] = [Restart()]
    if rng.random() < 0.2:
        jobs.append(Evolve(few))
    else:
        jobs += [_solve(recipe, few, rng) for _ in range(2 if long_formula else 5)]
    jobs += [Grow(growing, few, young=True, thrift=0.02)] * (3 if long_formula else 6)
    return jobs + [Grow(growing, few, young=False, thrift=0.015 if few else -0.015 * long_formula)] * (
        10 if long_formula else 4
    )


def _solve(recipe: Recipe, few: bool, rng: np.random.Generator) -> Solve:
    form, transform = _FORMS[int(len(_FORMS) * rng.random() ** 1.6)]
    if rng.random() < 0.1:
        transform = any_of(list(OUTER), rng)
    products = any_of((0, 0, 5000, 20_000), rng)
    depth = any_of((3, 4, 6) if products or not few else (4, 8, 14), rng)
    effort = Effort(products, depth, float(np.exp(rng.uniform(2, 4.5))), few, any_of((0, 0, 1, 2, 5), rng))
    return Solve(recipe, form, transform, effort, few, denoised=rng.random() < 0.85, partial=rng.random() < 0.35)


def _recipe(findings: Findings, space: Workspace, few: bool, rng: np.random.Generator) -> Recipe:
    setting, members = space.setting, front((findings.hunt if few else findings.main).members)
    guide = any_of(members[len(members) // 2 :], rng) if members and (few or findings.best is None) else findings.best
    used = set() if guide is None else parts.columns(guide.model)
    columns = tuple(space.screen.varying.tolist())
    if len(columns) > MOST_COLUMNS + 2 or (used and rng.random() < 0.5):
        residual = space.many.y - (0 if guide is None else np.nan_to_num(space.many.predict([guide.model])[0]))
        extra = any_of((0, 1, 3, 6), rng) if len(columns) > MOST_COLUMNS + 2 else 0
        columns = space.screen.columns(used, residual, extra if used else MOST_COLUMNS, rng)
    strict = setting.has_units and space.lattice(columns, True).particular(setting.target) is not None
    if setting.unit_constants and strict:
        priced = guide is not None and setting.unit_price(guide.model) > 0
        strict = rng.random() < (0.5 if priced else 0.85)
    jitter, fitted_share = any_of((0.5, 2.0, 4.0), rng), any_of((0.1, 0.4, 0.8), rng)
    return Recipe(columns, strict, 1500, int(rng.integers(2**32)), jitter, fitted_share, _good_parts(members, rng))


def _good_parts(members: list[Fit], rng: np.random.Generator) -> tuple[Sum, ...]:
    found = {
        base.shape: algebra.as_sum(base)
        for fit in members
        for inner in parts.sums(fit.model)
        for term in inner.terms
        for base, _ in term.factors
        if not isinstance(base, Variable) and base.size <= 16
    }
    return tuple(part for part in found.values() if rng.random() < min(0.5, 10 / len(found)))
