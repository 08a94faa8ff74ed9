"""Standard errors, chi-square, prediction intervals, the warning on doubtful rows, and the front's own figures."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from sggp import Constraints, Expression, SymbolicRegressor, fit_formula
from sggp.estimators.uncertainty import assess
from sggp.language.observations import Rows
from sggp.language.ranges import trusted_range

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(1, 3, (150, 2)), columns=["a", "b"])
SIGMA = RNG.uniform(0.02, 0.1, 150)
Y = 2.7 * X.a / X.b + 4.3 + SIGMA * RNG.normal(size=150)


def regressor(**settings):
    return SymbolicRegressor(**{"max_evaluations": 300, "random_state": 0, "n_jobs": 1} | settings)


def assessed(text, X, y, weights=None, absolute=False):
    expression, rows = Expression(text, list(X)), Rows(X.to_numpy(), np.asarray(y), weights)
    return assess(expression, rows, rows, np.average((expression.predict(X) - y) ** 2, weights=weights), absolute)


@pytest.fixture(scope="module")
def model():
    return regressor(
        units=["km", "min"], target_unit="km/h", constraints=Constraints(max_size=7), guesses="a/b + 1.0"
    ).fit(X, Y)


@pytest.mark.parametrize("option", [{}, {"sigma": SIGMA}, {"sample_weight": 7 / SIGMA**2}], ids=lambda o: str(list(o)))
def test_standard_errors_are_those_of_curve_fit(option):
    sigma = SIGMA if option else None
    values, covariance = optimize.curve_fit(
        lambda _, c, d: c * X.a / X.b + d, X, Y, sigma=sigma, absolute_sigma="sigma" in option
    )
    expected = sorted(zip(values, np.sqrt(np.diag(covariance)), strict=True))
    found = regressor().fit(X, Y, **option).constants_
    for constants in (found, fit_formula("c*a/b + d", X, Y, **option).constants):
        np.testing.assert_allclose(constants.sort_values("value")[["value", "std_error"]], expected, rtol=1e-3)


def test_constants_have_units(model):
    assert set(model.constants_.unit) == {"min/h", "km/h"}


def test_reduced_chi_square():
    model = regressor().fit(X, Y, sigma=SIGMA)
    assert model.reduced_chi2_ == pytest.approx(np.sum(((model.predict(X) - Y) / SIGMA) ** 2) / 148)
    assert fit_formula("c*a/b + d", X, Y, sigma=SIGMA).reduced_chi2 == pytest.approx(model.reduced_chi2_, rel=1e-4)
    with pytest.warns(UserWarning, match="reduced chi-square is .* sigma is too small"):
        regressor().fit(X, Y, sigma=SIGMA / 3)
    with pytest.raises(ValueError, match="sigma must be above 0 .* in row 4"):
        regressor().fit(X, Y, sigma=np.where(X.index == 4, 0, SIGMA))


def test_a_constant_that_repeats_another_is_held():
    errors = assessed("2.71234567*(a/10.0)**1.3456789", X, Y).uncertainty.std_errors
    assert errors[1] == 0 and (errors[[0, 2]] > 0).all() and np.isfinite(errors).all()


def test_a_long_table_gets_its_standard_errors_from_a_sample():
    x = RNG.uniform(1, 3, (40_000, 1))
    y = 2.7345 * x[:, 0] + RNG.normal(size=len(x))
    (error,) = regressor(max_evaluations=20).fit(x, y).choose(complexity=3).constants_.std_error
    assert error == pytest.approx(np.sum(x**2) ** -0.5, rel=0.03)


@pytest.mark.parametrize("scale", [1, 1e-30, 1e30])
def test_the_interval_of_a_line_is_the_textbook_one(scale):
    x, y, new = X.a[:10].to_numpy(), Y[:10].to_numpy() * scale, np.array([1.0, 2.0, 3.2])
    slope, offset = np.polyfit(x, y, 1).tolist()
    noise = np.sqrt(np.sum((slope * x + offset - y) ** 2) / 8)
    expected = stats.t.ppf(0.95, 8) * noise * np.sqrt(1.1 + (new - x.mean()) ** 2 / (10 * x.var()))
    low, high = fit_formula("m*a + c", {"a": x}, y, {"m": scale, "c": scale}).predict_interval({"a": new}, 0.9)
    np.testing.assert_allclose((high - low) / 2, expected, rtol=1e-6)
    found = assessed(f"{slope!r}*a + {offset!r}", X[["a"]][:10], y)
    np.testing.assert_allclose(found.half_widths({"a": new}, 0.9, None, None), expected, rtol=1e-6)


@pytest.mark.parametrize("option", [None, "sigma", "sample_weight"])
def test_intervals_cover_95_per_cent(option):
    hits = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = rng.uniform(1, 3, (1200, 2))
        sigma = rng.uniform(0.02, 0.2, 1200) if option else np.full(1200, 0.05)
        y = 2.7 * x[:, 0] / x[:, 1] + sigma * rng.normal(size=1200)
        stated = {"sigma": sigma, "sample_weight": 5 / sigma**2}
        old, new = ({option: stated[option][rows]} if option else {} for rows in (slice(200), slice(200, None)))
        low, high = regressor(max_evaluations=10).fit(x[:200], y[:200], **old).predict_interval(x[200:], **new)
        hits.append((low <= y[200:]) & (y[200:] <= high))
    assert 0.93 < np.mean(hits) < 0.97


def test_a_bad_level_is_refused(model):
    with pytest.raises(ValueError, match="level must be between 0 and 1"):
        model.predict_interval(X, 95)


@pytest.mark.filterwarnings("ignore:the fit is no better")
def test_one_warning_counts_far_rows_and_those_outside_the_domain():
    fit = fit_formula("c*log(a - 0.5) + b", X, Y)
    with pytest.warns(RuntimeWarning) as caught:
        fit.predict_interval({"a": [2, 50, 0.4, 2, -50], "b": [2, 2, 2, 1e3, 2]})
    assert [str(warning.message) for warning in caught] == [
        "4 of 5 rows, the first being row 1, are far outside the training range of column 'a', column 'b' (3) "
        "or outside the domain of the formula, with predictions that are NaN or infinite (2)"
    ]


def test_the_estimator_and_each_entry_warn_of_far_rows_anywhere_in_a_long_table(model):
    table = pd.concat([X] * 30, ignore_index=True)
    table.loc[[2047, 4499], "b"] = 100
    for predictor in (model, model.front_.expression.iloc[-1]):
        with pytest.warns(RuntimeWarning, match="^2 of 4,500 rows, the first being row 2047, are far outside"):
            values = predictor.predict(table)
        np.testing.assert_array_equal(values[4350:-1], predictor.predict(X[:-1]))


@pytest.mark.parametrize("draw", ["uniform", "normal", "exponential", "lognormal"])
def test_an_ordinary_split_is_within_the_range(draw):
    for seed in range(20):
        values = getattr(np.random.default_rng(seed), draw)(size=250)
        low, high = trusted_range(values[:200])
        assert low < values[200:].min() and values[200:].max() < high


def test_an_unused_column_may_lie_anywhere():
    model = regressor().fit(X, 3 * X.a)
    with warnings.catch_warnings(action="error"):
        np.testing.assert_allclose(model.predict(X.assign(b=1e9)), 3 * X.a)


@settings(max_examples=12)
@given(
    seed=st.integers(0, 1000),
    search=st.sampled_from(["auto", "auto", "sggp", "ga"]),
    units=st.sampled_from([None, ["km/h", "min"], ["°C", "%"]]),
    weighted=st.booleans(),
    noise=st.sampled_from([0, 0.1]),
)
def test_the_front_holds_true_errors_and_no_dominated_entry(seed, search, units, weighted, noise):
    rng = np.random.default_rng(seed)
    weights, y = rng.integers(0, 4, 60) if weighted else None, X.a[:60] ** 2 / X.b[:60] + rng.normal(0, noise, 60)
    model = regressor(search=search, units=units, target_unit=units and "km", random_state=seed)
    front = model.fit(X[:60], y, weights).front_
    with warnings.catch_warnings(action="ignore"):  # rows of weight 0 may be outside a domain
        errors = np.array([expression.predict(X[:60]) - y for expression in front.expression])
    kept = slice(None) if weights is None else weights > 0
    recomputed = np.average(errors[:, kept] ** 2, axis=1, weights=None if weights is None else weights[kept])
    np.testing.assert_allclose(front.mse, recomputed, rtol=1e-9, atol=1e-26)
    assert (np.diff(front.complexity) > 0).all() and (np.diff(front.mse) < 0).all()


def test_a_notebook_shows_the_digits_that_a_formula_needs():
    time = 1.712345678e9 + np.arange(30.0)
    fit = fit_formula("0.37*t - c", {"t": time}, 0.37 * np.arange(30.0))
    assert "633567900.86" in fit._repr_latex_()
    model = regressor().fit({"t": time}, pd.Series(0.37 * np.arange(30.0), name="x"))
    assert model.expression_.digits > 6 and model._repr_html_() is None
    assert model._repr_mimebundle_()["text/latex"] == f"$$x = {model.expression_._repr_latex_()[1:-1]}$$"
    assert "SymbolicRegressor" in regressor()._repr_html_()


def test_intervals_warn_if_the_entry_chosen_misses_the_stated_uncertainties():
    model = regressor().fit(X, Y, sigma=SIGMA).choose(0)
    with pytest.warns(UserWarning, match="reduced chi-square"):
        model.predict_interval(X)


def test_a_search_s_intervals_allow_for_the_choice_of_the_form():
    model = regressor(guesses="2.7*a/b + 4.3").fit(X[:12], Y[:12])
    given = fit_formula("p*a/b + q", X[:12], Y[:12])
    left = 10 - model.expression_.complexity / 5
    widths = [np.subtract(*fit.predict_interval(X[:12])) for fit in (model, given)]
    expected = stats.t.ppf(0.975, left) / stats.t.ppf(0.975, 10) * np.sqrt(10 / left)
    np.testing.assert_allclose(widths[0] / widths[1], expected, rtol=1e-4)
