# /// script
# [tool.marimo.display]
# theme = "light"
# [tool.marimo.opengraph]
# title = "Tutorial 3: Cross-checking your own PyMC model"
# description = "Sample a model of your own beside a closed form, and see which forecasts better."
# ///

import marimo

__generated_with = "0.26.0"
app = marimo.App(width="medium", app_title="Cross-checking your own PyMC model", css_file="app.css")

with app.setup:
    import layout as ui
    import marimo as mo


@app.cell(hide_code=True)
def _():
    mo.md("""
    # Cross-checking your own PyMC model

    A closed form is instant, but is it right, and would a richer model do better? `crosscheck`
    answers both.

    Your model is a function `build(data)`. `new_model` holds the rows as the forecaster prepared
    them, and `decayed_likelihood` ties your log-odds to the outcome. The prior is yours: this one
    has heavier tails than the forecaster's normal prior.
    """)
    return


@app.cell
def _():
    import pymc as pm

    from pbie_bayes import bayes

    def heavy_tails(data):
        with bayes.new_model(data) as model:
            beta = pm.StudentT("beta", nu=4, sigma=0.5, dims="feature")
            intercept = bayes.intercept_prior(data.intercept_sd)
            bayes.decayed_likelihood(bayes.linear_predictor(intercept, beta))
        return model

    mo.show_code()
    return (heavy_tails,)


@app.cell(hide_code=True)
def _():
    button = mo.ui.run_button("success", label="Sample")
    _text = mo.md("""
    ## Sample it beside the closed form

    NUTS runs on your model, and on the one that the closed form claims to be. Most of the wait is
    compilation.
    """)
    mo.vstack([_text, button])
    return (button,)


@app.cell
def _(button, heavy_tails):
    mo.stop(not button.value and mo.running_in_notebook())  # a script does not wait

    from pbie_bayes import TimeDecayLogisticRegression, crosscheck, datasets
    from pbie_bayes.report.crosscheck import verdicts

    rows = datasets.make_pbie_data(150, n_features=8, expert=None, random_state=0)
    closed_form = TimeDecayLogisticRegression(half_life=200, time_column="time")
    with mo.status.spinner("Compiling and sampling"):
        result = crosscheck(closed_form, rows.X, rows.y, model=heavy_tails, random_state=0)
    mo.show_code(ui.show(*verdicts(result)), position="above")
    return (result,)


@app.cell(hide_code=True)
def _():
    mo.md("""
    ## Is your model better?

    `comparison` ranks the two by leave-one-out log score, allowing for the decay weights. A
    difference within about two of its standard errors (`dse`) is no evidence for either.
    """)
    return


@app.cell
def _(result):
    ranking = result["comparison"].to_dataset().to_dataframe()
    mo.show_code(ui.listed(ranking[["elpd", "elpd_diff", "dse"]]), position="above")
    return (ranking,)


@app.cell(hide_code=True)
def _():
    mo.md("""
    The result is an ArviZ `DataTree` with your model's posterior at its root, so ArviZ's functions
    take it as it is.
    """)
    return


@app.cell
def _(result):
    import arviz as az

    summary = az.summary(result, var_names=["beta"], round_to=3)
    mo.show_code(ui.listed(summary[["mean", "sd", "ess_bulk", "r_hat"]]), position="above")
    return


@app.cell(hide_code=True)
def _(result):
    _next = mo.md("""
    For your own table, put the function in a file under the name `build`, and run
    `pbie crosscheck FILE --outcome COL --model FILE.py`. The folder `models/` has some to copy.
    """)
    mo.vstack([_next, ui.downloads(result)])
    return


if __name__ == "__main__":
    app.run()
