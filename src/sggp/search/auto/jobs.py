"""The steps of the default search that work on normal forms."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sggp._core import algebra
from sggp._core.normal_form import Sum
from sggp._core.trees import Formula
from sggp.search.auto import growth, views
from sggp.search.auto.findings import Findings
from sggp.search.auto.lexicon import Lexicon, Recipe
from sggp.search.auto.pool import Pool
from sggp.search.auto.pursuit import Effort
from sggp.search.auto.term_search import TermSearch
from sggp.search.auto.workspace import Workspace
from sggp.search.modelling.linearisation import Linearisation
from sggp.search.modelling.sample import front
from sggp.search.modelling.tidying import with_tidied


@dataclass(frozen=True)
class Solve:
    """One term search. Its results go to the few rows' pool if `few`, and else to the many rows'."""

    recipe: Recipe
    form: Literal["power_laws", "sum", "ratio", "product"]
    transform: str = "y"
    effort: Effort = Effort()
    few: bool = True
    denoised: bool = False  # aim at a good formula's values in place of the noisy target
    partial: bool = False  # solve for one part of a good formula

    def run(self, findings: Findings, space: Workspace, rng: np.random.Generator) -> None:
        lexicon = space.lexicon(self.recipe, few=True)
        view = self._view(findings, space, lexicon, rng)
        view = view and views.transformed(view, self.transform, space.setting.forbidden)
        if view is not None and view.unit is not None:
            adopt(getattr(TermSearch(view, lexicon, self.effort, rng), self.form)(), findings, space, self.few)

    def _view(
        self, findings: Findings, space: Workspace, lexicon: Lexicon, rng: np.random.Generator
    ) -> views.View | None:
        sample, pool = space.few, findings.hunt if self.few else findings.main
        if not self.few:
            smooth = None
            if self.denoised and findings.best is not None:
                leaders = [fit for fit in pool.members if space.many.score(fit) < findings.score + 25] or [
                    findings.best
                ]
                smooth = sample.predict(
                    [leader.model for leader in sorted(leaders, key=lambda fit: fit.loss)[:8]]
                ).mean(axis=0)
            sample = space.many.take(space.few_rows, y=smooth)
        if not self.partial:
            return views.whole(sample, lexicon.lattice)
        members = [fit for fit in front(pool.members) if fit.model.size > 4]
        if not members:
            return None
        fit = members[int(len(members) * rng.random() ** 1.5)]
        return views.inside(Linearisation(fit, sample), lexicon.lattice, rng)


@dataclass(frozen=True)
class Grow:
    """Improves one member of the episode's own pool if `young`, and else of the lasting one."""

    recipe: Recipe
    few: bool
    young: bool
    thrift: float = 0.0  # how much each nat counts against being chosen
    ceiling: float = math.inf  # the cost above which a formula is seldom chosen

    def run(self, findings: Findings, space: Workspace, rng: np.random.Generator) -> None:
        pool = findings.young if self.young else findings.hunt if self.few else findings.main
        if pool.bands:
            parent = pool.visit(rng, self.thrift, self.ceiling)
            findings.add(
                growth.children(parent, space.lexicon(self.recipe, self.few), rng), space, self.few, self.young
            )


@dataclass(frozen=True)
class Restart:
    """Begins an episode."""

    def run(self, findings: Findings, space: Workspace, rng: np.random.Generator) -> None:
        findings.young = Pool()


@dataclass(frozen=True)
class Guesses:
    formulas: tuple[Formula, ...]

    def run(self, findings: Findings, space: Workspace, rng: np.random.Generator) -> None:
        models = [space.setting.model(formula) for formula in self.formulas]
        for few, sample in ((True, space.few), (False, space.many)):
            findings.add(with_tidied(sample.fit(models), sample, 2), space, few, young=False)


@dataclass(frozen=True)
class Baselines:
    """A constant and a linear fit, which no answer should fall short of."""

    columns: tuple[int, ...]

    def run(self, findings: Findings, space: Workspace, rng: np.random.Generator) -> None:
        many, variables = space.many, space.setting.variables
        centres = many.X[:, self.columns].mean(axis=0)
        columns = many.X[:, self.columns] - centres
        sizes = np.abs(columns).max(axis=0)
        slopes = np.linalg.lstsq(columns / sizes * many.roots[:, None], (many.y - many.mean) * many.roots)[0] / sizes
        terms = [algebra.scale(variables[j], slope) for j, slope in zip(self.columns, slopes.tolist(), strict=True)]
        line = algebra.add([*terms, algebra.constant(float(many.mean - slopes @ centres))])
        adopt([algebra.constant(many.mean), line], findings, space, few=False, young=False)


def adopt(models: list[Sum], findings: Findings, space: Workspace, few: bool, young: bool = True) -> None:
    sample = space.few if few else space.many
    fits = sample.fit(models, keep=8)
    findings.add(with_tidied(fits, sample, 2), space, few, young)
