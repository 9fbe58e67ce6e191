# /// script
# [tool.marimo.display]
# theme = "light"
# ///

import marimo

__generated_with = "0.26.0"
app = marimo.App(width="medium", app_title="PBIE Pro", css_file="app.css")

with app.setup:
    from functools import cache, partial

    import layout as ui
    import marimo as mo
    import numpy as np
    import pandas as pd

    import pbie_bayes as pb
    from pbie_bayes import datasets, plots, studies
    from pbie_bayes.checks.breakdown import break_down, breakdown_table
    from pbie_bayes.inputs.query import query_fields, query_row
    from pbie_bayes.inputs.settings import as_count
    from pbie_bayes.inputs.training import select_training
    from pbie_bayes.plots import breakdown, pipeline
    from pbie_bayes.plots.study import bar_figure_size
    from pbie_bayes.report.page import Details, Verdict, figure, table
    from pbie_bayes.studies import tables
    from pbie_bayes.studies.components import without
    from pbie_bayes.studies.experiment import run_experiment, split_table
    from pbie_bayes.studies.hypotheses import HYPOTHESES
    from pbie_bayes.studies.models import with_settings

    PUBLISHED, DEFAULT = "PBIE published", "PBIE default"
    MOST_FIELDS = 40


@app.cell
def title():
    tab = ui.tab_bar(
        *("Overview", "Data", "Hyperparameters", "Experiment", "Results", "Ablation"),
        *("Sensitivity", "Prediction", "Posterior", "P1–P3"),
    )
    mo.vstack([mo.md("# PBIE Pro"), tab])
    return (tab,)


@app.cell
def overview_tab(tab):
    mo.stop(tab.value != "Overview")
    _lead = mo.md("""
    PBIE Pro forecasts a yes-or-no event from few rows and an expert's judgement. This app runs it
    **as published**, beside this library's repaired **default**. Choose the *Data*, set the
    *Hyperparameters*, and run the *Experiment*; or go straight to a single *Prediction*.
    """)
    _equations = mo.md(r"""
    | Phase | As published | In the default |
    |:--|:--|:--|
    | 1. Decay | $w_i = e^{-\gamma (t_\text{query} - t_i)},\quad n_\text{eff} = \sum_i w_i,\quad s = \sum_i w_i y_i$ | The half-life is learned |
    | 2. Base learner | $\hat\beta = \arg\max_\beta \sum_i w_i \log p(y_i \mid x_i, \beta) - \frac{\lambda_{L2}}{2} \lVert\beta\rVert^2,\quad \psi_\text{base} = \sigma(\hat\beta^\top x^*)$ | The penalty is learned |
    | 3. Uncertainty | $\psi_\text{adj} = \text{clamp}\big(\psi_\text{base} - \sigma_U \sqrt{\psi_\text{base} (1 - \psi_\text{base}) / n_\text{eff}},\ 0,\ 1\big)$ | An average over the posterior |
    | 4. Intuition | $\mu = \text{clamp}(0.5 + \delta_\text{int},\ 0.3,\ 0.7),\quad \lambda = \max(0,\ 1 - \text{ECE})$ | $\mu$ is read from the expert's record |
    | | $\psi_\text{post} = (s + \kappa\lambda\mu) \,/\, (n_\text{eff} + \kappa\lambda)$ | The evidence $n(x)$ is the row's own |
    | 5. Scenarios | $\psi_\text{scen} = \sum_j w^*_j\, \sigma(\hat\beta_j^\top x^*),\quad w^* = \text{softmax}(\text{log scores})$ | Stacked, and $\psi_\text{adj} = \psi_\text{scen}$ |
    | 6. Synthesis | $P_\text{final} = \alpha_s \psi_\text{scen} + (1 - \alpha_s)\, \psi_\text{post}$ | $\big(n(x)\, \psi_\text{adj} + \kappa\lambda\mu\big) / \big(n(x) + \kappa\lambda\big)$ |
    | 7. Range | 500 trials that move $\gamma$, $\sigma_U$ and $\delta_\text{int}$ by up to 5% | A posterior interval |
    """)  # noqa: E501 (a row of a Markdown table cannot be wrapped)
    _diagram = ui.show(figure(pipeline.plot_pipeline, size=pipeline.SIZE))
    _claims = ui.show(*(Verdict(name, text) for name, text in HYPOTHESES.items()))
    _tested = ui.heading("The published hypotheses, tested in the Ablation tab")
    mo.vstack([_lead, _diagram, _equations, _tested, _claims], gap=1)
    return


@app.cell
def data_controls():
    source = mo.ui.radio(
        {"The generator": "generator", "SUPPORT patients": "support", "Your table": "upload"},
        "The generator",
        inline=True,
    )
    world = mo.ui.dictionary(
        {
            "n": ui.number("Rows, n", 200, 50, 100_000, 1),
            "n_features": ui.number("Features", 20, 3, MOST_FIELDS, 1),
            "expert": ui.choice("Expert", list(datasets.EXPERTS), "specification"),
            "expert_noise": ui.number("Expert's noise, sd", 0.05, 0, 1),
            "drift": ui.choice("Drift", {"none": None} | {d: d for d in datasets.DRIFTS}, "none"),
            "seed": ui.number("Seed", 0, 0, 2**31, 1),
        }
    )
    upload, file_options = ui.upload_button(), ui.file_options()
    return file_options, source, upload, world


@app.cell
def data_panel(file_options, source, tab, upload, world):
    mo.stop(tab.value != "Data")
    _panels = {
        "generator": [
            ui.hint(
                "β and x are standard normal, and P(y = 1 | x) = σ(βᵀx + ε) with ε ~ N(0, 0.1²). "
                "The published regimes have 200, 2,000 and 100,000 rows."
            ),
            ui.grid(*world.values()),
        ],
        "support": [
            ui.hint("60-day survival of seriously ill patients, and their physician's view.")
        ],
        "upload": [ui.upload_panel(upload, file_options)],
    }
    mo.vstack([source, *_panels[source.value]], gap=1)
    return


@app.cell
def read(file_options, source, upload):
    frame = None
    with ui.attempt():
        if source.value == "support":
            frame = pb.read_table(datasets.example_path("support"))
        elif source.value == "upload":
            frame = ui.read_upload(upload, file_options)
    return (frame,)


@app.cell
def column_controls(frame, source):
    _columns, _example = [] if frame is None else list(frame.columns), source.value == "support"
    roles = mo.ui.dictionary(
        {
            "outcome": ui.choice("Outcome", _columns, "outcome" if _example else None),
            "time": ui.choice("Time (--time)", _columns),
            "expert": ui.choice("Expert's probability", _columns, "expert" if _example else None),
            "positive": mo.ui.text(label="The event's label (--positive)", full_width=True),
            "features": ui.several("Only these (--features)", _columns),
            "drop": ui.several("Leave out (--drop)", _columns),
            "categorical": ui.several("As categories (--categorical)", _columns),
        }
    )
    return (roles,)


@app.cell
def column_panel(frame, roles, tab):
    mo.stop(tab.value != "Data" or frame is None)
    _size = f"{frame.attrs['source']}: {len(frame):,} rows. Only the outcome must be chosen."
    _first = ui.show(Details("The first rows", [table(frame.iloc[:5, :30])]))
    mo.vstack([ui.hint(_size), ui.grid(*roles.values()), _first], gap=1)
    return


@app.cell
def choose_rows(frame, roles, source, world):
    def _generated(n, seed, **options):
        as_count(seed, "The seed", 0)
        regime = studies.simulated(n, n_fresh=2000, **options)
        train, record = regime(seed).train, {"source": "the generator", **world.value}
        columns = {"time_column": "time", "expert_column": "expert"}
        return ui.Rows(train.X, train.y, columns, regime, seed, record)

    def _picked(outcome, **chosen):
        data = select_training(frame, outcome, **{k: v or None for k, v in chosen.items()})
        columns = {"time_column": data.time_column, "expert_column": data.expert_column}
        regime = studies.from_table(data.X, data.y, max(len(data.y) // 2, 10), **columns)
        return ui.Rows(data.X, data.y, columns, regime, 0, data.settings)

    rows = None
    with ui.attempt():
        if source.value == "generator":
            rows = _generated(**world.value)
        elif frame is not None and roles.value["outcome"]:
            rows = _picked(**roles.value)
    return (rows,)


@app.cell
def no_rows(rows, tab):
    mo.stop(rows is not None or tab.value in ("Overview", "Data", "Hyperparameters", "P1–P3"))
    ui.hint("There are no rows yet. Choose them in the Data tab.")
    return


@app.cell
def data_tab(rows, source, tab, world):
    mo.stop(tab.value != "Data" or rows is None)
    _blocks, _caption = [], "Each seed of the experiment draws its own such samples."
    if source.value != "generator":
        _caption += " The Prediction and Posterior tabs use the whole table."
    with ui.attempt():
        _sizes = split_table(rows.regime(rows.seed))
        _blocks.append(table(_sizes, _caption, formats={"Events": ".1%"}))
    if source.value == "generator":
        _options = {key: world.value[key] for key in ("n_features", "drift")}
        _truth = studies.describe_generator(
            datasets.make_pbie_data(20_000, random_state=rows.seed, **_options)
        )
        _blocks += [
            figure(plots.plot_true_probabilities, _truth, caption="Over the whole population."),
            figure(plots.plot_true_coefficients, _truth, caption="On the last day."),
        ]
    else:
        _blocks += rows.record["notes"]
    mo.output.append(ui.show(*_blocks))
    return


@app.cell
def model_controls():
    _start = pb.PublishedPBIEClassifier().get_params()
    _knobs = {
        "gamma": ("Phase 1: decay rate γ, per day", 0, None),
        "l2": ("Phase 2: penalty λ_L2", 0, None),
        "sigma_u": ("Phase 3: uncertainty scale σ_U", 0, None),
        "kappa": ("Phase 4: prior strength κ", 0, None),
        "delta_max": ("Phase 4: signal limit δ_max", 0, 0.5),
        "alpha_s": ("Phase 6: scenario weight α_s", 0, 1),
    }
    knobs = mo.ui.dictionary(
        {key: ui.number(label, _start[key], *ends) for key, (label, *ends) in _knobs.items()}
        | {"scenarios": ui.choice("Scenarios, in phase 5", ["subsets", "scaled"], "subsets")}
    )
    _switches = {
        "decay": "Time decay",
        "uncertainty": "Uncertainty adjustment",
        "scenarios": "Scenario aggregation",
        "intuition": "Intuition prior",
    }
    switches = mo.ui.dictionary({k: mo.ui.switch(True, label=v) for k, v in _switches.items()})
    monte_carlo = mo.ui.switch(True, label="Monte Carlo range")
    rivals = mo.ui.dictionary(
        {name: mo.ui.checkbox(True, label=name) for name in studies.BASELINES}
    )
    with_expert = mo.ui.checkbox(label="Run each baseline again, with the expert as a feature")
    return knobs, monte_carlo, rivals, switches, with_expert


@app.cell
def hyperparameters_tab(knobs, monte_carlo, rivals, switches, tab, with_expert):
    mo.stop(tab.value != "Hyperparameters")
    mo.vstack(
        [
            ui.heading("The published form (the default learns its own)"),
            ui.grid(*knobs.values()),
            ui.heading("Components, in both forms"),
            ui.grid(*switches.values(), monte_carlo),
            ui.heading("Baselines"),
            ui.grid(*rivals.values()),
            with_expert,
        ],
        gap=0.75,
    )
    return


@app.cell
def estimators(knobs, monte_carlo, switches):
    _off = [name for name, on in switches.value.items() if not on]
    _published = pb.PublishedPBIEClassifier(**knobs.value, use_monte_carlo=monte_carlo.value)
    forecasters = {
        PUBLISHED: without(_published, _off),
        DEFAULT: without(pb.PBIEClassifier(), _off),
    }
    return (forecasters,)


@app.cell
def deferred_work(forecasters, rows):
    @cache  # so that the first tab to need the fits pays for them, and no slider ever does
    def fitted():
        with mo.status.spinner(f"Fitting {len(rows.y):,} rows"):
            return {
                name: with_settings(model, rows.columns).fit(rows.X, rows.y)
                for name, model in forecasters.items()
            }

    return (fitted,)


@app.cell
def experiment_controls():
    seeds = ui.number("Seeds (5 or more for tests)", 10, 1, 100, 1)
    alpha = ui.number("Significance level α, for H0–H2", 0.05, 0.001, 0.5)
    with_ablation = mo.ui.checkbox(True, label="Ablation and hypotheses")
    with_noise = mo.ui.checkbox(True, label="Sensitivity to noise")
    run_button = mo.ui.run_button("success", label="Run the experiment")
    sample = mo.ui.radio(
        {"The test split": "test", "A larger fresh sample": "fresh"}, "The test split", inline=True
    )
    return alpha, run_button, sample, seeds, with_ablation, with_noise


@app.cell
def experiment_tab(
    alpha, knobs, rivals, rows, run_button, seeds, switches, tab, with_ablation, with_noise
):
    mo.stop(tab.value != "Experiment" or rows is None)
    _snapshot = {
        "Data": ", ".join(f"{k} = {v}" for k, v in rows.record.items() if k != "notes"),
        "Published form": ", ".join(f"{k} = {v}" for k, v in knobs.value.items()),
        "Components": ", ".join(k for k, on in switches.value.items() if on) or "none",
        "Baselines": ", ".join(k for k, on in rivals.value.items() if on) or "none",
    }
    _listed = table(pd.DataFrame(_snapshot.items(), columns=["This run", "Settings"]))
    mo.vstack(
        [ui.grid(seeds, alpha, with_ablation, with_noise), ui.show(_listed), run_button], gap=1
    )
    return


@app.cell
def experiment(
    alpha, forecasters, rivals, rows, run_button, seeds, with_ablation, with_expert, with_noise
):
    study = None
    if run_button.value and rows is not None:
        with ui.attempt(), ui.progress("Running the experiment") as _progress:
            study = run_experiment(
                forecasters,
                rows.regime,
                rivals=[name for name, on in rivals.value.items() if on],
                with_expert=with_expert.value,
                ablation=with_ablation.value,
                noise_size=rows.record.get("n") if with_noise.value else None,
                seeds=range(rows.seed, rows.seed + (seeds.value or 0)),
                alpha=alpha.value,
                settings=rows.record,
                n_jobs=1,
                progress=_progress,
            )
    return (study,)


@app.cell
def study_panel(rows, run_button, sample, study, tab):
    _needs = {"Results": "comparison", "Ablation": "ablation", "Sensitivity": "sensitivity"}
    if tab.value == "Experiment" and study is not None:
        _done = Verdict("finished", "See the Results, Ablation and Sensitivity tabs.", "good")
        mo.output.append(mo.vstack([ui.show(_done), ui.downloads(study)], gap=1))
    elif tab.value in _needs and rows is not None:
        if study is None:
            _why = ui.hint("The experiment has not run with the present settings.")
            mo.output.append(mo.vstack([_why, run_button]))
        elif _needs[tab.value] in study:
            mo.output.append(sample)
        elif tab.value == "Sensitivity" and "n" not in rows.record:
            mo.output.append(ui.hint("Only the generator's expert has a noise that can be varied."))
        else:
            mo.output.append(ui.hint("Tick this part in the Experiment tab, and run it again."))
    return


@app.cell
def results_tab(sample, study, tab):
    mo.stop(tab.value != "Results" or study is None)
    _scores, _on = study["comparison"].to_dataset(), sample.value
    _table = studies.score_table(_scores, sample=_on)
    _gaps = tables.differences_table(study["differences"].to_dataset(), _on)
    _gaps.columns = ["Model", f"Brier score of {PUBLISHED} less this model's [95% interval]"]
    _key = (
        "Table 4. Mean ± sd over seeds; lower is better, except for AUROC. The ECE floor is what "
        "calibrated forecasts would score. A baseline sees the expert only if its name says so."
    )
    _draw = partial(figure, sample=_on, size=bar_figure_size(_scores.sizes["model"]))
    _blocks = [
        table(ui.unbroken(_table.drop(columns="Cross term", errors="ignore")), _key),
        Details("Paired differences", [table(_gaps, "The p-values have Holm's correction.")]),
        _draw(plots.plot_study_reliability, _scores, models=_scores["model"].values[:3]),
        *(_draw(plots.plot_study_scores, _scores, metric=m) for m in ("ece", "brier", "auroc")),
    ]
    if "Refinement" in _table:
        _blocks.append(_draw(plots.plot_study_decomposition, _scores))
    if len(_failed := tables.failures_table(study)):
        _blocks.insert(0, table(_failed, "These fits failed; the rest went on."))
    mo.vstack([ui.show(*_blocks), ui.downloads(study, tables={"scores.csv": _table})], gap=1)
    return


@app.cell
def ablation_tab(sample, study, tab):
    mo.stop(tab.value != "Ablation" or study is None or "ablation" not in study)
    _scores = study["ablation"].to_dataset()
    _table = studies.ablation_table(_scores, sample.value)
    _tests = studies.hypotheses_table(study["hypotheses"].to_dataset(), sample.value)
    _claims = [Verdict(name, text) for name, text in HYPOTHESES.items()]
    _shown = ui.show(
        figure(plots.plot_ablation, _scores, sample=sample.value, size=(9.6, 3.2)),
        table(_table, "Table 5. ΔBrier is the rise over the whole model; below 0, removal helps."),
        Details("The hypotheses H0, H1 and H2", [*_claims, table(_tests)]),
    )
    _files = {"ablation.csv": _table, "hypotheses.csv": _tests}
    mo.vstack([_shown, ui.downloads(None, tables=_files)], gap=1)
    return


@app.cell
def sensitivity_tab(sample, study, tab):
    mo.stop(tab.value != "Sensitivity" or study is None or "sensitivity" not in study)
    _scores = study["sensitivity"].to_dataset()
    _table = studies.noise_table(_scores, sample.value)
    _shown = ui.show(
        *(
            figure(plots.plot_noise, _scores, metric=m, sample=sample.value)
            for m in ("brier", "ece")
        ),
        table(_table, "Table 6. Always with the specification's expert, 20 features and no drift."),
    )
    mo.vstack([_shown, ui.downloads(None, tables={"sensitivity.csv": _table})], gap=1)
    return


@app.cell
def query_button():
    another = mo.ui.button(lambda presses: presses + 1, 0, label="Start from another row")
    signal = mo.ui.slider(
        -0.49, 0.49, 0.01, 0.1, show_value=True, full_width=True, label="Expert's signal δ_int"
    )
    return another, signal


@app.cell
def query_controls(another, rows):
    start, _fields = None, []
    if rows is not None:
        start = int(np.random.default_rng(another.value).integers(len(rows.y)))
        _fields = query_fields(rows.X, start, **rows.columns)[:MOST_FIELDS]
    query = mo.ui.dictionary({field.name: ui.field_control(field) for field in _fields})
    return query, start


@app.cell
def single_prediction(fitted, query, rows, signal, start, tab):
    parts = None
    if tab.value == "Prediction" and rows is not None:
        with ui.attempt():
            _row = query_row(rows.X, start, query.value, 0.5 + signal.value, **rows.columns)
            parts = break_down(fitted(), _row)
            mo.output.append(ui.show(table(breakdown_table(parts))))
    return (parts,)


@app.cell
def prediction_figures(parts):
    mo.stop(parts is None)
    _plots = breakdown.plot_stages, breakdown.plot_contributions
    ui.show(*(figure(plot, parts, size=(5.4, 2.7)) for plot in _plots))
    return


@app.cell
def prediction_tab(another, query, rows, signal, tab):
    mo.stop(tab.value != "Prediction" or rows is None)
    _expert = (
        [signal, ui.hint("Their probability, less 0.5.")] if rows.columns["expert_column"] else []
    )
    mo.vstack(
        [ui.grid(*_expert, another), ui.heading("The query"), ui.grid(*query.values(), narrow=True)]
    )
    return


@app.cell
def posterior_button():
    sample_button = mo.ui.run_button("success", label="Sample the PyMC model")
    checked = mo.ui.radio([PUBLISHED, DEFAULT], PUBLISHED, inline=True)
    return checked, sample_button


@app.cell
def posterior_panel(checked, rows, sample_button, tab):
    mo.stop(tab.value != "Posterior" or rows is None)
    _what = (
        "NUTS samples the model that the closed form claims to be. The first run also compiles it."
    )
    mo.vstack([ui.hint(_what), mo.hstack([checked, sample_button], justify="start", gap=2)])
    return


@app.cell
def posterior(checked, fitted, rows, sample_button):
    check = None
    if sample_button.value and rows is not None:
        with ui.attempt():
            _model = fitted()[checked.value]
            with ui.steps("Sampling"):
                check = pb.crosscheck(
                    _model,
                    rows.X,
                    rows.y,
                    progress=True,
                    random_state=rows.seed,
                    settings=rows.record,
                )
    return (check,)


@app.cell
def posterior_tab(check, tab):
    mo.stop(tab.value != "Posterior" or check is None)
    from pbie_bayes.report import crosscheck as _report  # here, as it loads PyMC

    _families = table(_report.family_table(check), formats={"Largest gap": ".2g"}, index=True)
    _shown = ui.show(
        figure(plots.plot_forecasts, check),
        figure(plots.plot_intuition, check),
        figure(plots.plot_slopes, check),
        figure(plots.plot_agreement, check),
        *_report.verdicts(check),
        Details("Each kind of quantity", [_families]),
    )
    mo.vstack([_shown, ui.downloads(check)], gap=1)
    return


@app.cell
def deferred_search(forecasters):
    @cache
    def searched():
        with mo.status.spinner("Searching for counterexamples"):
            return {k: pb.check_propositions(m, posterior=False) for k, m in forecasters.items()}

    return (searched,)


@app.cell
def propositions_tab(searched, tab):
    mo.stop(tab.value != "P1–P3")
    with ui.attempt():
        _found = searched()
        _page = [
            ui.hint("A search for counterexamples, on a known truth, with your hyperparameters.")
        ]
        _curves = {"P2": plots.plot_consistency, "P3": plots.plot_monotonicity}
        for _key in ("P1", "P2", "P3"):
            _each = {name: found.sel(proposition=_key) for name, found in _found.items()}
            _blocks = [
                Verdict(one["verdict"].item(), f"{name}: {one['finding'].item()}")
                for name, one in _each.items()
            ]
            if _key in _curves:
                _blocks += [
                    figure(_curves[_key], found, caption=name, size=(5.4, 3.2))
                    for name, found in _found.items()
                ]
            _statement = ui.literal(_each[PUBLISHED]["statement"].item())
            _page += [mo.md(f"### {_key}. {_statement}"), ui.show(*_blocks)]
        mo.output.append(mo.vstack(_page))
    return


if __name__ == "__main__":
    app.run()
