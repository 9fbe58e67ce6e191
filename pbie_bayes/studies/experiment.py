"""The specification's experiment for your own settings: comparison, ablation and sensitivity."""

from collections.abc import Mapping, Sequence
from typing import Unpack

import pandas as pd
import xarray as xr

from pbie_bayes.inputs.errors import InputError
from pbie_bayes.inputs.settings import as_real
from pbie_bayes.results.tree import new_result
from pbie_bayes.studies.comparison import (
    largest_sample,
    paired_differences,
    plan_comparison,
    ranking,
)
from pbie_bayes.studies.components import plan_ablation, plan_noise
from pbie_bayes.studies.hypotheses import judge_hypotheses
from pbie_bayes.studies.models import Models
from pbie_bayes.studies.plans import RunOptions, Seeds, as_seeds, run_plans
from pbie_bayes.studies.regimes import Regime, Split
from pbie_bayes.studies.roster import BASELINES, baselines, references


def run_experiment(
    forecasters: Models,
    regime: Regime,
    *,
    rivals: Sequence[str] = BASELINES,
    with_expert: bool = False,
    ablation: bool = True,
    noise_regimes: Mapping[float, Regime] | None = None,
    seeds: Seeds = 5,
    alpha: float = 0.05,
    settings: dict[str, object] | None = None,
    **options: Unpack[RunOptions],
) -> xr.DataTree:
    """Set PBIE forecasters against the named baselines in one regime. The result is a "study".

    Its groups are the `comparison`, the `differences` of the best model from the rest, and the
    `hypotheses`, judged at `alpha`. `with_expert` runs each baseline again with the expert as a
    feature, if the rows have one. `ablation` adds that group, which H2 needs. `noise_regimes`, by
    the expert's noise, adds the `sensitivity`. If no forecaster could be fitted at any seed, the
    first failure is raised.
    """
    listed, alpha = as_seeds(seeds), as_real(alpha, "alpha", 0.001, 0.5)
    split = regime(listed[0])
    models = dict(forecasters) | baselines(rivals)
    if with_expert and split.has("expert"):
        models |= baselines(rivals, expert=True)
    models |= {name: model for name, model in references().items() if split.has(model.inputs)}

    plans = {"comparison": plan_comparison(models, regime, listed)}
    if ablation:
        plans["ablation"] = plan_ablation(forecasters, regime, listed)
    if noise_regimes:
        plans["sensitivity"] = plan_noise(forecasters, noise_regimes, listed)
    groups = run_plans(plans, **options)
    comparison = groups["comparison"]
    own = comparison.sel(model=list(forecasters))
    if (own["failure"] != "").all():
        raise InputError(own["failure"].item(0).removeprefix("InputError: "))
    best = ranking(comparison, largest_sample(comparison)).index[0]
    groups["differences"] = paired_differences(comparison, best)
    ablated = groups.get("ablation", own.expand_dims(removed=["nothing"]))
    groups["hypotheses"] = judge_hypotheses(comparison, ablated, alpha)
    record = {"seeds": listed, "models": dict(forecasters), "alpha": alpha}
    return new_result("study", groups, record | (settings or {}))


def split_table(split: Split) -> pd.DataFrame:
    """The size and the share of events of one seed's training, test and fresh rows."""
    samples = {"training": split.train, **split.scored}
    lines = [(name, len(sample.y), sample.y.mean()) for name, sample in samples.items()]
    return pd.DataFrame(lines, columns=["Sample", "Rows", "Events"])
