"""Spreads independent jobs over processes, on this machine or on a Dask cluster."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from typing import TypeVar

from joblib import Parallel, delayed

Result = TypeVar("Result")


def spread(
    jobs: Sequence[Callable[[], Result]], processes: int, scheduler: str | None = None
) -> Generator[tuple[int, Result], None, None]:
    """Yield each job's position and result as it finishes. Closing the generator cancels the rest."""
    if scheduler is None:
        pool = Parallel(max(min(processes, len(jobs)), 1), return_as="generator_unordered", batch_size=1)
        yield from pool(delayed(_numbered)(number, job) for number, job in enumerate(jobs))
        return
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise ValueError("a scheduler needs Dask: pip install 'sggp[dask]'") from None
    # Not joblib's Dask backend: it scatters large arguments, which are then lost with the worker that holds them.
    with Client(scheduler, set_as_default=False) as client:
        futures = [client.submit(_numbered, k, job, pure=False, priority=-k) for k, job in enumerate(jobs)]
        try:
            for future in as_completed(futures, loop=client.loop):
                yield future.result()
                future.release()  # or the loss of its worker would have it computed again
        except (CancelledError, KilledWorker) as error:
            raise ConnectionError(f"the cluster at {scheduler} did not finish the work: {error}") from None


def _numbered(number: int, job: Callable[[], Result]) -> tuple[int, Result]:
    return number, job()
