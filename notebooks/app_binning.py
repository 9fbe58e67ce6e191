# /// script
# [tool.marimo.display]
# theme = "light"
# ///

import marimo

__generated_with = "0.26.0"
app = marimo.App(width="medium", app_title="LOO-CRPS binning", css_file="app.css")

with app.setup:
    import layout as ui
    import marimo as mo

    from pbie_bayes import BaggedBinningRegressor, BinningRegressor, datasets, plots, read_table
    from pbie_bayes.checks.intervals import evaluate_levels
    from pbie_bayes.datasets.editor import PRESET_SOURCES, compile_generator
    from pbie_bayes.inputs.training import complete_rows
    from pbie_bayes.report.intervals import score_table, verdicts
    from pbie_bayes.report.page import Details, figure, table

    LEVELS = [percent / 100 for percent in range(50, 100)]
    FRESH_ROWS = 2000
    LIVE_ROWS = 2000  # with more, a fit waits for its button
    EXAMPLES = {"faithful": (["waiting"], "eruptions"), "mcycle": (["times"], "accel")}


@app.cell
def controls():
    source = ui.choice(
        "Source",
        {
            "A generator": "generator",
            "Old Faithful": "faithful",
            "Motorcycle crash": "mcycle",
            "Your table": "upload",
        },
        "A generator",
    )
    preset = ui.choice("Preset", list(PRESET_SOURCES), "heteroscedastic")
    n = ui.number("Rows, n (up to 100,000)", 1000, 10, 100_000, 1)
    x_low, x_high = ui.number("Lowest x", 0.0), ui.number("Highest x", 3.0)
    seed = ui.number("Seed", 0, 0, 2**32 - 1, 1)
    method = ui.choice(
        "Method",
        {"Split": "split", "Transductive, as published": "transductive", "Bagged": "bagged"},
        "Split",
    )
    score = ui.choice("Score", {"CRPS": "crps", "Nearest neighbours": "knn"}, "CRPS")
    cv = ui.choice("Choose K by", {"Five folds": 5, "Alternate rows": "alternating"}, "Five folds")
    k_max = ui.number("Most bins, K_max", 20, 1, 200, 1)
    level = mo.ui.slider(
        steps=LEVELS, value=0.9, label="Coverage, 1 − ε", show_value=True, full_width=True
    )
    upload, file_options = ui.upload_button(), ui.file_options()
    fit_button = mo.ui.run_button("success", label="Fit")
    tab = ui.tab_bar(
        *("K selection", "Partition", "Venn band", "P-values", "Fan plot", "Coverage", "About"),
        value="Fan plot",
    )
    return (
        cv,
        file_options,
        fit_button,
        k_max,
        level,
        method,
        n,
        preset,
        score,
        seed,
        source,
        tab,
        upload,
        x_high,
        x_low,
    )


@app.cell
def sidebar(cv, k_max, level, method, n, preset, score, seed, source, x_high, x_low):
    _generator = [preset, n, mo.hstack([x_low, x_high], widths="equal").style()]
    mo.sidebar(
        mo.vstack(
            [
                ui.heading("Data"),
                source,
                *(_generator if source.value == "generator" else []),
                seed,
                ui.heading("Intervals"),
                level,
                method,
                *([] if method.value == "bagged" else [score, cv, k_max]),
            ]
        )
    )
    return


@app.cell
def title():
    mo.md("""
    # LOO-CRPS binning
    """)
    return


@app.cell
def editor_form(preset):
    editor = mo.ui.code_editor(PRESET_SOURCES[preset.value].rstrip(), show_copy_button=False).form(
        submit_button_label="Use this generator", bordered=False
    )
    return (editor,)


@app.cell
def data_panel(editor, file_options, source, upload):
    if source.value == "generator":
        mo.output.append(editor)
    elif source.value == "upload":
        mo.output.append(ui.upload_panel(upload, file_options))
    return


@app.cell
def read(file_options, source, upload):
    frame = None
    with ui.attempt():
        if source.value in EXAMPLES:
            frame = read_table(datasets.example_path(source.value))
        elif source.value == "upload":
            frame = ui.read_upload(upload, file_options)
    return (frame,)


@app.cell
def pickers(frame, source):
    _columns = [] if frame is None else list(frame.columns)
    _x, _y = EXAMPLES.get(source.value, (None, None))
    x_names = ui.several("Features, x", _columns, _x)
    y_name = ui.choice("Response, y", _columns, _y)
    if frame is not None:
        _size = f"{frame.attrs['source']}: {len(frame):,} rows. Choose the columns."
        _first = ui.show(Details("The first rows", [table(frame.iloc[:5, :30])]))
        mo.output.append(mo.vstack([ui.hint(_size), ui.grid(x_names, y_name), _first]))
    return x_names, y_name


@app.cell
def fit(
    cv,
    editor,
    fit_button,
    frame,
    k_max,
    method,
    n,
    preset,
    score,
    seed,
    source,
    x_high,
    x_low,
    x_names,
    y_name,
):
    def _rows():
        if source.value == "generator":
            code = editor.value if editor.value is not None else PRESET_SOURCES[preset.value]
            made, x_range = compile_generator(code), (x_low.value, x_high.value)
            data = datasets.make_regression_data(
                made.sample, n.value, x_range, seed.value, quantile=made.quantile
            )
            fresh = data.fresh(FRESH_ROWS, seed.value)
            truth = {"test": (fresh.X, fresh.y), "quantile": data.quantile}
            return data.X, data.y, truth, {"generator": code, "x_range": x_range}
        x, y = list(x_names.value), y_name.value
        if y in x:
            raise ValueError("The response cannot also be a feature.")
        rows, dropped = complete_rows(frame, [y, *x] if len(x) == 1 else [y])
        notes = [*frame.attrs["notes"], *dropped]
        return rows[x], rows[y], {}, {"source": frame.attrs["source"], "notes": notes}

    def _estimator():
        if method.value == "bagged":
            return BaggedBinningRegressor(random_state=seed.value)
        return BinningRegressor(
            max_bins=k_max.value,
            widen=False,
            cv=cv.value,
            nonconformity=score.value,
            calibration=method.value,
            random_state=seed.value,
        )

    model = result_at = None
    _chosen = source.value == "generator" or (x_names.value and y_name.value)
    _size = (n.value or 0) if frame is None else len(frame)
    if _chosen and _size > LIVE_ROWS and not fit_button.value:
        _wait = ui.hint(f"{_size:,} rows take a moment.")
        mo.output.append(mo.hstack([fit_button, _wait], justify="start", align="center"))
    elif _chosen:
        with ui.attempt():
            with mo.status.spinner(f"Fitting and scoring {_size:,} rows"):
                _X, _y, _truth, _record = _rows()
                model, result_at = evaluate_levels(
                    _estimator(),
                    _X,
                    _y,
                    LEVELS,
                    random_state=seed.value,
                    settings=_record,
                    **_truth,
                )
            for _note in _record.get("notes", []):
                mo.output.append(ui.hint(_note))
    return model, result_at


@app.cell
def at_level(level, result_at):
    result = None
    with ui.attempt():
        result = result_at(level.value) if result_at else None
    return (result,)


@app.cell
def headline(result):
    mo.stop(result is None)
    ui.show(verdicts(result)[0])
    return


@app.cell
def tab_bar(tab):
    mo.output.append(tab)
    return


@app.cell
def partition_tabs(result_at, tab):
    _tabs = {
        "K selection": (
            plots.plot_k_selection,
            "The within-sample score is optimistic, so held-out rows choose K.",
        ),
        "Partition": (
            plots.plot_partition,
            "The cuts minimise the total leave-one-out CRPS. The lines are the bins' means.",
        ),
        "Venn band": (
            plots.plot_venn_band,
            "A band is 1 / (m + 1) tall, and holds the ECDF whatever response joins the bin next.",
        ),
    }
    if result_at and tab.value in _tabs:  # these do not depend on the coverage
        _plot, _caption = _tabs[tab.value]
        with ui.attempt():
            _result = result_at(LEVELS[0])
            if _result.attrs["method"] == "bagged":
                _caption += " The model averages many partitions; this is the best single one."
            mo.output.append(ui.show(figure(_plot, _result, caption=_caption, size=ui.WIDE)))
    return


@app.cell
def interval_tabs(result, tab):
    _blocks = []
    if result is not None and tab.value == "P-values":
        _caption = "At the middle row of each bin. The shaded y are the prediction set."
        _blocks = [figure(plots.plot_p_values, result, caption=_caption, size=ui.WIDE)]
    if result is not None and tab.value == "Fan plot":
        _blocks = [figure(plots.plot_fan, result, size=ui.WIDE)]
        if "sets" in result and result["sets"].sizes["piece"] > 1.1 * result["fan"].sizes["point"]:
            _caption = "Where y has several modes, a set leaves out the gaps between them."
            _blocks.append(figure(plots.plot_sets, result, caption=_caption, size=ui.WIDE))
    if result is not None and tab.value == "Coverage":
        _caption = f"Scored on {result.attrs['scored_on']}. A lower interval score is better."
        _blocks = [
            figure(
                plots.plot_p_histogram, result, caption="An excess near 0 means too many misses."
            ),
            figure(plots.plot_coverage, result, caption="Above the line is cautious."),
            table(score_table(result), _caption, formats={"Coverage": ".1%"}, index=True),
        ]
    if _blocks:
        mo.output.append(ui.show(*_blocks))
    return


@app.cell
def about_tab(tab):
    mo.stop(tab.value != "About")
    mo.md(r"""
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
    """)
    return


@app.cell
def findings(model, result):
    mo.stop(result is None)
    _scores = {"scores.csv": score_table(result).reset_index()}
    mo.vstack([ui.show(*verdicts(result)[1:]), ui.downloads(result, model, _scores)], gap=1)
    return


if __name__ == "__main__":
    app.run()
