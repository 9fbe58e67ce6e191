import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import expit

from pbie_bayes import PBIEClassifier
from pbie_bayes.checks.evaluation import evaluate_forecaster
from pbie_bayes.cli import main
from pbie_bayes.plots.forecast import plot_effects, plot_expert_worth, plot_reach
from pbie_bayes.report.calibration import headline, told_apart
from pbie_bayes.report.forecast import page


def features(n, rng):
    return pd.DataFrame(rng.standard_normal((n, 5))).add_prefix("x")


def test_repeated_coin_flips_are_level_with_the_base_rate():
    rng = np.random.default_rng(0)
    X, y = features(60, rng), rng.integers(2, size=60)
    result = evaluate_forecaster(PBIEClassifier(), pd.concat([X] * 6), np.tile(y, 6))[1]
    (verdict,) = [v for v in page(result).verdicts if "base rate" in v.text]
    assert verdict.label == "level"
    assert result["calibration"]["brier"][0] > 0.23


def test_a_column_that_gives_the_outcome_away_is_named_first():
    rng = np.random.default_rng(0)
    X, y = features(150, rng), rng.integers(2, size=150)
    X = X.assign(refund=y + rng.random(150) / 10, expert=y.clip(0.001, 0.999))
    result = evaluate_forecaster(PBIEClassifier(expert_column="expert"), X, y)[1]
    first, *others = page(result).verdicts
    assert "'refund', 'expert' each give the outcome away" in first.text
    assert first == headline(result["calibration"])
    assert not any("0.000 against 0.000" in verdict.text for verdict in others)
    assert told_apart(1.2e-5, 1.24e-5) == ("1.2e-05", "1.24e-05")


def test_the_report_shows_the_forecasts_own_effects_and_each_experts_worth():
    rng = np.random.default_rng(0)
    X, private = features(400, rng), 1.5 * rng.standard_normal(400)
    y = rng.random(400) < expit(1.5 * X["x3"] + private)
    X = X.assign(x3=100 * X["x3"], doctor=expit(private), noise=rng.random(400))
    model = PBIEClassifier(expert_column=["doctor", "noise"], scenarios=None)
    result = evaluate_forecaster(model, X, y)[1]

    def top(plot):
        labels = plot(result, ax=Figure().add_subplot()).get_yticklabels()
        return [label.get_text() for label in labels[::-1]]

    assert set(top(plot_reach)[:2]) == {"x3", "doctor"}
    assert top(plot_effects)[0].startswith("x3 +")
    assert top(plot_expert_worth) == ["doctor", "noise"]
    effect = result["effects"].to_dataset().to_dataframe().set_index("column").loc["x3", "effect"]
    assert effect == pytest.approx(
        0.011, abs=0.003
    )  # 1.5 per 100, less what the private term hides

    verdicts = page(result).verdicts
    assert len(verdicts) == 4
    assert "plain logistic with the experts" in verdicts[1].text
    assert verdicts[1].label == "level"


def test_the_command_holds_out_groups_and_weighs_rows(tmp_path, capsys):
    rng = np.random.default_rng(0)
    site = np.arange(200) // 10
    rows = pd.DataFrame({"x": rng.standard_normal(20)[site], "site": site, "w": 1 + site % 2})
    rows.assign(y=rng.integers(2, size=20)[site]).to_csv(tmp_path / "rows.csv", index=False)
    roles = ["--outcome", "y", "--group", "site", "--weight", "w", "--out", str(tmp_path)]
    assert main(["forecast", str(tmp_path / "rows.csv"), *roles]) == 0
    printed = capsys.readouterr().out
    assert "The scores are for new groups, weighted." in printed
    assert "cannot be told from the base rate on new groups" in printed
