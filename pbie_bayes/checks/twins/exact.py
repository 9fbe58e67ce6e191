"""An exact claim, settled by the density identity of `verify`, as one row of a twin's table."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from pbie_bayes.verification.estimates import Estimate
from pbie_bayes.verification.verdicts import Comparison


def compare_density(family: str, label: str, model: Any, closed_form: Any) -> Comparison:
    """The two log densities, at the probe where they come closest to their limit."""
    from pbie_bayes.verification.check import Standard, check  # loads PyMC

    identity = check(model, closed_form, Standard(), np.random.default_rng(0)).identity
    assert identity
    rows = identity.comparison()
    k = np.argmax(
        np.abs(rows.closed_form - rows.posterior.value) / np.minimum(rows.tolerance, 1e300)
    )
    at = {
        "closed_form": rows.closed_form[k],
        "tolerance": rows.tolerance[k],
        "gap_per_unit": np.nan,
    }
    return replace(
        rows, family=family, labels=[label], posterior=Estimate(rows.posterior.value[k]), **at
    )
