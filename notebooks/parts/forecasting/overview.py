"""The Overview tab: the pipeline, its equations and its hypotheses."""

import layout as ui
import marimo as mo

from pbie_bayes.plots import pipeline
from pbie_bayes.report.page import Verdict, figure
from pbie_bayes.studies.hypotheses import HYPOTHESES

LEAD = """
PBIE Pro forecasts a yes-or-no event from few rows and an expert's judgement. This app runs it
**as published**, beside this library's repaired **default**. Choose the *Data*, set the
*Hyperparameters*, and run the *Experiment*; or go straight to a single *Prediction*.
"""
EQUATIONS = r"""
| Phase | As published | In the default |
|:--|:--|:--|
| 1. Decay | $w_i = e^{-\gamma (t_\text{query} - t_i)},\quad n_\text{eff} = \sum_i w_i,\quad s = \sum_i w_i y_i$ | The half-life is learned |
| 2. Base learner | $\hat\beta = \arg\max_\beta \sum_i w_i \log p(y_i \mid x_i, \beta) - \frac{\lambda_{L2}}{2} \lVert\beta\rVert^2,\quad \psi_\text{base} = \sigma(\hat\beta^\top x^*)$ | The penalty is learned |
| 3. Uncertainty | $\psi_\text{adj} = \text{clamp}\big(\psi_\text{base} - \sigma_U \sqrt{\psi_\text{base} (1 - \psi_\text{base}) / n_\text{eff}},\ 0,\ 1\big)$ | An average over the posterior |
| 4. Intuition | $\mu = \text{clamp}(0.5 + \delta_\text{int},\ 0.3,\ 0.7),\quad \lambda = \max(0,\ 1 - \text{ECE})$ | $\mu$ is read from the expert's record |
| | $\psi_\text{post} = (s + \kappa\lambda\mu) \,/\, (n_\text{eff} + \kappa\lambda)$ | The evidence $n(x)$ is the row's own |
| 5. Scenarios | $\psi_\text{scen} = \sum_j w^*_j\, \sigma(\hat\beta_j^\top x^*),\quad w^* = \text{softmax}(\text{log scores})$ | Stacked, and $\psi_\text{adj} = \psi_\text{scen}$ |
| 6. Synthesis | $P_\text{final} = \alpha_s \psi_\text{scen} + (1 - \alpha_s)\, \psi_\text{post}$ | $\big(n(x)\, \psi_\text{adj} + \kappa\lambda\mu\big) / \big(n(x) + \kappa\lambda\big)$ |
| 7. Range | 500 trials that move $\gamma$, $\sigma_U$ and $\delta_\text{int}$ by up to 5% | A posterior interval |
"""  # noqa: E501 (a row of a Markdown table cannot be wrapped)


def tab() -> mo.Html:
    """The whole tab."""
    caption = "The seven phases as published. The table gives the equation of each."
    return mo.vstack(
        [
            mo.md(LEAD),
            ui.show(figure(pipeline.plot_pipeline, caption=caption, size=pipeline.SIZE)),
            mo.md(EQUATIONS),
            ui.heading("The published hypotheses, judged in the Results tab"),
            ui.show(*(Verdict(name, text) for name, text in HYPOTHESES.items())),
        ],
        gap=1,
    )
