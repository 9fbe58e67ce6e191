"""The conjugate models, as prior and likelihood so that their closed forms can be checked."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from pbie_bayes.bayes.blocks import Tensor
from pbie_bayes.bayes.experts import fractional_binomial, intuition_prior

VANISHING = 1e-9
"""The prior mass of a cell of the Dirichlet: the Bayesian bootstrap is the limit at 0."""


def beta_binomial(
    mu: Tensor, kappa: Tensor, trust: Tensor, successes: Tensor, trials: Tensor
) -> pm.Model:
    """`theta` for each of several cases: the intuition prior, updated by weighted counts."""
    mu, kappa, trust, successes, trials = np.broadcast_arrays(
        np.atleast_1d(mu), kappa, trust, successes, trials
    )
    with pm.Model(coords={"query": np.arange(len(mu))}) as model:
        fractional_binomial(intuition_prior(mu, kappa, trust, dims="query"), successes, trials)
    return model


def bin_dirichlet(counts: ArrayLike) -> pm.Model:
    """One bin's distribution, from its counts in consecutive cells of the response.

    `mass` is Dirichlet over the cells and over one more response, whose place is unknown. At the
    top of each cell, `lower` is the CDF if that response lies above, `upper` if it lies below, and
    `cdf` leaves it out. With s of m responses at or below, their means are s / (m + 1),
    (s + 1) / (m + 1) and s / m: the Venn band's edges and the ECDF.
    """
    cells = np.size(counts)
    with pm.Model(coords={"threshold": np.arange(cells - 1)}) as model:
        start = np.full(cells + 1, 1 / (cells + 1))
        mass = pm.Dirichlet("mass", np.r_[np.full(cells, VANISHING), 1], initval=start)
        seen = pm.Data("counts", np.asarray(counts, dtype=float))
        pm.Potential("responses", (seen * pt.log(mass[:-1])).sum())
        lower = pm.Deterministic("lower", pt.cumsum(mass[:-2]), dims="threshold")
        pm.Deterministic("upper", lower + mass[-1], dims="threshold")
        pm.Deterministic("cdf", lower / (1 - mass[-1]), dims="threshold")
    return model
