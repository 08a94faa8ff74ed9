"""Work in other processes, on this machine and on a real Dask cluster, gives what one process gives."""

import os
import signal
from functools import partial

import pandas as pd
import pytest
from distributed import Client, LocalCluster

from sggp.cli import main
from sggp.search.spreading import spread
from sggp.studies.store import Store
from sggp.studies.trials import KELVIN_VOIGT, Setup, Trial


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        yield cluster


def test_a_study_is_the_same_everywhere(cluster, tmp_path):
    places = {"one": ["--jobs", "1"], "two": ["--jobs", "2"], "dask": ["--scheduler", cluster.scheduler_address]}
    for place, options in places.items():
        with pytest.raises(SystemExit, match="^0$"):
            main(["study", "vectorial", "--out", str(tmp_path / place), "--runs", "2", "--budget", "0.003", *options])
    one, two, dask = ({p.name: p.read_bytes() for p in (tmp_path / place).glob("*.csv")} for place in places)
    assert len(one) == 3 and one == two == dask


def test_a_job_that_fails_raises_its_error(cluster):
    for scheduler in (None, cluster.scheduler_address):
        with pytest.raises(ValueError, match="nine"):
            list(spread([partial(int, "8"), partial(int, "nine")], 2, scheduler))


def test_a_worker_killed_midway_loses_nothing(cluster, tmp_path):
    setups = [Setup("W1", "GA"), Setup(KELVIN_VOIGT, "scalar")]
    trials, store, lost = [Trial(setup, seed, 0.01) for seed in range(6) for setup in setups], Store(tmp_path), []
    with Client(cluster, set_as_default=False) as client:
        processes = client.run(os.getpid)

        def kill_a_busy_worker(headway):
            if headway.done == 1:
                address, tasks = max(client.processing().items(), key=lambda entry: len(entry[1]))
                os.kill(processes[address], signal.SIGKILL)
                lost.append((address, tasks))

        store.complete(trials, 1, cluster.scheduler_address, kill_a_busy_worker)
        [(address, tasks)] = lost
        assert tasks and address not in client.nthreads()
    for trial in trials:
        pd.testing.assert_frame_equal(store.read(trial), trial.run(), check_exact=True)
