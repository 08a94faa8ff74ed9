import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sggp import read_table
from sggp.io.labels import split_label
from sggp.io.layout import MAX_COLUMNS

HEADER = "t [min],T [°C],F [N]\n"
BODY = "0.5,-20.25,3\n1.5,21.5,1400\n2.5,1250.75,5\n"
CLEAN = HEADER + BODY
EXPECTED = {"t [min]": [0.5, 1.5, 2.5], "T [°C]": [-20.25, 21.5, 1250.75], "F [N]": [3, 1400, 5]}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "single spaces": CLEAN.replace(",", " "),
    "spaces and decimal commas": GERMAN.replace(";", " "),
    "aligned by tabs": CLEAN.replace(",", "\t").replace("1.5\t", "1.5\t\t"),
    "padded": CLEAN.replace(",", " , "),
    "quoted": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
    "markdown": "".join(f"| {line.replace(',', ' | ')} |\n" for line in (HEADER + "---,---,--:\n" + BODY).splitlines()),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1400", "1.400").replace("1250", "1.250"),
    "thousands spaces": GERMAN.replace("1400", "1\u00a0400").replace("1250", "1 250"),
    "thousands commas": CLEAN.replace("1400", '"1,400"'),
    "typeset minus": CLEAN.replace("-", "−"),
    "accountant's minus": CLEAN.replace("-20.25", "(20.25)"),
    "fortran exponent": CLEAN.replace("1400", "1.4D+03"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Creep test 4\n\n" + CLEAN,
    "padded title": "Creep test,,\n,,\n" + CLEAN,
    "metadata": "Operator,Kim,\nRate,100,\nGain,2\n\n" + CLEAN,
    "numbers in metadata": "Name,Kim\nRange,0,100\n\n" + CLEAN,
    "comments after values": CLEAN.replace(",", " ").replace("1400", "1400  # or 1300?"),
    "separator line": "sep=;\n" + GERMAN,
    "group names": "Inputs,,Output\n" + CLEAN,
    "comments": "# made, by, hand, in 2020\n" + CLEAN.replace("1.5,21", "# 9,9,9\n# a, b, c, d\n1.5,21"),
    "commented header": "# " + CLEAN.replace(",", " "),
    "commented header and units": "# t T F\n# [min] [°C] [N]\n" + BODY.replace(",", " "),
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "some trailing separators": CLEAN.replace("1400", "1400,"),
    "units row": "t,T,F\nmin,°C,N\n" + BODY,
    "bracketed units row": "t,T,F\n[min],(°C),[N]\n" + BODY,
    "units in cells": "t,T [°C],F [N]\n"
    + BODY.replace("5,-", "5 min,-").replace("5,21", "5 min,21").replace("5,12", "5min,12"),
    "totals and a note": CLEAN + "Total,1252,1408\n\nSource: our lab\n",
    "pandas index": "," + HEADER + "".join(f"{k},{line}\n" for k, line in enumerate(BODY.splitlines())),
    **{code: CLEAN.encode(code) for code in ("utf-8-sig", "utf-16", "cp1252")},
    "utf-16-be": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "sparse units row": "t,T [°C],F [N]\nmin,-,\n" + BODY,
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_table_reads_the_same_however_it_is_saved(read, content):
    assert read(content).to_dict("list") == EXPECTED


@pytest.mark.parametrize("ending", ["", "\n\n", "# end\n", "Total,1,2\n"])
@pytest.mark.parametrize("marks", [",.", ";,", "\t."])
def test_a_long_table_reads_as_a_short_one(read, marks, ending):
    text = ("run," + HEADER + ("A,0.5,NA,3\n,,,\nB,1.5,21.5,1400\n" * 400) + ending).translate(
        str.maketrans(",.", marks)
    )
    table = read(text)
    assert table.index[-2:].tolist() == [1199, 1201]
    np.testing.assert_array_equal(table.drop(columns="run"), [[0.5, np.nan, 3], [1.5, 21.5, 1400]] * 400)
    table.iloc[0, 1] = 0  # the frame is the caller's to change
    with pytest.raises(ValueError, match="'oops' in row 1202"):
        read(text.removesuffix(ending.translate(str.maketrans(",.", marks))) + marks[0].join(["C", "1", "oops", "2"]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("21.5", "about 21"), r"'about 21' in row 3 of column 'T \[°C\]' is not a number"),
        ("Title\n\n" + CLEAN.replace("0.5", "oops"), "'oops' in row 4"),
        (CLEAN.replace("0.5,-20.25", "off,off"), "'off' in row 2"),
        (CLEAN.replace("\n2.5", "\n# note\n\n2.5x"), "'2.5x' in row 6"),
        (CLEAN.replace(HEADER, HEADER + "error,fail,\n"), "'error' in row 2"),
        (CLEAN + HEADER + BODY, r"'t \[min\]' in row 5"),
        (CLEAN.replace("21.5", "21,5"), "row 3 has 4 values, but the table has 3 columns"),
        (CLEAN.replace(",", " ").replace(" 21.5", ""), "row 3 has 2 values"),
        (CLEAN.replace("21.5", '"21,5"'), "'21,5' in row 3 .* with the decimal mark '.'"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "header has 2 name.s., but the rows have 4 values"),
        ("a;b\n1,234;2\n5,678;3\n", "'1,234' in row 2 .* decimal mark or a thousands mark"),
        ('a,b,note\n1,2,x\n3,4,"open\n5,6,y\n7,8,z\n', "row 3 opens a quotation mark"),
        ("a,b,a\n1,2,3\n", "2 columns are named 'a'"),
        ("a,m [kg]\n1,2 g\n3,4 g\n", "given in 'g'"),
        ("a;b;c\n0,5;0.5;1.400\n", "'1.400' in row 2 .* decimal mark or a thousands mark"),
        (CLEAN.encode("utf-16-le"), "set encoding to 'utf-16-le'"),
        ("", "it is empty"),
        (HEADER, "no column of numbers"),
        ("1," * MAX_COLUMNS + "1\n", "the limit is 10,000"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_is_wrong_or_ambiguous_is_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_options_settle_what_a_file_leaves_open(read):
    assert read("a;b\n1,234;2\n", decimal=",").a.tolist() == [1.234]
    assert read("a;b\n1,234;2\n", decimal=".").a.tolist() == [1234]
    assert "decimal point" in read("a;b\n1.234;2\n").attrs["notices"][0]
    assert list(read("время,сила\n1,2\n".encode("cp1251"), encoding="cp1251")) == ["время", "сила"]
    assert list(read("id,a,b\n1,2,3\n2b,3,4\n3,4,5\n", ignore=["id"])) == ["a", "b"]


def test_missing_values_text_and_dates_keep_their_places(read):
    table = read("day,run,a,b\n2024-01-31,first run,,1\n31.01.2024,B,n/a,2\n\n1/31/2024,C,#DIV/0!,3\nJan 31,D,4\n")
    assert table.index.tolist() == [2, 3, 5, 6]
    assert list(table.select_dtypes("number")) == ["a", "b"]
    np.testing.assert_array_equal(table[["a", "b"]], [[np.nan, 1], [np.nan, 2], [np.nan, 3], [4, np.nan]])


def test_names_are_kept_as_written(read):
    names = ["E", "lambda", "a b", "a_b", "Δp", "<b>", "=1+1", "NA", "2020", "size (approx.)"]
    assert list(read(",".join(names) + "\n" + "1.5," * 9 + "2\n")) == names


def test_a_table_without_a_header_loses_no_row(read):
    table = read("1 2\n3 4\n")
    assert table.to_dict("list") == {"x0": [1, 3], "x1": [2, 4]}
    assert "no header" in table.attrs["notices"][0]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("wind speed   air temp\n1.5   2\n2.5   3\n", ["wind speed", "air temp"]),
        ('"a" "b c"\n"1" 1.5 2\n"2" 2.5 3\n', ["a", "b c"]),
        (",0,1\n0,1.5,2\n1,2.5,3\n", ["0", "1"]),
        ("land,2019,2020\nFR,1.5,2\nDE,2.5,3\n", ["land", "2019", "2020"]),
        ("run,a,b\n#1,1.5,2\n#2,2.5,3\n", ["run", "a", "b"]),
        ("#,a,b\n1,1.5,2\n2,2.5,3\n", ["#", "a", "b"]),
    ],
)
def test_unusual_headers(read, content, names):
    table = read(content)
    assert list(table) == names
    np.testing.assert_array_equal(table.iloc[:, -2:], [[1.5, 2], [2.5, 3]])


def test_per_cent_and_pure_numbers(read):
    assert read("a,b\n5%,1\n7.5%,2\n").to_dict("list") == {"a [%]": [5, 7.5], "b": [1, 2]}
    assert list(read("a,b,c\n1,-,m\n5,6,7\n8,9,10\n")) == ["a [1]", "b [-]", "c [m]"]


def test_a_workbook_gives_its_first_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("data")
    for row in (["Creep"], [], ["day", "t", "T", "F"], [None, "min", "°C", "N"]):
        sheet.append(row)
    for row in zip(*EXPECTED.values(), strict=True):
        sheet.append([datetime.date(2024, 1, 31), *row])
    sheet["B5"] = "0.5"
    book.save(path := tmp_path / "book.XLSX")
    table = read_table(path)
    assert table.drop(columns="day").to_dict("list") == EXPECTED
    assert table.index.tolist() == [5, 6, 7]
    with pytest.raises(ValueError, match="did you mean 'data'"):
        read_table(path, sheet="Data")


def test_parquet(tmp_path):
    frame = pd.DataFrame(EXPECTED).assign(day=pd.Timestamp("2024-01-31")).astype({"T [°C]": str})
    frame.set_index("t [min]").to_parquet(tmp_path / "table.parquet")
    assert read_table(tmp_path / "table.parquet").select_dtypes("number").to_dict("list") == EXPECTED


@pytest.mark.parametrize("name", ["table.xlsx", "table.parquet", "table.csv"])
def test_a_damaged_file_is_refused(read, name):
    with pytest.raises(ValueError, match=f"cannot read .*{name}"):
        read(np.random.default_rng(0).bytes(500), name)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1, max_size=5),
    st.sampled_from([",.", ";,", ";.", "\t,", "\t.", " .", " ,"]),
)
def test_every_float_comes_back_exactly(read, rows, marks):
    frame = pd.DataFrame([*rows, (0.5, 0.25)], columns=["a", "b"])
    np.testing.assert_array_equal(read(frame.to_csv(sep=marks[0], decimal=marks[1], index=False)), frame)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([*'1,,;\t "#-.%\n\n\r\0', "2.5", "a", "[m]", "Total", "1,2\n"]), max_size=25))
def test_any_text_is_read_or_refused(read, pieces):
    try:
        table = read("".join(pieces))
    except ValueError as error:
        assert "cannot read" in str(error)
    else:
        assert table.index.is_unique and len(table) > 0


@pytest.mark.parametrize(
    ("label", "name", "unit"),
    [
        ("F [N]", "F", "N"),
        ("T(°C)", "T", "°C"),
        ("c (J/(kg*K))", "c", "J/(kg*K)"),
        ("mu [-]", "mu", "1"),
        *[(label, label, None) for label in ("size (approx.)", "x(t)", "x[1]", "[m]", "a)")],
    ],
)
def test_units_in_names(label, name, unit):
    assert split_label(label) == (name, unit)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "csv"])
def test_columns_named_as_text_stay_as_written(tmp_path, suffix):
    labels = [1.1, 2, "3a"] if suffix == "xlsx" else ["1.1", "2", "3a"]
    frame, path = pd.DataFrame({"run": labels, "y": [1.5, 2.5, 3.5]}), tmp_path / f"runs.{suffix}"
    getattr(frame, "to_excel" if suffix == "xlsx" else f"to_{suffix}")(path, index=False)
    assert read_table(path, text="run").to_dict("list") == {"run": ["1.1", "2", "3a"], "y": [1.5, 2.5, 3.5]}
