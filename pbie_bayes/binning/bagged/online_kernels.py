"""Kalman filters for a response whose level, trend and slopes follow a random walk.

    yₜ = offsetₜ + levelₜ + xₜᵀβₜ + N(0, σ²),    levelₜ = levelₜ₋₁ + trendₜ₋₁ + step

Every variance is in units of σ², which the forecasts then do not depend on. The filters are
averaged by their recent absolute error, and the size of the average's next error is forecast from
the sizes of its last ones.

References
----------
West and Harrison (1997), Bayesian Forecasting and Dynamic Models, chapters 4, 7 and 12.
"""

import math

import numpy as np

from pbie_bayes.inputs.arrays import Bools, Floats
from pbie_bayes.runner.kernels import kernel

MEMORY = 0.99
"""What a row leaves of each record of errors."""

TEMPER = 0.3
"""The power of a rival's likelihood that is its weight."""

OUTLYING, WILD = 2.0, 10.0
"""In usual errors: beyond the first, a row counts for less; at the second, its error is cut."""

SETTLED = 10
"""Until so many rows are on record, no error is cut."""

DECAYS = (0.75, 0.95, 0.995)
BLENDS = np.array(
    [(0, 0, 1), (0, 0.5, 0.5), (0, 1, 0), (0.3, 0.4, 0.3), (0.5, 0.4, 0.1), (0.8, 0.1, 0.1)]
)
"""The rival forecasts of an error's size blend its three moving averages with these weights."""


@kernel
def member_weights(losses: Floats, count: float) -> Floats:
    """Weights from sums of absolute errors: the tempered likelihood of Laplace errors."""
    weights = ((losses.min() + 1e-300) / (losses + 1e-300)) ** (TEMPER * count)
    return weights / weights.sum()


@kernel
def centre(
    mean: Floats, weights: Floats, offset: Bools, x: Floats, fitted: float, ahead: float
) -> float:
    """The filters' average forecast of a row `ahead` steps on; x[0] is 1 and x[1] is 0."""
    total = mass = 0.0
    for k in range(len(mean)):
        if not (offset[k] and math.isnan(fitted)):
            total += (weights[k] + 1e-300) * _forecast(mean[k], offset[k], x, fitted, ahead)
            mass += weights[k] + 1e-300
    return total / mass


@kernel
def _forecast(mean: Floats, offset: bool, x: Floats, fitted: float, ahead: float) -> float:
    total = mean[1] * ahead + (fitted if offset else 0.0)
    for a in range(len(x)):
        total += mean[a] * x[a]
    return total


@kernel
def _limit(usual: float, last: float) -> float:
    """Where an error is cut. One wild value so moves little, and a second shows a real jump."""
    return max(WILD * usual, 2 * abs(last)) if usual > 0 else np.inf


@kernel
def run_filters(
    mean: Floats,
    cov: Floats,
    earlier: Floats,
    earlier_time: Floats,
    losses: Floats,
    clock: Floats,
    steps: Floats,
    offset: Bools,
    X: Floats,
    fitted: Floats,
    time: Floats,
    y: Floats,
    weights: Floats,
) -> Floats:
    """Learn rows in time order, in place, and return the forecast that each had beforehand.

    `earlier` and `earlier_time` keep, for each horizon h, the means at the last two multiples of
    2ʰ⁻¹ time stamps. `losses` (horizons, filters + 1) sums the errors of forecasts from the older,
    the average's last. `clock` is the time, the count of stamps, the decayed count of rows and the
    last error. Filters with an `offset` add to the `fitted` median, and skip rows that have none.
    """
    n_filters, d = mean.shape
    forecasts, gain = np.empty(len(y)), np.empty(d)
    for i in range(len(y)):
        x, elapsed = X[i], max(time[i] - clock[0], 0.0)
        if elapsed > 0:
            for h in range(1, len(earlier)):
                if int(clock[1]) % 2 ** (h - 1) == 0:
                    earlier[h, 0], earlier_time[h, 0] = earlier[h, 1], earlier_time[h, 1]
                    earlier[h, 1], earlier_time[h, 1] = mean, clock[0]
            earlier[0, 0], earlier_time[0, 0] = mean, clock[0]
            clock[0], clock[1] = time[i], clock[1] + 1
        count, clock[2] = clock[2], MEMORY * clock[2] + 1
        value, last = y[i], clock[3]
        for h in range(len(earlier)):
            then, ahead, record = earlier[h, 0], clock[0] - earlier_time[h, 0], losses[h]
            shares = member_weights(record[:-1], count)
            average = centre(then, shares, offset, x, fitted[i], ahead)
            limit = _limit(record[-1] / count if count > SETTLED else 0.0, last)
            if h == 0:
                forecasts[i], clock[3] = average, y[i] - average
                value = min(max(value, average - limit), average + limit)
            for k in range(n_filters + 1):
                own = average
                if k < n_filters and not (offset[k] and math.isnan(fitted[i])):
                    own = _forecast(then[k], offset[k], x, fitted[i], ahead)
                record[k] = MEMORY * record[k] + min(abs(value - own), 3 * limit)

        for k in range(n_filters):
            if offset[k] and math.isnan(fitted[i]):
                continue
            mean[k, 0] += elapsed * mean[k, 1]
            for a in range(d):
                cov[k, 0, a] += elapsed * cov[k, 1, a]
            for a in range(d):
                cov[k, a, 0] += elapsed * cov[k, a, 1]
            for a in range(d):
                cov[k, a, a] += elapsed * steps[k, a]
            error, variance = value - _forecast(mean[k], offset[k], x, fitted[i], 0.0), 0.0
            for a in range(d):
                gain[a] = 0.0
                for b in range(d):
                    gain[a] += cov[k, a, b] * x[b]
                variance += gain[a] * x[a]
            noise = max(1.0, abs(error) * clock[2] / (OUTLYING * losses[0, k] + 1e-300))
            precision = weights[i] / (weights[i] * max(variance, 0.0) + noise)
            for a in range(d):
                mean[k, a] += gain[a] * error * precision
                for b in range(d):
                    cov[k, a, b] -= gain[a] * gain[b] * precision
    return forecasts


@kernel
def error_size(sizes: Floats, scores: Floats, growth: float) -> tuple[float, Floats]:
    """The forecast size of the next error, and each rival's.

    The rows of `sizes` are the decayed sums of |error|, of |error| / growth and of 1. So half of
    the rivals expect errors that grow with the forecast, as those of counts and prices do.
    """
    rivals, total, mass, best = np.zeros(scores.shape), 0.0, 0.0, scores.min()
    for j in range(2):
        for m in range(len(BLENDS)):
            for r in range(len(DECAYS)):
                rivals[j, m] += BLENDS[m, r] * sizes[j, r] / max(sizes[2, r], 1.0)
            rivals[j, m] *= growth if j else 1.0
            weight = math.exp(TEMPER * (best - scores[j, m]))
            total, mass = total + weight * rivals[j, m], mass + weight
    return total / mass, rivals


@kernel
def run_sizes(sizes: Floats, scores: Floats, errors: Floats, growth: Floats, last: float) -> Floats:
    """Learn the errors' sizes in place, and return each error over the size forecast for it."""
    scaled = np.zeros(len(errors))
    for i in range(len(errors)):
        size, rivals = error_size(sizes, scores, growth[i])
        error, last = min(abs(errors[i]), _limit(size, last)), errors[i]
        if size > 0:
            scaled[i] = min(max(errors[i] / size, -2 * WILD), 2 * WILD)
            for j in range(2):
                for m in range(len(BLENDS)):  # minus the log density of a Lomax distribution
                    s = max(rivals[j, m], size / 1e6)
                    loss = math.log(s / size) + 4 * math.log1p(error / (3 * s))
                    scores[j, m] = DECAYS[-1] * scores[j, m] + loss
        for r in range(len(DECAYS)):
            sizes[0, r] = DECAYS[r] * sizes[0, r] + error
            sizes[1, r] = DECAYS[r] * sizes[1, r] + error / growth[i]
            sizes[2, r] = DECAYS[r] * sizes[2, r] + 1
    return scaled


@kernel
def forecast_rows(
    mean: Floats,
    losses: Floats,
    count: float,
    offset: Bools,
    X: Floats,
    fitted: Floats,
    ahead: Floats,
    horizon: np.ndarray,
) -> Floats:
    """The average forecast of new rows, under the weights of each one's horizon."""
    shares, forecasts = np.empty((len(losses), len(mean))), np.empty(len(X))
    for h in np.unique(horizon):
        shares[h] = member_weights(losses[h, :-1], count)
    for i in range(len(X)):
        forecasts[i] = centre(mean, shares[horizon[i]], offset, X[i], fitted[i], ahead[i])
    return forecasts


@kernel
def error_sizes(sizes: Floats, scores: Floats, growth: Floats) -> Floats:
    """`error_size` for several rows."""
    return np.array([error_size(sizes, scores, g)[0] for g in growth])
