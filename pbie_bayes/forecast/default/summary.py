"""What the default forecaster learned, in words."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pbie_bayes.forecast.default.readings import READINGS, Readings
from pbie_bayes.forecast.equations import trust

if TYPE_CHECKING:
    from pbie_bayes.forecast.default.classifier import PBIEClassifier

PHRASES = {
    "face value": "taken at face value",
    "recalibrated": "recalibrated",
    "with the features": "read together with the features",
    "by policy": "smoothed by how the expert usually weighs the features",
    "with the data's forecast": "recalibrated and blended with the data's own forecast",
}

CLEAR = 2.0
"""Posterior sds by which an effect must differ from none before it is put into words."""


def summarise(model: PBIEClassifier) -> str:
    """One sentence to a line: rows and decay, scenarios, features, experts."""
    return "\n".join([_rows(model), _scenarios(model), _features(model), *_experts(model)])


def _rows(model: PBIEClassifier) -> str:
    rows = f"Learned from {model.n_rows_:,} rows"
    if model.half_life_ is not None:
        half_life = _duration(model, model.half_life_)
        return f"{rows}, worth {model.n_eff_:,.1f} after decay: half-life {half_life}."
    if model.roles_.time is not None and model.half_life == "auto":
        return f"{rows}, with no decay: forgetting old rows did not forecast better."
    return f"{rows}, with no decay."


def _duration(model: PBIEClassifier, length: Any) -> str:
    unit = "days" if model.roles_.dates else "time units"
    return f"{length:,.0f} {unit}" if length >= 10 else f"{length:.2g} {unit}"


def _scenarios(model: PBIEClassifier) -> str:
    return f"Scenario weights: {_shares(model.scenario_names_, model.scenario_weights_)}."


def _features(model: PBIEClassifier) -> str:
    coef = model.coef_[0]
    z = np.abs(coef) / np.sqrt(model.posterior_.cov.diagonal()[1:])
    clearest = [j for j in np.argsort(-z)[:3] if z[j] > CLEAR]
    if not clearest:
        return "No single feature has a clear effect."
    names = model.feature_names_
    effects = (f"“{names[j]}” {'raises' if coef[j] > 0 else 'lowers'} it" for j in clearest)
    return f"Clearest effects on the probability: {', '.join(effects)}."


def _experts(model: PBIEClassifier) -> list[str]:
    names = [model.roles_.columns[j] for j in model.roles_.experts]
    if not names or not model.use_intuition:
        return []
    readings = model.readings_
    if readings is None:
        return [f"With no record, the expert is taken at face value, worth {model.kappa:g} rows."]
    recorded = [names[k] for k in model.recorded_experts_]
    who = "The expert" if len(recorded) == 1 else f"The panel ({', '.join(recorded)})"
    ece = model.record_.latest
    lines = [f"{who} {_character(readings)} (ECE {ece:.2f}, λ = {trust(ece):.2f})."]
    if model.expert_half_life_ not in (None, model.half_life_):
        lines.append(f"That record changes: half-life {_duration(model, model.expert_half_life_)}.")
    if readings.share < 0.05:
        return [*lines, "The reports add nothing to the data and are all but ignored."]
    main = [*READINGS][int(readings.weights.argmax())]
    weight = f"The reports decide {min(readings.share, 0.99):.0%} of a typical forecast"
    return [*lines, f"{weight}, and are mostly {PHRASES[main]}."]


def _character(readings: Readings) -> str:
    (bias, slope), (bias_sd, slope_sd) = readings.recalibration()
    if slope < -CLEAR * slope_sd:
        return "is reliably wrong, and is read in reverse"
    if slope < CLEAR * slope_sd:
        return "shows no clear skill so far"
    faults = []
    if abs(slope - 1) > max(CLEAR * slope_sd, 0.1):
        faults.append("is overconfident" if slope < 1 else "is underconfident")
    if abs(bias) > max(CLEAR * bias_sd, 0.1):
        faults.append("reads low" if bias > 0 else "reads high")
    return " and ".join(faults) or "shows no clear miscalibration"


def _shares(names: list[str], weights: np.ndarray) -> str:
    order = np.argsort(-weights, kind="stable")
    return ", ".join(f"{names[k]} {weights[k]:.0%}" for k in order if weights[k] >= 0.005)
