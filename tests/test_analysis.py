"""The measures of one population, against their definitions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sggp._core import analysis
from sggp._core.evaluation import Data, predict
from sggp._core.trees import pack
from sggp._core.workers import Workers
from sggp.dynamics.measures import Census
from sggp.dynamics.problem import Table
from sggp.dynamics.rows import IMPACT_ROWS, SHUFFLES, Rows
from sggp.dynamics.weights import RuleShapes
from sggp.language.exports import walk
from sggp.language.grammar import Grammar
from sggp.language.names import column_leaf
from sggp.language.parsing import parse
from sggp.search.protocol import State

leaves = st.tuples(st.just("var"), st.integers(0, 2)) | st.tuples(st.just("const"), st.sampled_from([0.5, 2.0]))
formulas = st.recursive(
    leaves,
    lambda inner: st.tuples(st.sampled_from(["add", "mul"]), inner, inner) | st.tuples(st.just("sin"), inner),
    max_leaves=8,
)
populations = st.lists(formulas, min_size=1, max_size=6)


def table(rows, seed):
    X = np.random.default_rng(seed).uniform(1, 3, (rows, 3))
    return Table(X, X[:, 0] * X[:, 1])


def census(members, scaled=True, rows=60):
    trees = pack([parse(member, column_leaf(None)) if isinstance(member, str) else member for member in members])
    state = State(
        generation=0, evaluations=0, population=trees, errors=np.zeros(len(trees)), scaled=scaled, grammar=None
    )
    return Census(state, Rows(table(rows, 0), table(20, 1), seed=0), Workers())


def depth(formula):
    return 1 + max((depth(part) for part in formula[1:] if isinstance(part, tuple)), default=0)


def shape(formula):
    if formula[0] == "const":
        return "const"
    return formula if formula[0] == "var" else (formula[0], *map(shape, formula[1:]))


def correlation(formula, X, y):
    values = predict(pack([formula]), Data(X))[0]
    return np.corrcoef(values, y)[0, 1] ** 2 if np.ptp(values) else 0


def impacts(formula, data, shuffle):
    X, losses = data.X[:, :3], []
    for column in range(3):
        shuffled = X.copy()
        shuffled[:, column] = data.X[:, 3 * shuffle + column]
        assert sorted(shuffled[:, column]) == sorted(X[:, column]) and (shuffled != X).any()
        losses.append(correlation(formula, X, data.y) - correlation(formula, shuffled, data.y))
    return losses


@settings(max_examples=40)
@given(populations)
def test_counts_depths_and_shapes(members):
    trees = pack(members)
    counts = [[list(walk(member)).count(("var", j)) for j in range(3)] for member in members]
    assert analysis.variable_counts(trees, 3).tolist() == counts
    assert analysis.depths(trees).tolist() == list(map(depth, members))
    parts = [shape(part) for member in members for part in walk(member)]
    trees_share, subtrees_share, _ = census(members).diversity()
    assert trees_share == len(set(map(shape, members))) / len(members)
    assert subtrees_share == len(set(parts)) / len(parts)


@settings(max_examples=25)
@given(populations, st.booleans(), st.sampled_from([60, IMPACT_ROWS + 100]))
def test_impacts_are_what_a_shuffle_takes_from_the_correlation(members, scaled, rows):
    measured = census(members, scaled, rows)
    expected = np.mean([impacts(member, measured.rows.shuffled, 1) for member in members], axis=0)
    np.testing.assert_allclose(measured.impacts(), expected, atol=1e-9)


def test_the_best_members_impacts_are_a_mean_over_shuffles():
    measured = census(["x2", "x0*x1", "x0 + x2"])
    best = ("mul", ("var", 0), ("var", 1))
    expected = np.mean([impacts(best, measured.rows.shuffled, 1 + k) for k in range(SHUFFLES)], axis=0)
    np.testing.assert_allclose(measured.best_impacts(), expected, atol=1e-9)
    assert expected[:2].min() > 0.5 and measured.best_impacts()[2] == 0


def test_frequencies_count_repeats_and_no_constants():
    assert census(["x0*x0 + 2.0", "x0 - x2"]).frequencies().tolist() == [0.75, 0, 0.25]
    assert census(["2.0"]).frequencies().tolist() == [0, 0, 0]


def test_quality_is_scaled_only_if_the_search_is():
    members = ["3.0*x0*x1 - 7.0", "log(-x0)"]
    np.testing.assert_allclose([census(members).quality(), census(members).test_quality()], [[1, 0.5]] * 2)
    assert census(members, scaled=False).quality().tolist() == [0, 0]
    test = table(20, 1)
    np.testing.assert_allclose(predict(census(members).best_model(), Data(test.X))[0], test.y)


def test_nothing_is_fitted_to_the_test_rows():
    measured = census(["x0*x1"])
    test = table(20, 1)
    measured.rows.test = Data(test.X, test.y + 1)
    assert measured.test_quality()[0] == pytest.approx(1 - 1 / test.y.var())


def test_of_equal_members_the_shortest_is_best():
    assert census(["x0*x1 + 0.0*x2", "x0*x1", "x0"]).sizes().tolist() == [3, 11 / 3, 7, 2]


@pytest.mark.parametrize(
    ("formula", "idle"),
    [
        ("x0*x1 + sin(x2)", 0),
        ("x0 + (x1 - x1)", 4 / 5),
        ("x0*x1*(x2/x2)", 4 / 7),
        ("x0 + 1e-12*x1", 4 / 5),
        ("x0 + 1e-3*x1", 0),
        ("1e-30*x0 + 1e-30*x1", 0),
        ("x0 + (2.0 + 3.0)", 2 / 5),
        ("min(x0, x1 + 100.0)", 4 / 5),
        ("x0 - x0", 2 / 3),
    ],
)
def test_introns(formula, idle):
    np.testing.assert_allclose(census([formula]).introns(), [idle, idle])


def test_weights_count_each_symbol_where_the_population_uses_it():
    grammar = Grammar.from_bnf("<s> ::= <a> * exp(<a>)\n<a> ::= x0 | x1 | x2 | sin(<b>)\n<b> ::= x0")
    grammar = grammar.bind(["x0", "x1", "x2"])
    trees, _ = grammar.derive(["x1*exp(sin(x0))"])
    assert analysis.derivation_levels(trees).tolist() == [1, 2, 1, 1, 0]
    shapes = RuleShapes(grammar.variables)
    rows = shapes.chances(grammar, trees)
    chances = {list(shapes.numbers)[int(number)]: chance for _, number, chance in rows}
    assert chances == pytest.approx({"<e>*exp(<e>)": 1 / 4, "x0": 3 / 8, "x1": 1 / 8, "x2": 1 / 8, "sin(<e>)": 1 / 8})


def test_a_population_that_is_nowhere_finite_can_be_measured():
    measured = census(["log(-x0)", "sqrt(-x1)"])
    assert not measured.quality().any() and not measured.impacts().any() and not measured.best_impacts().any()
    assert np.isnan(measured.introns()).all()


def test_kernels_refuse_arrays_of_other_sizes():
    trees = pack([("var", 0)])
    with pytest.raises(ValueError, match="as many"):
        analysis.redirected(trees, np.zeros(1, int), np.zeros(2, int), np.zeros(2, int))
    with pytest.raises(ValueError, match="as many"):
        analysis.with_scaling(trees, np.ones(2), np.ones(2))
    with pytest.raises(ValueError, match="nodes by"):
        analysis.effective_size(trees, 0, np.ones((2, 5)), np.ones((2, 5)), 0)
