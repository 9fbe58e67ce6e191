"""The sampler beside plain PyMC, and the base learner beside NUTS. Run it on a quiet machine.

    python analyses/speed_bayes.py DATA_FOLDER [--quick]

The peer is the model that a PyMC user would write, under `pm.sample`'s default settings, whose
sampler here is nutpie too. Both sides draw 4 chains of 1,000 unless stated. DATA_FOLDER holds
support2.csv. `--quick` only shows that the script runs.
"""

import argparse
import logging
import timeit
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
from scipy.special import expit

from pbie_bayes import PBIEClassifier, TimeDecayLogisticRegression, bayes, datasets


def plain_model(data):
    with pm.Model() as model:
        x, y = pm.Data("x", data.features), pm.Data("y", data.outcome)
        intercept = pm.Normal("intercept", 0, data.intercept_sd)
        beta = pm.Normal("beta", 0, data.l2**-0.5, shape=data.features.shape[1])
        terms = pm.logp(pm.Bernoulli.dist(logit_p=intercept + x @ beta), y)
        pm.Potential("likelihood", (pm.Data("w", data.weight) * terms).sum())
    return model


def plain_sample(model, draws, chains=4):
    return pm.sample(draws, chains=chains, model=model, random_seed=0, progressbar=False)


def timed(call):
    start = timeit.default_timer()
    return call(), timeit.default_timer() - start


def low_data(seed, half_life=None):
    train, test = datasets.make_regime("low", expert=None, random_state=seed)
    estimator = TimeDecayLogisticRegression(half_life=half_life, time_column="time")
    data = bayes.ModelData.from_estimator(estimator.fit(train.X, train.y), train.X, train.y)
    return estimator, train, test, data


def refits(n):
    tables = [low_data(seed, half_life=200)[-1] for seed in range(n)]
    model = plain_model(tables[0])

    def theirs(data):
        pm.set_data({"x": data.features, "y": data.outcome, "w": data.weight}, model=model)
        plain_sample(model, 1000)

    def ours(data):
        bayes.fit_model("time_decay", data, random_state=0)

    first = [timed(lambda fit=fit: fit(tables[0]))[1] for fit in (ours, theirs)]
    a, b = (timed(lambda fit=fit: [*map(fit, tables)])[1] for fit in (ours, theirs))
    row(
        "The first fit, compilation included",
        f"{first[0]:.1f} s",
        f"{first[1]:.1f} s",
        first[1] / first[0],
    )
    row(f"{n} refits after it, 160 rows × 20 features", f"{a:.1f} s", f"{b:.1f} s", b / a)


def efficiency(folder, n_rows, draws):
    X = pd.read_csv(folder / "support2.csv", nrows=n_rows).drop(columns="expert")
    y = X.pop("outcome")
    data = bayes.ModelData.from_estimator(PBIEClassifier(scenarios=None).fit(X, y), X, y)
    model = plain_model(data)
    bayes.fit_model("time_decay", data, bayes.Sampler(10, 10, 2))
    run, a = timed(
        lambda: bayes.fit_model("time_decay", data, bayes.Sampler(draws, chains=2), 0).run
    )
    trace = plain_sample(model, draws, chains=2)["posterior"]
    rates = [
        az.ess(posterior[["intercept", "beta"]]).min().to_dataarray().min().item() / seconds
        for posterior, seconds in (
            (run.posterior, a),
            (trace.to_dataset(), trace.attrs["sampling_time"]),
        )
    ]
    work = f"Least bulk ESS per second, 2 chains, support2 ({len(y):,} × {data.features.shape[1]})"
    row(f"{work}, compilation apart", f"{rates[0]:,.0f}", f"{rates[1]:,.1f}", rates[0] / rates[1])


def base_learner(draws):
    estimator, train, test, data = low_data(0)
    model = plain_model(data)
    theirs = min(timeit.repeat(lambda: plain_sample(model, 1000), number=1, repeat=2))
    X, last = train.X.to_numpy(), {"time_column": train.X.shape[1] - 1}
    fit = TimeDecayLogisticRegression(**last).fit
    ours = min(timeit.repeat(lambda: fit(X, train.y), number=20, repeat=5)) / 20
    row(
        "The base learner's `fit`, against a warm `pm.sample`",
        f"{ours * 1e3:.2f} ms",
        f"{theirs:.2f} s",
        theirs / ours,
    )

    long, features = plain_sample(model, draws)["posterior"], estimator.prepare(test.X).features
    nuts = expit(long["intercept"].values[..., None] + long["beta"].values @ features.T)
    gap = np.abs(estimator.predict_proba(test.X)[:, 1] - nuts.mean(axis=(0, 1))).max()
    print(f"\nIts {len(features)} forecasts are within {gap:.4f} of {4 * draws:,} NUTS draws.")


def row(work, ours, theirs, ratio):
    print(f"| {work} | {ours} | {theirs} | {ratio:,.1f}× |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()
    logging.getLogger("pymc").setLevel(logging.CRITICAL)
    print("| Work | pbie-bayes | Plain PyMC | Advantage |\n|---|--:|--:|--:|")
    refits(1 if args.quick else 20)
    efficiency(args.folder, *((300, 200) if args.quick else (None, 1000)))
    base_learner(2000 if args.quick else 25_000)


if __name__ == "__main__":
    main()
