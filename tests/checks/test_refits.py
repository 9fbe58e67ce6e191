"""The diagnostics that refit: simulation-based calibration and leave-future-out validation."""

from dataclasses import replace

import numpy as np
import pytest

from pbie_bayes import TimeDecayLogisticRegression, backtest, datasets
from pbie_bayes.bayes import Sampler
from pbie_bayes.checks import leave_future_out, simulation_calibration

DATA = datasets.make_pbie_data(200, n_features=6, expert=None, drift="jump", random_state=0)


class Stretched(TimeDecayLogisticRegression):
    factor = 1.0

    def fit(self, X, y):
        posterior = super().fit(X, y).posterior_
        self.posterior_ = replace(posterior, cov=posterior.cov * self.factor**2)
        return self


@pytest.mark.parametrize(("factor", "verdict"), [(1, "passes"), (0.8, "fails"), (1.25, "fails")])
def test_a_posterior_too_wide_or_too_narrow_fails_calibration(factor, verdict, monkeypatch):
    monkeypatch.setattr(Stretched, "factor", factor)
    found = simulation_calibration(Stretched(time_column="time"), DATA.X, DATA.y, n_simulations=40)
    assert found["verdict"].values.tolist() == [verdict, "passes"]
    assert found["coverage"].sel(source="NUTS") > 0.88


def test_each_origin_decays_afresh_for_pymc_as_for_the_closed_form():
    model = TimeDecayLogisticRegression(half_life=40, time_column="time")
    found = leave_future_out(model, DATA.X, DATA.y, n_origins=4, sampler=Sampler(chains=2))
    closed, sampled = found["probability"].values
    undecayed = backtest(
        TimeDecayLogisticRegression(time_column="time"), DATA.X, DATA.y, n_origins=4
    )
    assert abs(closed - sampled).max() < 0.04 < abs(undecayed["probability"] - sampled).mean()
    expected = np.log(np.where(found["outcome"], sampled, 1 - sampled)).sum()
    assert found["elpd"].sel(model="time_decay") == pytest.approx(expected)
