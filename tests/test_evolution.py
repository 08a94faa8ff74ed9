"""Selection, `GA` and `ALPS`."""

import pickle
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

from sggp import ALPS, GA, Grammar
from sggp._core.evaluation import Data, predict, score
from sggp._core.ranking import ranks
from sggp._core.repeats import fingerprints
from sggp._core.trees import Op, pack
from sggp._core.workers import Cancelled, Workers
from sggp.language.units import UnitSystem
from sggp.reference import ranking
from sggp.reference.variation import derivation
from sggp.search import selection
from sggp.search.loop import generations
from sggp.search.protocol import Task

X = np.random.default_rng(0).uniform(1, 5, (40, 4))
LAW = X[:, 0] * X[:, 1] + 3 / X[:, 2]
NOISY = LAW + np.random.default_rng(1).normal(0, 0.5, len(X))
EXACT = ("add", ("mul", ("var", 0), ("var", 1)), ("div", ("const", 1.0), ("var", 2)))
SMALL = {
    "GA": GA(population_size=30),
    "ALPS": ALPS(population_size=12, age_gap=2),
    "published GA": GA.published("W1", population_size=30),
    "published ALPS": ALPS.published("W1", population_size=12, age_gap=2),
}
each_search = pytest.mark.parametrize("search", SMALL.values(), ids=SMALL)


def run(search, count, task=None, seed=0):
    """The first population and `count` more."""
    return list(islice(generations(search, task or Task(Data(X, NOISY)), np.random.default_rng(seed)), count + 1))


def assert_distribution(draws, probabilities):
    counts, possible = np.bincount(draws, minlength=len(probabilities)), probabilities > 0
    assert not counts[~possible].any()
    assert chisquare(counts[possible], len(draws) * probabilities[possible]).pvalue > 1e-6


@settings(max_examples=15)
@given(order=st.permutations(range(8)), strength=st.integers(1, 4))
def test_selection_has_the_stated_distributions(order, strength):
    places, rng, m = np.array(order), np.random.default_rng(0), len(order)
    costs = places**2 / 100
    margins = costs.max() - costs
    assert_distribution(selection.proportional(costs, 40_000, rng), margins / margins.sum())
    wins = ((m - places) ** strength - (m - places - 1) ** strength) / m**strength
    assert_distribution(selection.tournament(costs, 40_000, rng, strength), wins)
    shares = ((places + 2) ** (1 / strength) - (places + 1) ** (1 / strength)) / (m ** (1 / strength) - 1)
    assert_distribution(selection.generalized_rank(costs, 40_000, rng, strength), np.where(places < m - 1, shares, 0))


@pytest.mark.parametrize(
    ("costs", "chosen"),
    [([1, 1, 1], {0, 1, 2}), ([1, np.inf, 1], {0, 2}), ([np.inf] * 2, {0, 1}), ([0, 1e308, 1, np.inf], {0, 2})],
)
def test_proportional_selection_copes_with_ties_and_infinities(costs, chosen):
    assert set(selection.proportional(np.array(costs, float), 200, np.random.default_rng(0))) == chosen


@pytest.mark.parametrize("search", [GA(), ALPS()], ids=["GA", "ALPS"])
@pytest.mark.parametrize("scale", [1e-30, 1.0])
def test_the_defaults_find_a_law_and_stop(search, scale):
    last = run(search, 150, Task(Data(X, LAW * scale)))[-1]
    assert last.done and last.errors.min() < 1e-20


@each_search
def test_errors_are_one_minus_the_squared_correlation(search):
    state = run(search, 4)[-1]
    informative = np.flatnonzero(state.errors < 0.99)
    values = predict(state.population.take(informative), Data(X))
    values /= np.abs(values).max(axis=1, keepdims=True)
    resolved = values.std(axis=1) > 1e-8  # the correlation of a nearly constant tree is lost in rounding
    informative, values = informative[resolved], values[resolved]
    assert len(informative) > 5
    assert 1 - state.errors[informative] == pytest.approx(np.corrcoef(NOISY, values)[0, 1:] ** 2, abs=1e-6)


@each_search
def test_a_seed_fixes_the_run_on_any_number_of_threads(search):
    search = replace(search, population_size=150)
    one, three = (run(search, 3, Task(Data(X, NOISY), workers=Workers(threads)))[-1] for threads in (1, 3))
    assert np.array_equal(one.population.nodes, three.population.nodes) and np.array_equal(one.errors, three.errors)


@each_search
def test_a_state_outlives_a_cancelled_step_and_a_pickle(search):
    state, task = run(search, 3)[-1], Task(Data(X, NOISY))
    copy = pickle.loads(pickle.dumps(state))
    with pytest.raises(Cancelled):
        search.step(state, replace(task, workers=Workers(deadline=0)), np.random.default_rng(0))
    first, again, resumed = (search.step(start, task, np.random.default_rng(0)) for start in (state, state, copy))
    assert np.array_equal(first.errors, again.errors) and np.array_equal(first.errors, resumed.errors)


@dataclass
class CountingTask(Task):
    scored: int = 0

    def evaluate(self, trees, scorer):
        self.scored += len(trees)
        return super().evaluate(trees, scorer)


@each_search
def test_changed_rows_leave_no_stale_error_and_every_evaluation_is_counted(search):
    task, rng = CountingTask(Data(X, LAW), changing=True), np.random.default_rng(0)
    state = run(search, 5, task)[-1]
    task.data = Data(X, X[:, 3] ** 2)
    state = search.step(state, task, rng)
    assert state.errors == pytest.approx(score(state.population, task.data, scaled=True).mse / task.data.y.var())
    assert state.evaluations == task.scored


@each_search
def test_elites_keep_the_best_error(search):
    states = run(replace(search, scaling="fit"), 12)
    assert all(later.errors.min() <= earlier.errors.min() * (1 + 1e-6) for earlier, later in pairwise(states))


def test_children_inherit_fitted_constants():
    search = GA.published("W1", crossover_probability=0, mutation_probability=0, iterations=1, scaling="none")
    task = Task(Data(X, np.exp(0.7 * X[:, 0])), Grammar.from_bnf("<e> ::= exp(<const> * x0)").bind(["x0"]))
    states = run(replace(search, population_size=4, constant_range=(0.1, 0.2)), 30, task)
    assert states[0].errors.min() > 1e-9 and states[-1].errors.max() < 1e-18


@each_search
def test_admitted_trees_are_fitted_and_displace_worse_ones(search):
    grammar = Grammar.from_operators(["add", "mul", "div"], 4)
    task, (trees, _) = Task(Data(X, LAW), grammar), grammar.derive([EXACT])
    given_nodes, state = trees.nodes.copy(), search.start(task, np.random.default_rng(0), trees)
    assert state.errors.min() < 1e-12
    assert (len(state.population), state.evaluations) == (search.population_size, search.population_size + 1)
    assert np.array_equal(trees.nodes, given_nodes)
    assert search.admit(state, trees.take(slice(0)), task).evaluations == state.evaluations
    with pytest.raises(ValueError, match="grammar.derive"):
        search.admit(state, pack([EXACT]), task)


def test_a_reweighted_grammar_steers_the_next_step():
    search, grammar = ALPS(age_gap=1), Grammar.from_operators(["add", "mul"], 4)
    task = Task(Data(X, NOISY), grammar)
    products, _ = grammar.derive([("mul", ("mul", ("var", 0), ("var", 1)), ("var", 2))])
    for _ in range(30):
        grammar = grammar.reinforced(products, 0.5)
    state = search.step(replace(run(search, 0, task)[0], grammar=grammar), task, np.random.default_rng(0))
    operators = state.population.take(np.flatnonzero(state.layers == 0)).nodes["op"]
    assert np.sum(operators == Op.MUL) > 2 * np.sum(operators == Op.ADD)


def test_distinct_keeps_the_population_varied():
    varied, plain = (run(GA(population_size=50, distinct=flag), 30)[-1].population for flag in (True, False))
    assert len(set(fingerprints(varied))) == 50 > len(set(fingerprints(plain)))


@given(seed=st.integers(0, 2**32), count=st.integers(0, 40), pareto=st.booleans(), distinct=st.booleans())
def test_ranks_agree_with_their_twin(seed, count, pareto, distinct):
    rng = np.random.default_rng(seed)
    errors = rng.choice([0, 1e-30, 1e-25, np.inf, *rng.random(25)], count)
    members = errors, rng.integers(1, 12, count), rng.integers(60, size=count, dtype=np.uint64)
    options = {"pareto": pareto, "distinct": distinct}
    assert ranks(*members, 1e-22, **options).tolist() == ranking.ranks(*members, 1e-22, **options)


def test_an_exact_fit_is_pruned_before_the_search_stops():
    grammar = Grammar.from_operators(["add", "sub", "mul", "div"], 4)
    task, rng, search = Task(Data(X, LAW), grammar), np.random.default_rng(0), GA()
    padded, _ = grammar.derive([("add", ("mul", ("const", 2.0), EXACT), ("sub", ("var", 3), ("var", 3)))])
    state = search.start(task, rng, padded)
    assert state.exact_length == 13
    while not state.done:
        state = search.step(state, task, rng)
    assert state.exact_length == 7


def test_pareto_ranking_keeps_short_trees_beside_accurate_ones():
    lean, free = (run(GA(population_size=50, pareto=flag), 30)[-1] for flag in (True, False))
    assert lean.population.sizes.min() == 1 and lean.errors.min() < 0.05
    assert lean.population.sizes.mean() < 0.7 * free.population.sizes.mean()


@pytest.mark.parametrize(
    ("search", "consistent"),
    [
        (GA(population_size=50, constants=False), True),
        (ALPS(population_size=20, age_gap=3, constants=False), True),
        (GA.published("CFG-GP", population_size=50), True),
        (GA.published("GP", population_size=50), False),
    ],
)
def test_formulas_keep_their_units(search, consistent):
    units = UnitSystem({"F": "N", "K": "N/m", "C": "N*s/m", "t": "s"}, "m", unit_constants=False)
    F, K, C, t = X.T
    state = run(search, 8, Task(Data(X, F / K * (1 - np.exp(-K * t / C))), dimensions=units.dimensions))[-1]
    for index in range(len(state.population)):
        derivation(state.population, index, state.grammar.rules)
    mass, length, time = 2.0, 4.0, 0.25  # new base units; powers of two add no rounding
    rescaled = X * [mass * length / time**2, mass / time**2, mass / time, time]
    before, after = (predict(state.population, Data(rows)) for rows in (X, rescaled))
    assert np.allclose(after, before * length, equal_nan=True) == consistent


@pytest.mark.parametrize(
    ("ageing", "multipliers"),
    [
        ("linear", [1, 2, 3, 4, 5, 6]),
        ("fibonacci", [1, 2, 3, 5, 8, 13]),
        ("polynomial", [1, 2, 4, 9, 16, 25]),
        ("exponential", [1, 2, 4, 8, 16, 32]),
    ],
)
def test_age_limits(ageing, multipliers):
    assert [ALPS(age_gap=20, ageing=ageing).age_limit(layer) / 20 for layer in range(6)] == multipliers


@settings(max_examples=25)
@given(
    st.builds(
        ALPS,
        population_size=st.integers(3, 8),
        elites=st.integers(0, 2),
        plus_selection=st.booleans(),
        distinct=st.booleans(),
        selection=st.sampled_from(["proportional", "tournament", "rank"]),
        max_layers=st.integers(2, 5),
        age_gap=st.integers(1, 4),
        ageing=st.sampled_from(["linear", "fibonacci", "polynomial", "exponential"]),
        age_inheritance=st.sampled_from([0, 0.5, 1]),
        mating_range=st.integers(0, 2),
        iterations=st.just(0),
    )
)
def test_layers_open_on_time_and_shelter_the_young(search):
    limits = np.array([*map(search.age_limit, range(search.max_layers - 1)), np.inf])
    for state in run(search, 20):
        assert state.open_layers == 1 + np.sum(limits <= state.generation)
        assert len(state.population) == len(state.errors) == len(state.ages) == len(state.layers)
        assert np.bincount(state.layers).max() <= search.population_size and state.layers.max() < state.open_layers
        assert np.all(state.ages <= limits[state.layers]) and state.ages.max() <= state.generation
        assert state.ages[state.layers == 0].tolist() == [state.generation % search.age_gap] * search.population_size


@pytest.mark.parametrize(("inheritance", "mixed_age"), [(1, 10), (0.25, 4), (0, 2)])
def test_a_childs_age_lies_between_its_parents(inheritance, mixed_age):
    search, task = ALPS.published("W1", age_inheritance=inheritance, iterations=0), Task(Data(X, NOISY))
    state = replace(run(search, 0)[0], ages=np.tile([2.0, 10.0], 50))
    assert set(search.step(state, task, np.random.default_rng(0)).ages - 1) == {2, mixed_age, 10}


@pytest.mark.parametrize(("mating_range", "reached"), [(0, {1}), (1, {1, 2}), (2, {1, 2, 3})])
def test_material_rises_through_the_mating_pools_and_never_sinks(mating_range, reached):
    search = ALPS.published("W1", population_size=10, age_gap=5, mating_range=mating_range, iterations=0)
    grammar = Grammar.from_operators(["add", "mul", "div"], 4)
    task = Task(Data(X, X[:, 0] * X[:, 1] + np.pi / X[:, 2]), grammar)
    law, _ = grammar.derive([(*EXACT[:2], ("div", ("const", np.pi), ("var", 2)))])
    state = search.step(search.admit(run(search, 21, task)[-1], law, task, 1), task, np.random.default_rng(0))
    assert set(state.layers[state.errors < 1e-14]) == reached
    with pytest.raises(ValueError, match="layer=4 is not open"):
        search.admit(state, law, task, layer=4)


def test_published_alps_spends_the_papers_evaluations():
    """The paper reports 1.6 million for F2's 2,000 generations, with layers of 100."""
    search = ALPS.published("F2", population_size=2, iterations=0, max_length=3)
    *_, last = generations(search, Task(Data(X[:5], NOISY[:5])), np.random.default_rng(0))
    assert (last.generation, last.open_layers, last.evaluations * 50) == (2000, 10, 1_599_000)


def test_presets_follow_the_tables_and_take_overrides():
    fast = GA.published("W2", speed=3, mutation_probability=0.0)
    assert (fast.population_size, fast.tournament_size, fast.max_length, fast.mutation_probability) == (67, 3, 48, 0)
    assert GA.published("W1").selection == "proportional"
    assert ALPS.published("F1", speed=2).max_generations == 750
    last = run(GA.published("GP", population_size=10, max_evaluations=50), 99)[-1]
    assert last.done and last.evaluations == 50 and not last.scaled


@pytest.mark.parametrize("y", [np.zeros(40), np.full(40, 7.1)])
def test_a_constant_target_is_fitted_exactly(y):
    assert run(GA(population_size=20), 30, Task(Data(X, y)))[-1].done


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: GA(population_size=1), "GA's population_size must be a whole number of at least 2, not 1"),
        (lambda: GA(population_size=50.0), "whole number"),
        (lambda: GA(population_size=10**9), r"population_size \* max_length must be at most"),
        (lambda: GA(population_size=5, elites=5), "elites must be a whole number from 0 to 4"),
        (lambda: GA(mutation_probability=15), "from 0 to 1, not 15"),
        (lambda: GA(tolerance=float("nan")), "tolerance"),
        (lambda: GA(selection="turnament"), "did you mean 'tournament'"),
        (lambda: GA(mutations=["shake_leave"]), "did you mean 'shake_leaf'"),
        (lambda: GA(mutations="shake_leaf"), "mutations must list"),
        (lambda: GA(operators=["+", "sine"]), "did you mean 'sin'"),
        (lambda: GA(constants=[1, "pi"]), "constants must be"),
        (lambda: GA(constant_range=(2, -2)), "constant_range"),
        (lambda: GA(distinct="no"), "True or False"),
        (lambda: GA(max_length=10**6), "from 1 to 2,000"),
        (lambda: ALPS(ageing="poly"), "ALPS's ageing cannot be 'poly'"),
        (lambda: ALPS(age_gap=0), "age_gap"),
        (lambda: ALPS.published("GP"), "choose from 'W1'"),
        (lambda: GA.published("w1"), "did you mean 'W1'"),
        (lambda: GA.published("W1", speed=4), "speed must be 1, 2 or 3"),
        (lambda: GA.published("GP", speed=2), "one speed"),
        (lambda: GA.published("W1", mutation_rate=0), "mutation_rate"),
    ],
)
def test_bad_settings_are_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
