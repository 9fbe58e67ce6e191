import runpy
from pathlib import Path

import numpy as np
import pytest

from pbie_bayes import bayes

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
        if np.size(truth) > 2 and name in ("beta", "theta"):  # and not just by being vague
            assert np.corrcoef(draws.mean(axis=0), truth)[0, 1] > 0.8


def test_the_built_in_names_are_the_files_in_models():
    assert set(bayes.MODELS) == {path.stem for path in FILES}
