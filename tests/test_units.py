"""Units are read rightly, and a formula on the columns as given computes what the search found."""

import math
import subprocess
import sys
from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sggp import Expression, Grammar, reference
from sggp._core.evaluation import Data
from sggp._core.trees import pack
from sggp.language.measures import read_unit
from sggp.language.monomials import powers_for
from sggp.language.rules import leaves
from sggp.language.units import UnitSystem, is_unit

SOME_UNITS = ["km/h", "min", "%", "deg", "°C", "degF", "K", "m", "km", "s", "g", "1", None]


def values(formula, X):
    return reference.predict(pack([formula]), Data(X))[0]


@pytest.mark.parametrize(
    ("text", "one_in_si", "dimension"),
    [
        ("km/h", 1 / 3.6, (0, 1, -1)),
        ("min", 60, (0, 0, 1)),
        ("%", 0.01, ()),
        ("°", math.pi / 180, ()),
        ("°C", 274.15, (0, 0, 0, 0, 1)),
        ("degF", 460.67 / 1.8, (0, 0, 0, 0, 1)),
        ("J/(g*°C)", 1000, (0, 2, -2, 0, -1)),
        ("kg m^-3", 1, (1, -3)),
        ("N·mm²", 1e-6, (1, 3, -2)),
        ("mA", 1e-3, (0, 0, 0, 1)),
        ("µmol/L", 1e-3, (0, -3, 0, 0, 0, 1)),
        ("lux", 1, (0, -2, 0, 0, 0, 0, 1)),
        ("MPa*m**(1/2)", 1e6, (1, -0.5, -2)),
        ("L/(100 km)", 1e-8, (0, 2)),
        ("dB", 1, ()),
        ("-", 1, ()),
    ],
)
def test_conversion_to_si(text, one_in_si, dimension):
    system = UnitSystem({"x": text}, text)
    assert system.convert_columns(np.ones((1, 1)))[0, 0] == pytest.approx(one_in_si, rel=1e-14)
    assert system.convert_target(np.ones(1))[0] == pytest.approx(one_in_si, rel=1e-14)
    assert system.dimensions.target == (*dimension, *[0] * (7 - len(dimension)))


def test_a_coherent_table_is_not_copied():
    X = np.ones((3, 2))
    system = UnitSystem({"F": "N", "n": None}, "J")
    assert system.convert_columns(X) is X and system.unstated == ("n",)


@pytest.mark.parametrize(
    ("units", "target", "found", "shown", "constants"),
    [
        ({"v": "km/h", "t": "h"}, "km", "v*t", "v*t", []),
        ({"v": "km/h", "t": "min"}, "km", "v*t", "v*t/60", []),
        ({"m": "g", "v": "m/s"}, "J", "1/2*m*v**2", "1/2000*m*v**2", []),
        ({"a": "deg"}, "1", "sin(a)", "sin(pi/180*a)", []),
        ({"T": "°C"}, "°F", "T", "9/5*T + 32", []),
        ({"T": "°C", "U": "°C"}, "K", "T - U", "T - U", []),
        ({"T": "°C"}, "ohm", "2.0*T + 3.0", "2.0*T + 549.3", ["ohm/K", "ohm"]),
        ({"T": "°C"}, "1/min", "2.0*exp(-300.0/T)", "120.0*exp(-300.0/(T + 273.15))", ["1/min", "K"]),
        ({"T": "°C"}, "1", "0.5*(T - 293.15)", "0.5*(T - 20.0)", ["1/K", "°C"]),
        ({"x": "km"}, "min", "120.0*(x/500.0)**1.7", "2.0*(x/0.5)**1.7", ["min", "km", "1"]),
        ({"F": "N", "x": "m"}, "J", "0.3*F*x", "0.3*F*x", ["1"]),
    ],
)
def test_conversions_are_visible_or_folded(units, target, found, shown, constants):
    formula, constant_units = UnitSystem(units, target).as_given(Expression(found, list(units)).formula)
    assert (Expression(formula, list(units)).to_python(12), constant_units) == (shown, constants)


@settings(max_examples=40)
@given(st.lists(st.sampled_from(SOME_UNITS), min_size=4, max_size=4), st.booleans(), st.integers(0, 1000))
def test_both_ways_keep_the_values(texts, consistent, seed):
    units, rng = dict(zip("abc", texts, strict=False)), np.random.default_rng(seed)
    system, operators = UnitSystem(units, texts[3]), ["+", "-", "*", "/", "neg", "sqrt", "tanh", "max", "pdiv"]
    grammar = Grammar.dimensional(units, texts[3], operators) if consistent else Grammar.from_operators(operators, 3)
    X = rng.uniform(1, 3, (5, 3))
    trees, coherent = grammar.sample(10, rng, max_size=12), system.convert_columns(X)
    for found in map(trees.formula, range(10)):
        formula, constant_units = system.as_given(found)
        expected = values(found, coherent)
        if np.isfinite(expected).all():
            assert system.convert_target(values(formula, X)) == pytest.approx(expected, rel=1e-7, abs=1e-9)
            assert values(system.to_coherent(formula), coherent) == pytest.approx(expected, rel=1e-6, abs=1e-9)
        assert len(constant_units) == sum(leaf[0] == "const" for leaf in leaves(formula))


def test_a_power_too_large_to_fold_is_converted_at_the_column():
    system, X = UnitSystem({"x": "nm"}, "km"), np.array([[1.01e9]])
    formula, constant_units = system.as_given(Expression("2.0*x**60", ["x"]).formula)
    assert values(formula, X) == pytest.approx(2 * 1.01**60 / 1000) and constant_units == ["1/m**59"]


def test_units_of_a_users_constants():
    system = UnitSystem({"x": "nm"}, "V")
    peak = Expression("1.0/1.0*exp(-((x - 1.0)/1.0)**2)", ["x"]).formula
    assert system.constant_units(peak, ["area", "width", "centre", "width"]) == ["nm*V", "nm", "nm", "nm"]
    with pytest.raises(ValueError, match="exp is given nm"):
        system.constant_units(Expression("1.0*exp(x)", ["x"]).formula)
    with pytest.raises(ValueError, match="formula is in nm, but the target in V"):
        system.constant_units(("var", 0))


@pytest.mark.parametrize(
    "text",
    ["furlongz", "9**9**9**9", "m**9**9", "((m**20)**20)**20", "Ym**24", "m+s", "m/", "0", "m**(1/0)", "m" * 10**6,
     "(" * 99, "__import__('os')", "1,5", "''", "m\0", 3],
    ids=lambda text: repr(text)[:20],
)  # fmt: skip
def test_a_bad_unit_names_its_column(text):
    with pytest.raises(ValueError, match="column 'speed'"):
        UnitSystem({"mass": "kg", "speed": text})
    assert not is_unit(text)


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*"msKk*/^()-.012 %°e_²", "degC", "dB", "**", "sqrt", "pi", "nan"]), max_size=8))
def test_any_text_is_a_unit_or_a_value_error(parts):
    with suppress(ValueError):
        assert 0 < read_unit("".join(parts)).scale < math.inf


def test_a_target_that_cannot_be_formed_is_refused_at_once():
    with pytest.raises(ValueError, match=r"no product of the columns' units \(m, kg\) gives the target's, s"):
        UnitSystem({"length": "m", "mass": "kg"}, "s", unit_constants=False)


@given(st.lists(st.tuples(*[st.integers(-3, 3)] * 4), min_size=1, max_size=6))
def test_whole_powers_are_found_where_they_exist(rows):
    table = np.array(rows)
    target = table[:, 3] @ table[:, :3]
    powers = powers_for(tuple(map(Fraction, target.tolist())), [tuple(map(Fraction, row[:3])) for row in rows])
    assert all(power.denominator == 1 for power in powers.values())
    assert (sum(int(power) * table[j, :3] for j, power in powers.items()) == target).all()


def test_pint_is_imported_only_for_units():
    code = "import sys, sggp; sggp.SGGP, sggp.Grammar.from_operators(None, 2); sys.exit('pint' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_without_a_target_unit_a_fitted_factor_takes_up_the_conversion():
    formula, units = UnitSystem({"v": "km/h", "t": "min"}).as_given(Expression("0.003*v*t", ["v", "t"]).formula)
    assert (Expression(formula, ["v", "t"]).to_python(12), units) == ("0.05*v*t", ["h*m/(km*min)"])
