"""Against a real scheduler and two workers, which these tests start on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import dask
import numpy as np
import pytest
from distributed import Client

from pbie_bayes.inputs.errors import InputError
from pbie_bayes.runner import cluster, run_cells


@pytest.fixture(scope="module")
def dask_cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    file = folder / "scheduler.json"
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *common, "--scheduler-file", file]
        process = stack.enter_context(subprocess.Popen(command, cwd=folder))
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        start("scheduler", "--port", "0")
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", folder]
        workers = [start("worker", *options) for _ in range(2)]
        with Client(scheduler_file=file, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        yield json.loads(file.read_text())["address"], workers


def test_a_worker_with_other_code_is_refused(dask_cluster, monkeypatch):
    task = cluster._task
    monkeypatch.setattr(cluster, "_task", lambda *cell: task(*cell[:-1], "another"))
    with pytest.raises(InputError, match="another version"):
        run_cells(dict, [{}], scheduler=dask_cluster[0])


def test_a_run_survives_the_death_of_a_worker(dask_cluster, tmp_path):
    address, (victim, survivor) = dask_cluster
    stuck = tmp_path / "stuck"

    def cell(seed, hold):
        if os.getpid() == hold:
            stuck.touch()
            time.sleep(600)
        return np.random.default_rng(seed).normal(size=50).tolist()

    def kill_mid_cell(done, total):
        if done == 1:
            deadline = time.monotonic() + 120
            while not stuck.exists() and time.monotonic() < deadline:
                time.sleep(0.01)
            victim.kill()

    cells = [{"seed": seed, "hold": victim.pid} for seed in range(12)]
    values = run_cells(cell, cells, scheduler=address, cache=tmp_path / "c", progress=kill_mid_cell)
    assert stuck.exists()
    assert victim.wait() != 0
    assert survivor.poll() is None
    assert values == run_cells(cell, cells)
    assert len(list((tmp_path / "c").iterdir())) == 12


def test_a_scheduler_that_does_not_answer_is_named():
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="Dask scheduler answers"):
            run_cells(dict, [{}], scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")
