import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from threadpoolctl import threadpool_info, threadpool_limits

from pbie_bayes.inputs.errors import InputError
from pbie_bayes.runner import cache, run_cells


def test_results_are_the_same_on_two_cores_and_use_one_thread():
    def cell(seed):
        matrix = np.random.default_rng(seed).normal(size=(200, 200))
        return (matrix @ matrix).tobytes(), {pool["num_threads"] for pool in threadpool_info()}

    cells = [{"seed": seed} for seed in range(6)]
    with threadpool_limits(2):
        before = threadpool_info()
        serial = run_cells(cell, cells)
        assert threadpool_info() == before
    assert run_cells(cell, cells, n_jobs=2) == serial
    assert serial[0][1] == {1}


def test_a_plain_run_imports_nothing_heavy():
    script = (
        "import sys; from pbie_bayes.runner import run_cells; run_cells(dict, [{}, {}]); "
        "print(*{'joblib', 'tqdm', 'numpy', 'distributed'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""


def starts_at(function, cells, folder):
    """How many cells the run found finished."""
    seen = []
    run_cells(function, cells, cache=folder, progress=lambda done, total: seen.append(done))
    assert seen == list(range(seen[0], len(cells) + 1))
    return seen[0]


def test_an_interrupted_run_resumes(tmp_path):
    def interrupt(done, total):
        if done == 3:
            raise KeyboardInterrupt

    cells = [{"base": 2, "exp": k} for k in range(5)]
    with pytest.raises(KeyboardInterrupt):
        run_cells(pow, cells, cache=tmp_path, progress=interrupt)
    assert starts_at(pow, cells, tmp_path) == 3
    assert run_cells(pow, cells[::-1], cache=tmp_path) == [16, 8, 4, 2, 1]


def test_a_changed_setting_function_or_version_is_never_stale(tmp_path, monkeypatch):
    assert starts_at(lambda a: 1, [{"a": np.arange(3)}], tmp_path) == 0
    assert starts_at(lambda a: 1, [{"a": np.arange(3)}, {"a": np.arange(3.0)}], tmp_path) == 1
    assert starts_at(lambda a: 2, [{"a": np.arange(3)}], tmp_path) == 0
    monkeypatch.setattr(cache, "code_version", lambda: "another")
    assert starts_at(lambda a: 1, [{"a": np.arange(3)}], tmp_path) == 0


def test_values_come_back_whole_and_a_damaged_file_runs_again(tmp_path):
    def cell():
        return (np.float32(1.5), None, "é", np.inf), xr.Dataset({"p": ("obs", [0.1])})

    run_cells(cell, [{}], cache=tmp_path)
    (again,) = run_cells(cell, [{}], cache=tmp_path)
    assert again[0] == cell()[0]
    xr.testing.assert_identical(again[1], cell()[1])
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-30])
    assert [starts_at(cell, [{}], tmp_path) for _ in range(2)] == [0, 1]


def test_a_value_that_needs_pickle_is_refused(tmp_path):
    with pytest.raises(InputError, match="pickle"):
        run_cells(object, [{}], cache=tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_bar_counts_cells(capsys):
    run_cells(dict, [{}] * 3, progress=True)
    assert "3/3" in capsys.readouterr().err
