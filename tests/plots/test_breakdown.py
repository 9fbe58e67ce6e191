import xarray as xr
from matplotlib.figure import Figure

from pbie_bayes.checks.breakdown import STAGES
from pbie_bayes.plots.breakdown import plot_contributions, plot_stages

BREAKDOWN = xr.Dataset(
    {
        "probability": (("forecaster", "stage"), [[0.5, 0.25, 0.75, 0.125, 0.375]]),
        "contribution": (("forecaster", "feature"), [[0.5, -2.0, 1.0]]),
        "lower": ("forecaster", [0.25]),
        "upper": ("forecaster", [0.5]),
    },
    {"forecaster": ["one"], "stage": [*STAGES], "feature": ["a", "$b$", "c"]},
)


def bars(ax):
    return [
        (t.get_text(), b.get_width()) for t, b in zip(ax.get_yticklabels(), ax.patches, strict=True)
    ]


def test_each_stage_has_its_bar_and_the_forecast_its_range():
    ax = plot_stages(BREAKDOWN, Figure().add_subplot())
    assert bars(ax)[::4] == [("ψ_base", 0.5), ("P_final", 0.375)]
    assert ax.collections[0].get_segments()[0].tolist() == [[0.25, 4], [0.5, 4]]


def test_the_largest_contributions_come_first_under_their_plain_names():
    assert bars(plot_contributions(BREAKDOWN, 2, Figure().add_subplot())) == [
        (r"\$b\$", -2),
        ("c", 1),
    ]
