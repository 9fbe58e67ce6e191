"""Stan's reference draws from posteriordb (Magnusson et al.) as closed forms, right and spoilt.

    python analyses/verify_posteriordb.py FOLDER

FOLDER has NAME.json, the data, and NAME.csv, the draws, with columns such as `beta[1]`. The last
variable is moved by 0.25 sd, or narrowed by 20%. Of the two most correlated, one is shuffled.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr

from pbie_bayes import verify


def kidiq(kid_score, mom_iq):
    beta = pm.Flat("beta", shape=2)
    pm.Normal("y", beta[0] + beta[1] * mom_iq, pm.HalfCauchy("sigma", 2.5), observed=kid_score)


def eight_schools(y, sigma):
    theta = pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * pm.Normal("z", shape=8)
    pm.Normal("y", pm.Deterministic("theta", theta), sigma, observed=y)


def eight_schools_centred(y, sigma):
    theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
    pm.Normal("y", theta, sigma, observed=y)


def ar5(y):
    lags = np.column_stack([y[5 - k : -k] for k in range(1, 6)])
    mean = pm.Normal("alpha", 0, 10) + lags @ pm.Normal("beta", 0, 10, shape=5)
    pm.Normal("y", mean, pm.HalfCauchy("sigma", 2.5), observed=y[5:])


def garch(y, sigma1):
    mu, alpha0, alpha1 = pm.Flat("mu"), pm.HalfFlat("alpha0"), pm.Uniform("alpha1")
    beta1 = pm.Uniform("beta1", 0, 1 - alpha1)
    pm.Potential("flat", pt.log(1 - alpha1))
    first = pt.as_tensor(np.float64(sigma1**2))
    later = pytensor.scan(
        lambda shock, before, a0, a1, b1: a0 + a1 * shock + b1 * before,
        sequences=[(y[:-1] - mu) ** 2],
        outputs_info=[first],
        non_sequences=[alpha0, alpha1, beta1],
        return_updates=False,
    )
    pm.Normal("y", mu, pt.sqrt(pt.concatenate([first[None], later])), observed=y)


def mixture(y):
    ordered = pm.distributions.transforms.ordered
    mu = pm.Normal("mu", 0, 2, shape=2, transform=ordered, initval=[-1, 1])
    sigma, theta = pm.HalfNormal("sigma", 2, shape=2), pm.Beta("theta", 5, 5)
    pm.NormalMixture("y", [theta, 1 - theta], mu, sigma, observed=y)


def gp(x, y):
    rho, alpha, sigma = pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2), pm.HalfNormal("sigma", 1)
    cov = alpha**2 * pt.exp(-((x[:, None] - x) ** 2) / (2 * rho**2)) + sigma * np.eye(len(x))
    pm.MvNormal("y", np.zeros(len(x)), cov, observed=y)


def as_draws(frame):
    arrays = {}
    for name, columns in frame.T.groupby(lambda label: label.partition("[")[0], sort=False):
        values = columns.T.to_numpy().reshape(4, -1, len(columns)).squeeze()
        arrays[name] = (["chain", "draw", f"{name}_k"][: values.ndim], values)
    return xr.Dataset(arrays)


def spoilt(draws):
    last = draws.iloc[:, -1]
    correlation = draws.corr().abs().mask(np.eye(draws.shape[1], dtype=bool), 0)
    tied = correlation.max().idxmax()
    yield draws
    yield draws.assign(**{last.name: last + 0.25 * last.std()})
    yield draws.assign(**{last.name: last.mean() + 0.8 * (last - last.mean())})
    yield draws.assign(**{tied: np.random.default_rng(0).permutation(draws[tied])})


def main(folder):
    print("| Posterior | As given | Moved | Narrowed | Shuffled |\n|---|---|---|---|---|")
    for build in (kidiq, eight_schools, eight_schools_centred, ar5, garch, mixture, gp):
        file = Path(folder) / build.__name__.removesuffix("_centred")
        data = json.loads(file.with_suffix(".json").read_text())
        draws = pd.read_csv(file.with_suffix(".csv")).drop(columns=["chain", "draw"])
        with pm.Model() as model:
            build(**{name: np.array(values, dtype=float) for name, values in data.items()})
        results = [verify(model, as_draws(frame)) for frame in spoilt(draws)]
        print(f"| {build.__name__} |", *(f"{r.attrs['verdict']} |" for r in results), flush=True)
        print(*(r.attrs["summary"].splitlines()[-1] for r in results), sep="\n", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1])
