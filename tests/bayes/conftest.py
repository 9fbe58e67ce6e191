import numpy as np
import pytest
from scipy.special import expit

from pbie_bayes import bayes


@pytest.fixture(scope="session")
def simulate():
    """Tables of six features, so that all of them share one compiled model."""

    def table(n=120, seed=0, **options):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal((n, 6)) + rng.standard_normal((n, 1))
        y = rng.random(n) < expit(0.3 + x @ [1, -1, 0.5, 0, 0, -0.5])
        return bayes.ModelData.from_arrays(x, y, time=np.arange(n), **options)

    return table


@pytest.fixture(scope="session")
def decayed(simulate):
    return bayes.fit_model("time_decay", simulate(half_life=40), random_state=0)
