"""The report of a study: its claims, then each table and figure behind them."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd
import xarray as xr

from pbie_bayes.inputs.errors import counted
from pbie_bayes.plots import study as plots
from pbie_bayes.plots.study_components import plot_ablation, plot_interval_study, plot_noise
from pbie_bayes.report.page import Block, Details, Page, Section, Verdict, figure, table
from pbie_bayes.studies.claims import TOLERANCE
from pbie_bayes.studies.hypotheses import HYPOTHESES, TIE
from pbie_bayes.studies.inference import FEWEST_SEEDS, RESAMPLES
from pbie_bayes.studies.tables import (
    HEADLINE,
    OURS,
    SAMPLE_NAMES,
    claims_table,
    score_table_name,
    study_tables,
)

type Tables = Mapping[str, Block]

HEADLINE_CLAIMS = ("Brier", "ECE", "AUROC", *HYPOTHESES)


def page(result: xr.DataTree) -> Page:
    """The page for `studies.reproduce` or `studies.run_study`."""
    made = study_tables(result)
    tables = {name: table(_unbroken(item.frame), item.caption) for name, item in made.items()}
    if "claims" in made:
        tables["claims"] = table(_unbroken(_narrow(made["claims"].frame)), made["claims"].caption)
    comparison = result["comparison"].to_dataset()
    sections = []
    if "failures" in tables:
        sections.append(Section("Failures", [tables["failures"]]))
    if "claims" in result:
        sections += _claims(tables)
    sections += _comparisons(comparison, tables)
    if "claims" in result:
        sections += _components(result, tables)
    sections += _additions(result, tables)
    regimes = ", ".join(comparison["regime"].values)
    return Page(
        "The PBIE Pro study, run again" if "generator" in result else "A study of forecasters",
        f"{counted(comparison.sizes['seed'], 'seed')}. Regimes: {regimes}.",
        list(_verdicts(result, "failures" in tables)),
        sections,
    )


def _verdicts(result: xr.DataTree, failed: bool) -> Iterator[Verdict]:
    if "claims" in result:
        yield from _headlines(claims_table(result["claims"].to_dataset()))
    differences = result["differences"].to_dataset()
    sample = "fresh" if differences["difference"].sel(sample="fresh").notnull().any() else "test"
    for regime in differences["regime"].values:
        gaps = differences.sel(sample=sample, regime=regime).to_dataframe()
        if gaps["p_holm"].notna().any():
            clear = gaps[gaps["p_holm"] <= 0.05]
            better = clear.index[clear["difference"] > 0].tolist()
            yield Verdict(
                f"regime {regime}",
                f"By Brier score on {SAMPLE_NAMES[sample]}, {differences.attrs['of']} beats "
                f"{(clear['difference'] < 0).sum()} of the other {len(gaps)} rows, and is beaten "
                f"by {'; '.join(better) or 'none'}.",
                "neutral",
            )
    if result["comparison"].sizes["seed"] < FEWEST_SEEDS:
        yield Verdict(
            "few seeds", f"Intervals and tests need {FEWEST_SEEDS} seeds or more.", "warn"
        )
    if failed:
        yield Verdict(
            "failed", "Some models failed. They are listed below; the rest went on.", "warn"
        )


def _headlines(claims: pd.DataFrame) -> Iterator[Verdict]:
    counts = claims["Verdict"].value_counts()
    tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
    meaning = "Not testable means that this run cannot tell; more seeds may."
    yield Verdict("claims", f"Of {len(claims)} published claims: {tally}. {meaning}", "neutral")
    for name, claim in claims.set_index("Claim").loc[list(HEADLINE_CLAIMS)].iterrows():
        label = f"{name}: " if name in HYPOTHESES else ""
        text = f"{label}{claim['Published']}. Measured: {claim['Measure']}, {claim[OURS]}."
        yield Verdict(claim["Verdict"], text)


def _narrow(claims: pd.DataFrame) -> pd.DataFrame:
    """The table of claims with its measure, value and range as one sentence, to fit the page."""
    measured = claims["Measure"] + ": " + claims[OURS] + "; needs " + claims["Needs"]
    columns = {
        "Claim": claims["Claim"] + ": " + claims["Published"],
        "Measured [95% interval]": measured.where(claims["Needs"] != "", claims["Measure"]),
    }
    return pd.DataFrame(columns).join(claims[["Verdict", "On the fresh sample"]])


def _unbroken(frame: pd.DataFrame) -> pd.DataFrame:
    """A narrow column may wrap before a number's sd or interval, but not inside them."""
    return frame.replace({r"(?<=\d )± ": "±\u00a0", r"(?<=\d), (?=-?\d)": ",\u00a0"}, regex=True)


def _both_samples(tables: Tables, name: str) -> list[Block]:
    test, fresh = tables[f"{name}-test"], tables.get(f"{name}-fresh")
    return [test] if fresh is None else [test, Details("The same on the fresh sample", [fresh])]


def _claims(tables: Tables) -> list[Section]:
    rule = (
        "A claim is reproduced if the seeds show each of its measures inside the range that it "
        "needs, not reproduced if they show one outside, and otherwise not testable by this run. "
        f"A figure needs to be within {TOLERANCE:.0%} of its distance from a perfect score, and a "
        f"tie within {TIE} in Brier score. The table shows the measure that settled each verdict."
    )
    fairness = (
        "The specification describes the method but gives none of its defaults, names two of its "
        "nine baselines, and defines the scenarios in two ways. The verdicts above are for three "
        "feature subsets, alpha_s = 0.8 and kappa = 10. Here each of those changes in turn."
    )
    method = (
        f"Paired, studentised bootstrap of whole seeds, {RESAMPLES:,} resamples. Holm's correction "
        "covers each model's thirteen tests. A tie is two one-sided tests of equivalence."
    )
    tests = [
        Details(f"Every test on {on}", [tables[f"hypotheses-{s}"]])
        for s, on in SAMPLE_NAMES.items()
    ]
    return [
        Section("The published claims", [rule, tables["claims"]]),
        Section("How the verdicts move", [fairness, *_both_samples(tables, "settings")]),
        Section("H0, H1 and H2", [method, *tests]),
    ]


def _comparisons(comparison: xr.Dataset, tables: Tables) -> Iterator[Section]:
    key = (
        "Mean ± sd over seeds. The ECE floor is what those forecasts would score on that many rows "
        "if they were perfectly calibrated. Rows marked “with expert” get the expert's report as a "
        "feature, as PBIE does; they are the fair comparison."
    )
    for k, regime in enumerate(comparison["regime"].values.tolist()):
        scores = _both_samples(tables, score_table_name(k, regime))
        figures = _figures(comparison.isel(regime=[k]))
        blocks = [key, *scores, *figures] if k == 0 else [*scores, Details("Figures", figures)]
        yield Section(f"Table 4: {regime}", blocks)
    note = "Below 0 favours the first model. 95% intervals; p-values after Holm's correction."
    yield Section(
        "Paired differences", [note, Details("Tables", _both_samples(tables, "differences"))]
    )


def _figures(scores: xr.Dataset) -> list[Block]:
    largest = "fresh" if scores["fresh"].notnull().any() else "test"
    bars = plots.plot_study_scores
    drawn: list[tuple[str, str, Any]] = [
        ("Figure 3a", largest, plots.plot_study_reliability),
        ("Figure 3b", "test", partial(bars, metric="ece")),
        ("Figure 4a", largest, partial(bars, metric="brier")),
    ]
    if scores[largest].sel(metric="calibration").notnull().any():
        drawn.append(("Figure 4b", largest, plots.plot_study_decomposition))
    drawn.append(("AUROC", largest, partial(bars, metric="auroc")))
    if largest == "fresh":
        drawn.append(("ECE", largest, partial(bars, metric="ece")))
    size = plots.bar_figure_size(scores.sizes["model"])
    return [
        figure(
            plot, scores, sample=sample, size=size, caption=f"{name}, on {SAMPLE_NAMES[sample]}."
        )
        for name, sample, plot in drawn
    ]


def _components(result: xr.DataTree, tables: Tables) -> list[Section]:
    ablation, noise = (
        result[name].sel(model=list(HEADLINE)) for name in ("ablation", "sensitivity")
    )
    note = (
        "In the published form, switching the scenarios off sets alpha_s to 0, which leaves only "
        "ψ_post, a forecast that does not depend on the features. It also raises the weight of the "
        "expert's prior from 1 − alpha_s to 1, and H2 counts what that adds as synergy."
    )
    noise_figures = [
        figure(plot_noise, noise, metric=metric, caption=caption)
        for metric, caption in (
            ("ece", "Figure 6a, on the test split."),
            ("brier", "Figure 6b, on the test split."),
        )
    ]
    bars = figure(plot_ablation, ablation, caption="Figure 5, on the test split.", size=(8, 3.5))
    return [
        Section("Table 5: ablation", [note, *_both_samples(tables, "table5"), bars]),
        Section("Table 6: the expert's noise", [*_both_samples(tables, "table6"), *noise_figures]),
    ]


def _additions(result: xr.DataTree, tables: Tables) -> Iterator[Section]:
    if stress := [tables[name] for name in ("experts", "drift") if name in tables]:
        note = (
            "The published study has neither. The excess Brier score is the mean squared distance "
            "from the true probabilities, on fresh rows of the last day."
        )
        yield Section("Bad experts and drift", [note, *stress])
    if "binning" in result:
        figures = [
            figure(plot_interval_study, result["binning"], metric=m) for m in ("coverage", "width")
        ]
        yield Section("The binning study", [*figures, Details("Table", [tables["binning"]])])
    if "generator" in result:
        draw = (plots.plot_true_probabilities, plots.plot_true_coefficients)
        figures = [figure(plot, result["generator"], caption="At the first seed.") for plot in draw]
        yield Section("The generator", figures)
