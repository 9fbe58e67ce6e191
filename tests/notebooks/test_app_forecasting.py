import pandas as pd
import pytest

from pbie_bayes import PublishedPBIEClassifier, datasets, load, studies

MARKUP = "<b>$x$</b> **[z](y)**"


@pytest.fixture
def pbie(app):
    app.open("app_forecasting").see_figure("Beta-Binomial")
    return app


def line(app, name):
    """A forecaster's line in the Prediction tab, by the columns' headings."""
    table = app.page.locator(".report table").filter(has_text="P_final")
    cells = table.locator("tr").filter(has_text=name).locator("td")
    cells.first.wait_for()
    return dict(zip(table.locator("th").all_inner_texts(), cells.all_inner_texts(), strict=True))


def changed(app, name, column, action):
    """The line before and after an action that must change this column of it."""
    before = line(app, name)
    action()
    for _ in range(900):
        if (after := line(app, name))[column] != before[column]:
            return before, after
        app.page.wait_for_timeout(100)
    pytest.fail(f"{column} stayed at {before[column]}")


def test_the_prediction_follows_the_query_the_expert_and_the_hyperparameters(pbie):
    assert pbie.page.locator(".katex").count() > 10
    pbie.tab("Prediction")
    pbie.see_figure("From the base learner to the forecast")
    name = "PBIE published"
    before, after = changed(pbie, name, "ψ_base", lambda: pbie.slide("x13", "Home"))
    assert after["ψ_post"] == before["ψ_post"]  # as published, it ignores the features
    before, after = changed(pbie, name, "ψ_post", lambda: pbie.slide("δ_int", "Home"))
    assert (after["Prior mean μ"], after["ψ_base"]) == ("0.300", before["ψ_base"])
    assert line(pbie, "PBIE default")["P_final"] != after["P_final"]

    pbie.tab("Hyperparameters")
    pbie.enter("scenario weight", 1)
    pbie.tab("Prediction")
    now = line(pbie, name)
    assert now["P_final"] == now["ψ_scen"] == after["ψ_scen"] != after["P_final"]
    changed(pbie, name, "ψ_base", lambda: pbie.press("Start from another row"))

    pbie.tab("P1–P3")
    pbie.see_figure("P2: refuted")
    pbie.see_figure("P3: holds")


def test_the_experiment_fills_its_three_tabs(pbie):
    pbie.tab("Data")
    pbie.see_figure("True coefficients")
    pbie.enter("Rows, n", 100)
    pbie.page.get_by_role("cell", name="80", exact=True).wait_for()
    pbie.tab("Hyperparameters")
    pbie.enter("decay rate", 0.0005)
    for slow in ("random forest", "gradient boosting", "neural network", "network + temperature"):
        pbie.control("checkbox", slow).get_by_role("checkbox").click()
    pbie.tab("Experiment")
    pbie.enter("Seeds", 2)
    pbie.see("gamma = 0.0005")
    pbie.tab("Results")
    pbie.see("has not run")
    pbie.press("Run the experiment")
    pbie.see_figure("Brier decomposition")

    own = {"own": PublishedPBIEClassifier(gamma=0.0005)}
    scores = studies.compare(own, studies.simulated(100), seeds=2, n_jobs=1, progress=False)
    saved = pd.read_csv(pbie.download("scores.csv"), index_col="Model")
    assert saved.loc["PBIE published", "Brier"] == studies.score_table(scores)["Brier"][0]
    assert "logistic" in saved.index
    assert "random forest" not in saved.index
    assert "sensitivity" in load(pbie.download("result.nc"))
    assert "PBIE default" in pbie.download("report.html").read_text()

    pbie.tab("Ablation")
    pbie.see_figure("all four")
    pbie.tab("Sensitivity")
    pbie.see_figure("Brier score against noise")


def test_an_upload_is_checked_forecast_and_sampled(pbie):
    pbie.tab("Data")
    pbie.page.get_by_role("radio", name="Your table").click()
    pbie.upload("empty.csv", b"a,b\n")
    pbie.see("Cannot read empty.csv")

    rows = datasets.load_support()[["outcome", "expert", "meanbp", "sex"]][:120]
    pbie.upload("ward.csv", rows.rename(columns={"meanbp": MARKUP}).to_csv(index=False).encode())
    pbie.see("ward.csv: 120 rows")
    pbie.choose("Outcome", MARKUP)
    pbie.page.locator(".problem").wait_for()
    pbie.choose("Outcome", "outcome")
    pbie.choose("Expert's probability", "expert")
    pbie.see("is read as the probability of the event")

    pbie.tab("Prediction")
    changed(pbie, "PBIE published", "ψ_base", lambda: pbie.slide(MARKUP, "End"))
    pbie.tab("Posterior")
    pbie.press("Sample the PyMC model")
    pbie.see_figure("The Beta posterior")
    result = load(pbie.download("result.nc"))
    assert MARKUP in result["posterior"]["feature"]
    assert "disagrees" not in result["crosscheck"]["verdict"]
