import pytest

from pbie_bayes import datasets


def test_support_keeps_its_text_and_missing_cells():
    table = datasets.load_support()
    assert table.shape == (1000, 30)
    assert set(table["outcome"]) == {0, 1}
    assert table["expert"].between(0, 1).all()
    assert set(table["sex"]) == {"female", "male"}
    assert table["glucose"].isna().any()


def test_the_regression_examples_have_the_means_that_r_prints():
    faithful, mcycle = datasets.load_faithful(), datasets.load_mcycle()
    assert (len(faithful), len(mcycle)) == (272, 133)
    assert dict(faithful.mean()) == pytest.approx({"waiting": 70.897, "eruptions": 3.488}, abs=1e-3)
    assert dict(mcycle.mean()) == pytest.approx({"times": 25.18, "accel": -25.55}, abs=1e-2)
