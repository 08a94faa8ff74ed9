"""Callbacks, Ctrl-C, checkpoints, and results that no number of threads changes."""

import _thread
import json
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import sggp
from sggp.search import discovery

X = np.random.default_rng(0).uniform(1, 3, (300, 3))
Y = np.sin(3 * X[:, 0] * X[:, 1]) + X[:, 2] ** X[:, 0] + np.random.default_rng(1).normal(0, 0.05, 300)
STEERED = {"loss": "huber", "constraints": sggp.Constraints(template="f(x0, x1) + g(x0, x2)", increasing="x2")}


def fit(**options):
    return sggp.SymbolicRegressor(**{"max_evaluations": 1200, "n_jobs": 1, "random_state": 0} | options).fit(X, Y)


def front(model):
    return [expression.to_python() for expression in model.front_["expression"]]


def killed_at(evaluations, path):
    """Run in a process of its own, which dies with no chance to tidy up."""
    import os
    import signal

    discovery.LEG, discovery._SAVE_SECONDS = 400, 0
    fit(checkpoint=path, callbacks=lambda at: at.evaluations > evaluations and os.kill(os.getpid(), signal.SIGKILL))


@pytest.mark.parametrize(
    "options", [{}, {"search": "ga"}, {"search": "alps"}, {"search": "sggp"}, STEERED], ids=range(5)
)
def test_threads_do_not_change_the_front(options):
    assert front(fit(**options)) == front(fit(n_jobs=2, **options)) == front(fit(n_jobs=8, **options))


@pytest.mark.parametrize("search", ["auto", "ga"])
def test_a_callback_sees_each_generation_and_can_stop_the_search(search):
    seen = []
    model = fit(search=search, max_evaluations=10**6, callbacks=[seen.append, lambda status: status.generation == 5])
    assert [status.generation for status in seen] == list(range(seen[0].generation, 6))
    assert model.history_["evaluations"].iloc[-1] == seen[-1].evaluations
    assert 1 - np.mean((seen[-1].expression.predict(X) - Y) ** 2) / np.var(Y) == pytest.approx(seen[-1].r2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", [{}, {"search": "alps"}, STEERED], ids=range(3))
def test_ctrl_c_gives_the_best_so_far(options):
    timer = threading.Timer(0.02, _thread.interrupt_main)
    watch = lambda status: status.r2 > 0.6 and timer.ident is None and timer.start()  # noqa: E731
    model = fit(max_evaluations=10**9, n_jobs=2, callbacks=watch, **options)
    assert model.history_["evaluations"].iloc[-1] < 10**6 and model.score(X, Y) > 0.5


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_run_resumes_to_the_same_front(tmp_path, monkeypatch):
    path, seen = tmp_path / "run.json", []
    script = f"import test_resuming; test_resuming.killed_at(700, {str(path)!r})"
    assert subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent, check=False).returncode == -9
    monkeypatch.setattr(discovery, "LEG", 400)
    assert front(fit(checkpoint=path, callbacks=seen.append)) == front(fit())
    assert seen[0].evaluations >= 400

    seen.clear()
    assert front(fit(checkpoint=path, callbacks=seen.append)) == front(fit()) and not seen


@pytest.mark.parametrize("options", [{"search": "ga"}, STEERED], ids=range(2))
def test_a_stopped_run_resumes_to_the_same_front(options, tmp_path):
    options = options | {"checkpoint": tmp_path / "run.json", "random_state": None}
    fit(callbacks=lambda status: status.evaluations > 300, **options)
    stopped = options["checkpoint"].read_bytes()
    resumed = front(fit(**options))
    options["checkpoint"].write_bytes(stopped)
    assert front(fit(**options)) == resumed


def test_under_a_time_limit_a_run_goes_on_from_its_front(tmp_path):
    options = {"max_evaluations": None, "time_limit": 600, "checkpoint": tmp_path / "run.json"}
    before = fit(callbacks=lambda status: status.evaluations > 600, **options)
    after = fit(callbacks=lambda status: True, **options)
    assert after.history_["evaluations"].iloc[0] > 600 and after.score(X, Y) > before.score(X, Y) - 0.01


def test_other_options_make_another_run(tmp_path):
    fit(search="ga", checkpoint=tmp_path / "run.json")
    assert front(fit(search="ga", random_state=1, checkpoint=tmp_path / "run.json")) == front(
        fit(search="ga", random_state=1)
    )


def test_a_file_that_is_no_checkpoint_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "run.json"
    fit(search="ga", checkpoint=path)
    good = path.read_text()
    newer = json.dumps(json.loads(good) | {"version": 2})
    for text in (
        good[:50],
        "a,b\n1,2\n",
        "[" * 10**5,
        good.replace('"var", ', '"var", 9'),
        good.replace("var", "os"),
        newer,
    ):
        path.write_text(text)
        with pytest.raises(ValueError, match="checkpoint"):
            fit(search="ga", checkpoint=path)
        assert path.read_text() == text


def test_two_losses_of_one_name_are_two_runs(tmp_path):
    for q in (0.1, 0.9, 0.9):
        fit(
            loss=lambda y, p, q=q: np.maximum(q * (y - p), (q - 1) * (y - p)),
            max_evaluations=50,
            checkpoint=tmp_path / "run.json",
        )
    assert len(json.loads((tmp_path / "run.json").read_text())["runs"]) == 2
