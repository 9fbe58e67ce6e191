import numpy as np
import pymc as pm
import pytest

from pbie_bayes import InputError, bayes
from pbie_bayes.bayes import contract


def model_with(body):
    def build(data):
        with bayes.new_model(data) as model:
            body(model, data, pm.Normal("beta", dims="feature"))
        return model

    return build


def observe(model, logit, scale=1):
    pm.Deterministic("logit", logit)
    pm.Bernoulli("y", logit_p=scale * logit, observed=model["outcome"])


def by_potential(model, data, beta):
    observe(model, model["features"] @ beta)
    pm.Potential("decay", (model["weight"] - 1) * model["outcome"] * model["logit"])


BROKEN = {
    "must return a pm.Model": lambda data: None,
    r"ZeroDivisionError.*test_contract.py, line \d+": lambda data: 1 / 0,
    "no Deterministic 'logit'": model_with(lambda m, d, b: None),
    "no observed variable 'y'": model_with(lambda m, d, b: pm.Deterministic("logit", b)),
    "discrete variable 'on'": model_with(
        lambda m, d, b: observe(m, m["features"] @ b * pm.Bernoulli("on", 0.5))
    ),
    "reads the outcome, which": model_with(lambda m, d, b: observe(m, m["outcome"] * b[0])),
    "Potential reads the outcome": model_with(by_potential),
    "one value for each of 120 rows": model_with(lambda m, d, b: observe(m, b[0])),
    "cannot predict new rows": model_with(lambda m, d, b: observe(m, d.features @ b)),
    "and no other row": model_with(
        lambda m, d, b: observe(m, (m["features"] - m["features"].mean(axis=0)) @ b)
    ),
    "not Bernoulli with log-odds": model_with(lambda m, d, b: observe(m, m["features"] @ b, 2)),
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_model_is_told_how(message, simulate):
    with pytest.raises(InputError, match=message) as caught:
        bayes.fit_model(BROKEN[message], simulate())
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("source", "message"),
    [("x = 1", "must define a function build"), ("x = (", "SyntaxError"), (None, "neither a .py")],
)
def test_a_bad_file_is_refused(source, message, tmp_path, simulate):
    if source:
        (tmp_path / "mine.py").write_text(source)
    with pytest.raises(InputError, match=message):
        bayes.fit_model(tmp_path / "mine.py", simulate())


def test_the_weights_that_a_model_used_are_read_off_its_density(simulate):
    data = simulate(half_life=30)
    plain = model_with(lambda m, d, b: observe(m, m["features"] @ b))
    root = model_with(
        lambda m, d, b: bayes.decayed_likelihood(m["features"] @ b, m["weight"] ** 0.5)
    )
    for build, power in ((plain, 0), (root, 0.5), (bayes.MODELS["horseshoe"], 1)):
        np.testing.assert_allclose(contract.exponents(build(data), data), data.weight**power)
