import numpy as np
import pytest
from scipy.special import expit

from olo_stream import learners
from tests.support import optima, streams
from tests.support.driver import EVENTS, LABELS, Driver, settings

SLOPES = {
    "log": lambda z, y: expit(z) - y,
    "hinge": lambda z, y: -(2 * y - 1) * ((2 * y - 1) * z < 1),
    "squared": lambda z, y: 2 * (z - y),
    "absolute": lambda z, y: np.sign(z - y),
    "pinball": lambda z, y: (z > y) - 0.8,
}


def reference(x, y, loss, radius, rate):
    w, squares = np.zeros(x.shape[1]), 0.0
    for t, (row, label) in enumerate(zip(x, y, strict=True), 1):
        yield expit(w @ row) if loss == "log" else w @ row
        gradient = SLOPES[loss](w @ row, label) * row
        squares += gradient @ gradient
        w = w - (rate / t**0.5 if rate else 2 * radius / (2 * squares) ** 0.5) * gradient
        w *= min(1, radius / np.linalg.norm(w))


@pytest.mark.parametrize("loss", SLOPES)
@pytest.mark.parametrize(("radius", "rate", "intercept"), [(1.0, None, False), (3.0, 0.05, True), (0.01, 50.0, True)])
def test_matches_projected_gradient_descent(loss, radius, rate, intercept):
    x, y = streams.logistic(300)
    binary = loss in ("log", "hinge")
    y = y.astype(float) if binary else x[:, 0] - 2 * x[:, 1] + y
    extra = {} if binary else {"quantile": 0.8}
    model = (learners.OGDClassifier if binary else learners.OGDRegressor)(loss, radius, rate, intercept, **extra)
    expected = reference(optima.matrix(streams.dicts(x), intercept), y, loss, radius, rate)
    for features, label, wanted in zip(streams.dicts(x), y.tolist(), expected, strict=True):
        assert (model.score_one if binary else model.predict_one)(features) == pytest.approx(wanted, abs=1e-8)
        model.learn_one(features, label)


@pytest.mark.parametrize("delay", [0, 25])
@pytest.mark.parametrize("params", [{}, {"rate": 0.5}])
def test_regret_stays_under_the_bound_against_an_adversary(delay, params):
    config = settings(
        model__learner="OGD", model__params={"loss": "hinge", "radius": 1.0, "intercept": False, **params}
    )
    driver, rng = Driver(config, every=100), np.random.default_rng(0)
    for i in range(1000):
        x = rng.normal(size=2)
        driver.step({EVENTS: [(i, {"id": i, "a": x[0] / np.hypot(*x), "b": x[1] / np.hypot(*x)})]})
        if i >= delay:
            driver.step({LABELS: [(i, {"id": i - delay, "y": not driver.predictions[i - delay]["prediction"]})]})
    last = driver.shard.final_regret()
    assert all(record.regret_low <= record.bound and "bound_exceeded" not in record.alerts for record in driver.records)
    assert last.exact and last.bound / 20 < last.regret <= last.bound
    assert (last.delay_cost > 1) if delay else (last.delay_cost == 0)
    if not params:
        assert last.bound - last.delay_cost <= 1.5 * 2 * last.rounds**0.5


def test_has_no_bound_against_a_wider_class_than_its_own():
    config = settings(model__learner="OGD", model__params={"radius": 1.0}, regret__radius=2.0)
    assert Driver(config).step({EVENTS: [(0, {"a": 1, "y": 1})]}).shard.regret().bound is None
