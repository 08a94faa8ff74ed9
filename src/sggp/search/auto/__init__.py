"""The default search."""

from sggp.search.auto.union import Auto

__all__ = ["Auto"]
