# /// script
# [tool.marimo.display]
# theme = "light"
# ///

import marimo

__generated_with = "0.26.0"
app = marimo.App(width="medium", app_title="Forecasting under drift", css_file="app.css")

with app.setup:
    import layout as ui
    import marimo as mo


@app.cell(hide_code=True)
def _():
    mo.md("""
    # Forecasting under drift

    When the world changes, old rows mislead. Here is a year of simulated rows whose coefficients
    jump on day 243. Name the time column, and the forecaster learns how fast to forget.
    """)
    return


@app.cell
def _():
    from pbie_bayes import PBIEClassifier, backtest, datasets

    data = datasets.make_pbie_data(1200, n_features=10, expert=None, drift="jump", random_state=0)
    model = PBIEClassifier(time_column="time").fit(data.X, data.y)
    mo.show_code(ui.show(model.summary()), position="above")
    return PBIEClassifier, backtest, data, model


@app.cell(hide_code=True)
def _():
    mo.md("""
    ## Score it as it would have been used

    Random folds would train on the future. `backtest` refits at successive origins, and forecasts
    only the rows after each. The rival below is not shown the time, so it never forgets.
    """)
    return


@app.cell
def _(PBIEClassifier, backtest, data, model):
    import pandas as pd

    runs = {
        "forgets": backtest(model, data.X, data.y, n_origins=16),
        "never forgets": backtest(
            PBIEClassifier(), data.X, data.y, n_origins=16, time_column="time"
        ),
    }
    scores = pd.DataFrame(
        {
            name: {"brier": run.brier.item(), "log_loss": run.log_loss.item()}
            for name, run in runs.items()
        }
    ).T
    mo.show_code(ui.listed(scores), position="above")
    return runs, scores


@app.cell(hide_code=True)
def _():
    mo.md("""
    Neither can see the jump coming. The lines coincide until the rows give clear evidence of drift;
    from then on, the one that forgets recovers sooner.
    """)
    return


@app.cell
def _(runs):
    from pbie_bayes.plots.style import GREY, axes, legend

    ax = axes(title="Before and after the jump", xlabel="Day", ylabel="Brier score", size=ui.WIDE)
    for name, run in runs.items():
        rows = run.assign(error=(run.probability - run.outcome) ** 2)
        by_origin = rows[["time", "error", "origin"]].groupby("origin").mean()
        ax.plot(by_origin.time, by_origin.error, "o-", markersize=4, label=name)
    ax.axvline(243, color=GREY, linestyle="--")
    legend(ax)
    mo.show_code(ui.picture(ax), position="above")
    return


@app.cell(hide_code=True)
def _():
    mo.md("""
    Pass `half_life=30` to set the memory yourself, or `None` to turn decay off. For your own table:
    `pbie forecast FILE --outcome COL --time COL`.
    """)
    return


if __name__ == "__main__":
    app.run()
