from matplotlib.figure import Figure

from pbie_bayes.plots.pipeline import SIZE, plot_pipeline


def test_each_label_fits_inside_its_box():
    canvas = Figure(figsize=SIZE, layout="constrained")
    ax = plot_pipeline(canvas.add_subplot())
    canvas.draw_without_rendering()
    labels = [text.get_window_extent() for text in ax.texts]
    assert len(ax.patches) == 9
    for box in (patch.get_window_extent() for patch in ax.patches):
        assert sum(box.contains(*label.min) and box.contains(*label.max) for label in labels) == 2
