"""The default forecaster: PBIE's four components, arranged so that P1, P2 and P3 are true."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from pbie_bayes.forecast import equations
from pbie_bayes.forecast.base import selection
from pbie_bayes.forecast.decay import decay_rate, decay_weights
from pbie_bayes.forecast.default.beliefs import (
    Belief,
    Member,
    bounded_logit,
    match_beta,
    mixture_interval,
)
from pbie_bayes.forecast.default.custom import fit_custom, named_recipes
from pbie_bayes.forecast.default.half_life import choose_half_life
from pbie_bayes.forecast.default.readings import CERTAINTY, Readings, face_value
from pbie_bayes.forecast.default.scenarios import PRIOR_SHARES, LogisticScenario, fit_scenarios
from pbie_bayes.forecast.default.stacking import stacking_weights
from pbie_bayes.forecast.default.summary import summarise
from pbie_bayes.forecast.default.training import Training, linear_prior
from pbie_bayes.forecast.equations import Values
from pbie_bayes.forecast.intuition import TrackRecord, intuition_update
from pbie_bayes.forecast.pipeline import PBIEForecaster
from pbie_bayes.forecast.posterior.logistic import with_intercept
from pbie_bayes.inputs.arrays import Floats
from pbie_bayes.inputs.design import Design
from pbie_bayes.inputs.roles import Column, Rows
from pbie_bayes.inputs.settings import as_choice, as_real
from pbie_bayes.inputs.values import as_level
from pbie_bayes.results.storable import storable


@storable("pbie-classifier")
class PBIEClassifier(PBIEForecaster):
    """A calibrated binary forecaster for few rows, drifting data and fallible experts.

    The data's forecast ψ_adj(x) stacks Bayesian logistic scenarios, each averaged over its
    posterior, and is worth n(x) rows. The experts' reports, read in the light of their record, give
    a prior with mean μ worth κλ rows:

        P_final = (n(x) ψ_adj + κλ μ) / (n(x) + κλ)

    The penalty, the half-life, the stacking weights, the reading and κ are all learned, and
    nothing is random. Text columns, missing cells and units need no preparation.

    Parameters
    ----------
    half_life : "auto", float or None
        In the time column's unit (days, for dates). None turns decay off.
    time_column : name or position, optional
        The column of X that holds the time.
    expert_column : name or position, or a list of them, optional
        The columns that hold experts' probabilities of the event. Cells may be empty.
    kappa : float
        The rows that a report is worth from an expert who has no record.
    scenarios : "auto", None, dict or list
        "auto" stacks a linear, a curved and a sparse model; None keeps the linear one alone. A
        dict or list adds your own: each a list of columns, or a scikit-learn classifier, which
        gets the encoded features.
    use_uncertainty, use_intuition : bool
        Ablation switches. Off means plugging in the posterior mean, and ignoring the experts.

    Attributes
    ----------
    half_life_, expert_half_life_ : float or None
        Of the features' effects, and of the experts' record.
    kappa_ : float
        The rows that a report is worth before λ discounts it.
    scenario_names_, scenario_weights_
    readings_ : Readings or None
        How the experts are read; None if they have no record.

    Examples
    --------
    >>> from pbie_bayes.datasets import make_regime
    >>> train, test = make_regime("low", random_state=0)
    >>> model = PBIEClassifier(time_column="time", expert_column="expert").fit(train.X, train.y)
    >>> model.predict_interval(test.X).shape
    (40, 2)
    """

    def __init__(
        self,
        half_life: float | str | None = "auto",
        *,
        time_column: Column | None = None,
        expert_column: Column | Sequence[Column] | None = None,
        kappa: float = 10.0,
        scenarios: Mapping[str, Any] | Sequence[Any] | str | None = "auto",
        use_uncertainty: bool = True,
        use_intuition: bool = True,
    ) -> None:
        self.half_life = half_life
        self.time_column = time_column
        self.expert_column = expert_column
        self.kappa = kappa
        self.scenarios = scenarios
        self.use_uncertainty = use_uncertainty
        self.use_intuition = use_intuition

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the half-life, then the scenarios, then how to read the experts."""
        as_real(self.kappa, "kappa", 0)
        recipes = named_recipes(self.scenarios)
        table, y, time, reports = self._read(X, y, self.time_column, self.expert_column)
        order = slice(None) if (np.diff(time) >= 0).all() else np.argsort(time, kind="stable")
        data, decayed, kept = self._decay_and_encode(table.iloc[order], y[order], time[order])

        base, built_in = fit_scenarios(data, self.design_.source, self.scenarios is not None)
        fitted: dict[str, tuple[Any, Belief]] = {**built_in}
        for name, recipe in recipes.items():
            fitted[name] = fit_custom(recipe, data, self.design_, fitted["linear"][1])
        self.scenario_names_ = [*fitted]
        self.scenarios_ = [scenario for scenario, _ in fitted.values()]
        held_out = [belief for _, belief in fitted.values()]
        prior = np.array([PRIOR_SHARES.get(name, PRIOR_SHARES["linear"]) for name in fitted])
        self.scenario_weights_ = stacking_weights(
            [b.p for b in held_out], data.y, data.weights, prior
        )
        self._learn_experts(data, reports[order][kept], held_out)

        if self.gamma_:  # the base learner takes the decay weights as they are, not rescaled
            design, prior_sds = with_intercept(data.features), linear_prior(len(base.sd) - 1)
            base = replace(data, weights=decayed).fit(design, prior_sds, base.cavities)
        self.intercept_sd_, self.l2_ = float(base.sd[0]), float(base.sd[-1] ** -2)
        self.posterior_ = base.posterior
        return self

    def predict_interval(self, X: Any, confidence_level: float = 0.95) -> Floats:
        """Bounds on each row's true probability, of shape (n, 2).

        They take in each scenario's and reading's posterior, and the disagreement among them.
        """
        level = as_level(confidence_level)
        parts, scenarios, readings = self._beliefs(self._query(X))
        update = self._synthesis(parts)
        share, p = update["expert_weight"], update["p_final"]
        members = [replace(m, weight=m.weight * (1 - share)) for m in scenarios]
        members += [replace(m, weight=m.weight * share[m.rows]) for m in readings]
        lower, upper = mixture_interval(members, len(p), level).T
        return np.column_stack([np.minimum(lower, p), np.maximum(upper, p)])

    def summary(self) -> str:
        """What was learned, in words."""
        check_is_fitted(self, "posterior_")
        return summarise(self)

    def _decay_and_encode(
        self, table: pd.DataFrame, y: Floats, time: Floats
    ) -> tuple[Training, Floats, Any]:
        half_life, encoded = self.half_life, None
        if isinstance(half_life, str):
            as_choice(half_life, ("auto",), "half_life, unless a number or None,")
            half_life = None
            if self.time_column is not None:
                encoded = Design.learn_and_transform(table, even_indicators=True)
                half_life = choose_half_life(encoded[1], y, time)
        kept, weights = self._weigh(time, self._decay_rate(half_life), self.t_latest_)
        self.half_life_ = float(half_life) if half_life and self.gamma_ else None
        if encoded is None or len(weights) < len(y):
            encoded = Design.learn_and_transform(table.iloc[kept], even_indicators=True)
        self.design_, features = encoded
        data = Training(
            features, y[kept], weights, None if self.time_column is None else time[kept]
        )
        return data.reweigh(weights), weights, kept

    def _learn_experts(self, data: Training, reports: Floats, held_out: list[Belief]) -> None:
        given = ~np.isnan(reports) & bool(self.use_intuition)
        self.recorded_experts_ = np.flatnonzero(given.any(axis=0))
        self.readings_, self.record_ = None, TrackRecord.empty()
        self.kappa_, self.expert_half_life_ = float(self.kappa), self.half_life_
        if not given.any():
            return
        rows = selection(given.any(axis=1))
        data, reports = data.take(rows), reports[rows][:, self.recorded_experts_]
        pooled, record = np.nanmean(reports, axis=1), data
        if data.time is not None:
            if self.half_life == "auto":
                said = bounded_logit(pooled, CERTAINTY)[:, None]
                self.expert_half_life_ = choose_half_life(said, data.y, data.time)
            gamma = decay_rate(self.expert_half_life_)
            record, data = (
                data.reweigh(decay_weights(data.time, rate, data.time[-1]))
                for rate in (gamma, max(gamma, self.gamma_))
            )
        psi, evidence = match_beta(held_out, self.scenario_weights_)
        self.readings_ = Readings.learn(
            record, data, reports, psi[rows], evidence[rows], self.kappa
        )
        self.record_ = TrackRecord.learn(
            pooled, data.y, data.time, decay_rate(self.expert_half_life_)
        )
        self.kappa_ = float(
            self.readings_.strength / max(equations.trust(self.record_.latest), 1e-3)
        )

    def _beliefs(self, rows: Rows) -> tuple[dict[str, Values], list[Member], list[Member]]:
        """The parts of each forecast, and the members of the mixtures behind ψ_adj and μ."""
        linear, *others = self.scenarios_
        first = linear.believe(rows.features)
        beliefs = [first, *(scenario.believe(rows.features, first) for scenario in others)]
        if not self.use_uncertainty:
            beliefs = [belief.plug_in() for belief in beliefs]
        psi, evidence = match_beta(beliefs, self.scenario_weights_)
        scenarios = [*map(Member, repeat(slice(None)), self.scenario_weights_, beliefs)]

        given = ~np.isnan(rows.expert) & bool(self.use_intuition)
        known = given[:, self.recorded_experts_].any(axis=1)
        unknown = given.any(axis=1) & ~known
        readings: list[Member] = []
        if self.readings_ is not None and known.any():
            reports = rows.expert[known][:, self.recorded_experts_]
            read = self.readings_.beliefs(rows.features[known], reports, psi[known], self.kappa)
            readings += map(Member, repeat(known), self.readings_.weights, read)
        if unknown.any():
            readings.append(Member(unknown, 1.0, face_value(rows.expert[unknown], self.kappa)))
        mu = np.where(known | unknown, 0.0, np.nan)
        for member in readings:
            mu[member.rows] += member.weight * member.belief.p
        parts = {
            "scenario_forecast": np.column_stack([belief.p for belief in beliefs]),
            "psi_scen": psi,
            "psi_adj": psi,
            "evidence": evidence,
            "successes": evidence * psi,
            "mu": np.minimum(mu, 1),
            "kappa": np.where(unknown, self.kappa, self.kappa_),
            "ece": np.where(unknown, 0, self.record_.latest),
        }
        return parts, scenarios, readings

    def _parts(self, rows: Rows) -> dict[str, Values]:
        base = LogisticScenario(self.posterior_).believe(rows.features)
        psi_base = (base if self.use_uncertainty else base.plug_in()).p
        return {"psi_base": psi_base} | self._beliefs(rows)[0]

    def _probability(self, rows: Rows) -> Floats:
        return self._synthesis(self._beliefs(rows)[0])["p_final"]

    def _synthesis(self, parts: Mapping[Any, Values]) -> dict[str, Values]:
        update = intuition_update(parts)
        strength = parts["kappa"] * update["trust"]
        weight = strength / (parts["evidence"] + strength)
        return update | {"expert_weight": weight, "p_final": update["psi_post"]}
