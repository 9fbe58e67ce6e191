# /// script
# [tool.marimo.display]
# theme = "light"
# [tool.marimo.opengraph]
# title = "Tutorial 5: Is my closed form right?"
# description = "Find a slip of algebra in a conjugate update, and judge a variational fit."
# ///

import marimo

__generated_with = "0.26.0"
app = marimo.App(width="medium", app_title="Is my closed form right?", css_file="app.css")

with app.setup:
    import layout as ui
    import marimo as mo
    import numpy as np
    import pymc as pm

    from pbie_bayes import plots, verify


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # Is my closed form right?

    ## A slip of algebra

    Normal data have an unknown mean $\mu$ and precision $\tau$. The conjugate prior is
    $\tau \sim \text{Gamma}(a, b)$ and $\mu \mid \tau \sim N(m, 1 / k\tau)$. First write the model
    in PyMC. This takes no algebra, so it is hard to get wrong.
    """)
    return


@app.cell
def _():
    y = np.random.default_rng(0).normal(1.0, 2.0, 30)
    m, k, a, b = 0.0, 1.0, 2.0, 2.0

    with pm.Model() as model:
        _tau = pm.Gamma("tau", a, b)
        _mu = pm.Normal("mu", m, tau=k * _tau)
        pm.Normal("y", _mu, tau=_tau, observed=y)
    mo.show_code()
    return a, b, k, m, model, y


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    Now the update, from memory: $a$ gains $n / 2$, and $b$ gains half the sum of squares. Since
    $\mu$ depends on $\tau$, the closed form is a second PyMC model, with no data.
    """)
    return


@app.cell
def _(a, b, k, m, model, y):
    def posterior(rate):
        with pm.Model() as closed_form:
            tau = pm.Gamma("tau", a + len(y) / 2, rate)
            pm.Normal("mu", (k * m + y.sum()) / (k + len(y)), tau=(k + len(y)) * tau)
        return closed_form

    remembered = b + np.sum((y - y.mean()) ** 2) / 2
    slip = verify(model, posterior(remembered))
    mo.show_code(ui.show(*slip.attrs["summary"].splitlines()), position="above")
    return posterior, remembered, slip


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    The error is under 1%, which 4,000 draws of NUTS would not show. Nothing was sampled here:
    if $q$ is the posterior, $\log p(\theta, y) - \log q(\theta)$ is the same at every $\theta$,
    and it was not.

    The message points to the Gamma's scale, which is 1 / rate. The update forgot that a sample
    mean far from the prior mean is evidence of a larger variance too. The rate lacks the term
    $k n (\bar y - m)^2 / 2 (k + n)$.
    """)
    return


@app.cell
def _(k, m, model, posterior, remembered, y):
    forgotten = k * len(y) * (y.mean() - m) ** 2 / (2 * (k + len(y)))
    mended = verify(model, posterior(remembered + forgotten))
    mo.show_code(ui.show(*mended.attrs["summary"].splitlines()), position="above")
    return (mended,)


@app.cell(hide_code=True)
def _():
    mo.md("""
    ## A variational fit

    An approximation is never exact, so say how far off it may be, in posterior standard
    deviations. Here is PyMC's mean-field ADVI on a regression with two correlated features. Its
    draws are the closed form, and NUTS is the reference.
    """)
    return


@app.cell
def _():
    _rng = np.random.default_rng(1)
    X = _rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 40)
    with pm.Model() as regression:
        pm.Normal("y", X @ pm.Normal("beta", shape=2), observed=_rng.normal(X @ [1, -0.5]))
        _fit = pm.fit(20_000, obj_optimizer=pm.adam(), random_seed=0, progressbar=False)
        _draws = _fit.sample(4000, random_seed=0)

    advi = verify(regression, _draws, claim="approximate", tolerance=0.2)
    mo.show_code(ui.show(*advi.attrs["summary"].splitlines()), position="above")
    return (advi,)


@app.cell(hide_code=True)
def _(advi):
    ui.picture(
        plots.plot_overlay(advi, "beta", [0]),
        "ADVI finds the centre. It has no correlations, so each coefficient is far too sure.",
    )
    return


@app.cell(hide_code=True)
def _():
    mo.md("""
    One data set is one point. To map where a closed form holds, put `model`, `closed_form` and
    `simulate` in a file and run `pbie verify FILE.py`. The files in `models/pairs` are examples.
    """)
    return


if __name__ == "__main__":
    app.run()
