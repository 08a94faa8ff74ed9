"""The course of a tracker, thinned so that it never grows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

_MOST_POINTS = 600

Point = dict[str, Any]


class Trace(NamedTuple):
    """Each point covers up to `stride` batches: their summed squared error, and the rest as it was in the last."""

    points: Sequence[Point] = ()
    stride: int = 1

    def after(self, line: dict[str, Any]) -> Trace:
        """`line` is what `sggp track` prints for a batch."""
        points, stride = list(self.points), self.stride
        scored = 0 if line["rmse"] is None or not points else line["rows"] - points[-1]["rows"]
        point = {key: line[key] for key in ("batch", "rows", "time", "window", "impacts")}
        point |= {"batches": 1, "scored": scored, "squares": scored * min(line["rmse"] or 0.0, 1e140) ** 2}
        points.append(_merged(points.pop(), point) if points and points[-1]["batches"] < stride else point)
        if len(points) > _MOST_POINTS:
            points, stride = [*map(_merged, points[::2], points[1::2]), points[-1]], 2 * stride
        return Trace(points, stride)


def _merged(first: Point, second: Point) -> Point:
    return second | {key: first[key] + second[key] for key in ("batches", "scored", "squares")}
