"""The model of joint_expert.py for several experts, partially pooled.

The bias, scale, noise and insight of each vary around those of the panel, so an expert with few
reports borrows from the rest. Reports may be missing anywhere.
"""

import numpy as np
import pymc as pm
from scipy.special import expit

from pbie_bayes import bayes


def build(data: bayes.ModelData) -> pm.Model:
    with bayes.new_model(data) as model:
        # Each line: the mean of the panel, and a guess at the spread around it.
        log_scale = bayes.pooled("log_scale", pm.Normal("panel_log_scale", 0, 0.7), 0.3)
        log_noise = bayes.pooled("log_noise", pm.Normal("panel_log_noise", 0, 1), 0.3)
        logit = bayes.expert_reports(
            data,
            bias=bayes.pooled("bias", pm.Normal("panel_bias", 0, 1), 0.3),
            scale=pm.Deterministic("scale", pm.math.exp(log_scale), dims="expert"),
            noise=pm.Deterministic("noise", pm.math.exp(log_noise), dims="expert"),
            insight=bayes.pooled("insight", pm.Normal("panel_insight", 0, 0.5), 0.3),
        )
        bayes.decayed_likelihood(logit)
    return model


if __name__ == "__main__":
    import arviz as az

    rng = np.random.default_rng(0)
    truth = {
        "beta": np.array([0.8, -0.6]),
        "bias": rng.normal(0.3, 0.3, 5),
        "scale": rng.lognormal(0, 0.2, 5),
        "noise": rng.lognormal(-0.3, 0.2, 5),
    }
    x = rng.standard_normal((150, 2))
    m = x @ truth["beta"]
    reports = expit(rng.normal(truth["bias"] + truth["scale"] * m[:, None], truth["noise"]))
    reports[rng.random((150, 5)) > [0.6, 0.4, 0.3, 0.2, 0.05]] = np.nan
    data = bayes.ModelData.from_arrays(x, rng.random(150) < expit(m), expert=reports)

    run = bayes.fit_model(build, data, random_state=0).run
    print(az.summary(run.posterior[list(truth)]), run.health, f"truth: {truth}", sep="\n")
