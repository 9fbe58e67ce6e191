"""A `BinningRegressor`'s ECDFs and Venn bands against a Dirichlet posterior of each bin's CDF."""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr
from sklearn.base import clone

from pbie_bayes.bayes.conjugate import bin_dirichlet
from pbie_bayes.bayes.sampling import Sampler, sample
from pbie_bayes.binning.partition.regressor import BinningRegressor
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.inputs.settings import Seed, as_rng
from pbie_bayes.verification import estimates
from pbie_bayes.verification.verdicts import Comparison, judge

LEVELS = (0.2, 0.4, 0.6, 0.8)
"""The quantiles of a bin at which its CDF is compared."""


def crosscheck_bins(
    regressor: Any, X: Any, y: Any, *, sampler: Sampler | None = None, random_state: Seed = 0
) -> xr.Dataset:
    """A table like `crosscheck`'s, of the families `ecdf`, `venn_lower` and `venn_upper`.

    Each is an identity with a posterior mean of `bayes.bin_dirichlet`, which is given only the
    bin's responses. An unfitted regressor is cloned and fitted. A bin with one distinct response
    has nothing to compare.
    """
    if not isinstance(regressor, BinningRegressor):
        kind = type(regressor).__name__
        raise InputError(
            f"crosscheck_bins takes a BinningRegressor, with one partition, not {kind}"
        )
    model = regressor if hasattr(regressor, "calibration_") else clone(regressor).fit(X, y)
    rng, comparisons = as_rng(random_state), []
    for b, row in zip(*np.unique(model.apply(X), return_index=True), strict=True):
        responses = model.calibration_.responses[model.calibration_.span(b)]
        if len(np.unique(responses)) < 2:
            continue
        below_top = responses[responses < responses.max()]
        thresholds = np.unique(np.quantile(below_top, LEVELS, method="lower"))
        counts = np.bincount(np.searchsorted(thresholds, responses))
        run = sample(bin_dirichlet(counts), sampler, rng, label=f"bin {b}")
        member = getattr(X, "iloc", np.asarray(X))[[row]]
        lower, upper = model.predict_venn_band(member, thresholds)
        labels = [f"bin {b}, y ≤ {float(t)}" for t in thresholds]
        for family, closed, name in (
            ("ecdf", model.predict_cdf(member, thresholds), "cdf"),
            ("venn_lower", lower, "lower"),
            ("venn_upper", upper, "upper"),
        ):
            found = estimates.mean(run.posterior[name].values)
            comparisons.append(
                Comparison(family, labels, "identity", closed[0], found, 0, run.health.ok)
            )
    if not comparisons:
        raise InputError("no bin holds two different responses, so there is no CDF to compare")
    return judge(comparisons)
