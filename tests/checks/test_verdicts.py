import numpy as np
from scipy.stats import norm

from pbie_bayes.verification import estimates
from pbie_bayes.verification.estimates import Estimate
from pbie_bayes.verification.verdicts import Comparison, judge


def verdicts(closed, claim="identity", tolerance=0.0, ok=True):
    labels = [str(i) for i in range(len(closed))]
    rows = Comparison("q", labels, claim, np.array(closed), Estimate(0.5, 0.01), tolerance, ok)
    return judge([rows])["verdict"].values.tolist()


def test_the_four_verdicts():
    assert verdicts([0.52, 0.6, np.nan]) == ["agrees", "disagrees", "disagrees"]
    assert verdicts([0.5, 0.6, 0.7], "approximation", 0.1) == ["approximates"] * 2 + ["disagrees"]
    assert verdicts([0.5, 0.9], ok=False) == ["inconclusive"] * 2


def test_a_longer_table_allows_each_row_more():
    assert verdicts([0.545]) == ["disagrees"]
    assert set(verdicts([0.545] * 200)) == {"agrees"}


def test_the_score_removes_noise_and_adds_no_bias():
    x = np.random.default_rng(0).normal(3, 2, (4, 500, 1))
    score = -(x - 3) / 4
    np.testing.assert_allclose(estimates.without_score(x, score), 3)
    plain, sharp = (
        estimates.mean(v) for v in (norm.cdf(x), estimates.without_score(norm.cdf(x), score))
    )
    assert sharp.mcse < 0.8 * plain.mcse
    assert abs(sharp.value - norm.cdf(3 / np.sqrt(5))) < 4 * sharp.mcse
