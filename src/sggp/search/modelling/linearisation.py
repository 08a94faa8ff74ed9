"""A fitted formula to first order: how each of its parts moves the residuals."""

from functools import cached_property

import numpy as np

from sggp._core import evaluation
from sggp._core.normal_form import Part, Term, Variable
from sggp._core.trees import Formula, pack
from sggp.search.modelling.parts import is_exact
from sggp.search.modelling.sample import Array, Fit, Sample


class Linearisation:
    """Residuals and derivatives are weighted by the roots of the rows' weights; values are not."""

    def __init__(self, fit: Fit, sample: Sample) -> None:
        self.fit, self.model, self.sample = fit, fit.model, sample
        trees = pack([fit.model.formula])
        self._values, adjoints = evaluation.sensitivities(trees, 0, sample.data)
        self._adjoints = np.where(np.isfinite(adjoints), adjoints, 0.0) * sample.roots
        self.prediction = self._values[-1]
        self.residual = (sample.y - self.prediction) * sample.roots
        self.jacobian = self._adjoints[trees.nodes["fitted"] != 0]

    def value(self, part: Part) -> Array:
        if isinstance(part, Variable):
            return self.sample.X[:, part.column]
        return _sign(part) * self._values[self._places[id(part.formula)]]

    def slope(self, part: Part) -> Array:
        """The derivative of the model by a term or a sum."""
        return _sign(part) * self._adjoints[self._places[id(part.formula)]]

    @cached_property
    def span(self) -> Array:
        """Orthonormal rows that span the directions in which the constants move the model."""
        _, strengths, directions, _ = self._decomposition
        return directions[strengths > 1e-10]

    @cached_property
    def spread(self) -> Array:
        """A square root of the constants' covariance, for residuals of unit variance."""
        axes, strengths, _, lengths = self._decomposition
        return axes / (np.hypot(strengths, 1e-13) * lengths[:, None])

    @cached_property
    def _decomposition(self) -> tuple[Array, Array, Array, Array]:
        peaks = np.abs(self.jacobian).max(axis=1, initial=1e-300)
        lengths = peaks * np.maximum(np.linalg.norm(self.jacobian / peaks[:, None], axis=1), 1.0)
        axes, strengths, directions = np.linalg.svd(self.jacobian / lengths[:, None], full_matrices=False)
        return axes, strengths, directions, lengths

    @cached_property
    def _places(self) -> dict[int, int]:
        nodes: list[int] = []
        _postfix(self.model.formula, nodes)
        return {node: place for place, node in enumerate(nodes)}


def _postfix(formula: Formula, nodes: list[int]) -> None:
    if type(formula[1]) is tuple:
        for argument in formula[1:]:
            _postfix(argument, nodes)
    nodes.append(id(formula))


def _sign(part: Part) -> int:
    return -1 if isinstance(part, Term) and is_exact(part.coefficient) and part.coefficient == -1 else 1
