"""Where each closed form can be trusted: its gap to NUTS, one factor at a time.

    python analyses/trust_map.py [--seeds 2]

The centre is 160 rows, 20 features, true log-odds of sd 2, half events and no decay. Each line
changes one of those; the last ones change several. Gaps are the largest over 200 fresh rows, and
the mean over seeds. NUTS's own means are sharpened by control variates.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

from pbie_bayes import PBIEClassifier, PublishedPBIEClassifier, TimeDecayLogisticRegression, bayes
from pbie_bayes.checks.twin import closed_form
from pbie_bayes.verification import estimates

CENTRE = {"rows": 160, "features": 20, "signal": 2, "events": 0.5, "half-life": None}
CHANGES = [
    {},
    *({"rows": n} for n in (20, 50, 500, 2000)),
    *({"features": d} for d in (3, 100)),
    *({"signal": s} for s in (0.5, 4.5, 10)),
    *({"events": share} for share in (0.1, 0.02)),
    *({"half-life": h} for h in (0.5, 0.1)),
    {"rows": 40, "events": 0.025},
    {"rows": 20, "features": 100},
]
HEADER = (
    "| Change | Mode: ψ_base | Published U ÷ sd | EP: ψ_base | EP: sd of ψ_base | Default: ψ_base "
    "| Monte Carlo error |\n|---|--:|--:|--:|--:|--:|--:|"
)


def gaps(case, seed):
    rng = np.random.default_rng(seed)
    n, half_life = case["rows"], case["half-life"]
    x = rng.standard_normal((n + 200, case["features"]))
    x = (x - x[:n].mean(axis=0)) / x[:n].std(axis=0)
    signal = x[:n] @ rng.standard_normal(x.shape[1])
    noisy = case["signal"] * signal / signal.std() + rng.logistic(size=n)
    y = noisy >= np.sort(noisy)[-max(round(n * case["events"]), 1)]
    table = pd.DataFrame(x).add_prefix("x").assign(time=np.minimum(np.arange(n + 200) / (n - 1), 1))
    X, fresh = table[:n], table[n:]

    def against_nuts(estimator):
        data = bayes.ModelData.from_estimator(estimator.fit(X, y), X, y)
        fit = bayes.fit_model("time_decay", data, bayes.Sampler(draws=2000), rng)
        psi = expit(fit.logit(estimator.prepare(fresh)))
        mean = estimates.mean(estimates.without_score(psi, fit.run.score))
        return closed_form(estimator, fresh), mean, psi.std(axis=(0, 1))

    gamma = np.log(2) / (half_life or np.inf)
    published, mean, sd = against_nuts(PublishedPBIEClassifier(gamma, time_column="time"))
    found = [
        abs(published["psi_base"] - mean.value).max(),
        (published["uncertainty"] / sd).median(),
    ]
    base, mean, sd = against_nuts(TimeDecayLogisticRegression(1, half_life, time_column="time"))
    found += [abs(base["psi_base"] - mean.value).max(), abs(base["psi_base_sd"] - sd).max()]
    default, own, _ = against_nuts(PBIEClassifier(half_life, time_column="time"))
    found += [abs(default["psi_base"] - own.value).max(), mean.mcse.max()]
    return [float(gap) for gap in found]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    seeds = range(parser.parse_args().seeds)
    print(HEADER)
    for change in CHANGES:
        mode, ratio, *rest = np.mean([gaps(CENTRE | change, seed) for seed in seeds], axis=0)
        label = ", ".join(f"{name} {value:,}" for name, value in change.items()) or "none"
        print(
            f"| {label} | {mode:.3f} | {ratio:.2f} |", *(f"{gap:.4f} |" for gap in rest), flush=True
        )


if __name__ == "__main__":
    main()
