"""The Hyperparameters tab, and the two forecasters that it sets."""

from typing import Any

import layout as ui
import marimo as mo

from parts.forecasting.data import Data
from parts.workspace import Form, Workspace, entered
from pbie_bayes import PBIEClassifier, PublishedPBIEClassifier, studies
from pbie_bayes.studies.components import without
from pbie_bayes.studies.models import parameters, unused_roles, with_settings

PUBLISHED, DEFAULT = "PBIE published", "PBIE default"
WITH_EXPERT = "Run each baseline again, with the expert as a feature"

#: Each setting's label, least value, greatest value and step.
HYPERPARAMETERS = {
    "gamma": ("Phase 1: decay rate γ, per day", 0, None, 0.0001),
    "l2": ("Phase 2: penalty λ_L2", 0, None, 0.01),
    "sigma_u": ("Phase 3: uncertainty scale σ_U", 0, None, 0.05),
    "kappa": ("Phase 4: prior strength κ", 0, None, 0.5),
    "delta_max": ("Phase 4: signal limit δ_max", 0, 0.5, 0.01),
    "alpha_s": ("Phase 6: scenario weight α_s", 0, 1, 0.01),
}
COMPONENTS = {
    "decay": "Time decay",
    "uncertainty": "Uncertainty adjustment",
    "scenarios": "Scenario aggregation",
    "intuition": "Intuition prior",
    "monte_carlo": "Monte Carlo range",
}


def hyperparameter_controls(work: Workspace) -> Form:
    """The published form's settings."""
    start = PublishedPBIEClassifier().get_params()
    return Form(
        {
            key: work.number(label, start[key], *ends)
            for key, (label, *ends) in HYPERPARAMETERS.items()
        }
        | {"scenarios": work.choice("Phase 5: scenarios", ["subsets", "scaled"], "subsets")}
    )


def switch_controls(work: Workspace) -> Form:
    """A switch for each component."""
    return Form({k: work.control(mo.ui.switch, v, True) for k, v in COMPONENTS.items()})


def baseline_controls(work: Workspace) -> Form:
    """A box for each baseline."""
    return Form({name: work.control(mo.ui.checkbox, name, True) for name in studies.BASELINES})


def tab(
    hyperparameters: Form, switches: Form, baselines: Form, with_expert: mo.ui.checkbox
) -> mo.Html:
    """The whole tab."""
    return mo.vstack(
        [
            ui.heading("The published form (the default learns its own)"),
            ui.grid(*hyperparameters.values()),
            ui.heading("Components, in both forms"),
            ui.grid(*switches.values()),
            ui.heading("Baselines"),
            ui.grid(*baselines.values()),
            with_expert,
        ],
        gap=0.75,
    )


def forecasters(hyperparameters: Form, switches: Form) -> dict[str, Any]:
    """Both forms, unfitted. Only the published one has a Monte Carlo phase."""
    off = {name for name, on in switches.value.items() if not on}
    return {
        PUBLISHED: without(PublishedPBIEClassifier(**entered(hyperparameters)), off),
        DEFAULT: without(PBIEClassifier(), off - {"monte_carlo"}),
    }


def for_data(forecaster: Any, data: Data) -> tuple[Any, Any]:
    """The forecaster with the roles that it takes, and X without the columns of the others."""
    taken = {role: name for role, name in data.roles.items() if role in parameters(forecaster)}
    return with_settings(forecaster, taken), data.X.drop(
        columns=unused_roles(forecaster, data.roles)
    )
