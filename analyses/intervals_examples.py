"""The paper's two examples, sets on bimodal data, and the candidate search beside the exact one.

python analyses/intervals_examples.py
"""

import warnings

import numpy as np
import pandas as pd
from interval_runs import print_table

from pbie_bayes import BaggedBinningRegressor, BinningRegressor, metrics
from pbie_bayes.binning import UnboundedWarning
from pbie_bayes.datasets import GENERATORS, load_faithful, load_mcycle, make_regression_data

PAPER = {
    "faithful": (load_faithful()[["waiting", "eruptions"]], [63.0, 67.5, 71.5], "1.270 at 88.5%"),
    "mcycle": (load_mcycle()[["times", "accel"]], [15.1, 17.6, 24.4, 27.2, 38.0], "100.6 at 86.9%"),
}


def papers_edges():
    rows = {}
    for name, (frame, edges, _) in PAPER.items():
        x, y = frame.to_numpy().T
        model = BinningRegressor(calibration="transductive", min_bin_size=2).fit(x[:, None], y)
        rows[name] = {
            "Paper": ", ".join(map(str, edges)),
            "Of which are tied x": ", ".join(str(e) for e in edges if np.sum(x == e) > 1),
            "Here": ", ".join(f"{edge:.1f}" for edge in model.edges_[1:-1]),
        }
    print_table(pd.DataFrame(rows).T, "Edges")


def papers_held_out_rows(splits=200):
    """Half of the rows fit and calibrate, and the other half are scored."""
    rows = {}
    for name, (frame, _, published) in PAPER.items():
        x, y = frame.to_numpy().T
        scores = []
        for seed in range(splits):
            train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) // 2])
            model = BaggedBinningRegressor(random_state=seed).fit(x[train, None], y[train])
            found = model.predict_interval(x[test, None])
            scores.append([metrics.mean_width(found), metrics.coverage(y[test], found)])
        rows[name] = {"Paper": published, "Bagged": "{:.4g} at {:.1%}".format(*np.mean(scores, 0))}
    print_table(pd.DataFrame(rows).T, "Mean width")


def bimodal_sets(samples=10):
    models = {
        "bagged": BaggedBinningRegressor(),
        "split, k-NN": BinningRegressor(nonconformity="knn"),
    }
    rows = {}
    for name, model in models.items():
        scores = []
        for seed in range(samples):
            data = make_regression_data("bimodal", 2000, random_state=seed)
            fresh = data.fresh(1000, seed)
            sets = model.set_params(random_state=seed).fit(data.X, data.y).predict_set(fresh.X)
            if name != "bagged":  # the k-NN score's own interval is only the hull of its set
                model = BinningRegressor(random_state=seed).fit(data.X, data.y)
            found, model = model.predict_interval(fresh.X), models[name]
            inside = [
                ((s[:, 0] <= v) & (v <= s[:, 1])).any() for s, v in zip(sets, fresh.y, strict=True)
            ]
            length = np.mean([np.diff(s).sum() for s in sets]) / metrics.mean_width(found)
            scores.append([length, np.mean(inside), metrics.coverage(fresh.y, found)])
        length, by_set, by_interval = np.mean(scores, 0)
        rows[name] = {
            "Set ÷ interval": f"{length:.3f}",
            "Set covers": f"{by_set:.1%}",
            "Interval covers": f"{by_interval:.1%}",
        }
    print_table(pd.DataFrame(rows).T, "Bimodal")


def candidate_search(n=20_000):
    rows = {}
    for name in GENERATORS:
        data = make_regression_data(name, n, random_state=0)
        model = BinningRegressor(calibration="transductive").fit(data.X, data.y)
        n_bins, exact = model.n_bins_, model.loo_crps_
        same = model.set_params(search="candidates", n_bins=n_bins).fit(data.X, data.y).loo_crps_
        own = model.set_params(n_bins="cv").fit(data.X, data.y)
        rows[name] = {
            "Exact K": n_bins,
            "Excess cost at that K": f"{same / exact - 1:.3%}",
            "Its own K": own.n_bins_,
            "Excess cost at its own K": f"{own.loo_crps_ / exact - 1:+.3%}",
        }
    print_table(pd.DataFrame(rows).T, "Candidates")


if __name__ == "__main__":
    warnings.simplefilter("ignore", UnboundedWarning)
    papers_edges()
    papers_held_out_rows()
    bimodal_sets()
    candidate_search()
