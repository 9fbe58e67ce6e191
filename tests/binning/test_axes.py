import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

from pbie_bayes.binning.axes import Blend, Linear, _export, _grow, fit_blend, fit_linear

RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(300, 4)), RNG.normal(0, 0.3, 300)


def test_the_ridge_is_scikit_learns():
    y = 5 + X @ [1, 0, -0.2, 0] + 5 * NOISE
    peer = RidgeCV(300 * np.logspace(2, -6, 17)).fit(X, y)
    linear, left_out = fit_linear(X, y)
    assert linear.predict(X) == pytest.approx(peer.predict(X))
    assert np.mean((left_out - y) ** 2) == pytest.approx(-peer.best_score_)


def test_an_exported_tree_predicts_as_scikit_learns_does():
    tree = _grow(X.astype(np.float32), NOISE, np.random.default_rng(0))[0][0]
    blend = Blend(Linear(0.0, np.zeros(4)), np.array([0]), *_export(tree, 2.0))
    assert (blend.predict(X) == 2 * tree.predict(X.astype(np.float32)).ravel()).all()


@pytest.mark.parametrize(("signal", "most"), [(X @ [1, 2, 3, 4], 0.11), (2 * np.abs(X[:, 0]), 0.3)])
def test_the_blend_follows_lines_and_bends_and_knows_its_error(signal, most):
    y = signal + NOISE
    blend, out_of_sample = fit_blend(X[:200], y[:200], np.random.default_rng(0))
    error = np.mean((blend.predict(X[200:]) - y[200:]) ** 2)
    assert error < most
    assert np.mean((out_of_sample - y[:200]) ** 2) == pytest.approx(error, rel=0.6)
