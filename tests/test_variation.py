"""The tree creator, crossover and the mutations, against the derivations of `sggp.reference`."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

from sggp._core.creation import create
from sggp._core.repeats import fingerprints
from sggp._core.trees import Op, pack
from sggp._core.variation import MUTATIONS, check_derived, vary
from sggp._core.workers import Cancelled, Workers
from sggp.language.grammar import Grammar
from sggp.reference.variation import crossovers, derivation, shape

BNF = """
<model> ::= <term> + <model> | <const> * exp(<inner>) | <term>
<term> ::= <const> * <factor> | <term> / (1 + <factor>**2)
<factor> ::= a | b | sin(<inner>) | <factor> * <factor>
<inner> ::= <const> * a | -<inner> | b - <inner>
"""
GRAMMARS = {
    "binary": lambda: Grammar.from_operators(["add", "sub", "mul", "div"], 3, weighted=True),
    "mixed": lambda: Grammar.from_operators(["add", "mul", "exp", "sin"], 2, constants=[1, 2]),
    "bnf": lambda: Grammar.from_bnf(BNF).bind(["a", "b"]),
    "units": lambda: Grammar.dimensional({"F": "N", "K": "N/m", "C": "N*s/m", "t": "s"}, "m"),
}
seeds = st.integers(0, 2**63)


@cache
def grammar_named(name):
    return GRAMMARS[name]()


def created(grammar, count, seed=0, length=25, depth=10, threads=1):
    return create(
        grammar.tables, count, seed, Workers(threads), max_length=length, max_depth=depth, initial_length=length
    )


def varied(grammar, trees, parents, mutations=(), *, cross=False, seed=0, length=25, depth=10, workers=None, avoid=()):
    flags = np.full(len(parents), cross), np.full(len(parents), bool(mutations))
    limits = {"max_length": length, "max_depth": depth, "branch_length": length}
    return vary(
        grammar.tables,
        trees,
        np.asarray(parents),
        *flags,
        seed,
        workers or Workers(),
        mutations=mutations or MUTATIONS,
        avoid=avoid,
        **limits,
    )


def derivations(grammar, trees):
    return [derivation(trees, index, grammar.rules) for index in range(len(trees))]


def mutants(mutation, count=400):
    """The nodes of each of some trees, before and after the mutation."""
    grammar = grammar_named("binary")
    trees = created(grammar, count, length=15)
    children = varied(grammar, trees, np.arange(count).repeat(2).reshape(-1, 2), [mutation], seed=1)
    return list(zip(*(np.split(part.nodes, part.starts[1:-1]) for part in (trees, children)), strict=True))


@pytest.mark.parametrize("name", GRAMMARS)
@settings(max_examples=12)
@given(seed=seeds, length=st.integers(7, 40), depth=st.integers(3, 9), mutation=st.sampled_from(MUTATIONS))
def test_descendants_derive_from_the_grammar_within_the_limits(name, seed, length, depth, mutation):
    grammar, rng = grammar_named(name), np.random.default_rng(seed)
    trees = created(grammar, 25, seed, length, depth)
    for mutations, cross in ((), True), ([mutation], False), (MUTATIONS, True), (MUTATIONS, False):
        assert all(tree.length <= length and tree.depth <= depth for tree in derivations(grammar, trees))
        parents = rng.integers(25, size=(25, 2))
        trees = varied(grammar, trees, parents, mutations, cross=cross, seed=seed, length=length, depth=depth)
    assert all(tree.length <= length and tree.depth <= depth for tree in derivations(grammar, trees))


@pytest.mark.parametrize("name", GRAMMARS)
def test_children_of_oversized_parents_grow_no_further(name):
    grammar = grammar_named(name)
    trees, parents = created(grammar, 100, length=40), np.random.default_rng(0).integers(100, size=(300, 2))
    old, children = (
        derivations(grammar, trees),
        varied(grammar, trees, parents, MUTATIONS, cross=True, length=9, depth=4),
    )
    for child, first in zip(derivations(grammar, children), parents[:, 0], strict=True):
        assert child.length <= max(9, old[first].length) and child.depth <= max(4, old[first].depth)


def test_lengths_of_new_trees_are_uniform_over_the_odd_numbers():
    counts = np.bincount(created(grammar_named("binary"), 12_000, length=23, depth=9).sizes)
    assert len(counts) == 24 and not counts[::2].any()
    assert chisquare(counts[1::2]).pvalue > 1e-3


def test_a_grammar_with_nothing_inside_the_limits_is_refused():
    with pytest.raises(ValueError, match="no formula within max_length=2"):
        created(grammar_named("bnf"), 5, length=2)


def test_new_trees_and_mutations_follow_the_weights():
    grammar = grammar_named("binary")
    is_product = np.array([rule.template[0] == "mul" for rule in grammar.rules])
    tables = grammar.tables.reweighted(grammar.tables.weights * np.where(is_product, 7.0, 1.0))
    limits = {"max_length": 25, "max_depth": 10}
    leaves, parents, mutated = created(grammar, 1, length=1), np.zeros((2000, 2), int), np.ones(2000, bool)
    grown = [
        vary(tables, leaves, parents, ~mutated, mutated, 0, Workers(), mutations=[name], branch_length=9, **limits)
        for name in ("replace_branch", "insert_node")
    ]
    for trees in (create(tables, 2000, 0, Workers(), initial_length=25, **limits), *grown):
        operators = trees.nodes["op"][trees.nodes["op"] >= Op.ADD]
        assert np.mean(operators == Op.MUL) == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize("name", ["binary", "mixed"])
@pytest.mark.parametrize("seed", range(3))
def test_crossover_has_the_distribution_of_its_twin(name, seed):
    grammar, count = grammar_named(name), 3000
    trees = created(grammar, 20, seed, length=9, depth=4)
    pair = trees.take(np.argsort(trees.sizes)[[-6, -1]])
    expected = crossovers(*derivations(grammar, pair), max_length=9, max_depth=4)
    seen = Counter(derivations(grammar, varied(grammar, pair, [[0, 1]] * count, cross=True, length=9, depth=4)))
    assert seen.keys() <= expected.keys()
    assert chisquare([seen[child] for child in expected], count * np.array([*expected.values()])).pvalue > 1e-3


def test_change_node_changes_the_kind_of_one_node():
    for before, after in mutants("change_node"):
        assert np.array_equal(before["size"], after["size"])
        assert np.count_nonzero(before["op"] != after["op"]) == 1


def test_shakers_move_one_leaf_or_all_and_sometimes_redraw_a_variable():
    assert all(np.count_nonzero(before["value"] != after["value"]) == 1 for before, after in mutants("shake_leaf"))
    before, after = map(np.concatenate, zip(*mutants("shake_tree", 2000), strict=True))
    assert np.array_equal(before["op"], after["op"])
    assert np.array_equal(before["value"] != after["value"], before["size"] == 1)
    variables, moved = before["op"] == Op.VAR, before["column"] != after["column"]
    assert moved[variables].mean() == pytest.approx(0.2 * 2 / 3, abs=0.02)
    assert np.std((after["value"] / before["value"])[variables & ~moved]) == pytest.approx(0.03, rel=0.1)


@pytest.mark.parametrize(
    ("mutation", "signs"),
    [("remove_branch", {-1, 0}), ("replace_branch", {-1, 0, 1}), ("insert_node", {1}), ("delete_node", {-1})],
)
def test_mutations_change_the_length_as_their_names_say(mutation, signs):
    assert {np.sign(len(after) - len(before)) for before, after in mutants(mutation) if len(before) > 1} == signs


def test_known_shapes_are_avoided():
    grammar = grammar_named("binary")
    trees, parents = created(grammar, 50, length=7), np.random.default_rng(0).integers(50, size=(500, 2))
    known = fingerprints(trees)
    plain, avoiding = (varied(grammar, trees, parents, cross=True, avoid=avoid) for avoid in ((), known))
    assert np.isin(fingerprints(avoiding), known).mean() < 0.6 * np.isin(fingerprints(plain), known).mean()


@pytest.mark.parametrize("name", GRAMMARS)
def test_threads_do_not_change_the_trees(name):
    grammar, parents = grammar_named(name), np.random.default_rng(0).integers(3000, size=(3000, 2))
    one, three = (
        varied(grammar, created(grammar, 3000, threads=n), parents, MUTATIONS, cross=True, workers=Workers(n))
        for n in (1, 3)
    )
    assert np.array_equal(one.starts, three.starts) and np.array_equal(one.nodes, three.nodes)


def test_variation_stops_at_the_deadline():
    grammar = grammar_named("binary")
    with pytest.raises(Cancelled):
        varied(grammar, created(grammar, 2), [[0, 1]], cross=True, workers=Workers(deadline=0))


def test_trees_from_elsewhere_are_refused():
    tables = grammar_named("mixed").tables
    for trees in pack([("var", 0)]), created(grammar_named("binary"), 20), created(grammar_named("units"), 20):
        with pytest.raises(ValueError, match="no derivation of this grammar"):
            check_derived(tables, trees)


def test_fingerprints_agree_exactly_where_shapes_do():
    trees = created(Grammar.from_operators(["add", "sub", "mul", "exp"], 2), 4000, length=7)
    shapes, hashes = [shape(trees.formula(index)) for index in range(len(trees))], fingerprints(trees).tolist()
    assert len(set(shapes)) == len(set(hashes)) == len(set(zip(shapes, hashes, strict=True))) < len(trees)
