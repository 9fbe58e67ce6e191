"""Kinds of model and of closed form. Each is right at e = 1, and wrong by a millionth beside it."""

import numpy as np
import pymc as pm
import pytensor.sparse
import pytensor.tensor as pt
import pytest
from scipy import sparse, stats

from pbie_bayes import verify

Y = np.array([[1.0, 2, 6], [0.5, -1, 3]])


def normal(prior, link=lambda theta: theta, y=Y[0]):
    with pm.Model(coords={"k": range(3)}) as model:
        pm.Normal("y", link(prior()), observed=y)
    return model


def whole_numbers(e):
    with pm.Model() as model:
        pm.Poisson("y", pm.Exponential("rate", 10), observed=[1, 0])
    with pm.Model() as posterior:
        pm.Gamma("rate", 2 * e, 12)
    return model, posterior


def truncated_by_rejection(e):
    with pm.Model() as model:
        pm.Poisson("y", pm.Uniform("rate", 0, 3), observed=[2, 4])
    with pm.Model() as posterior:
        pm.Truncated("rate", pm.Gamma.dist(7 * e, 2), upper=3)
    return model, posterior


def named_dims(e):
    import pymc.dims as pmd

    with pm.Model(coords={"k": range(3)}) as model:
        mu = pmd.Normal("mu", dims="k")
        pmd.Normal("y", mu, observed=pmd.Data("data", Y[0], dims="k"))
        pmd.Potential("tilt", pmd.Deterministic("twice", 2 * mu))
    return model, {"mu": stats.norm(Y[0] / 2 + 1, e * 0.5**0.5)}


def forty_terms(e):
    with pm.Model() as model:
        mu = pm.Flat("mu")
        for k in range(40):
            pm.Potential(f"term{k}", -(mu**2) / 2)
    return model, {"mu": stats.norm(0, e * 40**-0.5)}


def a_label_as_an_index(e):
    model = normal(lambda: pm.Categorical("z", [0.5, 0.5]), lambda z: pt.constant([0.0, 1])[z], 1)
    weights = np.array([e * np.exp(-0.5), 1])
    return model, {"z": stats.rv_discrete(values=([0, 1], weights / weights.sum()))}


def a_matrix(e):
    model = normal(lambda: pm.Normal("M", shape=(2, 3)), y=Y)
    return model, {"M": stats.matrix_normal(Y / 2, e * np.eye(2) / 2, np.eye(3))}


def a_zero_sum(e):
    cov = e * (np.eye(3) - 1 / 3) / 2
    posterior = stats.multivariate_normal((Y[0] - 3) / 2, cov, allow_singular=True)
    return normal(lambda: pm.ZeroSumNormal("z", dims="k")), {"z": posterior}


def an_angle(e):
    with pm.Model() as model:
        pm.VonMises("y", pm.VonMises("angle", 0, 1), 2, observed=1.0)
    resultant = 1 + 2 * np.exp(1j)
    return model, {"angle": stats.vonmises(e * abs(resultant), loc=np.angle(resultant))}


def a_sparse_design(e):
    X = pytensor.sparse.as_sparse_variable(sparse.csr_matrix(np.eye(3)))
    model = normal(lambda: pm.Normal("b", dims="k"), lambda b: pytensor.sparse.dot(X, b))
    return model, {"b": stats.norm(Y[0] / 2, e * 0.5**0.5)}


def a_branch(e):
    model = normal(lambda: pm.Normal("a"), lambda a: pytensor.ifelse(a > 0, a, 1 * a), 1)
    return model, {"a": stats.norm(e / 2, 0.5**0.5)}


def newer_scipy_truncated(e):
    posterior = stats.truncate(stats.Normal(mu=e / 2, sigma=0.5**0.5), lb=0)
    return normal(lambda: pm.HalfNormal("a"), y=1), {"a": posterior}


def newer_scipy_discrete(e):
    model = normal(lambda: pm.Bernoulli("z", 0.3), y=0.5)
    return model, {"z": stats.Binomial(n=1, p=0.3 * e)}


def badly_scaled(e):
    scale = np.array([1e-4, 1, 1e4])
    model = normal(lambda: pm.Flat("b", dims="k"), lambda b: b * scale)
    cov = stats.Covariance.from_cholesky(np.diag(1 / scale))
    return model, {"b": stats.multivariate_normal(e * Y[0] / scale, cov)}


@pytest.mark.parametrize(
    "kind",
    [
        whole_numbers,
        truncated_by_rejection,
        named_dims,
        forty_terms,
        a_label_as_an_index,
        a_matrix,
        a_zero_sum,
        an_angle,
        a_sparse_design,
        a_branch,
        newer_scipy_truncated,
        newer_scipy_discrete,
        badly_scaled,
    ],
)
def test_the_right_one_agrees_and_the_wrong_one_does_not(kind):
    found = [verify(*kind(e)) for e in (1, 1 + 1e-6)]
    assert [result.attrs["verdict"] for result in found] == ["agrees", "disagrees"]
    assert "log_evidence" in found[0].attrs


@pytest.mark.parametrize(("sds", "verdict"), [(5, "disagrees"), (12, "agrees")])
def test_a_bound_that_the_closed_form_forgets(sds, verdict):
    y = np.r_[np.full(49, 40.0), sds]
    model = normal(lambda: pm.HalfFlat("mu", shape=50), y=y)
    assert verify(model, {"mu": stats.norm(y)}).attrs["verdict"] == verdict


@pytest.mark.parametrize(
    ("shape", "closed_form", "said"),
    [
        (0.001, stats.gamma(0.0011, scale=1 / 3), "0.0001 too large"),  # half its draws are 0
        (2, stats.gamma(2), "the scale is 0.667 too large"),
        (2, stats.gamma(2, scale=np.float32(1 / 3)), "as single precision would make it"),
    ],
)
def test_a_slip_is_named(shape, closed_form, said):
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", shape, 1), observed=[0, 0])
    assert said in verify(model, {"rate": closed_form}).attrs["summary"]
