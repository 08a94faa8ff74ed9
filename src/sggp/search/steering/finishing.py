"""Finishes a search's formulas under all that the user asked for."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from sggp._core.trees import Formula
from sggp.language.rules import LEAVES
from sggp.search.finish import Candidate, finish, front_through
from sggp.search.modelling.setting import Setting
from sggp.search.protocol import Task
from sggp.search.steering.backfitting import Backfitting
from sggp.search.steering.judging import NONE_ALLOWED, Front, allowed, as_fit, candidates, sample_of
from sggp.search.steering.losses import Loss
from sggp.search.steering.naming import with_names
from sggp.search.steering.own_grammar import derived
from sggp.search.steering.reweighting import Reweighting
from sggp.search.steering.seeds import bare_formulas, with_required

_ONE = ("exact", 1.0)


@np.errstate(all="ignore")
def finished(formulas: Sequence[Formula], task: Task, deadline: float) -> tuple[Front, Loss | None]:
    """The front and the choice, and the loss that they were judged by if it is not the squared error."""
    task = replace(task, allows=task.confirms or task.allows)
    formulas = [*formulas, *_usable_guesses(task)]
    if task.grammar is not None:
        formulas = derived(formulas, task)
    if task.loss is None:
        return _least_squares(formulas, task, deadline), None
    return Reweighting(task.loss).finished(formulas, task, deadline, partial(_least_squares, deadline=deadline))


def _least_squares(formulas: list[Formula], task: Task, deadline: float) -> Front:
    if task.template is not None:
        filled = Backfitting(task.template).finished(
            formulas, task, deadline, partial(_least_squares, deadline=deadline)
        )
        return _obeying(candidates([*map(_without_ones, filled)], task), task)
    if task.required and task.grammar is None:
        formulas = [with_required(formula, task) for formula in [*formulas, ("const", float(task.data.y.mean()))]]
        formulas += bare_formulas(task)
    front, choice = finish(formulas, task, deadline)
    in_time = time.monotonic() < deadline
    if (
        in_time
        and task.named
        and task.grammar is None
        and (named := with_names(choice.formula, task)) != choice.formula
    ):
        front, choice = finish([named, *(entry.formula for entry in front)], task, deadline)
    # The last touches to a formula may have taken it past a limit.
    return (front, choice) if all(allowed([c.formula for c in front], task)) else _obeying([choice, *front], task)


def _obeying(found: list[Candidate], task: Task) -> Front:
    """Of those that are allowed. The first is the choice if it is among them."""
    finite = [candidate for candidate in found if candidate.mse < math.inf]
    if not finite:
        raise ValueError("no formula in the template's form was found that is finite on every row")
    kept, sample = list(compress(finite, allowed([c.formula for c in finite], task))), sample_of(task)
    if not kept:
        raise ValueError(NONE_ALLOWED)
    choice = kept[0] if kept[0] is found[0] else min(kept, key=lambda c: sample.score(as_fit(c.formula, c.mse, sample)))
    return front_through(choice, kept, sample.floor * sample.variance), choice


def _usable_guesses(task: Task) -> list[Formula]:
    """Whatever the search made of them, the answer should be no worse."""
    if not task.guesses or task.template is not None or task.grammar is not None:
        return list(task.guesses)
    setting = Setting(task)
    return [guess for guess in task.guesses if not setting.model(guess).needs & setting.forbidden]


def _without_ones(formula: Formula) -> Formula:
    """a*1 as a, and a*(1/b) as a/b, which arise where a part meets the template."""
    if formula[0] in LEAVES:
        return formula
    arguments = [*map(_without_ones, formula[1:])]
    for own, other in (arguments, arguments[::-1]) if formula[0] == "mul" else ():
        if other == _ONE:
            return own
        if other[:2] == ("div", _ONE):
            return ("div", own, other[2])
    return (formula[0], *arguments)
