"""The tests share a page. The last one leaves it changed."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from pbie_bayes import BinningRegressor, datasets, load, metrics
from pbie_bayes.results.tree import settings_of

MARKUP = "=<b>$y$</b> **z**"


@pytest.fixture
def binning(app):
    app.open("app_binning").choose("Source", "A generator")
    app.see("of 2,000")
    return app


def write(app, source):
    app.page.locator(".cm-content").fill(source)
    app.see("not from this code yet")
    app.press("Use this generator")
    app.gone("not from this code yet")


def test_many_rows_wait_for_the_button(binning):
    binning.enter("Most bins", "")
    binning.see("Enter a number for “Most bins, K_max”.")
    binning.enter("Most bins", 20)
    binning.enter("Rows, n", 5000)
    binning.see("5,000 rows take a moment")
    binning.gone("intervals covered")
    binning.press("Fit")
    binning.see("intervals covered")
    assert "5,000 rows" in binning.download("report.html").read_text()
    binning.enter("Rows, n", 1000)


def test_the_app_outlives_mistakes_in_the_editor(binning):
    good = "def sample(x, rng): return rng.normal(x)"
    mistakes = {
        "def sample(x, rng) return x": "Line 1 of the generator: SyntaxError",
        "def sample(x, rng):\n    x + 1": "Line 2 of the generator: sample(x, rng) must return",
        "\n\ndef sample(x): return x": "Line 3 of the generator: this must be a function",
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

    binning.choose("Preset", "gamma")
    binning.see("gammaincinv")
    binning.gone("covered 100.0% of 2,000")  # or the former result would pass for the next one
    binning.choose("Preset", "heteroscedastic")
    binning.see("return 7")
    binning.see("covered 100.0% of 2,000")
    binning.reload()
    binning.see("return 7")
    binning.press("Discard my changes")
    binning.see("ndtri")


def test_the_former_result_fades_until_the_new_one_is_ready(binning, tmp_path):
    result = binning.page.locator(".report", has_text="within every bin")
    expect(result).to_have_css("opacity", "1")
    wait = f"import os, time\nwhile not os.path.exists({str(tmp_path / 'go')!r}): time.sleep(0.1)"
    binning.page.locator(".cm-content").fill(f"{wait}\ndef sample(x, rng): return rng.normal()")
    binning.see("not from this code yet")
    binning.press("Use this generator")
    expect(result).to_have_css("opacity", "0.2")
    (tmp_path / "go").touch()
    expect(result).to_have_css("opacity", "1")
    binning.press("Discard my changes")
    binning.see("ndtri")


def test_a_small_example_gets_the_bagged_method_and_the_split_one_says_why_it_is_coarse(binning):
    binning.choose("Source", "Motorcycle crash")
    binning.see("of 133 held-out rows")
    rows = pd.read_csv(binning.download("intervals.csv")).query("times < 12")
    assert (rows["upper"] - rows["lower"]).median() < 40  # the split method gives 162
    binning.choose("Method", "Split")
    binning.see("few bins, whatever K_max allows")


def test_a_partition_that_is_not_the_models_own_says_so(binning):
    rows = datasets.load_faithful().assign(site=["north", "south"] * 136)
    binning.choose("Source", "Your table")
    binning.upload("sites.csv", rows.to_csv(index=False).encode())
    binning.see("sites.csv: 272 rows")
    binning.choose("Method", "Split")
    binning.choose_too("Features, x", "waiting")
    binning.choose("Response, y", "eruptions")
    binning.tab("Partition")
    binning.see("of the rows that chose them")
    binning.choose("Strata", "site")
    binning.see("For illustration")
    binning.tab("Fan plot")


def test_a_bad_upload_gives_a_message_and_a_good_one_intervals(binning):
    binning.choose("Source", "Your table")
    binning.upload("broken.xlsx", b"not a workbook")
    binning.see("Cannot read broken.xlsx")

    rows = datasets.load_faithful().rename(columns={"eruptions": MARKUP})
    rows.loc[0, MARKUP] = np.nan
    rows["day"], rows[MARKUP] = np.arange(272) // 8, rows[MARKUP] * 1e6
    binning.upload("geyser.csv", rows.to_csv(sep=";", decimal=",", index=False).encode())
    binning.see("geyser.csv: 272 rows")
    binning.choose_too("Features, x", "waiting")
    binning.choose("Response, y", MARKUP)
    binning.see(f"Left out 1 row of 272 with no '{MARKUP}'")
    binning.see("of 271 held-out rows")
    binning.see_figure("&lt;b&gt;$y$&lt;/b&gt; **z**")
    assert pd.read_csv(binning.download("scores.csv"))["Level"].tolist()[2] == "90%"
    binning.tab("Coverage")
    binning.see(re.compile(r"mean width of 1,\d{3},\d{3}"))
    assert binning.page.get_by_text("e+06").count() == 0

    binning.choose("Group", "day")
    binning.see("new groups")
    binning.press("File options")
    binning.choose("--separator", "semicolon")
    binning.choose("Source", "Old Faithful")
    binning.see("of 272 held-out rows")
    binning.choose("Source", "Your table")
    binning.see("new groups")
    binning.reload()
    binning.see("new groups")
    settings = settings_of(load(binning.download("result.nc")))
    assert (settings["x"], settings["y"], settings["group_column"]) == (["waiting"], MARKUP, "day")

    binning.upload("commas.csv", b"a,b\n1,2\n3,4\n5,7\n")
    binning.see("commas.csv: 3 rows")
    binning.choose("Response, y", "b")  # which the last file's separator would not have found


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
    binning.see(f"the 50% intervals covered {covered:.1%}")
    binning.see_figure("true 50%")
    assert load(binning.download("result.nc")).attrs["confidence_level"] == 0.5
    saved, rows = load(binning.download("model.nc")), pd.read_csv(binning.download("intervals.csv"))
    assert rows.columns[:2].tolist() == [*saved.feature_names_in_, "y"] == ["x", "y"]
    for bounds in (saved.predict_interval(rows[["x"]]), rows[["lower", "upper"]]):
        np.testing.assert_allclose(bounds, model.predict_interval(data.X, 0.5))

    binning.choose("Preset", "bimodal")
    binning.choose("Score", "Nearest neighbours")
    binning.see_figure("prediction sets")
    binning.choose("Method", "Bagged")
    binning.gone("Most bins")
    binning.tab("About")
    binning.see("Dynamic programming cuts")
