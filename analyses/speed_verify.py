"""`verify` and `verify_over` beside `pm.sample` and simuk, in one run.

    python analyses/speed_verify.py [--peer-runs 5]

The peers cost the same for each fit, so a few of their fits are timed and scaled up. Everything is
warm: each side has run once before, on other data.
"""

import argparse
import logging
import time
import warnings

import numpy as np
import pymc as pm
import simuk

from pbie_bayes import verify, verify_over
from pbie_bayes.bayes.catalog import SHIPPED
from pbie_bayes.verification import load_pair
from pbie_bayes.verification.calibration import calibrate
from pbie_bayes.verification.pairs import Pair

GRID = {"rows": [20, 40, 80, 160, 320], "half_life": [0.25, 0.5, 1, np.inf]}


def seconds(function, *args, **options):
    start = time.perf_counter()
    function(*args, **options)
    return time.perf_counter() - start


def sample(model):
    pm.sample(model=model, quiet=True, random_seed=0)


def line(work, ours, peer, theirs):
    print(f"| {work} | {ours:.3g} s | {peer} | {theirs:.3g} s | {theirs / ours:,.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-runs", type=int, default=5)
    runs, rng = parser.parse_args().peer_runs, np.random.default_rng(0)
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    print("| Work | Ours | Peer | Theirs | Ratio |\n|---|--:|---|--:|--:|")
    for name, rows in (
        ("gamma_poisson", 50),
        ("gamma_poisson", 100_000),
        ("normal_inverse_gamma", 50),
    ):
        pair = load_pair(SHIPPED / "pairs" / f"{name}.py")
        times = []
        for _ in range(4):
            data = pair["simulate"](rng, rows=rows)
            times.append(seconds(verify, model := pair["model"](data), pair["closed_form"](data)))
        exact = np.median(times[1:])
        warm = [seconds(sample, model) for _ in range(2)][-1]
        line(f"Exact check, {name}, {rows:,} rows", exact, "`pm.sample`", warm)

    options = {"sample_kwargs": {"progressbar": False}, "seed": 0}
    sbc = seconds(simuk.SBC(model, num_simulations=runs, **options).run_simulations) * 100 / runs
    line("The last check", exact, "simuk, 100 simulations", sbc)
    functions = Pair(pair["model"], pair["closed_form"], pair["simulate"])
    line("100 calibration runs", seconds(calibrate, functions, {}, 100, rng), "simuk", sbc)

    pair = load_pair(SHIPPED / "pairs" / "laplace.py") | {"simulations": 0}
    verify_over(**pair | {"grid": None}, seeds=1)
    models = [pair["model"](pair["simulate"](rng, rows)) for rows in np.resize(GRID["rows"], runs)]
    sample(pair["model"](pair["simulate"](rng)))
    loop = 200 * np.mean([seconds(sample, model) for model in models])
    ours = seconds(verify_over, **pair | {"grid": GRID}, seeds=10)
    line("A map of 200 cells, Laplace", ours, "a loop of `pm.sample`", loop)


if __name__ == "__main__":
    main()
