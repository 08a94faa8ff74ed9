"""Decides what the default search tries next: a fixed opening, then episodes drawn to suit what has been found."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from sggp._core import algebra
from sggp._core.normal_form import Sum, Variable
from sggp.search.auto.evolution import Evolve
from sggp.search.auto.findings import Findings
from sggp.search.auto.jobs import Baselines, Grow, Guesses, Restart, Solve
from sggp.search.auto.lexicon import Recipe
from sggp.search.auto.monomials import Powers
from sggp.search.auto.pursuit import Effort
from sggp.search.auto.screening import MOST_COLUMNS
from sggp.search.auto.symmetry import Units, apparent_units
from sggp.search.auto.views import OUTER
from sggp.search.auto.workspace import Workspace
from sggp.search.modelling import parts
from sggp.search.modelling.parts import any_of
from sggp.search.modelling.sample import Fit, front

Job = Baselines | Evolve | Grow | Guesses | Restart | Solve

# The commonest first.
_FORMS: tuple[tuple[Any, str], ...] = (
    *[("sum", "y"), ("product", "y"), ("sum", "1/y"), ("sum", "y**2"), ("ratio", "y"), ("sum", "1/y**2")],
    *[("sum", "sqrt"), ("sum", "1/sqrt"), ("ratio", "y**2"), ("ratio", "sqrt")],
)
_SUMS = [form for form in _FORMS[:6] if form[0] != "product"]
_LONG = 6  # constants, from which on a formula is more likely a fit to messy data than a law


def opening(space: Workspace, rng: np.random.Generator) -> list[Job]:
    """Cheap solves first, since most laws fall to one of them."""
    setting, varying = space.setting, tuple(space.screen.varying.tolist())
    wide = len(varying) > MOST_COLUMNS + 2
    columns = space.screen.columns(set(), space.many.y, MOST_COLUMNS, rng) if wide else varying
    jobs: list[Job] = [Baselines(varying if len(varying) <= 30 else columns)]
    if not columns:
        return jobs
    stated = space.stated_units(columns)
    kinds = [stated] if stated is None or not setting.unit_constants else [stated, None]
    recipes = [Recipe(columns, units, _shelf_size(space, columns, units), int(rng.integers(2**32))) for units in kinds]
    jobs[:0] = [Solve(recipe, "power_laws") for recipe in recipes]
    for recipe in recipes:
        jobs += _usual_solves(recipe)
        jobs += [
            Solve(recipe, form, name, Effort(2000, True, 2, breadth=1)) for name in OUTER for form in ("sum", "ratio")
        ]
        dense = replace(recipe, size=100, powers="natural")
        jobs += [Solve(dense, *form, Effort(depth=5, overshoot=24, breadth=1)) for form in _SUMS]
        jobs += [Solve(recipe, "power_laws", few=False), *[Grow(replace(recipe, size=300), False, False, 0, 40)] * 2]
    return jobs


def _usual_solves(recipe: Recipe) -> list[Job]:
    return [
        *[Solve(recipe, *form, Effort(depth=4, overshoot=24 * (form[0] == "sum"), breadth=2)) for form in _FORMS[:6]],
        *[Solve(recipe, *form, Effort(2000, True, 4, 30, 2)) for form in _SUMS],
        *[Solve(recipe, *form, Effort(12_000, depth=2)) for form in _SUMS],
        Solve(recipe, "product", "y", Effort(depth=1, breadth=16)),
    ]


def episode(findings: Findings, space: Workspace, rng: np.random.Generator) -> list[Job]:
    """A fresh start that is grown for a while under shelter, and then some growth of the best so far."""
    best = findings.best
    few = findings.exact or best is None or rng.random() < findings.hope_of_exact_fit(space)
    recipe = _recipe(findings, space, few, rng)
    if not recipe.columns:
        return [Restart()]
    long = not few and best is not None and best.model.constants > _LONG - 3 * space.rounded
    jobs: list[Job] = [Restart()]
    if few and recipe.units not in (None, space.stated_units(recipe.columns), *findings.units_tried):
        findings.units_tried += (recipe.units,)
        jobs += _usual_solves(replace(recipe, jitter=0.5, fitted_share=0.3, powers="halves", found=()))
    elif rng.random() < 0.2:
        jobs.append(Evolve(few))
    else:
        jobs += [_solve(recipe, few, rng) for _ in range(1 if long else 4)]
    if few:
        ceiling = min(rng.uniform(35, 70), best.cost if findings.exact and best else math.inf)
        return jobs + [Grow(recipe, few, True, 0.02, ceiling - 10)] * 7 + [Grow(recipe, few, False, 0, ceiling)] * 5
    assert best is not None
    recipe = replace(recipe, size=400)
    lasting = Grow(recipe, few, False, -0.015 * long, best.cost + (25 if long else 5))
    return jobs + [Grow(recipe, few, True, 0.02, best.cost)] * (2 if long else 5) + [lasting] * (14 if long else 5)


def _solve(recipe: Recipe, few: bool, rng: np.random.Generator) -> Solve:
    form, transform = _FORMS[int(len(_FORMS) * rng.random() ** 1.6)]
    if rng.random() < 0.1:
        transform = any_of(list(OUTER), rng)
    efforts = [Effort(depth=4), Effort(4000, True, 3), Effort(4000, depth=2, breadth=10), Effort(20_000, depth=3)]
    if few:
        efforts += [Effort(depth=5, overshoot=30, breadth=1), Effort(5000, True, 4, 40, breadth=1)]
    effort = any_of(efforts, rng)
    effort = replace(effort, patience=math.exp(rng.uniform(2, 4.5)), pairs=few, detour=any_of((0, 0, 1, 2, 5), rng))
    return Solve(recipe, form, transform, effort, few, denoised=rng.random() < 0.85, partial=rng.random() < 0.35)


def _recipe(findings: Findings, space: Workspace, few: bool, rng: np.random.Generator) -> Recipe:
    setting, members = space.setting, front((findings.hunt if few else findings.main).members)
    guide = any_of(members[len(members) // 2 :], rng) if members and (few or findings.best is None) else findings.best
    used = set() if guide is None else parts.columns(guide.model)
    columns = tuple(space.screen.varying.tolist())
    wide = len(columns) > MOST_COLUMNS + 2
    if wide or (used and rng.random() < 0.5):
        residual = space.many.y - (0 if guide is None else np.nan_to_num(space.many.predict([guide.model])[0]))
        columns = space.screen.columns(used, residual, wide * any_of((0, 1, 3, 6), rng) if used else MOST_COLUMNS, rng)
    units = space.stated_units(columns)
    if setting.unit_constants:
        priced = guide is not None and setting.unit_price(guide.model) > 0
        if rng.random() > (0.6 if priced else 0.85):
            units = None
        if units is None and columns and rng.random() < 0.65:
            units = _guessed_units(findings, space, columns, rng)
    jitter, fitted_share = any_of((0.5, 2.0, 4.0), rng), any_of((0.1, 0.4, 0.8), rng)
    powers: Powers = any_of(("halves", "whole"), rng)
    size, seed = _shelf_size(space, columns, units), int(rng.integers(2**32))
    return Recipe(columns, units, size, seed, jitter, fitted_share, powers, _good_parts(members, rng))


def _guessed_units(
    findings: Findings, space: Workspace, columns: tuple[int, ...], rng: np.random.Generator
) -> Units | None:
    closest = sorted(findings.main.members, key=lambda fit: fit.loss)[: any_of((1, 3, 8), rng)]
    guesses = apparent_units([fit.model for fit in closest], space.many.X, columns) if closest else []
    guesses = [units for units in guesses if space.lattice(columns, units).target is not None]
    return guesses[int(len(guesses) * rng.random() ** 2)] if guesses else None


def _shelf_size(space: Workspace, columns: tuple[int, ...], units: Units | None) -> int:
    return min(200 + 330 * len(space.lattice(columns, units).free), 1500)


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
