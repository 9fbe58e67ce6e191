"""The Data tab: the generator's settings, or a table and the roles of its columns."""

from dataclasses import dataclass, field
from typing import Any

import layout as ui
import marimo as mo
import pandas as pd

from parts.workspace import Form, Workspace
from pbie_bayes import datasets, studies
from pbie_bayes.inputs.training import select_training
from pbie_bayes.report.page import Block, table
from pbie_bayes.report.study import generator_figures
from pbie_bayes.studies.components import NOISES, noise_regimes
from pbie_bayes.studies.experiment import split_table
from pbie_bayes.studies.regimes import Regime

SOURCES = {"The generator": "generator", "SUPPORT patients": "support", "Your table": "upload"}
SCALES = ("probability", "percent", "odds")
MOST_FEATURES = 40


@dataclass(frozen=True)
class Data:
    """What the Data tab hands to the others."""

    X: pd.DataFrame
    y: Any
    roles: dict[str, Any]
    """`time_column`, `expert_column` and `group_column`."""
    regime: Regime
    record: dict[str, Any]
    """What a result should say of its input."""
    key: str
    """Differs whenever the rows do."""
    seed: int = 0
    noise_regimes: dict[float, Regime] = field(default_factory=dict)


def generator_controls(work: Workspace) -> Form:
    """The generator's settings, under the names that `generated` takes."""
    drifts = {"none": None} | {name: name for name in datasets.DRIFTS}
    return Form(
        {
            "n": work.number("Rows, n", 200, 50, 100_000, 1),
            "n_features": work.number("Features", 20, 3, MOST_FEATURES, 1),
            "expert": work.choice("Expert", datasets.EXPERTS, "specification"),
            "expert_noise": work.number("Expert's noise, sd", 0.05, 0, 1, 0.01),
            "drift": work.choice("Drift", drifts, "none"),
            "seed": work.number("Seed", 0, 0, 2**31, 1),
        }
    )


def role_controls(work: Workspace, frame: pd.DataFrame | None, source: str) -> Form:
    """The roles of a table's columns, under the names that `select_training` takes."""
    columns, example = [] if frame is None else list(frame.columns), source == "support"
    return Form(
        {
            "outcome": work.choice("Outcome", columns, "outcome" if example else None),
            "expert": work.choice(
                "Expert's probability", columns, "expert" if example else None, optional=True
            ),
            "expert_scale": work.choice("Written as (--expert-scale)", SCALES),
            "time": work.choice("Time (--time)", columns),
            "group": work.choice("Group, such as a site (--group)", columns),
            "positive": work.control(mo.ui.text, "The event (--positive)", "", full_width=True),
            "features": work.several("Only these (--features)", columns),
            "drop": work.several("Leave out (--drop)", columns),
            "categorical": work.several("As categories (--categorical)", columns),
        }
    )


def source_panel(source: mo.ui.radio, generator: Form, upload: mo.Html) -> mo.Html:
    """The choice of source, and the chosen one's controls."""
    model = (
        "β and x are standard normal, and P(y = 1 | x) = σ(βᵀx + ε) with ε ~ N(0, 0.1²). "
        "The published regimes have 200, 2,000 and 100,000 rows."
    )
    example = "60-day survival of seriously ill patients, and their physician's view."
    panels = {
        "generator": [ui.hint(model), ui.grid(*generator.values())],
        "support": [ui.hint(example)],
        "upload": [upload],
    }
    return mo.vstack([source, *panels[source.value]], gap=1)


def generated(n: int, seed: int, expert_noise: float, **options: Any) -> Data:
    """The generator's rows. The sensitivity analysis changes their noise and nothing else."""
    noisy = noise_regimes(sorted({*NOISES, expert_noise}), n, **options)
    train = noisy[expert_noise](seed).train
    roles = {"time_column": "time", "expert_column": "expert", "group_column": None}
    record = {"source": "the generator", "n": n, "expert_noise": expert_noise, **options}
    key = repr((record, seed))
    return Data(train.X, train.y, roles, noisy[expert_noise], record, key, seed, noisy)


def picked(frame: pd.DataFrame, identity: object, outcome: str, **chosen: Any) -> Data:
    """A table's rows, with its columns in the chosen roles."""
    rows = select_training(frame, outcome, **{name: v or None for name, v in chosen.items()})
    roles = {name: getattr(rows, name) for name in ("time_column", "expert_column", "group_column")}
    regime = studies.from_table(rows.X, rows.y, max(len(rows.y) // 2, 10), **roles)
    features = [name for name in rows.X if name not in roles.values()]
    record = rows.settings | rows.roles | {"feature_columns": features}
    return Data(rows.X, rows.y, roles, regime, record, repr((identity, outcome, chosen)))


def description(data: Data) -> mo.Html:
    """One seed's samples, and then the generator's truth or the notes on the table."""
    caption = "Each seed of the experiment draws its own such samples."
    blocks: list[Block] = data.record.get("notes", [])
    if data.noise_regimes:
        options = {name: data.record[name] for name in ("n_features", "drift")}
        rows = datasets.make_pbie_data(20_000, random_state=data.seed, **options)
        blocks = generator_figures(studies.describe_generator(rows))
    else:
        caption += " The Prediction and Posterior tabs use the whole table."
    sizes = split_table(data.regime(data.seed))
    return ui.show(table(sizes, caption, formats={"Events": ".1%"}), *blocks)
