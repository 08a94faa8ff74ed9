"""Operators, units, grammars and formulas."""
