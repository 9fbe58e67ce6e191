"""The tuned constants of the bagged regressor.

`analyses/intervals_ablation.py` changes each in turn, and docs/benchmarks.md has the result. None
of them affects a model that is already fitted.
"""

# The axis: a prediction of y from several features.

KERNEL_STEPS = 7
"""Steps up the marginal likelihood. Stopping early keeps the length scales from overfitting."""

KERNEL_ROWS = 300
"""The most rows that choose the length scales, and the most inducing points."""

POWERS: tuple[float, ...] = (1.0, 0.5, 0.0)
"""The Box-Cox powers of y among which the Gaussian process chooses."""

SKEWED = 0.5
"""A feature with more skewness than this is also given as a logarithm."""

N_TREES = 24
"""Extra trees in each fold's forest."""

# The distribution of y along the axis.

SUBSAMPLE = 0.63
"""The share of the rows that one partition sees, drawn without replacement."""

LEAST_BIN = 1.2
"""A bin holds at least this many times √n rows, within 10 to 30; a bin of residuals, twice that."""

PLAIN_ODDS = 0.5
"""The weight of the partitions of y against those of its residuals, at equal held-out CRPS."""

HUBER = 1.5
"""A residual of more than this many mean deviations pulls on the trend no harder."""

CAP = 5.0
"""Nor does one of more than this many pull harder on the spread."""

FREEDOM_COST = 1.4
"""What a degree of freedom counts in generalised cross-validation, which at 1 fits too closely."""

WILD = 5.0
"""A residual this many times the next largest is wild. Its row calibrates, but is not fitted."""

SPREAD_PRIOR: tuple[tuple[float, float], ...] = ((0.85, 0.02), (0.12, 0.1), (0.03, 0.4))
"""(probability, sd): the normal mixture for the effect of one term of a feature on log spread."""

# Beyond the data, and new groups.

SLOPE_ERROR = 0.3
"""Beyond the data, the error of a slope has a standard deviation of this share of the slope."""

NEW_GROUP = 0.5
"""How many groups the new row counts as in its p-value, as a new independent row counts as one."""
