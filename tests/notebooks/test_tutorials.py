"""Each tutorial runs from top to bottom, and its numbers bear out its text."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


@pytest.fixture
def run(monkeypatch):
    """`python NAME.py`, which calls `app.run()`; here that call's variables are kept."""
    monkeypatch.syspath_prepend(NOTEBOOKS)
    yield lambda name: runpy.run_path(str(NOTEBOOKS / f"{name}.py"))["app"].run()[1]
    plt.close("all")


def test_physicians_and_data_together_beat_either(run):
    assert run("tutorial_1_physicians")["scores"]["brier"].idxmin() == "both"


def test_forgetting_helps_after_a_jump(run):
    found = run("tutorial_2_drift")
    assert found["scores"]["brier"].idxmin() == "forgets"
    assert found["model"].half_life_ < 122  # the days since the jump


def test_a_users_model_is_sampled_and_ranked(run):
    found = run("tutorial_3_your_model")
    assert set(found["ranking"].index) == {"heavy_tails", "time_decay"}
    assert "disagrees" not in found["result"]["crosscheck"]["verdict"]


def test_the_motorcycle_intervals_widen_after_the_impact(run):
    found = run("tutorial_4_motorcycle")
    width = found["bounds"]["upper"] - found["bounds"]["lower"]
    assert width[35] > 3 * width[5]
    assert found["scores"]["Interval score"].idxmin() == "bagged"
