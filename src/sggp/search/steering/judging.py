"""What the plans share in comparing whole formulas."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from sggp._core import evaluation
from sggp._core.trees import Formula, pack
from sggp.language.rules import length
from sggp.search.finish import Candidate
from sggp.search.modelling.sample import Fit, Sample, some_rows
from sggp.search.modelling.setting import Setting
from sggp.search.protocol import Task
from sggp.search.steering.phases import Judged

Front = tuple[list[Candidate], Candidate]  # and the choice

NONE_ALLOWED = "no formula that meets the constraints was found; loosen them or search for longer"

_ROWS = 2000


def sample_of(task: Task) -> Sample:
    return Sample.of(Setting(task), task.data, some_rows(len(task.data.y), _ROWS, np.random.default_rng(0)))


def as_fit(formula: Formula, mse: float, sample: Sample) -> Fit:
    """Priced even if it has an operator that the search may not use, as a template's fixed part may."""
    setting, model = sample.setting, sample.setting.model(formula)
    cost = model.cost + (setting.unit_price(model) if setting.has_units else 0)
    return Fit(model, max(mse / sample.variance, sample.floor), cost)


def allowed(formulas: Sequence[Formula], task: Task) -> list[bool]:
    return [True] * len(formulas) if task.allows is None else list(task.allows(formulas))


def candidates(formulas: Sequence[Formula], task: Task) -> list[Candidate]:
    errors = evaluation.score(pack(formulas), task.data, task.workers).mse.tolist()
    return [Candidate(formula, length(formula), mse) for formula, mse in zip(formulas, errors, strict=True)]


def shortlist(entries: Sequence[Judged], task: Task) -> list[Judged]:
    """The best few, and those that no shorter one beats, with the best first. Any that is allowed outranks the rest."""
    entries = list({round(entry.score, 6): entry for entry in entries if entry.score < np.inf}.values())
    obeying = list(compress(entries, allowed([entry.formula for entry in entries], task)))
    ranked = sorted(obeying or [entry._replace(exact=False) for entry in entries], key=lambda entry: entry.score)
    kept = ranked[:6]
    for entry in ranked[6:]:
        if length(entry.formula) < min(length(other.formula) for other in kept):
            kept.append(entry)
    return kept
