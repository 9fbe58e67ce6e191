"""A study's tables as data frames of text, shared by the report, the files and the terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from pbie_bayes.studies.roster import DEFAULT, PUBLISHED, SCALED

HEADLINE = (PUBLISHED, SCALED, DEFAULT)
SAMPLE_NAMES = {"test": "the test split", "fresh": "the fresh sample"}
OURS = "Ours [95% interval]"
HEADINGS = {
    "brier": "Brier",
    "ece": "ECE",
    "ece_floor": "ECE floor",
    "log_loss": "NLL",
    "auroc": "AUROC",
    "tail_ece": "Tail-ECE",
    "calibration": "Calibration",
    "refinement": "Refinement",
    "cross": "Cross term",
}


@dataclass(frozen=True, eq=False)
class StudyTable:
    """A table and its caption."""

    caption: str
    frame: pd.DataFrame


def score_table(
    comparison: xr.Dataset, regime: str | None = None, sample: str = "test"
) -> pd.DataFrame:
    """Table 4: each model's mean ± sd over the seeds, by default in the first regime."""
    chosen = comparison.isel(regime=0) if regime is None else comparison.sel(regime=regime)
    return _summary(chosen, sample, ["model"], HEADINGS)


def ablation_table(ablation: xr.Dataset, sample: str = "test") -> pd.DataFrame:
    """Table 5. ΔBrier is each seed's rise over the full model."""
    scores = _with_change(ablation, sample, removed=0)
    columns = {"brier": "Brier", "ece": "ECE", "log_loss": "NLL", "change": "ΔBrier"}
    return _summary(scores, sample, ["regime", "model", "removed"], columns)


def noise_table(sensitivity: xr.Dataset, sample: str = "test") -> pd.DataFrame:
    """Table 6. ΔBrier is each seed's rise over the first level of noise."""
    scores = _with_change(sensitivity, sample, regime=0).swap_dims(regime="noise")
    columns = {"brier": "Brier", "ece": "ECE", "trust": "Mean λ", "change": "ΔBrier"}
    return _summary(scores, sample, ["model", "noise"], columns)


def claims_table(claims: xr.Dataset, model: str = PUBLISHED) -> pd.DataFrame:
    """Each claim, the measure that settled it on the test split, and the fresh sample's verdict."""
    test, fresh = (claims.sel(model=model, sample=s).to_dataframe() for s in SAMPLE_NAMES)
    columns = {"Claim": test.index, "Published": test["statement"], **_test_columns(test)}
    columns |= {"Verdict": test["verdict"], "On the fresh sample": fresh["verdict"]}
    return pd.DataFrame(columns).reset_index(drop=True)


def settings_table(claims: xr.Dataset, sample: str = "test") -> pd.DataFrame:
    """For each setting of the published form, the verdicts that differ from those of the first."""
    chosen = claims.sel(sample=sample).drop_sel(model=DEFAULT, errors="ignore")
    verdict, value = (chosen[name].to_pandas() for name in ("verdict", "value"))
    changes = [
        "; ".join(f"{claim}: {now}" for claim, now in own[own != verdict.iloc[:, 0]].items())
        for _, own in verdict.items()
    ]
    figures = {name: value.loc[name].map(number).tolist() for name in ("Brier", "ECE", "AUROC")}
    moved = [change or "none" for change in changes]
    return pd.DataFrame({"Setting": verdict.columns, **figures, "Verdicts that change": moved})


def hypotheses_table(hypotheses: xr.Dataset, sample: str = "test") -> pd.DataFrame:
    """Every test of H0, H1 and H2, with Holm's p-values for its condition and against it."""
    tests = hypotheses.sel(sample=sample).to_dataframe(["model", "measure"]).reset_index()
    columns = {"Model": tests["model"], "Hypothesis": tests["hypothesis"], **_test_columns(tests)}
    columns |= {f"p {side}": tests[f"p_{side}"].map(number) for side in ("for", "against")}
    return pd.DataFrame(columns | {"Verdict": tests["verdict"]})


def differences_table(differences: xr.Dataset, sample: str) -> pd.DataFrame:
    """One model's paired differences from each of the others, a column per regime."""
    chosen = differences.sel(sample=sample)
    cells = xr.apply_ufunc(
        np.vectorize(lambda d, a, b, p: f"{_estimate(d, a, b)}, p = {number(p)}", otypes=[object]),
        *(chosen[name] for name in ("difference", "lower", "upper", "p_holm")),
    )
    return _wide(cells)


def study_tables(result: xr.DataTree) -> dict[str, StudyTable]:
    """Every table that the result has the scores for, by file name."""
    groups = {name: node.to_dataset() for name, node in result.children.items()}
    comparison, tables = groups["comparison"], {}
    for sample in [name for name in SAMPLE_NAMES if comparison[name].notnull().any()] or ["test"]:
        on = f"on {SAMPLE_NAMES[sample]}"
        for k, regime in enumerate(comparison["regime"].values.tolist()):
            table = StudyTable(f"Regime {regime}, {on}", score_table(comparison, regime, sample))
            tables[f"{score_table_name(k, regime)}-{sample}"] = table
        tables |= {
            f"{name}-{sample}": StudyTable(f"{caption}, {on}", frame)
            for name, (caption, frame) in _per_sample(groups, sample).items()
        }
    if "claims" in groups:
        tables["claims"] = StudyTable(
            f"The claims, for {PUBLISHED}", claims_table(groups["claims"])
        )
    if "binning" in groups:
        columns = {"coverage": "Coverage", "width": "Width", "interval_score": "Interval score"}
        frame = _summary(groups["binning"], "test", ["regime", "model"], columns)
        tables["binning"] = StudyTable("90% intervals on held-out rows", frame)
    for name, caption in (("experts", "each kind of expert"), ("drift", "drift")):
        if name in groups:
            excess = _mean_and_sd(groups[name]["fresh"].sel(metric="calibration"))
            tables[name] = StudyTable(f"Excess Brier score under {caption}", _wide(excess))
    if len(failed := failures_table(result)):
        tables["failures"] = StudyTable("Models that failed", failed)
    return tables


def score_table_name(position: int, regime: str) -> str:
    """The stem of a regime's Table 4. A name that is unsafe in a file's gives way to a number."""
    return f"table4-{regime if regime.isascii() and regime.isalpha() else position + 1}"


def failures_table(result: xr.DataTree) -> pd.DataFrame:
    """Each model that failed in each experiment, how often, and its first error."""
    rows = []
    for name, node in result.children.items():
        if "failure" in node:
            errors = node["failure"].to_series()
            for model, own in errors[errors != ""].groupby("model", sort=False):
                rows.append((name, model, len(own), own.iloc[0]))
    return pd.DataFrame(rows, columns=["Experiment", "Model", "Failed fits", "First error"])


def _per_sample(
    groups: Mapping[str, xr.Dataset], sample: str
) -> dict[str, tuple[str, pd.DataFrame]]:
    def headline(name: str) -> xr.Dataset:
        return groups[name].sel(model=list(HEADLINE))

    differences = groups["differences"]
    caption = (
        f"{HEADINGS[differences.attrs['metric']]} of {differences.attrs['of']} less each model's"
    )
    tables = {"differences": (caption, differences_table(differences, sample))}
    if "claims" in groups:
        tables |= {
            "table5": ("Ablation", ablation_table(headline("ablation"), sample)),
            "table6": ("Expert noise", noise_table(headline("sensitivity"), sample)),
            "hypotheses": ("H0, H1 and H2", hypotheses_table(headline("hypotheses"), sample)),
            "settings": ("Other defaults", settings_table(groups["claims"], sample)),
        }
    return tables


def number(value: float) -> str:
    """Three decimals; one for a large number, and two significant digits for a small one.

    >>> [number(x) for x in (0.1923, 0.00123, -2e-5, 0, float("nan"))]
    ['0.192', '0.0012', '-0.000020', '0', '–']
    """
    if not np.isfinite(value):
        return "–" if np.isnan(value) else str(value).replace("inf", "∞")
    if abs(value) < 5e-10:
        return "0"
    return f"{value:.{_places(abs(value))}f}"


def _places(size: float) -> int:
    return 1 if size >= 10 else max(3, 1 - int(np.floor(np.log10(max(size, 1e-9)))))


def _estimate(value: float, lower: float, upper: float) -> str:
    return number(value) + (f" [{number(lower)}, {number(upper)}]" if lower < upper else "")


def _test_columns(tests: pd.DataFrame) -> dict[str, object]:
    def needs(low: float, high: float) -> str:
        if np.isinf(low) or np.isinf(high):
            return f"below {high:g}" if np.isinf(low) else f"above {low:g}"
        return "" if np.isnan(low) else f"{low:.4g} to {high:.4g}"

    return {
        "Measure": tests["measure"],
        "Needs": list(map(needs, tests["low"], tests["high"])),
        OURS: list(map(_estimate, tests["value"], tests["lower"], tests["upper"])),
    }


def _with_change(scores: xr.Dataset, sample: str, **first: int) -> xr.Dataset:
    brier = scores[sample].sel(metric=["brier"])
    change = (brier - brier.isel(first, drop=True)).assign_coords(metric=["change"])
    joined = xr.concat([scores[sample], change], "metric")
    return xr.Dataset({sample: joined, "failure": scores["failure"]})


def _mean_and_sd(scores: xr.DataArray) -> xr.DataArray:
    def text(values: np.ndarray) -> str:
        known = values[~np.isnan(values)]
        if len(known) < 2 or np.isinf(known).any() or not known.any():
            return number(known.mean()) if len(known) else "–"
        mean, sd = known.mean(), known.std(ddof=1)
        places = _places(max(abs(mean), sd))
        return f"{mean:z.{places}f} ± {sd:.{places}f}"

    each = np.vectorize(text, otypes=[object], signature="(n)->()")
    return xr.apply_ufunc(each, scores, input_core_dims=[["seed"]])


def _wide(cells: xr.DataArray) -> pd.DataFrame:
    frame = cells.transpose("model", "regime").to_pandas()
    return frame.rename_axis(index="Model", columns=None).reset_index(allow_duplicates=True)


def _summary(
    scores: xr.Dataset, sample: str, by: Sequence[str], columns: Mapping[str, str]
) -> pd.DataFrame:
    """Mean ± sd per row of `by`. Metrics and rows that nothing has are left out; failures show."""
    cells = _mean_and_sd(scores[sample].sel(metric=list(columns)))
    failed = (scores["failure"] != "").sum("seed").transpose(*by).to_series()
    values = cells.transpose(*by, "metric").values.reshape(len(failed), -1)
    frame = pd.DataFrame(values, failed.index, list(columns.values()))
    known = frame != "–"
    frame = frame.loc[known.any(axis=1) | (failed > 0), known.any()]
    if failed.any():
        seeds = scores.sizes["seed"]
        frame["Failed"] = failed.map(lambda count: f"{count} of {seeds} seeds" if count else "")
    constant = [name for name in by if name == "regime" and scores.sizes[name] == 1]
    return frame.reset_index().drop(columns=constant).rename(columns={n: n.title() for n in by})
