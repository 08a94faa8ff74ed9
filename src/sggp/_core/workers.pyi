from collections.abc import Callable

class Cancelled(Exception):
    """A kernel stopped because the deadline passed or `cancel` was called."""

class Workers:
    """The threads of one run, and the flag that their kernels poll."""

    threads: int
    deadline: float  # on time.monotonic(); infinite without a limit
    def __init__(self, threads: int = 1, deadline: float = ...) -> None: ...
    def cancel(self) -> None: ...
    def check(self) -> None:
        """Raise `Cancelled` if the run should stop."""
    def split(self, work: Callable[[int, int], object], count: int, cost: float) -> None:
        """Call `work(first, last)` over ranges that cover `count` items; `cost` is the job's rough nanoseconds."""
