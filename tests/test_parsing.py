import keyword
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sggp import Expression
from sggp._core.trees import Op
from sggp.language.names import identifiers
from sggp.language.operators import OPERATORS, resolve
from sggp.language.parsing import MAX_CHARACTERS, MAX_DEPTH


def test_the_table_has_a_row_for_each_kernel_operator():
    assert set(OPERATORS) == {op.name.lower() for op in Op} - {"const", "var"}


def test_operators_go_by_any_of_their_names():
    assert resolve(["ln", "+", "^", "**", "add"]) == ("log", "add", "pow")
    with pytest.raises(ValueError, match="unknown operator 'sqr'; did you mean 'sqrt'"):
        resolve(["sqr"])
    with pytest.raises(TypeError, match="must be a list"):
        resolve("+-")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-x0**2", -9),
        ("2**x0**2", 512),
        ("2^-x0", 1 / 8),
        ("x0 - 1 - 1", 1),
        ("x0/2/3", 0.5),
        ("2**-1*x0", 1.5),
        ("-2**2 + x0", -1),
        ("+x0*-.5e1", -15),
        ("2.5*x0  # 2.5 in m/s", 7.5),
        ("max(x0, pi) - ln(1)", math.pi),
    ],
)
def test_precedence_is_pythons(text, value):
    assert Expression(text).predict([[3.0]]) == pytest.approx([value])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found the end"),
        ("x0 +", "found the end"),
        ("(x0", r"expected an operator or '\)'"),
        ("2 x0", "character 3: expected an operator"),
        ("sinn(x0)", "did you mean 'sin'"),
        ("min(x0)", "takes 2 argument"),
        ("speed", "unknown name 'speed'"),
        ("1e999", "too large"),
        ("__import__('os')", "unknown operator"),
        ("(" * 5000 + "x0" + ")" * 5000, "nested more than"),
        ("-" * 5000 + "x0", "nested more than"),
        ("x0" + "+x0" * 5000, "nested more than"),
        ("1" * (MAX_CHARACTERS + 1), "the limit is"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_text_is_refused_with_its_cause(text, message):
    with pytest.raises(ValueError, match=message):
        Expression(text)


def test_the_deepest_formula_works_and_deeper_tuples_are_refused():
    expression = Expression("abs(" * MAX_DEPTH + "x0" + ")" * MAX_DEPTH)
    assert Expression(expression.to_python()).predict([[-2.0]]) == [2.0]
    with pytest.raises(ValueError, match="nested more than"):
        Expression(("neg", expression.formula))


@given(st.text("x01.e+-*/^(), sinmax'<>", max_size=20))
def test_any_text_is_read_or_refused(text):
    try:
        printed = Expression(text).to_python()
    except ValueError as error:
        assert "cannot read" in str(error)
    else:
        assert Expression(printed).to_python() == printed


@given(
    st.lists(st.text(max_size=4) | st.sampled_from(["a b", "a_b", "a_b_2", "pi", "pi_", "if", "ﬁ", "fi"]), unique=True)
)
def test_each_column_gets_an_identifier_of_its_own(names):
    given_names = identifiers(names)
    assert len(set(given_names)) == len(names)
    assert all(name.isidentifier() and not keyword.iskeyword(name) and name not in OPERATORS for name in given_names)
