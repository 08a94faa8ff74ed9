import copy
import pickle
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import mean_squared_error, r2_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

import sggp
from sggp import GA, Grammar, SymbolicRegressor
from sggp.estimators import fitting
from sggp.language.exports import walk

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.uniform(1, 3, (80, 3)), columns=["a", "b", "c"])
Y = 2.5 * FRAME.a * FRAME.b / FRAME.c
NOISY = Y + RNG.normal(0, 0.1, 80)


def regressor(**settings):
    return SymbolicRegressor(**{"max_evaluations": 500, "random_state": 0, "n_jobs": 1} | settings)


@pytest.fixture(scope="module")
def model():
    return regressor().fit(FRAME, NOISY)


@pytest.fixture
def tasks(monkeypatch):
    """Each fit's task, and the threads that BLAS had during it."""
    seen = []

    def discover(search, task, *rest, real=fitting.discover):
        seen.append((task, {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}))
        return real(search, task, *rest)

    monkeypatch.setattr(fitting, "discover", discover)
    return seen


@parametrize_with_checks([regressor(max_evaluations=100)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_every_public_name_can_be_imported():
    assert all(getattr(sggp, name).__doc__ for name in sggp.__all__)


def test_an_exact_law_is_found():
    np.testing.assert_allclose(regressor().fit(FRAME, Y).predict(FRAME * 1.2), Y * 1.2, rtol=1e-9)


@pytest.mark.parametrize("search", ["sggp", "ga", "alps", GA(population_size=50)], ids=lambda search: str(search)[:4])
def test_each_search_improves_on_a_constant(search):
    assert regressor(search=search, max_evaluations=2000).fit(FRAME, NOISY).score(FRAME, NOISY) > 0.7


def test_the_front_states_the_errors_of_its_formulas_in_the_targets_unit():
    weights = np.arange(80.0)
    model = regressor(units=["km/h", "min", "1"], target_unit="km").fit(FRAME, NOISY, weights)
    assert list(model.front_) == ["complexity", "mse", "r2", "reduced_chi2", "expression"]
    assert model.expression_ in model.front_.expression.tolist()
    assert model.front_.complexity.is_monotonic_increasing and model.front_.mse.is_monotonic_decreasing
    for entry in model.front_.itertuples():
        predicted = entry.expression.predict(FRAME)
        assert entry.mse == pytest.approx(mean_squared_error(NOISY, predicted, sample_weight=weights))
        assert entry.r2 == pytest.approx(r2_score(NOISY, predicted, sample_weight=weights), abs=1e-9)


def test_units_in_names_are_converted_and_predictions_come_in_the_targets_own():
    X = pd.DataFrame({"T (°C)": FRAME.a * 40 - 60, "gain [%]": FRAME.b * 30})
    y = ((X["T (°C)"] + 273.15) * X["gain [%]"] / 100 - 273.15).rename("T2 [°C]")
    model = regressor(unit_constants=False).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, rtol=1e-9)
    assert model.expression_.variables == {"T": "T (°C)", "gain": "gain [%]"}


def test_a_column_without_a_unit_among_others_is_named():
    with pytest.warns(UserWarning, match="pure numbers.*'c'"):
        regressor(units={"a": "m", "b": "s"}).fit(FRAME, Y)


def test_columns_are_matched_by_name(model):
    expected = model.predict(FRAME)
    for table in (FRAME[["c", "a", "b"]], FRAME.assign(note="text"), FRAME.to_numpy()):
        np.testing.assert_array_equal(model.predict(table), expected)
    with pytest.raises(ValueError, match="lacks the column 'b'"):
        model.predict(FRAME[["a", "c"]])


def test_copies_and_reruns_give_the_same_model(model):
    rerun = clone(model).set_params(n_jobs=2).fit(FRAME, NOISY)
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model), rerun):
        pd.testing.assert_frame_equal(twin.front_, model.front_)
        np.testing.assert_array_equal(twin.predict(FRAME), model.predict(FRAME))
    assert model.history_.evaluations.is_monotonic_increasing and model.history_.r2.max() > 0.9


def test_operators_limit_the_formula():
    model = regressor(operators=["+", "*"]).fit(FRAME, np.exp(FRAME.a) / FRAME.b)
    used = {node[0] for expression in model.front_.expression for node in walk(expression.formula)}
    assert used.isdisjoint({"exp", "log", "div", "pow", "sqrt", "sin"})


def test_a_grammar_limits_the_formula_and_its_weights_can_be_reused():
    first = regressor(search="sggp", grammar=Grammar.from_bnf("<e> ::= <e>*<e> | c | a")).fit(FRAME, FRAME.a * FRAME.b)
    second = regressor(search="sggp", grammar=first.grammar_).fit(FRAME[["c", "b", "a"]], FRAME.a * FRAME.c)
    assert "b" not in first.expression_.variables
    assert second.score(FRAME, FRAME.a * FRAME.c) == pytest.approx(1)


def test_the_search_gets_the_table_itself_the_deadline_and_one_blas_thread(tasks):
    X = np.asfortranarray(RNG.uniform(1, 3, (200, 3)))
    before = time.monotonic()
    with threadpool_limits(2):
        regressor(time_limit=1000).fit(X, X[:, 0])
    task, blas_threads = tasks[0]
    assert np.shares_memory(task.data.X, X)
    assert before - 1 <= task.workers.deadline - 1000 <= time.monotonic()
    assert blas_threads <= {1}


def test_a_limit_too_short_for_any_search_still_gives_a_model():
    assert regressor(time_limit=1e-9).fit(FRAME, Y).score(FRAME, Y) > -1e-9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"search": "alp"}, "did you mean 'alps'"),
        ({"search": GA}, "an object such as"),
        ({"operators": ["+", "sine"]}, "did you mean 'sin'"),
        ({"grammar": "<e> ::= a"}, "must be a Grammar"),
        ({"grammar": Grammar.from_operators(["add"], 3), "operators": ["+"]}, "not both"),
        ({"units": ["m", "s"]}, "2 entries, but X has 3 columns"),
        ({"units": {"A": "m"}}, "did you mean 'a'"),
        ({"units": ["m", "blorp", "s"]}, "column 'b', 'blorp'"),
        ({"units": ["m", "m", "s"], "target_unit": "kg", "unit_constants": False}, "no product of the columns' units"),
        ({"time_limit": -1}, "time_limit must be"),
        ({"max_evaluations": 2.5}, "max_evaluations must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"random_state": "seven"}, "random_state must be"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        regressor(**settings).fit(FRAME, Y)


@pytest.mark.parametrize(("shape", "limit"), [((2, 10_001), "10,000"), ((10**8 + 1, 1), "100,000,000 rows")])
def test_a_table_past_the_limits_is_refused_before_it_is_read(shape, limit):
    with pytest.raises(ValueError, match=limit):
        regressor().fit(np.broadcast_to(np.nan, shape), np.broadcast_to(1.0, shape[0]))


def test_a_missing_value_is_named():
    with pytest.raises(ValueError, match=r"column 'b' has a missing value \(NaN\) in row 5"):
        regressor().fit(FRAME.assign(b=FRAME.b.mask(FRAME.index == 5)), Y)
    with pytest.raises(ValueError, match=r"y has a missing value \(NaN\) in row 6"):
        regressor().fit(FRAME, Y.mask(Y.index == 6))


@pytest.mark.parametrize(("size", "message"), [(1e200, "target reaches"), (1e-200, "target spans only")])
def test_a_target_that_cannot_be_squared_is_refused(size, message):
    with pytest.raises(ValueError, match=message):
        regressor().fit(FRAME, Y * size)


@pytest.mark.parametrize(
    ("label", "y", "message"),
    [
        ("a [metr]", Y, r"'a \[metr\]' is taken as part of the name: unknown unit 'metr'"),
        ("a", Y.rename("d [kmh]"), "unknown unit 'kmh'"),
        ("T [C]", Y, "coulombs; for degrees, write °C"),
        ("a [km]", Y, "taken to be in SI units"),
        ("a", Y[::-1], "same row labels in different orders"),
    ],
)
def test_a_table_that_seems_to_be_meant_otherwise_gets_a_warning(label, y, message):
    with pytest.warns(UserWarning, match=message):
        regressor(max_evaluations=1).fit(FRAME[["a"]].set_axis([label], axis=1), y)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("label", ["Q [C]", "Total [C]", "x[1]", "size (approx.)", "a [m]"])
def test_a_plain_label_gets_none(label):
    assert regressor(max_evaluations=1).fit(FRAME[["a"]].set_axis([label], axis=1), Y).n_features_in_ == 1
