"""Whole trees through the evaluation kernels: predicting, scoring and fitting."""

import pickle

import numpy as np
import pytest

from sggp._core import dispatch
from sggp._core.evaluation import Data, fit_constants, predict, score, sensitivities
from sggp._core.trees import Op, allocate, pack
from sggp._core.workers import Workers
from sggp.reference import evaluation as reference

X0, X1, X2 = (("var", column) for column in range(3))
ARITHMETIC = [Op.NEG, Op.SQUARE, Op.SQRT, Op.ABS, Op.ADD, Op.SUB, Op.MUL, Op.MUL, Op.DIV, Op.MIN, Op.MAX, Op.PDIV]
EVERY_OP = [op for op in Op if op not in (Op.CONST, Op.VAR)]
each_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])
each_scaling = pytest.mark.parametrize("scaled", [False, True])


@pytest.fixture(autouse=True, params=dispatch.supported())
def variant(request, monkeypatch):
    monkeypatch.setattr(dispatch, "variant", lambda: request.param)


def c(value):
    return ("const", value)


def times(value, formula):
    return ("mul", c(value), formula)


def random_formula(rng, ops, size):
    if size < 2:
        return [c(rng.normal()), ("exact", 1.0), X0, X1, X2][rng.integers(5)]
    op = ops[rng.integers(len(ops))]
    if op < Op.ADD:
        return (op.name.lower(), random_formula(rng, ops, size - 1))
    left = rng.integers(size - 1)
    return (op.name.lower(), random_formula(rng, ops, left), random_formula(rng, ops, size - 1 - left))


def random_trees(seed, ops, count=60):
    """A third of the variables carry a fitted weight."""
    rng = np.random.default_rng(seed)
    trees = pack([random_formula(rng, ops, rng.integers(1, 25)) for _ in range(count)])
    weighted = (trees.nodes["op"] == Op.VAR) & (rng.random(len(trees.nodes)) < 1 / 3)
    trees.nodes["fitted"][weighted], trees.nodes["value"][weighted] = 1, rng.normal(size=weighted.sum())
    return trees


def table(rows, seed=0):
    return np.random.default_rng(seed).uniform(0.5, 2, (rows, 3))


def noisy_data(rows, dtype=np.float64):
    X, rng = table(rows), np.random.default_rng(1)
    return Data(X.astype(dtype), X[:, 0] * X[:, 1] + rng.normal(size=rows), rng.integers(1, 4, rows) % 3 + (rows < 9))


def relative_residual(scores, data):
    return np.sqrt(scores.mse[0] / np.mean(data.y.astype(float) ** 2))


@each_dtype
@pytest.mark.parametrize("rows", [0, 1, 17, 256, 257, 1000])
def test_arithmetic_is_numpys_to_the_bit(rows, dtype):
    trees, data = random_trees(rows, ARITHMETIC), Data(table(rows).astype(dtype))
    np.testing.assert_array_equal(predict(trees, data), reference.predict(trees, data), strict=True)


def test_sensitivities_of_random_trees():
    trees, data = random_trees(0, EVERY_OP, 40), Data(table(300))
    for index in np.flatnonzero(np.isfinite(score(trees, data).mse)):
        actual, expected = np.array(sensitivities(trees, index, data)), reference.sensitivities(trees, index, data)
        assert np.isclose(actual, expected, 1e-7, 1e-9)[np.isfinite(expected)].mean() > 0.99


@each_scaling
@each_dtype
@pytest.mark.parametrize("rows", [5, 100, 2500])
def test_scores_match_the_reference(rows, dtype, scaled):
    trees, data = random_trees(rows, ARITHMETIC, 70), noisy_data(rows, dtype)
    with np.errstate(invalid="ignore"):
        values = predict(trees, data)
        clear = ~((np.ptp(values, axis=1) > 0) & (values.std(axis=1) < 1e-4 * np.abs(values[:, 0])))
    actual, expected = score(trees, data, scaled=scaled), reference.score(trees, data, scaled=scaled)
    assert 0 < np.isinf(expected.mse).sum() < 40
    tolerance = 1e-5 if dtype == np.float32 else 1e-9
    np.testing.assert_allclose(np.array(actual)[:, clear], np.array(expected)[:, clear], tolerance, tolerance)


@pytest.mark.parametrize("rows", [50, 5000])
def test_scaling_sees_a_tiny_error(rows):
    X = table(rows)
    y = 3 * X[:, 0] - 1 + 1e-14 * np.random.default_rng(1).normal(size=rows)
    assert score(pack([X0]), Data(X, y), scaled=True).mse[0] == pytest.approx(1e-28, rel=0.3, abs=0)


def test_a_line_against_unix_time_is_exact():
    seconds = np.arange(1000.0)
    data = Data(1.7e9 + seconds[:, None], 20 + 0.25 * seconds)
    mse, slope, offset = np.ravel(score(pack([X0]), data, scaled=True))
    assert mse < 1e-26 and slope == pytest.approx(0.25, rel=1e-15) and offset == pytest.approx(20 - 4.25e8, rel=1e-15)
    line = pack([("add", times(1.0, X0), c(1.0))])
    assert fit_constants(line, data, iterations=20).mse[0] < 1e-13  # the rounding of 0.25 * 1.7e9


def test_a_weightless_outlier_does_not_matter():
    X = table(40)
    y, X[0, 0] = 2 * X[:, 0] + 1, 1e60
    mse, slope, offset = np.ravel(score(pack([X0]), Data(X, y, np.arange(40.0)), scaled=True))
    assert mse < 1e-28 and (slope, offset) == pytest.approx((2, 1))


def test_rounding_noise_gets_no_slope():
    trees = pack([("div", ("mul", X0, times(3.0, X1)), ("mul", X1, X0)), c(0.0), c(1e-300)])
    data = noisy_data(200)
    scores = score(trees, data, scaled=True)
    assert not scores.slope.any()
    np.testing.assert_allclose(scores.offset, np.average(data.y, weights=data.weights))


@pytest.mark.parametrize("dtype, size", [(np.float32, 1e30), (np.float32, 1e-30), (float, 1e250), (float, 1e-250)])
def test_scores_at_extreme_scales(dtype, size):
    usual = noisy_data(100, dtype)
    extreme = Data(usual.X * dtype(size), usual.y, usual.weights)
    expected, actual = (score(pack([X0]), data, scaled=True) for data in (usual, extreme))
    np.testing.assert_allclose([actual.mse, actual.slope * size, actual.offset], expected, 1e-4)
    if dtype == np.float32:
        both = Data(extreme.X, usual.y * dtype(size), usual.weights)
        np.testing.assert_allclose(score(pack([X0]), both).mse, score(pack([X0]), usual).mse * size**2, 1e-5)


def law(a, b, p, d):
    return ("add", ("mul", times(a, ("exp", times(b, X0))), ("pow", X1, c(p))), ("sin", times(d, X2)))


@each_scaling
@each_dtype
@pytest.mark.parametrize("rows", [30, 600, 90_000])
def test_fits_reach_rounding_error(rows, dtype, scaled):
    X = table(rows)
    data = Data(X.astype(dtype), predict(pack([law(2.0, -0.7, 1.5, 1.2)]), Data(X))[0], np.arange(rows) % 3)
    trees = pack([law(1.5, -0.5, 1.0, 1.0)])
    scores = fit_constants(trees, data, iterations=12, scaled=scaled)
    assert relative_residual(scores, data) < 4 * np.finfo(dtype).eps
    np.testing.assert_allclose(trees.nodes["value"][trees.nodes["fitted"] == 1], [2, -0.7, 1.5, 1.2], 1e-3)


@each_scaling
@pytest.mark.parametrize("column, target", [(1e30, 1), (1e-30, 1e30), (1e30, 1e-30), (1e200, 1e-60), (1e-200, 1e60)])
def test_fits_ignore_scale(column, target, scaled):
    X = table(100)
    data = Data(X * column, target * (2 * np.exp(-0.7 * X[:, 0]) + 3 * X[:, 1]))
    trees = pack([("add", times(target, ("exp", times(-0.4 / column, X0))), times(2 * target / column, X1))])
    assert relative_residual(fit_constants(trees, data, iterations=15, scaled=scaled), data) < 1e-15


@each_scaling
def test_redundant_constants_do_no_harm(scaled):
    X = table(100)
    data = Data(X, 6 * X[:, 0] * X[:, 1] + np.exp(0.5 * X[:, 2]) + 4)
    product = ("mul", times(1.1, X0), times(0.9, times(1.3, X1)))
    trees = pack([("add", ("add", product, c(1.0)), ("add", ("exp", ("add", times(0.6, X2), c(0.1))), c(2.0)))])
    assert relative_residual(fit_constants(trees, data, iterations=40, scaled=scaled), data) < 1e-15
    assert np.abs(trees.nodes["value"]).max() < 20


@each_scaling
def test_rows_without_a_derivative_do_not_stop_a_fit(scaled):
    X = table(50) - [0, 1, 0]
    X[0, 0] = 0
    data = Data(X, np.sqrt(3 * X[:, 0]) + 5 * X[:, 1] ** 2 + X[:, 2])
    trees = pack([("add", ("add", ("sqrt", times(1.0, X0)), times(1.0, ("pow", X1, c(2.0)))), X2)])
    assert relative_residual(fit_constants(trees, data, iterations=20, scaled=scaled), data) < 1e-15


@each_scaling
@each_dtype
def test_fits_report_their_score_and_never_get_worse(dtype, scaled):
    trees, data = random_trees(3, EVERY_OP, 300), noisy_data(300, dtype)
    before, nodes = score(trees, data, scaled=scaled), trees.nodes.copy()
    after = fit_constants(trees, data, scaled=scaled)
    np.testing.assert_array_equal(after, score(trees, data, scaled=scaled))
    assert (after.mse <= before.mse).all() and (after.mse < before.mse).sum() > 50
    np.testing.assert_array_equal(trees.nodes[nodes["fitted"] == 0], nodes[nodes["fitted"] == 0])


@each_scaling
def test_fits_are_as_good_as_the_references(scaled):
    trees, data = random_trees(4, ARITHMETIC, 25), noisy_data(60)
    expected = reference.fit_constants(trees.copy(), data, scaled=scaled).mse
    assert np.mean(fit_constants(trees, data, scaled=scaled).mse <= 1.01 * expected) >= 0.85


def test_tolerance_and_iterations_end_a_fit():
    X = table(50)
    data = Data(X, np.exp(-0.7 * X[:, 0]))
    none, one, loose, full = (
        fit_constants(pack([("exp", times(0.5, X0))]), data, **options).mse[0]
        for options in ({"iterations": 0}, {"iterations": 1}, {"tolerance": 1.0}, {})
    )
    assert none > one == loose > full


@each_scaling
def test_threads_change_nothing(scaled):
    data, results = noisy_data(300), []
    for threads in (1, 2, 5):
        trees, workers = random_trees(5, EVERY_OP, 150), Workers(threads)
        scores = fit_constants(trees, data, workers, scaled=scaled)
        results.append([np.array(scores).tobytes(), trees.nodes.tobytes(), predict(trees, data, workers).tobytes()])
    assert results[0] == results[1] == results[2]


def long_sum(terms):
    """x0 + (x0 + (...)), which fills the stack before it adds anything."""
    trees = allocate([2 * terms - 1])
    trees.nodes["op"] = [Op.VAR] * terms + [Op.ADD] * (terms - 1)
    trees.nodes["value"] = 1
    return trees


def test_deep_trees():
    trees, X = long_sum(20_000), table(20)
    np.testing.assert_allclose(predict(trees, Data(X))[0], 20_000 * X[:, 0])
    assert (sensitivities(trees, 0, Data(X))[1] == 1).all()
    trees.nodes["fitted"][:100] = 1
    assert fit_constants(trees, Data(X, X[:, 0])).mse[0] < 1e-12
    trees.nodes["fitted"][:20_000] = 1
    with pytest.raises(ValueError, match="more than 2,000 constants"):
        fit_constants(trees, Data(X, X[:, 0]))


@pytest.mark.parametrize("kernel", [predict, score, fit_constants, lambda trees, data: sensitivities(trees, 0, data)])
def test_bad_trees_are_refused(kernel):
    for column in (3, -1, 2**31 - 1):
        with pytest.raises(ValueError, match=f"reads column {column}, but X has 3"):
            kernel(pack([("add", X0, ("var", column))]), Data(table(5)))
    for ops in ([Op.ADD], [Op.VAR, Op.VAR], [Op.VAR, Op.MUL], [Op.VAR, Op.VAR, 200], []):
        trees = allocate([len(ops)])
        trees.nodes["op"] = ops
        with pytest.raises(ValueError, match="postfix"):
            kernel(trees, Data(table(5)))


def test_bad_data_is_refused():
    X = table(4)
    for arguments, message in [
        ((X[0],), "rows by columns"),
        ((X, X[0]), "y has shape"),
        ((X, X[:, 0], X), "weights has shape"),
        *(((X, X[:, 0], [0, 0, 0, weight]), "weights must be") for weight in (0, -1, np.nan, np.inf)),
    ]:
        with pytest.raises(ValueError, match=message):
            Data(*arguments)
    with pytest.raises(ValueError, match="no rows"):
        score(pack([X0]), Data(X[:0]))


def test_data_survives_pickling():
    data = noisy_data(20, np.float32)
    np.testing.assert_array_equal(score(pack([X0]), pickle.loads(pickle.dumps(data))), score(pack([X0]), data))
