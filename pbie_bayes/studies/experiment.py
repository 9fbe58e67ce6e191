"""The specification's experiment for your own settings: comparison, ablation and sensitivity."""

from collections.abc import Sequence
from typing import Unpack

import pandas as pd
import xarray as xr

from pbie_bayes.inputs.settings import as_real
from pbie_bayes.results.tree import new_result
from pbie_bayes.studies.comparison import paired_differences, plan_comparison
from pbie_bayes.studies.components import NOISES, plan_ablation, plan_noise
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
    noise_size: int | None = None,
    seeds: Seeds = 5,
    alpha: float = 0.05,
    settings: dict[str, object] | None = None,
    **options: Unpack[RunOptions],
) -> xr.DataTree:
    """Set PBIE forecasters against the named baselines in one regime. The result is a "study".

    Its groups are the `comparison`, and the `differences` of the first forecaster from the rest.
    `with_expert` runs each baseline again with the expert as a feature, if the rows have one.
    `ablation` adds that group and the `hypotheses`, judged at `alpha`. `noise_size` adds the
    `sensitivity` to the expert's noise, on that many rows of the specification's generator.
    """
    listed, alpha = as_seeds(seeds), as_real(alpha, "alpha", 0.001, 0.5)
    split = regime(listed[0])
    has = {"expert": bool(split.roles.experts), "truth": split.train.p_true is not None}
    models = dict(forecasters) | baselines(rivals)
    if with_expert and has["expert"]:
        models |= baselines(rivals, expert=True)
    models |= {name: model for name, model in references().items() if has[model.inputs]}

    plans = {"comparison": plan_comparison(models, regime, listed)}
    if ablation:
        plans["ablation"] = plan_ablation(forecasters, regime, listed)
    if noise_size is not None:
        plans["sensitivity"] = plan_noise(forecasters, NOISES, noise_size, listed)
    groups = run_plans(plans, **options)
    groups["differences"] = paired_differences(groups["comparison"], next(iter(forecasters)))
    if ablation:
        groups["hypotheses"] = judge_hypotheses(groups["comparison"], groups["ablation"], alpha)
    record = {"seeds": listed, "models": dict(forecasters), "alpha": alpha}
    return new_result("study", groups, record | (settings or {}))


def split_table(split: Split) -> pd.DataFrame:
    """The size and the share of events of one seed's training, test and fresh rows."""
    samples = {"training": split.train, **split.scored}
    lines = [(name, len(sample.y), sample.y.mean()) for name, sample in samples.items()]
    return pd.DataFrame(lines, columns=["Sample", "Rows", "Events"])
