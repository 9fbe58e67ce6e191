"""P1, P2 and P3 for each setting of a study, by the closed-form search of `checks`."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from pbie_bayes import checks
from pbie_bayes.studies.plans import Plan
from pbie_bayes.studies.verdicts import as_dataset


def plan_propositions(forecasters: Mapping[str, Any], seed: int) -> Plan:
    """`verdict`, `statement` and `finding` over (model, proposition); one cell per forecaster."""

    def assemble(values: list[Any]) -> xr.Dataset:
        named = zip(forecasters, values, strict=True)
        rows = [row | {"model": name} for name, found in named for row in found]
        return as_dataset(rows, ["model", "proposition"])

    return Plan(_search, [{"model": m, "seed": seed} for m in forecasters.values()], assemble)


def _search(model: Any, seed: int) -> list[dict[str, str]]:
    found = checks.check_propositions(model, posterior=False, random_state=seed)
    table = found[["verdict", "statement", "finding"]].to_dataframe()
    return table.reset_index().to_dict("records")
