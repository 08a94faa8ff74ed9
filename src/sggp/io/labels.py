"""Units written in column names, as in "F [N]" and "T (°C)"."""

import re
from collections.abc import Sequence

from sggp.language.measures import read_unit
from sggp.language.operators import suggestion
from sggp.language.units import is_unit

_OPENING = {"]": "[", ")": "(", "）": "（", "］": "［"}
_PURE_NUMBER = re.compile(r"[-–—]|none|unitless", re.IGNORECASE)
_TEMPERATURE = re.compile(r"T(?![a-z]{2})|(?i:.*temp)")
_MISTAKEN_DEGREES = {"C": "coulombs", "F": "farads"}


def unit_text(text: str) -> str | None:
    """The unit that a bracket's content or a cell states, if it states one."""
    text = text.strip()
    if _PURE_NUMBER.fullmatch(text):
        return "1"
    return text if text and is_unit(text) else None


def split_bracket(label: str) -> tuple[str, str]:
    """What stands before a closing bracket and what stands in it; the whole label and "" if it ends otherwise."""
    closing, depth = label[-1:], 0
    if closing in _OPENING:
        for at in reversed(range(len(label))):
            depth += (label[at] == closing) - (label[at] == _OPENING[closing])
            if depth == 0:
                return label[:at], label[at + 1 : -1]
    return label, ""


def split_label(label: str) -> tuple[str, str | None]:
    """A column's name and unit. A bracket that holds no unit stays part of the name."""
    name, inside = split_bracket(label.strip())
    is_argument = not name[-1:].isspace() and (inside == "t" or inside.isdigit())  # x(t) and x[1]
    unit = unit_text(inside) if name.strip() and not is_argument else None
    return (label, None) if unit is None else (name.strip(), unit)


def unit_doubt(label: str, unit: str | None) -> str | None:
    """What to tell the user if a column that ends up with `unit` seems to be meant otherwise."""
    name, inside = split_bracket(label.strip())
    if unit in _MISTAKEN_DEGREES and _TEMPERATURE.match(name):
        return f"{label!r} is taken to be in {_MISTAKEN_DEGREES[unit]}; for degrees, write °{unit} or deg{unit}"
    if unit is None and label.strip().endswith("]") and name[-1:].isspace():
        try:
            read_unit(inside)
        except ValueError as error:
            return f"the bracket in {label!r} is taken as part of the name: {error}"
    return None


def find_column(name: str, columns: Sequence[str], option: str) -> str:
    """The column that `name` stands for, with or without its unit."""
    if name in columns:
        return name
    matches = [column for column in columns if split_label(column)[0] == name]
    if len(matches) > 1:
        raise ValueError(f"{option} names {name!r}, which could be {matches[0]!r} or {matches[1]!r}")
    if not matches:
        raise ValueError(f"{option} names the unknown column {name!r}; {suggestion(name, columns)}")
    return matches[0]
