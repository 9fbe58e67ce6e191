import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.svm import LinearSVC

from pbie_bayes import InputError, PBIEClassifier, metrics, save
from pbie_bayes.datasets import load_support, make_pbie_data
from pbie_bayes.inputs.schema import UnseenLabelWarning

ROLES = {"time_column": "time", "expert_column": "expert"}
DATA = make_pbie_data(160, random_state=0)
NEW = DATA.fresh(2000, 0)


def forecast(model, X):
    return model.predict_proba(X)[:, 1]


def excess(model, data):
    new = data.fresh(2000, 0)
    return np.mean((forecast(model.fit(data.X, data.y), new.X) - new.p_true) ** 2)


def weights(model):
    return dict(zip(model.scenario_names_, model.scenario_weights_, strict=True))


def test_the_forecast_is_the_documented_average():
    model = PBIEClassifier(**ROLES).fit(DATA.X, DATA.y)
    parts = model.explain(NEW.X)
    strength = parts.kappa * (1 - parts.ece)
    expected = (parts.evidence * parts.psi_adj + strength * parts.mu) / (parts.evidence + strength)
    np.testing.assert_allclose(forecast(model, NEW.X), expected)
    np.testing.assert_allclose(parts.scenario_forecast @ parts.scenario_weight, parts.psi_scen)
    log_odds = parts.intercept + parts.contribution.sum("feature")
    assert (abs(parts.psi_base - 0.5) <= abs(expit(log_odds) - 0.5)).all()
    np.testing.assert_allclose(model.synthesize(parts.assign(ece=1)).p_final, parts.psi_adj)


def test_an_expert_with_no_record_is_taken_at_face_value():
    model = PBIEClassifier(kappa=7, **ROLES).fit(DATA.X.assign(expert=np.nan), DATA.y)
    parts = model.explain(NEW.X[:3].assign(expert=[0, 0.9, 1]))
    n = parts.evidence
    np.testing.assert_allclose(parts.p_final, (n * parts.psi_adj + [0, 6.3, 7]) / (n + 7))
    assert "no record" in model.summary()


def test_a_row_with_no_report_gets_the_datas_forecast():
    model = PBIEClassifier(**ROLES).fit(DATA.X, DATA.y)
    alone = PBIEClassifier(time_column="time").fit(DATA.X.drop(columns="expert"), DATA.y)
    gaps = NEW.X.assign(expert=NEW.X["expert"].mask(NEW.X.index % 2 == 0))
    np.testing.assert_allclose(forecast(model, gaps)[::2], forecast(alone, gaps)[::2])
    np.testing.assert_allclose(forecast(model, gaps)[1::2], forecast(model, NEW.X)[1::2])


@pytest.mark.parametrize(
    ("expert", "at_most", "words"),
    [
        ("specification", 0.3, "is underconfident"),
        ("adversarial", 0.3, "read in reverse"),
        ("overconfident", 0.9, "is overconfident"),
        ("private", 0.5, "with the features"),
        ("random", 1.05, "no clear skill"),
    ],
)
def test_each_kind_of_expert_is_used_for_what_it_is_worth(expert, at_most, words):
    worlds = [make_pbie_data(160, expert=expert, random_state=seed) for seed in range(4)]
    model, deaf = PBIEClassifier(**ROLES), PBIEClassifier(use_intuition=False, **ROLES)
    assert sum(excess(model, w) for w in worlds) < at_most * sum(excess(deaf, w) for w in worlds)
    assert words in model.summary()


def test_a_panel_finds_its_good_expert_despite_gaps():
    rng = np.random.default_rng(0)

    def panel(X):
        noise = np.where(rng.random(len(X)) < 0.3, np.nan, rng.random(len(X)))
        return X.assign(noisy=noise, newcomer=np.nan)

    model = PBIEClassifier(time_column="time", expert_column=["noisy", "expert", "newcomer"])
    model.fit(panel(DATA.X), DATA.y)
    error = np.mean((forecast(model, panel(NEW.X)) - NEW.p_true) ** 2)
    assert error < 0.5 * excess(PBIEClassifier(use_intuition=False, **ROLES), DATA)
    only_new = model.explain(NEW.X[:1].assign(noisy=np.nan, expert=np.nan, newcomer=0.8))
    assert (only_new.mu, only_new.kappa, only_new.trust) == (0.8, 10, 1)


def test_trust_at_each_time_comes_from_the_rows_up_to_it():
    X = DATA.X.assign(time=DATA.X["time"] // 30).sample(frac=1, random_state=0)
    y = DATA.y[X.index]
    model = PBIEClassifier(None, **ROLES).fit(X, y)
    history = model.trust_over_time()
    assert history.trust[-1] == pytest.approx(model.stages(NEW.X[:1]).trust.item())
    assert history.time[-1] == 12
    for time, trust in zip(history.time.values, history.trust.values, strict=True):
        past = X["time"].to_numpy() <= time
        assert 1 - trust == pytest.approx(
            metrics.expected_calibration_error(y[past], model.held_out_["mu"][past])
        )


def test_an_expert_who_goes_bad_is_dropped():
    data = make_pbie_data(800, random_state=1)
    X = data.X.assign(
        expert=data.X["expert"].where(data.X["time"] < 240, np.resize([0.3, 0.7], 800))
    )
    model = PBIEClassifier(**ROLES).fit(X, data.y)
    assert model.half_life_ is None
    assert model.expert_half_life_ < 60
    assert model.panel_.spoken.share < 0.4


@pytest.mark.parametrize("drift", ["rotation", "jump"])
def test_drift_is_found_and_followed(drift):
    data = make_pbie_data(1000, expert=None, drift=drift, random_state=0)
    model = PBIEClassifier(time_column="time")
    assert excess(model, data) < 0.25 * excess(PBIEClassifier(None, time_column="time"), data)
    assert f"half-life {model.half_life_:.0f} time units" in model.summary()


def test_no_drift_means_no_decay():
    data = make_pbie_data(1000, expert=None, random_state=0)
    assert PBIEClassifier(time_column="time").fit(data.X, data.y).half_life_ is None


def test_units_and_row_order_change_no_forecast():
    data = make_pbie_data(600, n_features=5, drift="rotation", random_state=2)
    new = data.fresh(200, 0).X

    def converted(X):
        return X.assign(x1=X["x1"] * 1e4 + 32, x2=X["x2"] / 1e3, time=X["time"] * 24 + 1e6)

    model = PBIEClassifier(**ROLES).fit(data.X, data.y)
    other = PBIEClassifier(**ROLES).fit(converted(data.X)[::-1], data.y[::-1])
    assert other.half_life_ == pytest.approx(24 * model.half_life_)
    np.testing.assert_allclose(forecast(other, converted(new)), forecast(model, new), atol=1e-8)


@pytest.mark.parametrize("n", [500, 5000])  # the larger fits curves only if a score test asks
def test_a_curved_effect_is_followed(n):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (n, 2))
    p = expit(2 - 1.5 * X[:, 0] ** 2)
    model = PBIEClassifier().fit(X, rng.random(n) < p)
    assert weights(model)["linear"] < 0.05
    assert np.mean((forecast(model, X) - p) ** 2) < 0.1 * p.var()  # a line explains none of it


def test_users_scenarios_join_the_stack(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 3)), columns=[*"abc"])
    y = X["a"] * X["b"] > 0
    trees = HistGradientBoostingClassifier(max_iter=20, learning_rate=0.3)
    model = PBIEClassifier(scenarios={"trees": trees, "only c": ["c"]}).fit(X, y)
    assert weights(model)["trees"] > 0.05 > weights(model)["only c"]
    subset = model.explain(X.assign(c=0)).scenario_forecast.sel(scenario="only c")
    assert np.ptp(subset.values) < 1e-12
    with pytest.raises(InputError, match="HistGradientBoostingClassifier"):
        save(model, tmp_path / "model.nc")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"scenarios": [LinearSVC()]}, "predict_proba"),
        ({"scenarios": {"mine": "x1"}}, "list of columns"),
        ({"scenarios": {"linear": ["x1"]}}, "taken"),
        ({"scenarios": [["x11x"]]}, "Did you mean"),
        ({"half_life": 0}, "above 0"),
        ({"half_life": "short"}, "half_life"),
        ({"kappa": -1}, "kappa"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        PBIEClassifier(**ROLES, **settings).fit(DATA.X, DATA.y)


@pytest.mark.parametrize("expert", [None, "specification", "noisy", "biased"])
def test_intervals_cover_the_true_probability(expert):
    covered = []
    for seed in range(25):
        limit = 0.5 if expert == "noisy" else 0.2
        data = make_pbie_data(
            160, expert=expert and "specification", delta_max=limit, random_state=seed
        )
        new = data.fresh(300, seed)
        if expert == "biased":
            rng = np.random.default_rng([seed, 1])
            for rows in (data, new):
                noise = 0.7 * rng.normal(size=len(rows.y))
                rows.X["expert"] = expit(0.5 + 0.6 * logit(rows.p_true) + noise)
        model = PBIEClassifier(
            None, time_column="time", expert_column=expert and "expert", scenarios=None
        )
        lower, upper = model.fit(data.X, data.y).predict_interval(new.X).T
        covered.append(np.mean((lower <= new.p_true) & (new.p_true <= upper)))
    assert 0.92 < np.mean(covered) < 0.99


def test_a_real_table_with_text_gaps_and_certain_experts():
    X = load_support()
    y = X.pop("outcome").to_numpy()
    model = PBIEClassifier(expert_column="expert").fit(X[:300], y[:300])
    with pytest.warns(UnseenLabelWarning):
        p = forecast(model, X[300:].assign(race="unheard of"))
    assert np.isfinite(logit(p)).all()
    assert metrics.brier_score(y[300:], p) < metrics.brier_score(y[300:], X["expert"][300:])


def test_an_expert_column_alone_is_enough():
    model = PBIEClassifier(expert_column="expert").fit(DATA.X[["expert"]], DATA.y)
    low, high = forecast(model, pd.DataFrame({"expert": [0.3, 0.7]}))
    assert low < 0.2 < 0.8 < high
