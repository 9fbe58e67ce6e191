import numpy as np
import pandas as pd
import pytest

from pbie_bayes import BinningRegressor, datasets, load, metrics

MARKUP = "=<b>$y$</b> **z**"


@pytest.fixture
def binning(app):
    app.open("app_binning").see("The 90% intervals covered")
    return app


def write(app, source):
    app.page.locator(".cm-content").fill(source)
    app.page.wait_for_timeout(300)  # the form hears of an edit a moment after it is made
    app.press("Use this generator")


def test_every_tab_draws_and_the_controls_change_the_numbers(binning):
    titles = {
        "K selection": "Choosing K",
        "Partition": "The optimal partition",
        "Venn band": "Venn bands",
        "P-values": "Conformal p-values",
        "Coverage": "Coverage at every level",
        "Fan plot": "true 90%",
    }
    for tab, title in titles.items():
        binning.tab(tab)
        binning.see_figure(title)

    data = datasets.make_regression_data(n=1000, random_state=0)
    fresh, model = data.fresh(2000, 0), BinningRegressor().fit(data.X, data.y)
    binning.slide("Coverage", "Home")
    covered = metrics.coverage(fresh.y, model.predict_interval(fresh.X, 0.5))
    binning.see(f"The 50% intervals covered {covered:.1%}")
    binning.see_figure("true 50%")
    assert load(binning.download("result.nc")).attrs["confidence_level"] == 0.5
    np.testing.assert_allclose(load(binning.download("model.nc")).edges_, model.edges_)

    binning.choose("Preset", "bimodal")
    binning.choose("Score", "Nearest neighbours")
    binning.see_figure("prediction sets")
    binning.choose("Method", "Bagged")
    binning.see("expect about 50% on average")
    binning.tab("About")
    binning.see("Dynamic programming cuts")


def test_many_rows_wait_for_the_button(binning):
    binning.enter("Rows, n", 5000)
    binning.see("5,000 rows take a moment")
    binning.page.get_by_text("intervals covered").wait_for(state="detached")
    binning.press("Fit")
    binning.see("intervals covered")
    assert "5,000 rows" in binning.download("report.html").read_text()


def test_the_app_outlives_mistakes_in_the_editor(binning):
    good = "def sample(x, rng): return rng.normal(x)"
    mistakes = {
        "def sample(x, rng) return x": "Line 1 of the generator: SyntaxError",
        "while True: pass": "Does a loop never end?",
        "raise ValueError('<b>$x$</b>')": "ValueError: <b>$x$</b>",
        f"quantile = lambda x, p: 1 / 0\n{good}": "ZeroDivisionError",
    }
    for source, message in mistakes.items():
        write(binning, source)
        binning.see(message)
    write(binning, "def sample(x, rng): return 7")
    binning.see("covered 100.0% of 2,000")
    assert binning.page.locator(".problem").count() == 0


def test_a_bad_upload_gives_a_message_and_a_good_one_intervals(binning):
    binning.choose("Source", "Your table")
    binning.upload("broken.xlsx", b"not a workbook")
    binning.see("Cannot read broken.xlsx")

    rows = datasets.load_faithful().rename(columns={"eruptions": MARKUP})
    rows.loc[0, MARKUP] = np.nan
    binning.upload("geyser.csv", rows.to_csv(sep=";", decimal=",", index=False).encode())
    binning.see("geyser.csv: 272 rows")
    binning.choose_too("Features, x", "waiting")
    binning.choose("Response, y", MARKUP)
    binning.see(f"Left out 1 row of 272 with no '{MARKUP}'")
    binning.see("of 271 held-out rows")
    binning.see_figure("&lt;b&gt;$y$&lt;/b&gt; **z**")
    assert pd.read_csv(binning.download("scores.csv"))["Level"].tolist()[2] == "90%"
