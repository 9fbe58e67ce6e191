"""One cell of a study: draw a seed's rows, then fit and score every model on them."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.inputs.design import Design
from pbie_bayes.inputs.errors import InputError
from pbie_bayes.metrics.calibration import equal_width_bin
from pbie_bayes.metrics.forecasts import Forecasts
from pbie_bayes.metrics.summary import score_forecasts
from pbie_bayes.studies.models import Model, parameters, with_settings
from pbie_bayes.studies.regimes import Regime, Split

SAMPLES = ("test", "fresh")
METRICS = (
    *("brier", "log_loss", "auroc", "ece", "ece_floor", "tail_ece", "tail_ece_floor"),
    *("calibration", "refinement", "cross", "trust", "pushed_out"),
)
"""Those of `metrics.score_forecasts`, and two for models with `explain`: the mean λ, and the share
of rows whose ψ_adj lies further from 0.5 than their ψ_base."""

N_BINS = 10
EXPLAINED_ROWS = 400


def score_models(regime: Regime, seed: int, models: Mapping[str, Model]) -> dict[str, Any]:
    """`scores` (sample, model, metric), `bins` (sample, model, 3, bin) and each `failure`.

    The bins hold counts, events and summed forecasts. A model that fails gets NaN and a message.
    """
    bench = Bench(regime(seed), seed)
    scores = np.full((len(SAMPLES), len(models), len(METRICS)), np.nan)
    bins = np.zeros((len(SAMPLES), len(models), 3, N_BINS))
    failure = [""] * len(models)
    for m, model in enumerate(models.values()):
        try:
            for s, sample in enumerate(SAMPLES):
                if sample in bench.split.scored:
                    scores[s, m], bins[s, m] = bench.score(model, sample)
        except Exception as error:
            scores[:, m], bins[:, m], failure[m] = np.nan, 0, describe(error)
    train = bench.split.train
    return {"scores": scores, "bins": bins, "failure": failure, "event_rate": train.y.mean()}


def describe(error: Exception) -> str:
    """A failure in one line."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]


def seeded(estimator: Any, seed: int, **settings: Any) -> Any:
    """An unfitted copy in which every `random_state` that was None is the seed."""
    unset = [name for name, value in parameters(estimator).items() if value is None]
    seeds = {name: seed for name in unset if name.rpartition("__")[2] == "random_state"}
    return with_settings(estimator, seeds | settings)


class Bench:
    """One split, with the encodings and the fits that its models share."""

    def __init__(self, split: Split, seed: int) -> None:
        self.split, self.seed = split, seed
        self.samples = {"train": split.train, **split.scored}
        self.fits: dict[tuple[int, str], Any] = {}

    def score(self, model: Model, sample: str) -> tuple[list[float], list[Floats]]:
        """The model's metrics and reliability bins on one sample."""
        data = self.samples[sample]
        rows = Forecasts.of(data.y, self.forecast(model, sample), None)
        scores = score_forecasts(rows.y, rows.p, p_true=data.p_true, n_bins=N_BINS)
        if model.inputs == "roles" and hasattr(model.estimator, "synthesize"):
            parts = self.fit(model).explain(self.shown(model, sample).iloc[:EXPLAINED_ROWS])
            base, adjusted = (abs(parts[name].values - 0.5) for name in ("psi_base", "psi_adj"))
            scores["trust"] = parts["trust"].values.mean()
            scores["pushed_out"] = (adjusted > base + 1e-9).mean()
        pools = rows.pool(equal_width_bin(rows.p, N_BINS), N_BINS)
        values = [scores.get(name, np.nan) for name in METRICS]
        return values, [pools.weight, pools.events, pools.expected]

    def forecast(self, model: Model, sample: str) -> Any:
        """The model's probabilities of the event. Where the expert is silent, the base rate."""
        if model.inputs == "truth":
            if self.samples[sample].p_true is None:
                raise InputError("the true probabilities of these rows are not known")
            return self.samples[sample].p_true
        if model.inputs == "expert":
            return np.nan_to_num(self.reports[sample][:, 0], nan=self.split.train.y.mean())
        return getattr(self.fit(model), model.method)(self.shown(model, sample))

    def fit(self, model: Model) -> Any:
        """The model fitted on the training rows."""
        key = id(model.estimator), model.inputs
        if key not in self.fits:
            roles = self.role_settings(model)[0] if model.inputs == "roles" else {}
            estimator = seeded(model.estimator, self.seed, **roles)
            estimator.fit(self.shown(model, "train"), self.split.train.y)
            self.fits[key] = estimator
        return self.fits[key]

    def shown(self, model: Model, sample: str) -> Any:
        """The columns that the model gets. A copy, in case it writes to them."""
        if model.inputs == "features":
            return self.features[sample].copy()
        if model.inputs == "features+expert":
            return np.hstack([self.features[sample], self.log_odds[sample]])
        table = self.samples[sample].X
        if model.inputs == "roles":
            table = table.set_axis(self.split.roles.columns, axis=1)
            return table.drop(columns=self.role_settings(model)[1])
        return table.copy()

    def role_settings(self, model: Model) -> tuple[dict[str, str | None], list[str]]:
        """The roles that the estimator takes, and the columns of those that it does not."""
        roles, takes = self.split.roles, parameters(model.estimator)
        places = {"time_column": roles.time, "expert_column": next(iter(roles.experts), None)}
        names = {role: None if j is None else roles.columns[j] for role, j in places.items()}
        unused = [name for role, name in names.items() if role not in takes and name is not None]
        return {role: name for role, name in names.items() if role in takes}, unused

    @cached_property
    def features(self) -> dict[str, Floats]:
        """The encoded features of each sample."""
        columns = self.split.roles.features
        return _encode({name: data.X.iloc[:, columns] for name, data in self.samples.items()})

    @cached_property
    def reports(self) -> dict[str, Floats]:
        """The expert's probabilities in each sample."""
        if not self.split.roles.experts:
            raise InputError("these rows have no expert")
        return {name: self.split.roles.split(data.X)[2] for name, data in self.samples.items()}

    @cached_property
    def log_odds(self) -> dict[str, Floats]:
        """The expert's encoded log-odds, a report of 0 or 1 counting as 1% or 99%."""
        odds = {name: logit(reports.clip(0.01, 0.99)) for name, reports in self.reports.items()}
        return _encode({name: pd.DataFrame(values) for name, values in odds.items()})


def _encode(tables: Mapping[str, pd.DataFrame]) -> dict[str, Floats]:
    design = Design.learn(tables["train"])
    return {name: design.transform(table) for name, table in tables.items()}
