# /// script
# [tool.marimo.display]
# theme = "light"
# [tool.marimo.opengraph]
# title = "App: Prediction intervals by binning"
# description = "LOO-CRPS bins and conformal sets, on a generator that you write or your table."
# ///

import marimo

__generated_with = "0.26.0"
app = marimo.App(width="medium", app_title="LOO-CRPS binning", css_file="app.css")

with app.setup:
    import layout as ui
    import marimo as mo
    from parts import binning, tables
    from parts.workspace import entered, live, open_workspace


@app.cell
def workspace():
    work = open_workspace("binning")
    mo.md("# LOO-CRPS binning")
    return (work,)


@app.cell
def controls(work):
    source = work.choice("Source", binning.SOURCES, "A generator")
    preset = work.choice("Preset", list(binning.PRESET_SOURCES), "heteroscedastic")
    generator, partition = (
        live(binning.generator_controls(work)),
        live(binning.partition_controls(work)),
    )
    seed = work.number("Seed", 0, 0, 2**32 - 1, 1)
    level = work.slider("Coverage, 1 − ε", 0.9, steps=binning.LEVELS)
    upload_button = tables.upload_button(work)
    fit_button = mo.ui.run_button("success", label="Fit")
    restore = mo.ui.button(
        lambda _: work.part("draft", preset.value).clear(), label="Discard my changes"
    )
    tab = work.tabs(*binning.PARTITION_TABS, *binning.INTERVAL_TABS, "About", default="Fan plot")
    return (
        fit_button,
        generator,
        level,
        partition,
        preset,
        restore,
        seed,
        source,
        tab,
        upload_button,
    )


@app.cell
def uploaded(upload_button, work):
    upload = tables.uploaded(work, upload_button)
    file_options = live(tables.file_options(upload))
    return file_options, upload


@app.cell
def method_control(source, upload, work):
    # A generator has rows to spare, and shows the paper's method well. A small table does not.
    _default = "Split" if source.value == "generator" else "Bagged"
    method = tables.own_part(work, source.value, upload).choice("Method", binning.METHODS, _default)
    return (method,)


@app.cell
def sidebar(generator, level, method, partition, preset, seed, source):
    _ends = mo.hstack([generator()["low"], generator()["high"]], widths="equal").style()
    mo.sidebar(
        mo.vstack(
            [
                ui.heading("Data"),
                source,
                *([preset, generator()["n"], _ends] if source.value == "generator" else []),
                seed,
                ui.heading("Intervals"),
                level,
                method,
                *([] if method.value == "bagged" else partition().values()),
            ]
        )
    )
    return


@app.cell
def editor_panel(preset, restore, source, work):
    draft = work.part("draft", preset.value)
    editor, use = binning.editor_controls(draft, preset.value)
    if source.value == "generator":
        _kept = ui.hint("Each preset keeps what you write in it.")
        _buttons = mo.hstack([use, restore, _kept], justify="start", align="center")
        mo.output.append(mo.vstack([editor, _buttons]))
    return draft, editor, use


@app.cell
def unused_edit(draft, editor, source, use):
    _ = editor.value, use.value  # named so that an edit or a press runs this cell
    mo.stop(source.value != "generator" or draft["typed"] == draft["used"])
    ui.hint("The results below are not from this code yet. Press “Use this generator”.")
    return


@app.cell
def upload_panel(file_options, source, upload_button):
    mo.stop(source.value != "upload")
    tables.upload_panel(upload_button, file_options())
    return


@app.cell
def read(file_options, source, upload, work):
    frame = None
    with ui.attempt():
        frame = tables.read(source.value, upload, file_options())
    roles = live(
        binning.role_controls(tables.own_part(work, source.value, upload), frame, source.value)
    )
    if frame is not None:
        mo.output.append(tables.column_panel(frame, roles(), "Choose x and y."))
    return frame, roles


@app.cell
def choose_rows(draft, frame, generator, roles, seed, source, use):
    rows = use.value  # None: the button is named so that a press runs this cell
    with ui.attempt():
        if source.value == "generator":
            rows = binning.generated(draft["used"], entered(seed), **entered(generator()))
        elif frame is not None and roles().value["x"] and roles().value["y"]:
            rows = binning.picked(frame, **roles().value)
            for _note in rows.record["notes"]:
                mo.output.append(ui.hint(_note))
    return (rows,)


@app.cell
def fit(fit_button, method, partition, rows, seed):
    model = result_at = None
    if rows is not None and len(rows.y) > binning.LIVE_ROWS and not fit_button.value:
        _wait = ui.hint(f"{len(rows.y):,} rows take a moment.")
        mo.output.append(mo.hstack([fit_button, _wait], justify="start", align="center"))
    elif rows is not None:
        with ui.attempt(), mo.status.spinner(f"Fitting and scoring {len(rows.y):,} rows"):
            model, result_at = binning.fit(rows, method.value, partition(), entered(seed))
    return model, result_at


@app.cell
def at_level(level, result_at):
    result = None
    with ui.attempt():
        result = result_at(level.value) if result_at else None
    if result is not None:
        mo.output.append(binning.headline(result))
    return (result,)


@app.cell
def tab_bar(tab):
    mo.output.append(tab)
    return


@app.cell
def partition_tabs(result_at, tab):
    mo.stop(result_at is None or tab.value not in binning.PARTITION_TABS)
    with ui.attempt():
        mo.output.append(binning.tab(tab.value, result_at(binning.LEVELS[0])))
    return


@app.cell
def interval_tabs(result, tab):
    if tab.value == "About":
        mo.output.append(mo.md(binning.ABOUT))
    elif result is not None and tab.value in binning.INTERVAL_TABS:
        mo.output.append(binning.tab(tab.value, result))
    return


@app.cell
def footer(model, result, rows):
    mo.stop(result is None)
    binning.footer(result, model, rows)
    return


if __name__ == "__main__":
    app.run()
