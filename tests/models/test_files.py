import runpy
from pathlib import Path

import numpy as np
import pytest

from pbie_bayes import bayes
from pbie_bayes.bayes import graphs

FILES = sorted((Path(__file__).parents[2] / "models").glob("*.py"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_each_file_samples_cleanly_and_recovers_its_truth(path, capsys):
    ran = runpy.run_path(str(path), run_name="__main__")
    run = ran["run"]
    assert "r_hat" in capsys.readouterr().out
    assert run.health.divergences == 0
    assert run.health.r_hat < 1.02
    for name, truth in ran["truth"].items():
        draws = np.concatenate(run.posterior[name].values)
        low, high = np.quantile(draws, [0.001, 0.999], axis=0)
        assert ((low < truth) & (truth < high)).all(), name
        if np.size(truth) > 2 and name in ("beta", "theta", "cdf"):  # and not just by being vague
            assert np.corrcoef(draws.mean(axis=0), truth)[0, 1] > 0.8


@pytest.mark.parametrize("path", [f for f in FILES if f.stem in bayes.MODELS], ids=lambda f: f.stem)
def test_a_file_named_after_a_built_in_model_is_that_model(path):
    rng = np.random.default_rng(0)
    data = bayes.ModelData.from_arrays(
        rng.standard_normal((8, 3)),
        [0, 1] * 4,
        time=range(8),
        expert=rng.random((8, 2)),
        half_life=5,
    )
    file, built_in = runpy.run_path(str(path))["build"](data), bayes.MODELS[path.stem](data)
    point = {name: rng.normal(size=v.shape) for name, v in built_in.initial_point(0).items()}
    densities = [model.compile_logp(mode=graphs.NUMPY)(point) for model in (file, built_in)]
    assert densities[0] == pytest.approx(densities[1])
