"""Projected online gradient descent."""

import math
from collections.abc import Sequence

import numpy as np

from olo_stream import losses
from olo_stream.kernels import ogd
from olo_stream.kernels.rows import Floats

from .base import KernelClassifier, KernelLearner, KernelRegressor


class _OGD(KernelLearner):
    guarantee = "regret at most sqrt(2) G D sqrt(T) within its ball"
    _step, _run = ogd.step, ogd.run

    def _configure(self, loss: str, allowed: Sequence[str], radius: float, rate: float | None, intercept: bool) -> None:
        if loss not in allowed:
            raise ValueError(f"loss must be one of {', '.join(allowed)}, not {loss!r}")
        for name, value in (("radius", radius), ("rate", 1 if rate is None else rate)):
            if not isinstance(value, int | float) or not 0 < value <= 1e30:
                raise ValueError(f"{name} must be a positive number, not {value!r}")
        if intercept not in (True, False):
            raise ValueError(f"intercept must be true or false, not {intercept!r}")
        self.loss, self.radius, self.rate, self.intercept = loss, radius, rate, intercept

    def _fresh(self) -> tuple[Floats, Floats]:
        shared = np.zeros(ogd.SHARED)
        shared[[ogd.LOSS, ogd.LEVEL, ogd.RADIUS]] = self.own_loss.code, self.own_loss.level, self.radius
        shared[[ogd.RATE, ogd.BIAS, ogd.SCALE]] = self.rate or 0, self.intercept, 1
        return np.zeros((2, 1)), shared

    @property
    def feasible_set(self) -> tuple[float, bool]:
        return float(self.radius), bool(self.intercept)

    def bound(self) -> float:
        shared = self.state()["shared"]
        last_step = shared[ogd.LAST_STEP] or math.inf
        return float(((2 * self.radius) ** 2 / last_step + shared[ogd.SPENT]) / 2)


class OGDClassifier(_OGD, KernelClassifier):
    """Online gradient descent on the features as sent, projected on a Euclidean ball.

    The update is w <- project(w - step * gradient). For steps that never grow, regret against any w in the ball, of
    diameter D, is at most D^2 / (2 step_T) + sum(step_t |g_t|^2) / 2, which `bound()` gives. With the default step,
    D / sqrt(2 sum |g|^2), that is under sqrt(2) G D sqrt(T).

    Zinkevich (2003), Online Convex Programming and Generalized Infinitesimal Gradient Ascent.

    Parameters
    ----------
    loss
        "log" or "hinge".
    radius
        Of the ball, which holds the intercept too.
    rate
        If given, the step in round t is rate / sqrt(t).
    intercept
        Whether to add a feature that is always 1.
    text, categorical
        Fields that hold free text, and fields whose numbers are names.

    Examples
    --------
    >>> model = OGDClassifier(loss="hinge", radius=1.0, intercept=False)
    >>> model.learn_one({"a": 3.0, "b": 4.0}, True)
    >>> round(model.score_one({"a": 1.0}), 6)
    0.6
    """

    def __init__(
        self,
        loss: str = "log",
        radius: float = 10.0,
        rate: float | None = None,
        intercept: bool = True,
        text: Sequence[str] | None = None,
        categorical: Sequence[str] | None = None,
    ) -> None:
        self._configure(loss, losses.CLASSIFICATION, radius, rate, intercept)
        super().__init__(losses.Loss(loss), text, categorical)


class OGDRegressor(_OGD, KernelRegressor):
    """`OGDClassifier` for "squared", "absolute" or "pinball" loss, the last at the given `quantile`.

    Examples
    --------
    >>> model = OGDRegressor(rate=0.25, intercept=False)
    >>> model.learn_one({"a": 1.0}, 4.0)
    >>> model.predict_one({"a": 1.0})
    2.0
    """

    def __init__(
        self,
        loss: str = "squared",
        radius: float = 10.0,
        rate: float | None = None,
        intercept: bool = True,
        quantile: float = 0.5,
        text: Sequence[str] | None = None,
        categorical: Sequence[str] | None = None,
    ) -> None:
        self._configure(loss, losses.REGRESSION, radius, rate, intercept)
        if not 0 < quantile < 1:
            raise ValueError(f"quantile must lie between 0 and 1, not {quantile!r}")
        self.quantile = quantile
        super().__init__(losses.Loss(loss, quantile), text, categorical)
