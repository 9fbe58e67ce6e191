"""The peers' 90% intervals. Each takes (X, y, X_test, seed) and returns {label: (n, 2) bounds}."""

import warnings

import numpy as np
from crepes import WrapRegressor
from crepes.extras import DifficultyEstimator, MondrianCategorizer
from crpsconfreg import BinningPredictor
from mapie.regression import ConformalizedQuantileRegressor, CrossConformalRegressor
from quantile_forest import RandomForestQuantileRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor

LEVEL = 0.9
TAILS = [0.05, 0.95]


def base_forest(X, seed):
    """The regressor that MAPIE, crepes and our many-feature model wrap."""
    if X.shape[1] == 1:  # a forest grown in full on one feature is far too rough
        return RandomForestRegressor(50, min_samples_leaf=5, random_state=seed)
    return RandomForestRegressor(50, max_features=0.5, random_state=seed)


def conformalise(bounds, y, test_bounds):
    """CQR: move both ends by the conformal quantile of max(lower - y, y - upper)."""
    scores = np.sort(np.maximum(bounds[:, 0] - y, y - bounds[:, 1]))
    margin = scores[int(np.ceil(LEVEL * (len(y) + 1) - 1e-9)) - 1]
    return np.sort(test_bounds + np.array([-margin, margin]), axis=1)


def quantile_forests(X, y, X_test, seed):
    half = len(y) // 2
    forest = RandomForestQuantileRegressor(min_samples_leaf=5, random_state=seed)
    forest.fit(X[:half], y[:half])
    split = conformalise(forest.predict(X[half:], TAILS), y[half:], forest.predict(X_test, TAILS))
    forest.fit(X, y)
    out_of_bag = forest.predict(X, TAILS, oob_score=True)
    whole = conformalise(out_of_bag, y, forest.predict(X_test, TAILS))
    return {"split CQR": split, "forest, out of bag": whole}


def mapie(X, y, X_test, seed):
    plus = CrossConformalRegressor(base_forest(X, seed), LEVEL, random_state=seed)
    found = {"MAPIE CV+": plus.fit_conformalize(X, y).predict_interval(X_test)[1][:, :, 0]}
    if X.shape[1] == 1:
        half = len(y) // 2
        booster = GradientBoostingRegressor(
            loss="quantile", n_estimators=50, min_samples_leaf=5, random_state=seed
        )
        cqr = ConformalizedQuantileRegressor(booster, LEVEL).fit(X[:half], y[:half])
        cqr.conformalize(X[half:], y[half:])
        bounds = cqr.predict_interval(X_test, symmetric_correction=True)[1][:, :, 0]
        found["MAPIE CQR"] = np.sort(bounds, axis=1)
    return found


def crepes(X, y, X_test, seed):
    """Every variant is calibrated out of bag, so that it too uses each row twice."""
    forest = base_forest(X, seed).set_params(oob_score=True).fit(X, y)
    residuals = y - forest.oob_prediction_
    neighbours = DifficultyEstimator().fit(X, residuals=residuals, scaler=True, oob=True)
    variance = DifficultyEstimator().fit(X, learner=forest, scaler=True, oob=True)
    bins = MondrianCategorizer().fit(X, learner=forest, no_bins=max(1, len(y) // 60), oob=True)
    variants = {
        "plain": {},
        "neighbours": {"de": neighbours},
        "variance": {"de": variance},
        "Mondrian": {"mc": bins},
    }
    found = {}
    for label, options in variants.items():
        wrapped = WrapRegressor(forest)
        with warnings.catch_warnings(action="ignore"):
            wrapped.calibrate(X, y, oob=True, seed=seed, **options)
            found[f"crepes {label}"] = wrapped.predict_int(X_test, confidence=LEVEL, seed=seed)
    return found


def crpsconfreg(X, y, X_test, seed):
    """Its interval is the same throughout a bin, so it is asked once per bin."""
    order = np.argsort(X[:, 0], kind="stable")
    model = BinningPredictor().fit(X[order, 0], y[order], K_max=min(20, len(y) // 10))
    bins = np.searchsorted(model.edges_, X_test[:, 0], "right")
    _, first, inverse = np.unique(bins, return_index=True, return_inverse=True)
    bounds = np.column_stack(model.predict_interval(X_test[first, 0], 1 - LEVEL))
    return {"crpsconfreg": bounds[inverse]}
