"""Finds the formula behind a table of measurements."""
