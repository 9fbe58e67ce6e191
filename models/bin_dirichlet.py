"""The distribution of the response in one bin, as a Dirichlet posterior (the Bayesian bootstrap).

With s of the bin's m responses at or below a threshold, the posterior means of `lower`, `cdf` and
`upper` are s / (m + 1), s / m and (s + 1) / (m + 1): the ECDF between the Venn band's edges.
`checks.crosscheck_bins` checks that for every bin of a fitted `BinningRegressor`.
"""

import numpy as np
from scipy.stats import norm

from pbie_bayes import bayes

if __name__ == "__main__":
    import arviz as az

    thresholds = np.array([-1.0, -0.3, 0.3, 1.0])
    truth = {"cdf": norm.cdf(thresholds)}
    responses = np.random.default_rng(0).standard_normal(80)
    # The thresholds cut the response into cells, and each cell needs at least one response.
    counts = np.bincount(np.searchsorted(thresholds, responses))

    run = bayes.sample(bayes.bin_dirichlet(counts), random_state=0)
    print(az.summary(run.posterior[["lower", "cdf", "upper"]]), run.health, sep="\n")
    print(f"ECDF: {counts.cumsum()[:-1] / 80}", f"truth: {truth}", sep="\n")
