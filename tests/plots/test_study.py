import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression

from pbie_bayes import PublishedPBIEClassifier, datasets, studies
from pbie_bayes.plots import study, study_components

RUN = {"seeds": 2, "n_jobs": 1, "progress": False}
SMALL = studies.simulated(n_fresh=200)
PBIE = {"PBIE": PublishedPBIEClassifier(use_monte_carlo=False)}


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def comparison():
    return studies.compare(PBIE | {"broken": LogisticRegression(max_iter=-1)}, SMALL, **RUN)


def mean(scores, metric, sample="test"):
    return scores[sample].sel(metric=metric, model="PBIE").mean("seed").values.ravel()


def test_bars_are_mean_scores_and_a_failure_is_marked(comparison, ax):
    assert study.plot_study_scores(comparison, ax, metric="ece", sample="fresh") is ax
    assert [ax.patches[0].get_width()] == pytest.approx(mean(comparison, "ece", "fresh"))
    assert [text.get_text() for text in ax.texts] == ["no score"]


def test_calibration_is_stacked_on_refinement(comparison, ax):
    top = study.plot_study_decomposition(comparison, ax).containers[1][0]
    assert [top.get_x()] == pytest.approx(mean(comparison, "refinement"))
    assert [top.get_width()] == pytest.approx(mean(comparison, "calibration"))


def test_reliability_leaves_out_thin_bins(comparison, ax):
    line = study.plot_study_reliability(comparison, ax, models=["PBIE"]).lines[1]
    bins = comparison.sel(model="PBIE", sample="test").isel(regime=0)
    assert 0 < len(line.get_ydata()) < (bins["count"] > 0).sum()
    assert line.get_ydata() == pytest.approx(bins["frequency"][bins["count"] >= 10].values)


def test_ablation_bars_follow_the_components(ax):
    ablation = studies.ablate(PBIE, SMALL, **RUN)
    heights = [bar.get_height() for bar in study_components.plot_ablation(ablation, ax).patches]
    assert heights == pytest.approx(mean(ablation, "brier"))


def test_noise_runs_from_left_to_right(ax):
    scores = studies.vary_noise(PBIE, [0.3, 0], **RUN)
    line = study_components.plot_noise(scores, ax, metric="trust").lines[0]
    assert line.get_xydata() == pytest.approx(np.c_[[0, 0.3], mean(scores, "trust")[::-1]])


def test_the_generators_coefficients_are_drawn(ax):
    data = datasets.make_pbie_data(random_state=0)
    study.plot_true_coefficients(studies.describe_generator(data), ax)
    assert [bar.get_height() for bar in ax.patches] == pytest.approx(data.beta)
