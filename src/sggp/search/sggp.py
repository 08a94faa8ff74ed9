"""Stochastic-grammar GP (Ratle & Sebag): each generation is drawn from a grammar whose weights learn."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from sggp._core import evaluation, weights
from sggp._core.evaluation import Data
from sggp._core.repeats import fingerprints
from sggp._core.sampling import MAX_DEPTH, MAX_SIZE
from sggp._core.trees import Trees, concatenate
from sggp._core.variation import vary
from sggp.language.grammar import Grammar
from sggp.search.fitness import exact_error, relative_errors
from sggp.search.grammars import task_grammar
from sggp.search.protocol import State, Task
from sggp.search.settings import check_choice, check_count, check_flag, check_number, label

_PUBLISHED: dict[str, Any] = {
    "population_size": 500,
    "max_generations": 3999,  # after the first, which makes 2,000,000 evaluations
    "best_count": 2,
    "worst_count": 2,
    "learning_rate": 0.001,
    "mutation_probability": 0.001,
    "mutation_amplitude": 0.01,
    "max_depth": 6,
    "max_size": 1000,  # never met at the depths that the paper studies
    "learning": "multiplicative",
    "redrawn_share": 0.0,
    "patience": None,
    "iterations": 0,
    "scaled": False,
    "published_grammar": True,
    "stop_when_exact": False,
}
_PUBLISHED_OPERATORS = ("add", "mul", "pdiv", "exp")
_PUBLISHED_CONSTANTS = (1.0, -1.0)

_LEAF_SHARE = 0.5
_REDRAWS = ("replace_branch", "insert_node", "change_node", "delete_node")
_REDRAWN_NODES = 9
_NODE_PRICE = 0.003  # each node counts as this much of the logarithm of the error
_PROGRESS = 0.02  # the fall in that cost which counts as progress
_SHORTENING = 3  # generations in which an exact formula must get shorter, or the search ends
_FIT_TOLERANCE = 1e-2


@dataclass(frozen=True, kw_only=True)
class SGGPState(State):
    """Its `grammar` is the one learned in the best attempt so far; only `patience` makes more than one."""

    first: Grammar  # where each attempt starts
    current: Grammar  # what the next generation is drawn from
    elite: Trees  # the best of this attempt
    elite_errors: NDArray[np.float64]
    stalled: int = 0  # generations since this attempt's cost fell to `mark`
    mark: float = np.inf
    record: float = np.inf  # the lowest cost of any attempt


@dataclass(frozen=True, kw_only=True)
class SGGP:
    """Stochastic-grammar genetic programming. `SGGP.published()` has the paper's settings.

    Parameters
    ----------
    population_size, max_generations, max_depth : int
        The paper's P, G and Dmax. Generations are counted after the first, and depth in derivations.
    best_count, worst_count : int
        Nb and Nw: how many of the best and of the worst formulas the weights learn from.
    learning_rate, mutation_probability, mutation_amplitude : float
        The paper's epsilon, pm and epsilon-m.
    vectorial : bool
        Whether each level of a derivation has weights of its own.
    learning : {"frequency", "multiplicative"}
        Move the probabilities towards the rules' frequencies in the best formulas so far; or, as in the paper,
        multiply a weight by 1 + learning_rate for each of the generation's best that carries its rule.
    max_size : int
        The most nodes in a formula.
    redrawn_share : float
        Under "frequency", the share of draws that keep one of the best formulas and draw only a part of it anew.
    patience : int or None
        Generations without progress after which the weights start again, unless the rows change.
    iterations : int
        Levenberg-Marquardt steps on each formula's constants.
    scaled : bool
        Whether formulas are scored after linear scaling, where the target's unit allows an offset.
    published_grammar : bool
        Whether a task without a grammar gets the paper's.
    stop_when_exact : bool
        Whether an exact fit ends the search, once it has stopped getting shorter.
    """

    population_size: int = 200
    max_generations: int | None = None
    best_count: int = 20
    worst_count: int = 0
    learning_rate: float = 0.2
    mutation_probability: float = 0.0
    mutation_amplitude: float = 0.01
    max_depth: int = 9
    vectorial: bool = True
    learning: Literal["frequency", "multiplicative"] = "frequency"
    max_size: int = 40
    redrawn_share: float = 0.5
    patience: int | None = 10
    iterations: int = 10
    scaled: bool = True
    published_grammar: bool = False
    stop_when_exact: bool = True

    def __post_init__(self) -> None:
        check_count(self, "population_size", 1, 1_000_000)
        check_count(self, "max_generations", 0, optional=True)
        check_count(self, "best_count", 0)
        check_count(self, "worst_count", 0)
        if self.best_count + self.worst_count > self.population_size:
            raise ValueError(
                f"{label(self, 'population_size')}, {self.population_size}, must be at least best_count + worst_count, "
                f"{self.best_count} + {self.worst_count}"
            )
        check_choice(self, "learning", ("frequency", "multiplicative"))
        check_number(self, "learning_rate", 0, 1 if self.learning == "frequency" else np.inf)
        check_number(self, "mutation_probability", 0, 1)
        check_number(self, "mutation_amplitude", 0)
        check_count(self, "max_depth", 1, MAX_DEPTH)
        check_count(self, "max_size", 1, MAX_SIZE)
        check_number(self, "redrawn_share", 0, 1)
        check_count(self, "patience", 1, optional=True)
        check_count(self, "iterations", 0, 10_000)
        for name in ("vectorial", "scaled", "published_grammar", "stop_when_exact"):
            check_flag(self, name)

    @classmethod
    def published(cls, vectorial: bool = True, **overrides: Any) -> Self:
        """The paper's Table 3, its grammar and its budget of 2,000,000 evaluations."""
        return cls(vectorial=vectorial, **_PUBLISHED | overrides)

    def start(self, task: Task, rng: np.random.Generator) -> SGGPState:
        grammar = self._grammar(task)
        nothing, no_errors = grammar.sample(0, rng, max_depth=self.max_depth, max_size=self.max_size), np.empty(0)
        units = task.dimensions
        offset_allowed = units is None or units.unit_constants or not any(units.target or ())
        before = SGGPState(
            generation=-1,
            evaluations=0,
            population=nothing,
            errors=no_errors,
            scaled=self.scaled and offset_allowed,
            grammar=grammar,
            first=grammar,
            current=grammar,
            elite=nothing,
            elite_errors=no_errors,
        )
        return self.step(before, task, rng)

    def step(self, state: SGGPState, task: Task, rng: np.random.Generator) -> SGGPState:
        if self.patience is not None and not task.changing and state.stalled >= self.patience:
            nothing = state.elite.take(slice(0))
            state = replace(state, current=state.first, elite=nothing, elite_errors=np.empty(0), stalled=0, mark=np.inf)
        trees = self._draw(state, task, rng)
        if task.changing and len(state.elite):
            trees = concatenate([state.elite, trees])
        errors, evaluations = self._errors(trees, task, state.scaled), len(trees)
        if not task.changing and len(state.elite):
            trees, errors = concatenate([state.elite, trees]), np.concatenate([state.elite_errors, errors])

        floor, keeps_elite = exact_error(task.data), self.learning == "frequency"
        misfits = np.log(np.maximum(errors, floor))
        costs = misfits + _NODE_PRICE * trees.sizes if keeps_elite else misfits
        # The draws are independent, so their order breaks ties at random.
        ranking = np.argsort(costs, kind="stable")
        elite = self._elite(ranking, misfits) if keeps_elite else ranking[:0]
        current = self._learn(state.current, trees, ranking, elite, task, rng)

        cost, exact = float(costs[ranking[0]]), bool(errors[ranking[0]] <= floor)
        stalled = 0 if cost < state.mark - (0 if exact else _PROGRESS) else state.stalled + 1
        # An exact formula may hold parts that these rows do not show, so it first gets the chance to lose them.
        settled = exact and (not keeps_elite or stalled >= min(_SHORTENING, self.patience or _SHORTENING))
        restarts = self.patience is not None and not task.changing
        return SGGPState(
            generation=state.generation + 1,
            evaluations=state.evaluations + evaluations,
            population=trees,
            errors=errors,
            scaled=state.scaled,
            grammar=current if cost <= state.record or not restarts else state.grammar,
            done=(settled and self.stop_when_exact and not task.changing)
            or state.generation + 1 == self.max_generations,
            first=state.first,
            current=current,
            elite=trees.take(elite) if keeps_elite else state.elite,
            elite_errors=errors[elite],
            stalled=stalled,
            mark=state.mark if stalled else cost,
            record=min(cost, state.record),
        )

    def admit(self, state: SGGPState, trees: Trees, task: Task) -> SGGPState:
        """Evaluate `trees`, which derive from the state's grammar, and let them join the population and the elite."""
        trees = trees.copy()
        errors, joined = self._errors(trees, task, state.scaled), concatenate([state.population, trees])
        errors = np.concatenate([state.errors, errors])
        state = replace(state, evaluations=state.evaluations + len(trees), population=joined, errors=errors)
        if self.learning != "frequency":
            return state
        misfits = np.log(np.maximum(errors, exact_error(task.data)))
        elite = self._elite(np.argsort(misfits + _NODE_PRICE * joined.sizes, kind="stable"), misfits)
        return replace(state, elite=joined.take(elite), elite_errors=errors[elite])

    def _grammar(self, task: Task) -> Grammar:
        if self.published_grammar:
            grammar = task_grammar(task, operators=_PUBLISHED_OPERATORS, constants=_PUBLISHED_CONSTANTS, published=True)
        else:
            grammar = task_grammar(task, leaf_share=_LEAF_SHARE)
        if not self.vectorial:
            return grammar if len(grammar.weights) == 1 else grammar.with_weights(grammar.probabilities.mean(axis=0))
        return grammar.with_weights(grammar.weights.take(np.arange(self.max_depth), axis=0, mode="clip"))

    def _draw(self, state: SGGPState, task: Task, rng: np.random.Generator) -> Trees:
        count = max(self.population_size - len(state.elite), 1)
        partly = round(count * self.redrawn_share) if len(state.elite) else 0
        whole = state.current.sample(
            count - partly, rng, max_depth=self.max_depth, max_size=self.max_size, workers=task.workers
        )
        if not partly:
            return whole
        # The elite is in order of merit, and the better of two draws is taken.
        sources = rng.integers(len(state.elite), size=(partly, 2))
        sources.sort()
        everyone = np.ones(partly, bool)
        redrawn = vary(
            state.current.tables,
            state.elite,
            sources,
            ~everyone,
            everyone,
            int(rng.integers(1 << 63)),
            task.workers,
            mutations=_REDRAWS,
            max_length=self.max_size,
            max_depth=self.max_depth,
            branch_length=_REDRAWN_NODES,
            avoid=fingerprints(state.elite),
        )
        return concatenate([whole, redrawn])

    def _errors(self, trees: Trees, task: Task, scaled: bool) -> NDArray[np.float64]:
        def scorer(trees: Trees, data: Data) -> NDArray[np.float64]:
            if self.iterations:
                scores = evaluation.fit_constants(
                    trees, data, task.workers, iterations=self.iterations, scaled=scaled, tolerance=_FIT_TOLERANCE
                )
            else:
                scores = evaluation.score(trees, data, task.workers, scaled=scaled)
            return relative_errors(scores.mse, data)

        return task.enforced(trees, task.evaluate(trees, scorer), scaled)

    def _elite(self, ranking: NDArray[np.intp], misfits: NDArray[np.float64]) -> NDArray[np.intp]:
        """The best finite formulas, of which those with much the same error count once."""
        ranking = ranking[np.isfinite(misfits[ranking])]
        _, firsts = np.unique(np.round(misfits[ranking], 3), return_index=True)
        return ranking[np.sort(firsts)[: self.best_count]]

    def _learn(
        self,
        grammar: Grammar,
        trees: Trees,
        ranking: NDArray[np.intp],
        elite: NDArray[np.intp],
        task: Task,
        rng: np.random.Generator,
    ) -> Grammar:
        best, worst = ranking[: self.best_count], ranking[len(ranking) - self.worst_count :]
        if self.learning == "frequency":
            grammar, best = (
                grammar.reinforced(trees.take(elite), self.learning_rate),
                best[:0],
            )
            if not self.worst_count and not self.mutation_probability:
                return grammar
        tables = weights.updated(
            grammar.tables,
            trees.take(np.concatenate([best, worst])),
            len(best),
            int(rng.integers(1 << 63)),
            rate=self.learning_rate,
            mutation_probability=self.mutation_probability,
            mutation_amplitude=self.mutation_amplitude,
            workers=task.workers,
        )
        return grammar.with_tables(tables)
