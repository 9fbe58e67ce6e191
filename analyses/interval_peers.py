"""The peers' 90% intervals. Each takes (X, y, X_test, seed) and returns {label: (n, 2) bounds}.

A peer with a predictive distribution returns (bounds, its quantiles at `SHARES`) instead.
"""

import warnings

import numpy as np
from crepes import WrapRegressor
from crepes.extras import DifficultyEstimator, MondrianCategorizer
from crpsconfreg import BinningPredictor
from mapie.regression import ConformalizedQuantileRegressor, CrossConformalRegressor
from quantile_forest import RandomForestQuantileRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

LEVEL = 0.9
TAILS = [0.05, 0.95]
SHARES = (np.arange(200) + 0.5) / 200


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


def catboost(X, y, X_test, seed, threads=1):
    """Five-fold CatBoost, its residuals scaled by an out-of-bag forest's estimate of their size."""
    from catboost import CatBoostRegressor

    residuals, centre = np.empty(len(y)), np.zeros(len(X_test))
    for train, test in KFold(5, shuffle=True, random_state=seed).split(X):
        model = CatBoostRegressor(
            iterations=300,
            depth=4,
            random_seed=seed,
            verbose=0,
            allow_writing_files=False,
            thread_count=threads,
        ).fit(X[train], y[train])
        residuals[test] = y[test] - model.predict(X[test])
        centre += model.predict(X_test) / 5
    forest = RandomForestRegressor(
        100, min_samples_leaf=10, max_features=0.5, oob_score=True, random_state=seed
    )
    forest.fit(X, np.abs(residuals))
    scores, size = residuals / forest.oob_prediction_, forest.predict(X_test)[:, None]
    margin = np.sort(np.abs(scores))[int(np.ceil(LEVEL * (len(y) + 1) - 1e-9)) - 1]
    shapes = [-margin, margin], np.quantile(scores, SHARES)
    return {"CatBoost": tuple(centre[:, None] + size * shape for shape in shapes)}


def ngboost(X, y, X_test, seed):
    """A normal NGBoost. A fifth of the rows chooses the number of trees; then all are fitted."""
    from ngboost import NGBRegressor

    options, cut = {"learning_rate": 0.03, "verbose": False, "random_state": seed}, len(y) // 5
    pilot = NGBRegressor(n_estimators=600, early_stopping_rounds=20, **options)
    pilot.fit(X[cut:], y[cut:], X[:cut], y[:cut])
    model = NGBRegressor(n_estimators=pilot.best_val_loss_itr + 1, **options).fit(X, y)
    law = model.pred_dist(X_test).dist
    return {"NGBoost": tuple(law.ppf(np.c_[shares]).T for shares in (TAILS, SHARES))}


def mapie_groups(X, y, X_test, seed):
    """CV+ under `GroupKFold`, round a forest and round ridge regression. X ends with the group."""
    found, features = {}, X[:, :-1]
    bases = {
        "forest": base_forest(features, seed),
        "ridge": make_pipeline(StandardScaler(), RidgeCV()),
    }
    for label, base in bases.items():
        plus = CrossConformalRegressor(base, LEVEL, cv=GroupKFold(5))
        plus.fit_conformalize(features, y, groups=X[:, -1])
        found[f"MAPIE, {label}"] = plus.predict_interval(X_test[:, :-1])[1][:, :, 0]
    return found
