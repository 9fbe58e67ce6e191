# /// script
# [tool.marimo.display]
# theme = "light"
# [tool.marimo.opengraph]
# title = "App: PBIE Pro forecasts"
# description = "The published forecaster beside the default, on simulated rows or your table."
# ///

import marimo

__generated_with = "0.26.0"
app = marimo.App(width="medium", app_title="PBIE Pro", css_file="app.css")

with app.setup:
    from functools import cache

    import layout as ui
    import marimo as mo
    from parts import tables
    from parts.forecasting import checks, data, experiment, overview, prediction, settings
    from parts.runs import Run
    from parts.workspace import entered, live, open_workspace


@app.cell
def workspace():
    work = open_workspace("forecasting")
    tab = work.tabs(
        *("Overview", "Data", "Hyperparameters", "Experiment", *experiment.TABS),
        *("Prediction", "Posterior", "P1–P3"),
    )
    mo.vstack([mo.md("# PBIE Pro"), tab])
    return tab, work


@app.cell
def controls(work):
    source = work.radio("source", data.SOURCES, "The generator")
    generator, upload_button = live(data.generator_controls(work)), tables.upload_button(work)
    hyperparameters = live(settings.hyperparameter_controls(work))
    switches = live(settings.switch_controls(work))
    baselines = live(settings.baseline_controls(work))
    with_expert = work.control(mo.ui.checkbox, settings.WITH_EXPERT, False)
    run_settings = live(experiment.controls(work))
    sample = work.radio("sample", experiment.SAMPLES, "The test split")
    signal = work.slider("Expert's signal δ_int", 0.1, start=-0.49, stop=0.49, step=0.01)
    another = work.counter("Start from another row")
    checked = work.radio("checked", [settings.PUBLISHED, settings.DEFAULT], settings.PUBLISHED)
    return (
        another,
        baselines,
        checked,
        generator,
        hyperparameters,
        run_settings,
        sample,
        signal,
        source,
        switches,
        upload_button,
        with_expert,
    )


@app.cell
def runs(work):
    study_run, check_run = Run(work, "Running the experiment"), Run(work, "Sampling")
    run_button = mo.ui.run_button("success", label="Run the experiment")
    sample_button = mo.ui.run_button("success", label="Sample the PyMC model")
    study_ended, end_study = mo.state(None)
    check_ended, end_check = mo.state(None)
    return (
        check_ended,
        check_run,
        end_check,
        end_study,
        run_button,
        sample_button,
        study_ended,
        study_run,
    )


@app.cell
def overview_tab(tab):
    mo.stop(tab.value != "Overview")
    overview.tab()
    return


@app.cell
def uploaded(upload_button, work):
    upload = tables.uploaded(work, upload_button)
    file_options = live(tables.file_options(upload))
    return file_options, upload


@app.cell
def source_panel(file_options, generator, source, tab, upload_button):
    mo.stop(tab.value != "Data")
    data.source_panel(source, generator(), tables.upload_panel(upload_button, file_options()))
    return


@app.cell
def read(file_options, source, upload, work):
    frame = None
    with ui.attempt():
        frame = tables.read(source.value, upload, file_options())
    roles = live(
        data.role_controls(tables.own_part(work, source.value, upload), frame, source.value)
    )
    return frame, roles


@app.cell
def column_panel(frame, roles, tab):
    mo.stop(tab.value != "Data" or frame is None)
    tables.column_panel(frame, roles(), "Only the outcome must be chosen.")
    return


@app.cell
def choose_rows(file_options, frame, generator, roles, source, upload):
    rows = None
    with ui.attempt():
        if source.value == "generator":
            rows = data.generated(**entered(generator()))
        elif frame is not None and roles().value["outcome"]:
            _file = (upload.identity, file_options().value) if source.value == "upload" else None
            rows = data.picked(frame, _file, **roles().value)
    return (rows,)


@app.cell
def data_tab(rows, tab):
    with ui.attempt():
        if rows is not None and tab.value == "Data":
            mo.output.append(data.description(rows))
        elif rows is None and tab.value not in ("Overview", "Data", "Hyperparameters", "P1–P3"):
            mo.output.append(ui.hint("There are no rows yet. Choose them in the Data tab."))
    return


@app.cell
def hyperparameters_tab(baselines, hyperparameters, switches, tab, with_expert):
    mo.stop(tab.value != "Hyperparameters")
    settings.tab(hyperparameters(), switches(), baselines(), with_expert)
    return


@app.cell
def estimators(hyperparameters, switches):
    forecasters = None
    with ui.attempt():
        forecasters = settings.forecasters(hyperparameters(), switches())
    searched = cache(lambda: checks.search(forecasters))
    return forecasters, searched


@app.cell
def fits(forecasters, rows):
    ready = rows is not None and forecasters is not None
    # The first tab that needs the fits pays for them, and no slider ever does.
    fitted = cache(lambda: prediction.fit(forecasters, rows))
    return fitted, ready


@app.cell
def experiment_tab(baselines, hyperparameters, rows, run_settings, switches, tab):
    mo.stop(tab.value != "Experiment" or rows is None)
    _snapshot = experiment.snapshot(rows, hyperparameters(), switches(), baselines())
    mo.vstack([ui.grid(*run_settings().values()), _snapshot], gap=1)
    return


@app.cell
def start_study(
    baselines, end_study, forecasters, ready, rows, run_button, run_settings, study_run, with_expert
):
    study_request = None
    with ui.attempt():
        if ready:
            study_request = experiment.request(
                rows, forecasters, baselines(), with_expert, run_settings()
            )
    study_run.follow(study_request, run_button.value, end_study)
    return (study_request,)


@app.cell
def start_check(check_run, checked, end_check, forecasters, ready, rows, sample_button):
    check_request = checks.crosscheck_request(forecasters[checked.value], rows) if ready else None
    check_run.follow(check_request, sample_button.value, end_check)
    return (check_request,)


@app.cell
def collect_study(study_ended, study_request, study_run):
    study_ended()
    study, stop_study = study_run.result(study_request), study_run.stop_button()
    mo.output.replace(stop_study)
    return (study,)


@app.cell
def collect_check(check_ended, check_request, check_run):
    check_ended()
    check, stop_check = check_run.result(check_request), check_run.stop_button()
    mo.output.replace(stop_check)
    return (check,)


@app.cell
def study_tabs(rows, run_button, sample, study, study_request, study_run, tab):
    mo.stop(study_request is None or tab.value not in ("Experiment", *experiment.TABS))
    if study is None:
        mo.output.append(study_run.prompt(study_request, run_button))
    elif tab.value == "Experiment":
        mo.output.append(experiment.finished(study))
    else:
        mo.output.append(experiment.filled_tab(tab.value, study, sample, rows))
    return


@app.cell
def query_controls(another, rows, work):
    start = query = None
    if rows is not None:
        start = prediction.starting_row(rows, another.value)
        query = live(prediction.query_controls(work, rows, start))
    return query, start


@app.cell
def single_prediction(fitted, query, ready, rows, signal, start, tab):
    row = parts = None
    if tab.value == "Prediction" and ready:
        with ui.attempt():
            row = prediction.row_of(rows, start, query().value, signal.value)
            parts, _table = prediction.stages(fitted(), row)
            mo.output.append(_table)
    return parts, row


@app.cell
def prediction_figures(parts):
    mo.stop(parts is None)
    prediction.figures(parts)
    return


@app.cell
def prediction_tab(another, query, rows, signal, switches, tab):
    mo.stop(tab.value != "Prediction" or rows is None)
    prediction.query_panel(rows, signal, another, query(), switches())
    return


@app.cell
def prediction_workings(fitted, parts, row):
    mo.stop(parts is None)
    prediction.workings(fitted(), row)
    return


@app.cell
def posterior_tab(check, check_request, check_run, checked, sample_button, tab):
    mo.stop(tab.value != "Posterior" or check_request is None)
    mo.output.append(mo.vstack([ui.hint(checks.SAMPLING), checked]))
    if check is None:
        mo.output.append(check_run.prompt(check_request, sample_button))
    else:
        mo.output.append(checks.posterior_tab(check))
    return


@app.cell
def propositions_tab(forecasters, searched, tab):
    mo.stop(tab.value != "P1–P3" or forecasters is None)
    with ui.attempt():
        mo.output.append(checks.propositions_tab(searched()))
    return


if __name__ == "__main__":
    app.run()
