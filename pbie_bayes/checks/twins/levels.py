"""A closed form's random intercepts, written out as one coefficient for each label."""

import numpy as np

from pbie_bayes.forecast.posterior.logistic import Gaussian
from pbie_bayes.inputs.arrays import Floats, Ints


def width_of(posterior: Gaussian) -> int:
    """The coefficients, with the random intercepts."""
    return len(with_level_sds(posterior.mean, posterior))


def with_levels(design: Floats, posterior: Gaussian, codes: Ints) -> Floats:
    """The design, then an indicator for each label."""
    if posterior.levels is None:
        return design
    columns = zip(codes.T, posterior.levels.sizes, strict=True)
    return np.hstack([design, *(column[:, None] == np.arange(size) for column, size in columns)])


def with_level_sds(sd: Floats, posterior: Gaussian) -> Floats:
    """The prior sds, then that of each label."""
    levels = posterior.levels
    return sd if levels is None else np.r_[sd, np.repeat(levels.sd, levels.sizes)]


def new_level_variance(posterior: Gaussian, codes: Ints) -> Floats:
    """The prior variance of each row's labels that training did not have."""
    if (levels := posterior.levels) is None:
        return np.zeros(len(codes))
    return ((codes < 0) | (codes >= levels.sizes)) @ levels.sd**2
