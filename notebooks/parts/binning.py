"""The binning app's parts: its editor, its rows, its model and its tabs."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import layout as ui
import marimo as mo
import pandas as pd
import xarray as xr

from parts.workspace import Form, Workspace, entered
from pbie_bayes import BaggedBinningRegressor, BinningRegressor, InputError, datasets, plots
from pbie_bayes.checks.intervals import evaluate_levels
from pbie_bayes.checks.prediction import beside, predict_table
from pbie_bayes.datasets.editor import PRESET_SOURCES, compile_generator
from pbie_bayes.inputs.training import select_response
from pbie_bayes.report import intervals as report
from pbie_bayes.report.page import Block, Verdict, table

SOURCES = {
    "A generator": "generator",
    "Old Faithful": "faithful",
    "Motorcycle crash": "mcycle",
    "Your table": "upload",
}
EXAMPLES = {"faithful": (["waiting"], "eruptions"), "mcycle": (["times"], "accel")}
METHODS = {"Bagged": "bagged", "Split": "split", "Transductive, as published": "transductive"}
LEVELS = [percent / 100 for percent in range(50, 100)]
FRESH_ROWS = 2000
LIVE_ROWS = 2000
"""With more rows, a fit waits for its button."""
FEW_ROWS = 500
"""With fewer rows, the split method is coarse enough to need a word of explanation."""

#: The figures of each tab, which are the report's own. The first three ignore the coverage.
PARTITION_TABS = {
    "K selection": [plots.plot_k_selection],
    "Partition": [plots.plot_partition],
    "Venn band": [plots.plot_venn_band],
}
INTERVAL_TABS = {
    "P-values": [plots.plot_p_values],
    "Fan plot": [plots.plot_fan, plots.plot_sets],
    "Coverage": [plots.plot_coverage, plots.plot_p_histogram],
}

ABOUT = r"""
1. **Bins.** Dynamic programming cuts the x axis into the $K$ bins with the least total
   leave-one-out CRPS, a proper score for a whole distribution. Held-out rows choose $K$.
2. **Distribution.** A new row's predictive distribution is the ECDF of its bin's $m$ responses.
   Adding any one response to them keeps it inside the Venn band, which is $1/(m+1)$ tall.
3. **Sets.** The prediction set is $\{y : p(y) > \varepsilon\}$, where the p-value $p(y)$ is the
   share of the bin that is at least as strange as $y$.

**Method.** *Split* chooses the bins on half of the rows and calibrates on the rest, which
guarantees coverage. *Transductive* uses every row for both, and covers less than it says.
*Bagged* averages many partitions, for smooth intervals.

**Score.** *CRPS* gives one interval. *Nearest neighbours* can give several, as it does for the
bimodal preset.

**The editor** takes Python. `sample(x, rng)` returns one y, where `rng` is a NumPy `Generator`.
The optional `quantile(x, p)` adds the true interval to the fan plot.
`np` and `math` are in scope.

The method is from github.com/ptocca/RegressionVenn. For conformal and Venn prediction, see
Vovk, Gammerman and Shafer (2005), *Algorithmic Learning in a Random World*.
"""


@dataclass(frozen=True)
class Data:
    """The rows to fit, the roles of their columns, and what a result should say of them."""

    X: pd.DataFrame
    y: pd.Series
    record: dict[str, Any]
    roles: dict[str, str] = field(default_factory=dict)
    scoring: dict[str, Any] = field(default_factory=dict)
    """A generator's fresh `test` rows and true `quantile`, or a table's unused columns."""


def generator_controls(work: Workspace) -> Form:
    """The size and range of a generator's sample."""
    return Form(
        {
            "n": work.number("Rows, n (up to 100,000)", 1000, 10, 100_000, 1),
            "low": work.number("Lowest x", 0.0),
            "high": work.number("Highest x", 3.0),
        }
    )


def partition_controls(work: Workspace) -> Form:
    """The settings of a single partition, under `BinningRegressor`'s names."""
    scores = {"CRPS": "crps", "Nearest neighbours": "knn"}
    folds = {"Five folds": 5, "Alternate rows": "alternating"}
    return Form(
        {
            "nonconformity": work.choice("Score", scores, "CRPS"),
            "cv": work.choice("Choose K by", folds, "Five folds"),
            "max_bins": work.number("Most bins, K_max", 20, 1, 200, 1),
        }
    )


def role_controls(work: Workspace, frame: pd.DataFrame | None, source: str) -> Form:
    """The roles of a table's columns, under the names that `select_response` takes."""
    columns = [] if frame is None else list(frame.columns)
    x, y = EXAMPLES.get(source, ([], None))
    return Form(
        {
            "x": work.several("Features, x", columns, x),
            "y": work.choice("Response, y", columns, y),
            "time": work.choice("Time (--time)", columns),
            "group": work.choice("Group, such as a site (--group)", columns),
            "strata": work.choice("Strata (--strata)", columns),
            "categorical": work.several("As categories (--categorical)", columns),
        }
    )


def editor_controls(draft: Workspace, preset: str) -> tuple[mo.ui.code_editor, mo.ui.button]:
    """The editor and its button. Each preset has its own draft, so choosing another loses none."""
    editor = mo.ui.code_editor(
        draft.setdefault("typed", PRESET_SOURCES[preset].rstrip()),
        show_copy_button=False,
        on_change=lambda code: draft.update(typed=code),
    )
    draft.setdefault("used", draft["typed"])
    use = mo.ui.button(lambda _: draft.update(used=draft["typed"]), label="Use this generator")
    return editor, use


def generated(code: str, seed: int, n: int, low: float, high: float) -> Data:
    """Rows from the editor's generator."""
    if low >= high:
        raise InputError("“Lowest x” must be below “Highest x”.")
    made = compile_generator(code)
    rows = datasets.make_regression_data(made.sample, n, (low, high), seed, quantile=made.quantile)
    fresh = rows.fresh(FRESH_ROWS, seed)
    record = {"source": "a generator", "generator": code, "x_range": (low, high)}
    truth = {"test": (pd.DataFrame({"x": fresh.x}), fresh.y), "quantile": rows.quantile}
    X, y = pd.DataFrame({"x": rows.x}), pd.Series(rows.y, name="y")
    return Data(X, y, record | {"x": ["x"], "y": "y"}, scoring=truth)


def picked(frame: pd.DataFrame, x: list[str], y: str, **roles: Any) -> Data:
    """A table's rows, with its columns in the chosen roles."""
    if y in x:
        raise InputError("The response cannot also be a feature.")
    rows = select_response(frame, y, x, **{name: value or None for name, value in roles.items()})
    others = frame.drop(columns=[*rows.X.columns, y]).iloc[rows.X.index]
    record = rows.settings | rows.roles | {"x": x}
    return Data(rows.X, rows.y, record, rows.roles, {"others": others})


def fit(
    data: Data, method: str, partition: Form, seed: int
) -> tuple[Any, Callable[[float], xr.DataTree]]:
    """The fitted model, and a quick function from each of `LEVELS` to its result."""
    shared = {"random_state": seed, **data.roles}
    estimator = (
        BaggedBinningRegressor(**shared)
        if method == "bagged"
        else BinningRegressor(calibration=method, **entered(partition), **shared)
    )
    options = {"random_state": seed, "settings": data.record, **data.scoring}
    return evaluate_levels(estimator, data.X, data.y, LEVELS, **options)


def headline(result: xr.DataTree) -> mo.Html:
    """The held-out coverage, and why few rows give the split method few bins."""
    blocks = [v for v in report.verdicts(result) if not v.label.endswith("guarantee")]
    if result.attrs["method"] == "split" and (n := result.attrs["n_rows"]) < FEW_ROWS:
        text = (
            f"Split chooses its bins on half of the {n} rows, and each bin needs enough of the "
            "other half to calibrate it. That can mean few bins, whatever K_max allows, and wide "
            "intervals. Bagged uses every row for both."
        )
        blocks.append(Verdict("few rows", text, "warn"))
    return ui.show(*blocks)


def tab(name: str, result: xr.DataTree) -> mo.Html:
    """The figures of one tab, with the report's captions."""
    page = report.page(result)
    figures = page.figures(*(PARTITION_TABS | INTERVAL_TABS)[name])
    if name == "Coverage":
        caption = f"Scored on {result.attrs['scored_on']}. A lower interval score is better."
        scores = report.score_table(result)
        return ui.show(
            *figures, table(scores, caption, formats=report.score_formats(scores), index=True)
        )
    blocks: list[Block] = [replace(figure, size=ui.WIDE) for figure in figures]
    if name in PARTITION_TABS:  # whether this is the model's own partition, or an illustration
        blocks.append(page.sections[-1].blocks[0])
    return ui.show(*blocks)


def footer(result: xr.DataTree, model: Any, data: Data) -> mo.Html:
    """The guarantee, and the files, all at the result's level."""
    level = result.attrs["confidence_level"]
    model.set_params(confidence_level=level)

    def intervals() -> pd.DataFrame:
        rows = data.X.assign(**{str(data.y.name): data.y})
        return beside(rows, predict_table(model, data.X, level).assign(level=level))

    scores = report.score_table(result).reset_index()
    files = {
        "intervals.csv": intervals,
        "scores.csv": scores.assign(
            **{"Scored on": result.attrs["scored_on"]}, Data=ui.recorded(data.record)
        ),
    }
    guarantee = ui.show(*(v for v in report.verdicts(result) if v.label.endswith("guarantee")))
    return mo.vstack([guarantee, ui.downloads(result, model, files)], gap=1)
