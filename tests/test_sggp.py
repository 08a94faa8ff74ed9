"""Sampling and weight updates against their twins, and the search that is made of them."""

import pickle
import random
from collections import Counter
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sggp import SGGP, Grammar
from sggp._core import weights
from sggp._core.evaluation import Data, score
from sggp._core.workers import Cancelled, Workers
from sggp.language.units import UnitSystem
from sggp.reference.sampling import Sampler, updated
from sggp.search.loop import generations
from sggp.search.protocol import Task

SMALL = Grammar.from_bnf("<e> ::= <e> + <t> [2] | a*exp(<t>) | b\n<t> ::= sin(<e>) [3] | a*b*b | <t>/<t>")
UPDATE = {"rate": 0.3, "mutation_probability": 0.0, "mutation_amplitude": 0.0}


def vectorial(grammar, levels, seed=0):
    return grammar.with_weights(np.random.default_rng(seed).uniform(0.2, 3, (levels, len(grammar.rules))))


def formulas(trees):
    return [trees.formula(t) for t in range(len(trees))]


def creep(seed=0, **options):
    X = np.random.default_rng(seed).uniform([1, 1, 1, 0], 5, (32, 4))
    force, stiffness, viscosity, seconds = X.T
    dimensions = UnitSystem({"F": "N", "K": "N/m", "C": "N*s/m", "t": "s"}, "m").dimensions
    data = Data(X, force / stiffness * (1 - np.exp(-stiffness * seconds / viscosity)))
    return Task(data, **{"dimensions": dimensions} | options)


def run(search, task, count=None, seed=0):
    return list(islice(generations(search, task, np.random.default_rng(seed), 100_000), count))


@pytest.mark.parametrize(("levels", "max_depth", "max_size"), [(1, 3, 100), (3, 4, 9), (2, 9, 8)])
def test_formulas_are_as_frequent_as_the_twins(levels, max_depth, max_size):
    grammar, limits, count = vectorial(SMALL, levels), {"max_depth": max_depth, "max_size": max_size}, 6000
    core = Counter(formulas(grammar.sample(count, 0, **limits)))
    twin = Counter(f for f, _ in Sampler(grammar.rules).sample(grammar.weights, count, random.Random(0), **limits))
    assert len(core) > 3
    for formula in core | twin:
        assert abs(core[formula] - twin[formula]) < 4.5 * (core[formula] + twin[formula]) ** 0.5


@given(st.integers(1, 12), st.integers(1, 60), st.integers(0, 1000))
def test_limits_hold(max_depth, max_size, seed):
    grammar = vectorial(SMALL, 13, seed)
    trees = grammar.sample(30, seed, max_depth=max_depth, max_size=max_size)
    levels = weights.carried(grammar.tables, trees, False)[1] // len(grammar.rules)
    assert trees.sizes.max() <= max_size and levels.max() < max_depth


def test_a_slot_has_its_own_stream():
    grammar = Grammar.from_operators(None, 3)
    alone = formulas(grammar.sample(300, 5, max_size=10_000))
    assert formulas(grammar.sample(300, 5, max_size=10_000, workers=Workers(3))) == alone
    assert formulas(grammar.sample(60, 5, max_size=10_000)) == alone[:60] and len(set(alone)) > 200


def test_sampling_refuses_what_cannot_be_done():
    with pytest.raises(ValueError, match="no formula within max_size=2"):
        Grammar.from_bnf("<e> ::= a + b").sample(1, max_size=2)
    with pytest.raises(ValueError, match="max_depth must be 1 to 200"):
        SMALL.sample(1, max_depth=10**6)
    with pytest.raises(Cancelled):
        SMALL.sample(10, workers=Workers(deadline=0))
    with pytest.raises(ValueError, match="no derivation of this grammar"):
        SMALL.reinforced(Grammar.from_operators(None, 30).sample(5, 0))


@settings(max_examples=40)
@given(st.integers(1, 4), st.integers(0, 5), st.integers(0, 1000))
def test_the_update_is_the_twins(levels, best, seed):
    grammar, rng = vectorial(SMALL, levels, seed), random.Random(seed)
    drawn = Sampler(grammar.rules).sample(grammar.weights, 5, rng, max_depth=6, max_size=40)
    trees, uses = grammar.derive([formula for formula, _ in drawn])[0], [steps for _, steps in drawn]
    expected = updated(grammar.weights, uses[:best], uses[best:], rng, **UPDATE)
    np.testing.assert_allclose(weights.updated(grammar.tables, trees, best, seed, **UPDATE).weights, expected)


@pytest.mark.parametrize("probability", [0.0, 0.1, 1.0])
def test_mutation_moves_its_share_of_weights_each_way(probability):
    grammar = Grammar.from_operators(None, 2000)
    mutation = {"mutation_probability": probability, "mutation_amplitude": 1.0}
    after = weights.updated(grammar.tables, grammar.sample(0), 0, 1, rate=0.0, **mutation)
    ratios = after.weights / grammar.weights
    shares = [(ratios == ratio).mean() for ratio in (0.5, 1, 2)]
    assert shares == pytest.approx([probability / 2, 1 - probability, probability / 2], abs=0.03)


@pytest.mark.parametrize("rate", [0.5, 1e300])
@pytest.mark.parametrize("best", [0, 1])
def test_weights_cannot_overflow_or_vanish(rate, best):
    grammar = Grammar.from_bnf("<e> ::= <e> + <t> | a | b\n<t> ::= c")
    tables, trees = grammar.tables, grammar.derive(["a + c"])[0]
    for seed in range(2500):
        tables = weights.updated(tables, trees, best, seed, **UPDATE | {"rate": rate})
    learned = grammar.with_tables(tables)
    assert 1e-100 < learned.weights.min() <= learned.weights.max() < 1e100
    assert set(formulas(learned.sample(20, 0, max_depth=1))) == {("var", 0 if best else 1)}


def test_the_published_grammar_and_budget():
    search = SGGP.published()
    first, second = run(search, creep(), 2)
    assert len(first.grammar.symbols) == 125 and first.grammar.weights.shape == (6, 13_843 + 125 + 4 + 2)
    assert (first.first.weights == 1).all() and 0 < abs(np.log(second.grammar.weights)).max() < 0.03
    assert second.population.sizes.mean() == pytest.approx(61.8, abs=1)
    assert second.evaluations / 2 * (search.max_generations + 1) == 2_000_000
    assert [state.done for state in run(SGGP.published(False, max_generations=2), creep())] == [False, False, True]


@pytest.mark.parametrize("seed", range(3))
def test_the_default_finds_the_law(seed):
    task = creep(seed)
    last = run(SGGP(), task, seed=seed)[-1]
    assert last.done and score(last.population, task.data, scaled=True).mse.min() < 1e-20


@pytest.mark.parametrize(
    "search",
    [
        SGGP(vectorial=False),
        SGGP(worst_count=5, mutation_probability=0.01),
        SGGP.published(learning_rate=0.1, population_size=100),
    ],
)
def test_learning_favours_what_fits(search):
    X = np.random.default_rng(0).uniform(1, 2, (20, 6))
    task = Task(Data(X, X[:, 4]), grammar=Grammar.from_bnf("<e> ::= <var> | <e>*<e>"), changing=True)
    frame = run(search, task, 12)[-1].grammar.to_frame()
    assert frame[frame["rule"].str.startswith("x")].groupby("rule")["probability"].mean().idxmax() == "x4"


@pytest.mark.parametrize("search", [SGGP(stop_when_exact=False, patience=2), SGGP.published()])
def test_a_seed_fixes_the_run_on_any_threads_and_a_state_resumes(search):
    one, three = run(search, creep(), 6), run(search, creep(workers=Workers(3)), 6)
    np.testing.assert_array_equal(one[-1].errors, three[-1].errors)
    np.testing.assert_array_equal(one[-1].current.weights, three[-1].current.weights)
    copies = [one[2], pickle.loads(pickle.dumps(three[2]))]
    np.testing.assert_array_equal(*[search.step(state, creep(), np.random.default_rng(1)).errors for state in copies])


def test_changing_rows_are_scored_afresh_and_end_nothing():
    X, rng, search = np.random.default_rng(0).uniform(1, 2, (20, 2)), np.random.default_rng(0), SGGP()
    task = Task(Data(X, X[:, 0]), changing=True)
    state = search.start(task, rng)
    assert state.errors.min() < 1e-22 and not state.done
    task.data = Data(X, X[:, 1])
    state = search.step(state, task, rng)
    expected = score(state.population, task.data, scaled=True).mse / X[:, 1].var()
    np.testing.assert_allclose(state.errors, expected, rtol=1e-6, atol=1e-12)
    assert state.evaluations == 2 * search.population_size


def test_a_generation_without_a_finite_formula_is_survived():
    task = Task(Data(-np.ones((4, 1)), np.arange(4.0)), grammar=Grammar.from_bnf("<e> ::= log(x0)"))
    assert np.isinf(run(SGGP(patience=1), task, 4)[-1].errors).all()


@pytest.mark.parametrize(
    "setting",
    [{"population_size": 3}, {"learning_rate": 2}, {"mutation_probability": -1}, {"max_depth": 0}, {"learning": "x"}],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        SGGP(**setting)
