# /// script
# [tool.marimo.display]
# theme = "light"
# [tool.marimo.opengraph]
# title = "Tutorial 1: Physicians and 200 patients"
# description = "Combine an expert's probabilities with a small table, and score the result."
# ///

import marimo

__generated_with = "0.26.0"
app = marimo.App(
    width="medium", app_title="Physicians' judgement and 200 patients", css_file="app.css"
)

with app.setup:
    import layout as ui
    import marimo as mo


@app.cell(hide_code=True)
def _():
    mo.md("""
    # Physicians' judgement and 200 patients

    In the SUPPORT study, a physician gave each seriously ill patient a chance of surviving two
    months. With only 200 past patients, should you trust the physicians, a model, or both?

    The table needs no preparation: text columns and empty cells can stay.
    """)
    return


@app.cell
def _():
    from pbie_bayes import PBIEClassifier, datasets, metrics

    patients = datasets.load_support()
    X, y = patients.drop(columns="outcome"), patients["outcome"]
    X_past, y_past, X_new, y_new = X[:200], y[:200], X[200:], y[200:]

    model = PBIEClassifier(expert_column="expert").fit(X_past, y_past)
    mo.show_code(ui.show(model.summary()), position="above")
    return PBIEClassifier, X_new, X_past, metrics, model, y_new, y_past


@app.cell(hide_code=True)
def _():
    mo.md("""
    ## Is the combination better than its parts?

    Score each on the 800 patients that the model has not seen. Lower Brier scores and log losses
    are better. A physician who says 0 or 1 and is wrong pays dearly in log loss.
    """)
    return


@app.cell
def _(PBIEClassifier, X_new, X_past, metrics, model, y_new, y_past):
    import pandas as pd

    alone = PBIEClassifier().fit(X_past.drop(columns="expert"), y_past)
    forecasts = {
        "physicians": X_new["expert"],
        "data": alone.predict_proba(X_new.drop(columns="expert"))[:, 1],
        "both": model.predict_proba(X_new)[:, 1],
    }
    scores = pd.DataFrame({k: metrics.score_forecasts(y_new, p) for k, p in forecasts.items()}).T
    mo.show_code(ui.listed(scores[["brier", "log_loss", "auroc", "ece"]]), position="above")
    return (scores,)


@app.cell(hide_code=True)
def _():
    mo.md("""
    ## Where does a forecast come from?

    `psi_adj` is what the data say, and `mu` is what the physician's figure means in the light of
    their record and of the patient's features. `p_final` weighs the two. Because `mu` draws on the
    data too, `expert_weight` can be near 1. `lower` and `upper` are a 95% interval for the
    patient's true chance.
    """)
    return


@app.cell
def _(X_new, model):
    five = X_new[:5]
    parts = model.stages(five)[["psi_adj", "mu", "expert_weight", "p_final"]].to_dataframe()
    parts.insert(0, "physician", five["expert"].to_numpy())
    parts[["lower", "upper"]] = model.predict_interval(five)
    mo.show_code(ui.listed(parts), position="above")
    return


@app.cell(hide_code=True)
def _():
    mo.md("""
    ## Which columns moved it, and what are the physicians worth?

    `baseline` plus a patient's effects is the log-odds of their forecast. These are the six largest
    effects for the first patient. The second table compares held-out forecasts with and without
    the physicians: `brier` is how much they lower the Brier score.
    """)
    return


@app.cell
def _(X_new, model):
    effects = model.explain(X_new[:1])["effect"].isel(obs=0).to_series()
    largest = effects[effects.abs().nlargest(6).index].to_frame()
    tables = mo.vstack([ui.listed(largest), ui.listed(model.expert_worth())])
    mo.show_code(tables, position="above")
    return


@app.cell(hide_code=True)
def _():
    mo.md("""
    For your own table: `pbie forecast FILE --outcome COL --expert COL`.

    The data are from Knaus et al. (1995), obtained from hbiostat.org/data courtesy of the
    Vanderbilt University Department of Biostatistics. This is an example, not a clinical tool.
    """)
    return


if __name__ == "__main__":
    app.run()
