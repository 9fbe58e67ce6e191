"""P_final and its interval, rebuilt from the members' draws.

    ψ_adj = Σ vₖ E σ(fₖ)        n(x) = ψ_adj (1 − ψ_adj) / Var − 1        μ = Σ uₖ E σ(gₖ)
    P_final = ψ_adj + a (μ − ψ_adj), with a = κλ / (n(x) + κλ)

fₖ and gₖ are the log-odds of the scenarios and the readings, and Var is the variance of σ(f) under
the scenarios' mixture. The interval is the equal-tailed one of the mixture of all members.

The same code runs three times: on all draws for the value, on batches of them for its Monte Carlo
error, and on the furthest normals that expectation propagation may give for the tolerance.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from pbie_bayes.checks.twins.interface import LEVEL
from pbie_bayes.checks.twins.propagation import NORMAL, Linear
from pbie_bayes.inputs.arrays import Bools, Floats
from pbie_bayes.verification.estimates import Estimate

BATCHES = 20


@dataclass(frozen=True)
class Component:
    """One member's log-odds at the query rows. Arrays end in an axis over those rows."""

    name: str
    weight: Any
    """In its own stack; 0 at rows that it does not read."""
    draws: Floats
    """As (batch, draw, query)."""
    corners: tuple[Floats, Floats]
    """Means and sds, as `Linear.corners` gives them."""
    forecast: Floats | None = None
    """Given, for a member whose forecast is not the mean of σ(log-odds)."""
    doubt: Floats | float = 0.0
    """A variance of the log-odds that adds to the uncertainty, and moves no forecast."""

    @classmethod
    def sampled(
        cls,
        name: str,
        weight: Any,
        linear: Linear,
        offset: Any,
        noise: Any,
        rng: np.random.Generator,
    ) -> Component:
        """From the draws of a regression, with an offset and a `noise` variance added."""
        draws, steadied = (_batched(values) for values in (linear.draws, linear.steadied))
        draws = draws + (steadied - draws).mean(axis=1, keepdims=True)
        draws += offset + np.sqrt(linear.extra + noise) * _standard_normal(draws.shape, rng)
        mean, sd = linear.corners()
        return cls(name, weight, draws, (mean + offset, np.sqrt(sd**2 + noise)))

    @classmethod
    def given(
        cls, name: str, weight: Any, p: Floats, sd: Any, rng: np.random.Generator
    ) -> Component:
        """A forecast that is not fitted, held with some sd of the log-odds."""
        mean = np.log(np.clip(p, 1e-12, 1) / np.clip(1 - p, 1e-12, 1))
        draws = mean + sd * _standard_normal((BATCHES, 100, len(p)), rng)
        return cls(name, weight, draws, (np.tile(mean, (4, 1)), np.ones((4, len(p))) * sd), p)

    def at(self, rows: Bools) -> Component:
        """A component of some of the query rows, as one of all of them."""

        def spread(values: Any) -> Floats:
            full = np.zeros((*np.shape(values)[:-1], len(rows)))
            full[..., rows] = values
            return full

        forecast = None if self.forecast is None else spread(self.forecast)
        corners = spread(self.corners[0]), spread(self.corners[1])
        return Component(
            self.name,
            spread(self.weight),
            spread(self.draws),
            corners,
            forecast,
            spread(self.doubt),
        )

    def widened(self, logits: Floats) -> Floats:
        """Log-odds along the last axis but one, stretched to take in the `doubt`."""
        if not np.any(self.doubt):
            return logits
        mean, variance = logits.mean(axis=-2, keepdims=True), logits.var(axis=-2, keepdims=True)
        return mean + (logits - mean) * np.sqrt(1 + self.doubt / np.maximum(variance, 1e-300))


@dataclass(frozen=True)
class Mixture:
    """The members that forecast the query rows."""

    scenarios: Sequence[Component]
    readings: Sequence[Component]
    strength: Floats
    """κλ at each row."""
    plug_in: bool = False
    """Whether a scenario forecasts σ(E f) in place of E σ(f)."""

    def stages(self) -> dict[str, tuple[Estimate, Floats]]:
        """Each stage of the forecast: its estimate, and its values at the corners."""
        tail = (1 - LEVEL) / 2
        whole = self._rebuild(
            [c.draws.reshape(1, -1, c.draws.shape[2]) for c in self.components], tail
        )
        batches = self._rebuild([c.draws for c in self.components], tail)
        # All members err the same way at four corners, and alternate at four more.
        order = [
            np.r_[np.arange(4), np.roll(np.arange(4), 2 * k)] for k in range(len(self.components))
        ]
        normals = [
            c.corners[0][i, None] + c.corners[1][i, None] * NORMAL[:, None]
            for c, i in zip(self.components, order, strict=True)
        ]
        corners = self._rebuild(normals, tail * np.tile([1.1, 0.9], 4)[:, None, None])
        error = {name: v.std(axis=0, ddof=1) / np.sqrt(len(v)) for name, v in batches.items()}
        return {name: (Estimate(whole[name][0], error[name]), corners[name]) for name in whole}

    def shares(self) -> Floats:
        """Each member's share of P_final, as (member, query)."""
        p = self._forecasts([c.draws.reshape(1, -1, c.draws.shape[2]) for c in self.components])
        return np.array([weight[0] for weight in self._weights(*p)[1]])

    def draw(self, shape: tuple[int, int], rng: np.random.Generator) -> dict[str, Floats]:
        """Draws of `psi_scen` and `p_final`: each from one member, chosen by its weight."""
        size, n = shape[0] * shape[1], len(self.strength)
        pooled = [c.widened(c.draws.reshape(-1, n)) for c in self.components]
        lined_up = np.array([f[np.arange(size) * len(f) // size] for f in pooled])
        own = np.array([np.broadcast_to(c.weight, n) for c in self.scenarios])
        found = {}
        for name, weights in (("psi_scen", own), ("p_final", self.shares())):
            chosen = (rng.random((size, 1, n)) > weights.cumsum(axis=0)[:-1]).sum(axis=1)
            found[name] = expit(np.take_along_axis(lined_up, chosen[None], 0)).reshape(*shape, n)
        return found

    @property
    def components(self) -> list[Component]:
        """All members."""
        return [*self.scenarios, *self.readings]

    def _forecasts(self, logits: Sequence[Floats]) -> tuple[list[Floats], list[Floats]]:
        """The mean and the variance of each member's probability, as (batch, query)."""
        means, variances = [], []
        for k, (component, f) in enumerate(zip(self.components, logits, strict=True)):
            p = expit(f)
            mean = (
                expit(f.mean(axis=1))
                if self.plug_in and k < len(self.scenarios)
                else p.mean(axis=1)
            )
            given = component.forecast
            means.append(mean if given is None else np.broadcast_to(given, mean.shape))
            variances.append(expit(component.widened(f)).var(axis=1))
        return means, variances

    def _weights(
        self, means: Sequence[Floats], variances: Sequence[Floats]
    ) -> tuple[dict[str, Floats], list[Floats]]:
        """The stages up to P_final, and each member's share of it."""
        k, zero = len(self.scenarios), np.zeros_like(means[0])
        psi = sum((c.weight * p for c, p in zip(self.scenarios, means, strict=False)), zero)
        parts = zip(self.scenarios, means, variances, strict=False)
        variance = sum((c.weight * (v + (p - psi) ** 2) for c, p, v in parts), zero)
        evidence = np.maximum(psi * (1 - psi) / np.maximum(variance, 1e-300) - 1, 1e-3)
        share = self.strength / (evidence + self.strength)
        weights = [(1 - share) * c.weight for c in self.scenarios]
        weights += [share * c.weight for c in self.readings]
        return {
            "psi_base": means[0],
            "psi_adj": psi,
            "evidence": np.sqrt(psi * (1 - psi) / (evidence + 1)),
            "mu": sum((c.weight * p for c, p in zip(self.readings, means[k:], strict=False)), zero),
            "p_final": sum((w * p for w, p in zip(weights, means, strict=True)), zero),
        }, weights

    def _rebuild(self, logits: Sequence[Floats], tail: Any) -> dict[str, Floats]:
        stages, weights = self._weights(*self._forecasts(logits))
        values = np.concatenate([*map(Component.widened, self.components, logits)], axis=1)
        mass = np.concatenate(
            [
                np.broadcast_to(w[:, None] / f.shape[1], f.shape)
                for w, f in zip(weights, logits, strict=True)
            ],
            axis=1,
        )
        order = np.argsort(values, axis=1)
        below = np.take_along_axis(mass, order, 1).cumsum(axis=1)
        for name, level, hold in (("lower", tail, np.minimum), ("upper", 1 - tail, np.maximum)):
            place = np.take_along_axis(order, (below < level).sum(axis=1, keepdims=True), 1)
            end = expit(np.take_along_axis(values, place, 1)[:, 0])
            stages[f"interval_{name}"] = hold(end, stages["p_final"])
        return stages


def _batched(draws: Floats) -> Floats:
    flat = draws.reshape(-1, draws.shape[2])
    return flat[: len(flat) // BATCHES * BATCHES].reshape(BATCHES, -1, flat.shape[1])


def _standard_normal(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Draws with mean exactly 0 and sd exactly 1 in each batch, which add less noise."""
    z = rng.standard_normal(shape)
    z -= z.mean(axis=1, keepdims=True)
    return z / np.maximum(z.std(axis=1, keepdims=True), 1e-300)
