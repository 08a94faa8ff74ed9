import copy
import pickle

import numpy as np
import pandas as pd
import pytest

from sggp import Expression, Population

X = np.random.default_rng(0).uniform(1, 3, (50, 3))
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_it_computes_in_the_tables_precision(dtype):
    values = Population(["x0*x2 + 2.0", "exp(-x0)/x2", "3"]).predict(X.astype(dtype))
    assert values.dtype == dtype
    expected = [X[:, 0] * X[:, 2] + 2, np.exp(-X[:, 0]) / X[:, 2], np.full(50, 3)]
    np.testing.assert_allclose(values, expected, rtol=20 * np.finfo(dtype).eps)


def test_errors_are_weighted_and_infinite_outside_the_domain():
    errors = Population(["x0", "log(-x0)"]).mse(X, X[:, 1], sample_weight=X[:, 2])
    assert errors == pytest.approx([np.average((X[:, 0] - X[:, 1]) ** 2, weights=X[:, 2]), np.inf])


def test_floats_are_fitted_and_integers_are_not():
    population = Population(["1.0*c + 2", "1*c + 2"], ["a", "b", "c"])
    errors = population.fit_constants(FRAME, 4 * FRAME.c + 2)
    assert errors[0] < 1e-20
    assert [population[k].to_python(6) for k in (0, -1)] == ["4.0*c + 2", "1*c + 2"]


def test_copies_predict_the_same():
    for original in (Population(["x0/x1", "2.5"], n_jobs=2), Expression("2.5*x0/x1")):
        for twin in (copy.deepcopy(original), pickle.loads(pickle.dumps(original))):
            np.testing.assert_array_equal(twin.predict(X), original.predict(X))


def test_frames_are_matched_by_name():
    expression = Expression("a - 2*c", ["a", "b", "c"])
    for table in (FRAME, FRAME[["c", "a"]], FRAME[["a", "c"]], FRAME.assign(note="text"), FRAME.to_dict("list"), X):
        np.testing.assert_allclose(expression.predict(table), X[:, 0] - 2 * X[:, 2])


def test_a_long_table_is_predicted_and_checked_to_its_end():
    table = np.arange(40_002.0).reshape(-1, 2)
    np.testing.assert_array_equal(Expression("x1 + 1").predict(table), table[:, 1] + 1)
    table[20_000, 1] = np.inf
    with pytest.raises(ValueError, match="'x1' has an infinite value in row 20000"):
        Expression("x1 + 1").predict(table)


def test_rows_outside_the_domain_get_one_warning():
    with pytest.warns(RuntimeWarning, match="2 of 3 rows, the first being row 1") as caught:
        Expression("log(x0)").predict([[1.0], [-1.0], [0.0]])
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (FRAME[["a", "b"]], "lacks the column 'c'"),
        (FRAME.assign(c=np.where(np.arange(50) == 7, np.nan, 1)), "column 'c' has a missing value .* row 7"),
        (FRAME.assign(c=pd.array([1, None] * 25, "Int64")), "column 'c' has a missing value .* row 1"),
        (FRAME.assign(a=["1"] * 49 + ["broken"]), "column 'a' has 'broken' in row 49"),
        (FRAME.assign(a=pd.Timestamp("2020-01-01")), "column 'a' holds dates"),
        (FRAME.set_axis(["a", "c", "c"], axis=1), "more than one column named 'c'"),
        (np.ma.masked_greater(X, 2.5), "missing value"),
        (X[:, :2], "X has 2 features, but the population is expecting 3"),
        (X[:, 0], "two dimensions"),
        (X[:0], "no rows"),
        ([[1, 2, 3], [1, 2]], "same length"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(table, message):
    with pytest.raises(ValueError, match=message):
        Population(["a*c"], ["a", "b", "c"]).predict(table)


def test_other_mistakes_are_named():
    with pytest.raises(ValueError, match="formula 1: .*unknown name 'z'"):
        Population(["x0", "z"])
    with pytest.raises(ValueError, match="'a' more than once"):
        Population(["a"], ["a", "a"])
    with pytest.raises(ValueError, match="uses x5"):
        Population(["x5"]).predict(X)
    with pytest.raises(ValueError, match="each of the 50 rows"):
        Population(["x0"]).mse(X, X[:10, 0])


def test_it_takes_expressions_and_matches_their_columns_by_name():
    population = Population([Expression("2.0*a/c", ["a", "b", "c"]), Expression("c - b", ["c", "b"]), "b"])
    np.testing.assert_allclose(population.predict(FRAME), [2 * FRAME.a / FRAME.c, FRAME.c - FRAME.b, FRAME.b])


def test_a_slice_is_refused_by_name():
    with pytest.raises(TypeError, match="index must be a whole number"):
        Population(["x0", "x1"])[1:]
