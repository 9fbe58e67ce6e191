"""The built-in models, and finding a model by name, function or file."""

import runpy
from collections.abc import Callable
from os import PathLike
from pathlib import Path

import numpy as np
import pymc as pm

from pbie_bayes.bayes import blocks, experts
from pbie_bayes.bayes.blocks import decayed_likelihood, new_model
from pbie_bayes.bayes.contract import describe_failure
from pbie_bayes.bayes.data import ModelData
from pbie_bayes.inputs.errors import InputError, quote

type Build = Callable[[ModelData], pm.Model]
type ModelLike = str | PathLike[str] | Build


def time_decay(data: ModelData) -> pm.Model:
    """The base learner: logistic regression with a fixed ridge prior and decayed rows."""
    with new_model(data) as model:
        decayed_likelihood(_linear(data, blocks.ridge_prior(data.l2)))
    return model


def learned_penalty(data: ModelData) -> pm.Model:
    """The base learner with its penalty learned."""
    with new_model(data) as model:
        decayed_likelihood(_linear(data, blocks.ridge_prior(pm.LogNormal("l2", 1, 2))))
    return model


def horseshoe(data: ModelData) -> pm.Model:
    """A sparse prior that expects a fifth of the features to matter."""
    with new_model(data) as model:
        decayed_likelihood(_linear(data, blocks.horseshoe_prior(len(data.feature_names) / 5)))
    return model


def random_walk(data: ModelData) -> pm.Model:
    """Coefficients that drift, with no decay: the process that decay approximates."""
    with new_model(data) as model:
        latest = _linear(data, blocks.ridge_prior(data.l2))
        decayed_likelihood(latest + blocks.random_walk(data, pm.HalfNormal("drift", 1)), weight=1)
    return model


def intuition(data: ModelData) -> pm.Model:
    """The expert's Beta prior, worth ten rows, updated by the outcomes."""
    with new_model(data) as model:
        decayed_likelihood(experts.intuition_by_report(data, kappa=10))
    return model


def learned_kappa(data: ModelData) -> pm.Model:
    """The expert's Beta prior with its strength learned."""
    with new_model(data) as model:
        decayed_likelihood(experts.intuition_by_report(data, pm.LogNormal("kappa", np.log(10), 1)))
    return model


def joint_expert(data: ModelData) -> pm.Model:
    """Outcomes and reports together, with each expert's bias, scale and noise."""
    with new_model(data) as model:
        logit = experts.expert_reports(
            data,
            bias=pm.Normal("bias", 0, 1, dims="expert"),
            scale=pm.LogNormal("scale", 0, 0.7, dims="expert"),
            noise=pm.LogNormal("noise", 0, 1, dims="expert"),
            insight=pm.Normal("insight", 0, 1, dims="expert"),
        )
        decayed_likelihood(logit)
    return model


def expert_panel(data: ModelData) -> pm.Model:
    """The joint model with the experts partially pooled, so that a short record borrows."""
    with new_model(data) as model:
        log_scale = experts.pooled("log_scale", pm.Normal("panel_log_scale", 0, 0.7), 0.3)
        log_noise = experts.pooled("log_noise", pm.Normal("panel_log_noise", 0, 1), 0.3)
        logit = experts.expert_reports(
            data,
            bias=experts.pooled("bias", pm.Normal("panel_bias", 0, 1), 0.3),
            scale=pm.Deterministic("scale", pm.math.exp(log_scale), dims="expert"),
            noise=pm.Deterministic("noise", pm.math.exp(log_noise), dims="expert"),
            insight=experts.pooled("insight", pm.Normal("panel_insight", 0, 0.5), 0.3),
        )
        decayed_likelihood(logit)
    return model


MODELS: dict[str, Build] = {
    build.__name__: build
    for build in (
        *(time_decay, learned_penalty, horseshoe, random_walk),
        *(intuition, learned_kappa, joint_expert, expert_panel),
    )
}


def find_model(model: ModelLike) -> tuple[str, Build]:
    """The name and the `build` of a built-in name, a function, or a Python file, which is run."""
    if callable(model):
        return getattr(model, "__name__", type(model).__name__), model
    if not isinstance(model, str | PathLike):
        kind = type(model).__name__
        raise InputError(f"model must be a name, a file or a function build(data), not a {kind}")
    if (name := str(model).replace("-", "_")) in MODELS:
        return name, MODELS[name]
    path = Path(model)
    if path.suffix != ".py" or not path.is_file():
        raise InputError(
            f"model {quote(model)} is neither a .py file nor one of {', '.join(MODELS)}"
        )
    try:
        build = runpy.run_path(str(path), run_name="pbie_model").get("build")
    except Exception as error:
        raise InputError(f"{path.name} could not be run: {describe_failure(error)}") from error
    if not callable(build):
        raise InputError(f"{path.name} must define a function build(data) that returns a pm.Model")
    return path.name, build


def _linear(data: ModelData, beta: blocks.Tensor) -> blocks.Tensor:
    return blocks.linear_predictor(blocks.intercept_prior(data.intercept_sd), beta)
