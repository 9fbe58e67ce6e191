"""Speed and memory of the two regressors, side by side with their peers.

python analyses/speed_binning.py [--quick] [--full]

Two peers take minutes, so each runs once. The quantile forest at a million rows runs with 5 of its
100 trees and is scaled up, unless `--full` is given. Memory is the peak of a fresh process.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import timeit

import numpy as np
from crpsconfreg import BinningPredictor
from interval_peers import TAILS, conformalise
from quantile_forest import RandomForestQuantileRegressor
from sklearn.ensemble import HistGradientBoostingRegressor

from pbie_bayes import BaggedBinningRegressor, BinningRegressor
from pbie_bayes.datasets import make_regression_data

CHILD = """
import pathlib, re, time
from pbie_bayes import BaggedBinningRegressor, BinningRegressor
from pbie_bayes.datasets import make_regression_data
data = make_regression_data("sinusoidal", {n}, random_state=0)
start = time.perf_counter()
{model}.fit(data.X, data.y).predict_interval(data.X)
peak = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())
print(time.perf_counter() - start, int(peak[1]) * 1024 / 1e6)
"""
EXACT = "BinningRegressor(calibration='transductive')"


def best(work, repeats=3):
    return min(timeit.repeat(work, number=1, repeat=repeats))


def fresh_process(model, n, **environment):
    """Seconds for a first fit and prediction, and the process's peak memory in MB (Linux)."""
    command = [sys.executable, "-c", CHILD.format(model=model, n=n)]
    output = subprocess.check_output(command, env=os.environ | environment, text=True)
    return tuple(map(float, output.split()))


def row(work, ours, peer, result):
    print(f"| {work} | {ours} | {peer} | {result} |", flush=True)


def race(work, ours, peer, name):
    row(work, f"{1000 * ours:,.2f} ms", f"{name}: {peer:.3g} s", f"{peer / ours:,.1f}×")


def sample(n, generator="sinusoidal"):
    return make_regression_data(generator, n, random_state=0)


def against_the_reference(n):
    data, model, peer = sample(n), BinningRegressor(calibration="transductive"), BinningPredictor()
    order, new = np.argsort(data.x), data.fresh(n, 0)
    ours = best(lambda: model.fit(data.X, data.y), 30)
    theirs = best(lambda: peer.fit(data.x[order], data.y[order], K_max=20), 1)
    race(f"Cross-validated fit, n = {n:,}, K ≤ 20", ours, theirs, "crpsconfreg")
    ours = best(lambda: model.predict_interval(new.X), 30)
    race(
        f"{n:,} intervals",
        ours,
        best(lambda: peer.predict_interval(new.x), 1),
        "crpsconfreg",
    )


def exact_growth(small, large):
    model = BinningRegressor(calibration="transductive")
    for generator in ("heteroscedastic", "sinusoidal"):
        few, many = sample(small, generator), sample(large, generator)
        base = best(lambda d=few: model.fit(d.X, d.y), 30)
        time = best(lambda d=many: model.fit(d.X, d.y))
        work = f"Exact cross-validated fit, n = {large:,}, {generator}"
        row(work, f"{time:.3g} s", "", f"{time / base:.0f}× its time at {small:,}")
    exact = model.loo_crps_
    rough = model.set_params(n_bins=model.n_bins_, search="candidates").fit(many.X, many.y)
    row(
        "Candidate search, same rows and K",
        "",
        "",
        f"cost +{rough.loo_crps_ / exact - 1:.3%}",
    )
    row(
        f"Memory, exact, n = {large:,}",
        "",
        "",
        f"{fresh_process(EXACT, large)[1]:.0f} MB",
    )


def boosted_cqr(X, y):
    half = len(y) // 2
    models = [HistGradientBoostingRegressor(loss="quantile", quantile=q) for q in TAILS]
    bounds = np.column_stack([model.fit(X[:half], y[:half]).predict(X) for model in models])
    return conformalise(bounds[half:], y[half:], bounds)


def against_boosting(n):
    data = sample(n)
    theirs = best(lambda: boosted_cqr(data.X, data.y), 1)
    for calibration in ("split", "transductive"):
        model = BinningRegressor(calibration=calibration)
        ours = best(lambda m=model: m.fit(data.X, data.y).predict_interval(data.X), 2)
        race(f"Fit and predict, n = {n:,}, {calibration}", ours, theirs, "boosted CQR")
    row(f"Memory, one partition, n = {n:,}", "", "", f"{fresh_process(EXACT, n)[1]:.0f} MB")


def against_the_forest(n, trees):
    data, repeats = sample(n), 5 if n < 1000 else 2 if n < 100_000 else 1
    model = BaggedBinningRegressor()
    ours = best(lambda: model.fit(data.X, data.y).predict_interval(data.X), repeats)
    forest = RandomForestQuantileRegressor(trees, min_samples_leaf=5)
    theirs = best(lambda: forest.fit(data.X, data.y).predict(data.X, TAILS), repeats) * 100 / trees
    name = "quantile forest" + (f" ({trees} trees, scaled)" if trees < 100 else "")
    race(f"Bagged fit and predict, n = {n:,}", ours, theirs, name)


def bagged_memory(sizes):
    peaks = ", ".join(f"{fresh_process('BaggedBinningRegressor()', n)[1]:.0f}" for n in sizes)
    row(f"Memory, bagged, n = {'; '.join(f'{n:,}' for n in sizes)}", "", "", f"{peaks} MB")


def compilation():
    for model in (EXACT, "BaggedBinningRegressor()"):
        with tempfile.TemporaryDirectory() as folder:
            cold, warm = (fresh_process(model, 300, NUMBA_CACHE_DIR=folder)[0] for _ in range(2))
        work = f"First fit of a process, {model.partition('(')[0]}"
        row(work, f"{warm:.2f} s", "", f"{cold:.1f} s when compiling")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it runs")
    parser.add_argument("--full", action="store_true", help="all 100 trees at a million rows")
    args = parser.parse_args()
    small, medium, large = (60, 1200, 25_000) if args.quick else (1000, 20_000, 1_000_000)
    warm = sample(300)
    for model in (BinningRegressor(), BaggedBinningRegressor()):
        model.fit(warm.X, warm.y).predict_interval(warm.X)
    print("| Work | pbie-bayes | Peer | Result |\n|---|---|---|---|")
    against_the_reference(small)
    exact_growth(small, medium)
    against_boosting(large)
    for n in (300, medium // 2, large):
        against_the_forest(n, 100 if n < large or args.full else 5)
    bagged_memory([300, large // 2, large])
    if not args.quick:
        compilation()


if __name__ == "__main__":
    main()
