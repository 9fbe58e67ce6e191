"""The README's figure, drawn by the package's own plots.

python analyses/readme_figure.py
"""

from pathlib import Path

import matplotlib.pyplot as plt

from pbie_bayes import (
    BaggedBinningRegressor,
    PublishedPBIEClassifier,
    check_propositions,
    datasets,
    plots,
)
from pbie_bayes.checks.intervals import evaluate_intervals

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
plots.plot_consistency(check_propositions(PublishedPBIEClassifier()), ax=left)
crash = datasets.load_mcycle()
_, result = evaluate_intervals(BaggedBinningRegressor(), crash[["times"]], crash["accel"])
plots.plot_fan(result, ax=right)
figure.savefig(Path(__file__).parents[1] / "docs" / "figures" / "headline.png", dpi=130)
