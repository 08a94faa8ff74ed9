"""The workers' threads, deadlines and Ctrl-C, and the choice of kernel variant."""

import os
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from sggp._core import dispatch
from sggp._core.evaluation import Data, fit_constants, predict, score
from sggp._core.trees import Op, allocate, pack
from sggp._core.workers import Cancelled, Workers

COSTLY = 1e9  # nanoseconds: enough for a job to be shared


def endless(kernel, workers):
    """Half a minute of work for each thread, and no error unless the kernel looks up in the middle of one."""
    trees = allocate([10_000] * (workers.threads if workers else 1))
    trees.nodes["op"], trees.nodes["value"] = Op.SIN, 1
    trees.nodes["op"][::10_000] = Op.VAR
    kernel(trees, Data(np.ones((2_000_000, 1))), workers)


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("count", [0, 1, 5, 1000])
def test_split_covers_each_item_once(threads, count):
    workers, seen = Workers(threads), []
    for _ in range(5):
        workers.split(lambda first, last: seen.extend(range(first, last)), count, COSTLY)
    assert sorted(seen) == sorted([*range(count)] * 5)


def test_two_threads_work_at_once():
    meeting, threads = threading.Barrier(2, timeout=30), set()

    def work(first, last):
        threads.add(threading.get_ident())
        meeting.wait()

    Workers(2).split(work, 2, COSTLY)
    assert len(threads) == 2


def test_an_error_reaches_the_caller_and_spoils_nothing():
    workers, seen = Workers(2), []
    with pytest.raises(ZeroDivisionError):
        workers.split(lambda first, last: 1 / 0, 10, COSTLY)
    workers.split(lambda first, last: workers.split(lambda *_: seen.append(first), 1, COSTLY), 4, COSTLY)
    assert sorted(seen) == [0, 1, 2, 3]


@pytest.mark.parametrize("kernel", [predict, score, fit_constants])
def test_a_deadline_stops_a_kernel(kernel):
    with pytest.raises(Cancelled):
        endless(kernel, Workers(2, time.monotonic() + 0.1))


def test_cancel_stops_a_kernel_and_all_later_ones():
    workers = Workers(2)
    threading.Timer(0.1, workers.cancel).start()
    with pytest.raises(Cancelled):
        endless(score, workers)
    with pytest.raises(Cancelled):
        workers.check()


@pytest.mark.parametrize("threads", [None, 2])
def test_ctrl_c_stops_a_kernel(threads):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
            endless(score, threads and Workers(threads))
    finally:
        signal.signal(signal.SIGINT, previous)


def test_python_threads_may_share_workers():
    workers, data = Workers(2), Data(np.linspace(0, 1, 2000)[:, None])
    trees = pack([("sin", ("mul", ("const", float(k)), ("var", 0))) for k in range(100)])
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: score(trees, data, workers).mse, range(30)))
    assert (np.array(results) == score(trees, data).mse).all()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_workers_survive_a_fork():
    workers, seen = Workers(2), []
    workers.split(lambda first, last: None, 10, COSTLY)
    if (child := os.fork()) == 0:
        try:
            workers.split(lambda first, last: seen.extend(range(first, last)), 10, COSTLY)
            del workers
        finally:
            os._exit(len(seen))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 10


def test_workers_are_pickled_as_their_settings():
    copy = pickle.loads(pickle.dumps(Workers(3, 12.5)))
    assert (copy.threads, copy.deadline) == (3, 12.5)
    with pytest.raises(ValueError, match="at least 1"):
        Workers(0)


def test_the_environment_chooses_the_variant(monkeypatch):
    choose = dispatch.variant.__wrapped__
    monkeypatch.delenv("SGGP_KERNEL", raising=False)
    assert choose() == dispatch.supported()[-1]
    for name in (*dispatch.VARIANTS, "sse9"):
        monkeypatch.setenv("SGGP_KERNEL", name)
        if name in dispatch.supported():
            assert choose() == name
        else:
            with pytest.raises(ValueError, match=f"{name}.*{'not a kernel' if name == 'sse9' else 'cannot run'}"):
                choose()
