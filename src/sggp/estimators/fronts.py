"""Turns what a search found into the entries that the user sees."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sggp._core import evaluation
from sggp.estimators.experiments import Trial
from sggp.estimators.model import Entry, common_form
from sggp.estimators.uncertainty import Fitted, assess, reduced_chi2
from sggp.language.expression import Expression, packed
from sggp.language.observations import Observations, Rows
from sggp.search.discovery import Discovery

# Standard errors need the spread of the rows, and not every row.
_ROWS_FOR_CHOICE, _ROWS_FOR_OTHERS = 10_000, 2000


def single_front(found: Discovery, observations: Observations) -> tuple[list[Entry], int]:
    """The front, and the position of the choice in it."""
    given = observations.given
    candidates = [found.chosen, *(candidate for candidate in found.front if candidate is not found.chosen)]
    expressions = [observations.expression(candidate.formula, candidate.complexity) for candidate in candidates]
    errors = [candidate.mse for candidate in candidates]
    if observations.converted:  # the formulas were rewritten, and so round in another way
        errors = evaluation.score(packed(expressions), evaluation.Data(*given)).mse.tolist()
    samples = given.thinned(_ROWS_FOR_CHOICE), given.thinned(_ROWS_FOR_OTHERS)
    entries: list[Entry] = []
    for expression, mse in zip(expressions, errors, strict=True):
        observations.mark_ranges(expression)
        fit = assess(expression, given, samples[bool(entries)], mse, observations.absolute)
        entries.append(_entry(expression, (fit,), mse, observations))
    return _undominated(entries)


def joint_front(
    trials: Sequence[Trial], observations: Observations, groups: Sequence[NDArray[np.intp]]
) -> tuple[list[Entry], int]:
    """Likewise, for forms that were fitted to each experiment. The first of them is the choice."""
    batches: list[Rows] = [observations.given.take(rows) for rows in groups]
    samples = [rows.thinned(_ROWS_FOR_OTHERS) for rows in batches]
    shares = [len(rows.y) if rows.weights is None else rows.weights.sum() for rows in batches]
    entries = []
    for trial in trials:
        shown, fits = trial.form.expression, []
        observations.mark_ranges(shown)
        for values, mse, rows, sample in zip(trial.values, trial.errors.tolist(), batches, samples, strict=True):
            expression = trial.form.with_values(values)
            fits.append(assess(expression, rows, sample, mse, observations.absolute))
        mse = float(np.average(trial.errors, weights=shares))
        entries.append(_entry(common_form(shown), tuple(fits), mse, observations))
    return _undominated(entries)


def _entry(expression: Expression, fits: tuple[Fitted, ...], mse: float, observations: Observations) -> Entry:
    constants, given = sum(fit.uncertainty.root.shape[1] for fit in fits), observations.given
    chi2 = None if given.weights is None else reduced_chi2(given, mse, constants)
    return Entry(expression.complexity, mse, observations.r2(mse), expression, fits, chi2)


def _undominated(entries: list[Entry]) -> tuple[list[Entry], int]:
    """By rising complexity and falling error. The first entry is the choice, and stays whatever would beat it."""
    choice, kept = entries[0], list[Entry]()
    rivals = [
        e
        for e in entries[1:]
        if e.complexity > choice.complexity or e.complexity < choice.complexity and e.mse > choice.mse
    ]
    for entry in sorted([choice, *rivals], key=lambda entry: (entry.complexity, entry.mse)):
        if entry is choice or entry.mse < (kept[-1].mse if kept else np.inf):
            kept.append(entry)
    return kept, [entry is choice for entry in kept].index(True)
