"""Several targets, experiments, and the choice from the front."""

from importlib import import_module
from itertools import count

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from sggp import Constraints, SymbolicRegressor

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(1, 3, (90, 2)), columns=["a [m]", "b [s]"])
A, B = X["a [m]"], X["b [s]"]
Y = 2.7 * A / B + 0.4 * A**2 + RNG.normal(0, 0.02, 90)
TARGETS = pd.DataFrame({"v [km/h]": 3.6 * A / B, "area [m^2]": 2.5 * A**2})

TIME = np.tile(np.linspace(0.1, 5, 30), 4)
RUNS = pd.DataFrame({"run": np.repeat(["cold", "mild", "warm", "hot"], 30), "t [min]": TIME})
HEIGHTS, RATES = np.array([1.0, 12.5, 0.3, 400.0]), np.array([1.0, 0.21, 2.3, 0.7])
DECAY = pd.Series(HEIGHTS.repeat(30) * np.exp(-RATES.repeat(30) * TIME), name="c [mol/L]")


def regressor(**settings):
    return SymbolicRegressor(**{"max_evaluations": 400, "random_state": 0, "n_jobs": 1} | settings)


@pytest.fixture(scope="module")
def decay():
    noise = 0.003 * HEIGHTS.repeat(30) * np.random.default_rng(1).normal(size=120)
    return regressor(experiment="run", max_evaluations=4000).fit(RUNS, DECAY + noise)


def test_each_target_gets_its_own_formula_and_unit():
    model = regressor().fit(X, TARGETS)
    np.testing.assert_allclose(model.predict(X), TARGETS)
    assert {name: list(formula.variables) for name, formula in model.expression_.items()} == {
        "v [km/h]": ["a", "b"],
        "area [m^2]": ["a"],
    }
    assert model.predict_interval(X, sigma={"v": 1, "area": 2})[1] - model.predict(X) == pytest.approx(
        np.tile([2.0, 4.0], (90, 1)), rel=0.005
    )
    model.choose(0, target="v")
    assert model.expression_["v [km/h]"] == model.front_["v [km/h]"].expression[0]
    with pytest.raises(ValueError, match="several targets"):
        model.choose(0)


def test_targets_in_an_array_take_a_list_of_units():
    model = regressor(target_unit=["km/h", "m^2"], unit_constants=False).fit(X, TARGETS.to_numpy())
    assert list(model.front_) == ["y0", "y1"] and model.score(X, TARGETS) == pytest.approx(1)


def test_experiments_share_a_form_though_a_rate_differs(decay):
    assert decay.expression_.to_python() in ("c_1*exp(c_2*t)", "c_1*exp(-c_2*t)")
    constants = decay.constants_.unstack().loc[["cold", "mild", "warm", "hot"]]
    assert (abs(abs(constants.value) - np.c_[HEIGHTS, RATES]) < 4 * constants.std_error).all(axis=None)
    assert constants.unit.iloc[0].tolist() == ["mol/L", "1/min"]


def test_experiments_are_found_by_label_in_any_order(decay):
    shuffled = RUNS.sample(frac=1, random_state=0)
    np.testing.assert_array_equal(decay.predict(shuffled), decay.predict(RUNS)[shuffled.index])
    np.testing.assert_array_equal(decay.expressions_["mild"].predict(RUNS[30:60]), decay.predict(RUNS[30:60]))
    low, high = decay.predict_interval(RUNS)
    np.testing.assert_allclose((high - low)[29::30] / HEIGHTS, 4.1 * 0.003, rtol=0.4)
    with pytest.raises(ValueError, match="no constants for the experiment 'icy'"):
        decay.predict(RUNS.assign(run="icy"))
    with pytest.warns(RuntimeWarning, match="120 of 120 rows"):
        decay.predict(RUNS.assign(**{"t [min]": 90.0}))


def test_the_joint_front_holds_true_errors(decay):
    y = DECAY + 0.003 * HEIGHTS.repeat(30) * np.random.default_rng(1).normal(size=120)
    model, front = decay.model_, decay.front_
    errors = [np.mean((model.choosing(row, None, None).evaluate(RUNS)[0] - y) ** 2) for row in front.index]
    np.testing.assert_allclose(front.mse, errors, rtol=1e-9)
    assert (np.diff(front.complexity) > 0).all() and (np.diff(front.mse) < 0).all()


def test_frequencies_and_phases_may_differ():
    t, run = RNG.uniform(0, 5, 200), np.arange(200) % 5
    y = (1 + run) * np.sin(np.array([1.0, 4.4, 2.1, 6.3, 1.6])[run] * t + 0.6 * run)
    table = np.c_[t, run]
    model = regressor(experiment=1, max_evaluations=8000).fit(table, y)
    np.testing.assert_allclose(model.predict(table), y, atol=1e-8)
    assert len(model.constants_) == 5 * 3


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (RUNS.rename(columns={"run": "Run"}), "did you mean 'Run'"),
        (RUNS.assign(run=RUNS.run.mask(RUNS.index == 7)), "names no experiment in row 7"),
        (RUNS.assign(run=RUNS.run.mask(RUNS.index == 7, "odd")), "'odd' has 1 row"),
        (RUNS[["run"]], "no column but 'run'"),
    ],
)
def test_bad_experiments_are_named(table, message):
    with pytest.raises(ValueError, match=message):
        regressor(experiment="run").fit(table, DECAY)


def test_validation_rows_decide_the_choice():
    plain = regressor().fit(X, Y)
    simple = plain.front_.expression[1]
    model = regressor().fit(X, Y, X_val=X[:30], y_val=simple.predict(X[:30]))
    assert model.expression_ == simple != plain.expression_
    errors = [np.mean((entry.predict(X[:30]) - simple.predict(X[:30])) ** 2) for entry in model.front_.expression]
    np.testing.assert_allclose(model.front_.validation_mse, errors, atol=1e-20)


@pytest.mark.parametrize(("cv", "groups"), [(TimeSeriesSplit(3), None), (GroupKFold(3), np.arange(90) % 7)])
def test_a_splitter_scores_each_entry_with_constants_refitted(cv, groups):
    weights = np.arange(90) % 5
    model = regressor(cv=cv, operators=["+", "*"]).fit(X, A * 1.7 + RNG.normal(0, 0.1, 90), weights, groups=groups)
    assert model.expression_.variables == {"a": "a [m]"} and model.expression_.complexity == 3
    assert model.front_.validation_mse.iloc[0] != model.front_.mse.iloc[0]


def test_the_error_across_folds_is_that_of_a_plain_loop():
    y, cv = 1.7345 * A + RNG.normal(0, 0.1, 90), TimeSeriesSplit(3)
    errors = [y[test] - A[test] * (A[train] @ y[train]) / (A[train] @ A[train]) for train, test in cv.split(X)]
    front = regressor(cv=cv).fit(X, y).front_.set_index("complexity")
    assert front.validation_mse[3] == pytest.approx(np.mean(np.concatenate(errors) ** 2), rel=1e-6)


def test_experiments_can_be_validated_too():
    model = regressor(experiment="run", max_evaluations=4000, cv=[(np.arange(0, 120, 2), np.arange(1, 120, 2))])
    assert model.fit(RUNS, DECAY).front_.validation_mse.min() < 1e-20
    np.testing.assert_allclose(model.predict(RUNS), DECAY, rtol=1e-6)


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({}, {"X_val": X}, "both X_val and y_val"),
        ({"cv": 3}, {"X_val": X, "y_val": Y}, "not both"),
        ({}, {"X_val": X[["a [m]"]], "y_val": Y}, "validation rows: X lacks the column"),
        ({}, {"groups": np.arange(90)}, "groups is for a splitter"),
        ({"cv": [([0, 1], [500])]}, {}, "rows that X does not have"),
    ],
)
def test_bad_validation_is_refused(settings, options, message):
    with pytest.raises(ValueError, match=message):
        regressor(**settings).fit(X, Y, **options)


def test_any_entry_can_be_chosen():
    model = regressor().fit(X, Y)
    for entry in model.front_.itertuples():
        assert model.choose(entry.Index).expression_ == entry.expression
        assert np.mean((model.predict(X) - Y) ** 2) == pytest.approx(entry.mse)
        assert model.constants_.value.tolist() == entry.expression.constants.value.tolist()
        assert model.choose(0).choose(complexity=entry.complexity).expression_ == entry.expression
    with pytest.raises(ValueError, match="the front has the rows 0 to"):
        model.choose(99)
    with pytest.raises(ValueError, match="no formula has a complexity of at most 0"):
        model.choose(complexity=0)


def test_experiments_with_outliers_under_a_robust_loss():
    y = DECAY + HEIGHTS.repeat(30) * (0.002 * np.random.default_rng(2).normal(size=120) + 2 * (RUNS.index % 13 == 5))
    model = regressor(experiment="run", loss="huber", max_evaluations=4000).fit(RUNS, y)
    np.testing.assert_allclose((model.predict(RUNS) - DECAY) / HEIGHTS.repeat(30), 0, atol=0.03)
    assert (np.diff(model.front_.loss) < 0).all() and model.loss_delta_ > 0


def test_experiments_fill_a_template():
    model = regressor(experiment="run", constraints=Constraints(template="f(t)*exp(-1.0*t)"), max_evaluations=800)
    np.testing.assert_allclose(model.fit(RUNS, DECAY).predict(RUNS), DECAY, rtol=1e-6)


def test_each_experiment_is_monotonic_if_asked():
    y = TIME * np.repeat([1.0, 2.0, -1.5, 3.0], 30)
    model = regressor(experiment="run", constraints=Constraints(increasing="t")).fit(RUNS, y)
    assert (np.diff(model.predict(RUNS).reshape(4, 30)) >= 0).all()


def test_another_loss_ranks_the_front_and_the_validation():
    y = 1.7345 * A + np.random.default_rng(3).normal(0, 0.01, 90) + 50 * (X.index % 15 == 0)
    model = regressor(loss="absolute", cv=3).fit(X, y, sigma=0.01)
    errors = [np.mean(np.abs(expression.predict(X) - y)) for expression in model.front_.expression]
    np.testing.assert_allclose(model.front_.loss, errors)
    assert model.expression_ == model.front_.expression[model.front_.validation_loss.idxmin()]
    assert 0.5 < model.reduced_chi2_ < 1.5 and np.ptp(model.predict_interval(X[:1])) < 0.06


def test_a_warm_start_keeps_what_was_found():
    model = regressor(warm_start=True).fit(X, Y)
    before = model.score(X, Y)
    assert model.set_params(max_evaluations=1).fit(X[::-1], Y[::-1]).score(X, Y) > before - 1e-4
    assert model.set_params(warm_start=False).fit(X, Y).score(X, Y) < before - 1e-3


@pytest.mark.parametrize("step", ["fronts.assess", "validation.members", "multistart._scattered"])
def test_ctrl_c_after_the_search_keeps_the_model(step, monkeypatch):
    module, name = step.split(".")
    real, calls = getattr(import_module(f"sggp.estimators.{module}"), name), count()

    def interrupted_once(*arguments):
        if next(calls) == 5:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(f"sggp.estimators.{step}", interrupted_once)
    with pytest.warns(UserWarning, match="interrupted"):
        model = regressor(experiment="run", cv=KFold(4, shuffle=True, random_state=0)).fit(RUNS, DECAY)
    assert np.isfinite(model.predict(RUNS)).all()


@pytest.mark.parametrize("step", ["without_outliers", "under_loss"])
def test_ctrl_c_while_experiments_are_refitted_keeps_the_model(step, monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(f"sggp.estimators.fitting.{step}", interrupted)
    with pytest.warns(UserWarning, match="interrupted"):
        model = regressor(experiment="run", loss="huber").fit(RUNS, DECAY)
    assert model.score(RUNS, DECAY) > 0.99 and np.isfinite(model.front_["loss"]).all()


def test_a_number_of_folds_splits_each_experiment():
    y = pd.Series(HEIGHTS.repeat(30) * TIME * (1 + 0.01 * np.sin(np.arange(120))), name="s [m]")
    model = regressor(experiment="run", cv=4).fit(RUNS, y)
    assert model.expression_.to_python() == "c_1*t" and "validation_mse" in model.front_
