"""The tests share a page. None depends on what an earlier one changed."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from pbie_bayes import PublishedPBIEClassifier, datasets, load, studies
from pbie_bayes.results.tree import settings_of

MARKUP = "<b>$x$</b> **[z](y)**"


@pytest.fixture
def pbie(app):
    app.open("app_forecasting").tab("Overview")
    app.see_figure("Beta-Binomial")
    return app


def line(app, name):
    """A forecaster's line in the Prediction tab, by the columns' headings."""
    table = app.page.locator(".report table").filter(has_text="P_final").first
    cells = table.locator("tr").filter(has_text=name).locator("td")
    cells.first.wait_for()
    return dict(zip(table.locator("th").all_inner_texts(), cells.all_inner_texts(), strict=True))


def workings(app, name):
    """The numbers from which the Prediction tab says that a forecast can be worked by hand."""
    table = app.page.locator(".report table").filter(has_text="From").filter(has_text=name)
    table.wait_for()
    rows = [text.split("\t") for text in table.locator("tbody tr").all_inner_texts()]
    return {row[0]: float(row[-1].replace(",", "").replace("−", "-")) for row in rows}


def changed(app, name, column, action):
    """The line before and after an action that must change this column of it."""
    before = line(app, name)
    action()
    for _ in range(6000):
        if (after := line(app, name))[column] != before[column]:
            return before, after
        app.page.wait_for_timeout(100)
    pytest.fail(f"{column} stayed at {before[column]}")


def test_the_experiment_fills_its_three_tabs(pbie):
    pbie.tab("Data")
    pbie.see_figure("True coefficients")
    pbie.enter("Features", 5)
    pbie.enter("noise", 0.2)
    pbie.enter("Rows, n", 100)
    pbie.page.get_by_role("cell", name="80", exact=True).wait_for()
    pbie.tab("Hyperparameters")
    pbie.enter("decay rate", 0.0005)
    for slow in ("random forest", "gradient boosting", "neural network", "network + temperature"):
        pbie.control("checkbox", slow).get_by_role("checkbox").click()
    pbie.tab("Experiment")
    pbie.enter("Seeds", 100)
    pbie.see("per day = 0.0005")
    pbie.press("Run the experiment")
    pbie.see("Running the experiment")
    pbie.tab("Overview")
    pbie.see("The published hypotheses")
    pbie.press("Stop")
    pbie.tab("Experiment")
    pbie.see("The run was stopped")

    pbie.enter("Seeds", 2)
    pbie.tab("Results")
    pbie.see("has not run")
    pbie.press("Run the experiment")
    pbie.see("Running the experiment")
    pbie.reload()
    pbie.see_figure("Brier decomposition")
    pbie.page.get_by_role("radio", name="fresh sample").click()
    winner = pbie.see("has the lowest Brier score on the fresh sample").inner_text()
    for name in ("H0. Lower", "H1. ECE", "H2. Together"):
        pbie.see(name)

    own = {"own": PublishedPBIEClassifier(gamma=0.0005)}
    regime = studies.simulated(100, n_features=5, expert_noise=0.2)
    scores = studies.compare(own, regime, seeds=2, n_jobs=1, progress=False)
    brier = scores["fresh"].sel(metric="brier").mean().item()
    saved = pd.read_csv(pbie.download("scores.csv"), index_col="Model")
    assert saved.loc["PBIE published", "Brier"] == pytest.approx(brier)
    assert saved["Brier"][:-1].is_monotonic_increasing
    assert winner.startswith(saved.index[0])
    assert set(saved["Scored on"]) == {"the fresh sample"}
    assert "random forest" not in saved.index
    assert "Table 6" in pbie.download("report.html").read_text()

    pbie.tab("Ablation")
    pbie.see_figure("all four")
    pbie.tab("Sensitivity")
    pbie.see_figure("Brier score against noise")
    noisy = pd.read_csv(pbie.download("sensitivity.csv"), index_col=["Model", "Noise"])
    assert noisy.loc[("PBIE published", 0.2), "Brier"] == pytest.approx(brier)


def test_the_prediction_follows_the_query_the_expert_and_the_hyperparameters(pbie):
    pbie.page.locator(".katex").nth(10).wait_for()
    pbie.tab("Prediction")
    pbie.see_figure("From the base learner to the forecast")
    name = "PBIE published"
    v = workings(pbie, name)
    prior = v["κ"] * (1 - v["ECE"])
    post = (v["s"] + prior * (0.5 + min(0.1, v["δ_max"]))) / (v["n_eff"] + prior)
    assert v["α_s"] * v["ψ_scen"] + (1 - v["α_s"]) * post == pytest.approx(v["P_final"], abs=2e-4)
    v = workings(pbie, "PBIE default")
    prior = v["κ"] * v["λ"]
    by_hand = (v["n(x)"] * v["ψ_adj"] + prior * v["μ"]) / (v["n(x)"] + prior)
    assert by_hand == pytest.approx(v["P_final"], abs=2e-4)
    pbie.see("Scale of its log-odds")

    before, after = changed(pbie, name, "ψ_base", lambda: pbie.slide("x1", "Home"))
    assert after["ψ_post"] == before["ψ_post"]  # as published, it ignores the features
    before, after = changed(pbie, name, "ψ_post", lambda: pbie.slide("δ_int", "Home"))
    assert (after["Prior mean μ"], after["ψ_base"]) == ("0.300", before["ψ_base"])
    assert line(pbie, "PBIE default")["P_final"] != after["P_final"]

    pbie.tab("Hyperparameters")
    pbie.enter("decay rate", 0.001)
    for label, stepped in {"decay rate": "0.0009", "δ_max": "0.19", "α_s": "0.79"}.items():
        pbie.field(label).press("ArrowDown")
        expect(pbie.field(label)).to_have_value(stepped)
    pbie.enter("penalty", "")
    pbie.see("Enter a number for “Phase 2: penalty λ_L2”.")
    pbie.enter("penalty", 1)
    pbie.enter("scenario weight", 1)
    pbie.tab("Prediction")
    now = line(pbie, name)
    assert now["P_final"] == now["ψ_scen"] != after["P_final"]
    changed(pbie, name, "ψ_base", lambda: pbie.press("Start from another row"))

    pbie.tab("P1–P3")
    pbie.see_figure("P2: refuted")
    pbie.see_figure("P3: holds")
    pbie.tab("Hyperparameters")
    pbie.enter("scenario weight", 0.8)


def test_with_no_expert_the_workings_show_no_learned_prior(pbie):
    pbie.tab("Hyperparameters")
    switch = pbie.control("switch", "Intuition prior").get_by_role("switch")
    switch.click()
    pbie.tab("Prediction")
    pbie.see("no expert is in use")
    v = workings(pbie, "PBIE default")
    assert set(v) == {"ψ_adj", "n(x)", "λ", "P_final"}
    assert v["P_final"] == v["ψ_adj"]
    pbie.see("Start from another row")
    pbie.gone("Their probability, less 0.5")
    pbie.tab("Hyperparameters")
    switch.click()


def test_a_tables_results_say_that_its_seeds_share_rows(pbie):
    pbie.tab("Data")
    pbie.page.get_by_role("radio", name="SUPPORT patients").click()
    pbie.choose_too("Only these", "meanbp")
    pbie.tab("Experiment")
    pbie.see("feature columns: ['meanbp']")
    pbie.enter("Seeds", 1)
    pbie.press("Run the experiment")
    pbie.see("See the Results")
    pbie.tab("Results")
    pbie.see("Every seed draws from the same table")
    pbie.tab("Data")
    pbie.page.get_by_role("radio", name="The generator").click()


def test_an_upload_is_checked_forecast_and_sampled(pbie):
    pbie.tab("Data")
    pbie.page.get_by_role("radio", name="Your table").click()
    pbie.upload("empty.csv", b"a,b\n")
    pbie.see("Cannot read empty.csv")

    rows = datasets.load_support()[["outcome", "expert", "meanbp", "sex"]][:120]
    rows = rows.assign(seen=[f"{1 + k % 12:02}/09/2024" for k in range(120)])
    rows["expert"] *= 100
    pbie.upload("ward.csv", rows.rename(columns={"meanbp": MARKUP}).to_csv(index=False).encode())
    pbie.see("ward.csv: 120 rows")
    pbie.choose("Outcome", MARKUP)
    pbie.page.locator(".problem").wait_for()
    pbie.choose("Outcome", "outcome")
    pbie.choose("Expert's probability", "expert")
    assert "in Python" not in pbie.page.locator(".problem", has_text="--dates").inner_text()
    pbie.press("File options")
    pbie.choose("--dates", "day-first")
    pbie.see("is read as the probability of the event")

    pbie.tab("Prediction")
    changed(pbie, "PBIE published", "ψ_base", lambda: pbie.slide(MARKUP, "End"))
    _, after = changed(pbie, "PBIE published", "Prior mean μ", lambda: pbie.slide("δ_int", "End"))
    assert float(after["Prior mean μ"]) > 0.65  # 0.99 is not taken for 0.99%
    pbie.tab("Posterior")
    pbie.press("Sample the PyMC model")
    pbie.see("agrees")
    result = load(pbie.download("result.nc"))
    assert settings_of(result)["expert_column"] == "expert"
    assert MARKUP in result["posterior"]["feature"]
    assert "disagrees" not in result["crosscheck"]["verdict"]
