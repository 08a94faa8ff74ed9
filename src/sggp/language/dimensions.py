"""A problem's units as plain exponents."""

from dataclasses import dataclass
from fractions import Fraction

Unit = tuple[Fraction, ...]


@dataclass(frozen=True)
class Dimensions:
    """Exponents over one basis, for columns whose values are already in coherent units."""

    columns: tuple[Unit, ...]
    target: Unit | None  # None where any unit will do
    unit_constants: bool = True  # whether a constant may carry a unit
