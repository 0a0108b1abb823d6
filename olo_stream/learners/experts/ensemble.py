"""River models as the experts."""

from collections.abc import Sequence
from typing import Any

from river import base

from .base import Mixer
from .mlpoly import MLPoly


class Ensemble(base.Regressor):
    """Each model learns on its own, and `mixer` weighs their forecasts: values, or classifiers' probabilities of True.

    Examples
    --------
    >>> from river import dummy, linear_model, stats
    >>> model = Ensemble([dummy.StatisticRegressor(stats.Mean()), linear_model.LinearRegression()])
    >>> for i in range(2000):
    ...     model.learn_one({"x": i % 3}, 2 * (i % 3))
    >>> round(model.predict_one({"x": 2}))
    4
    """

    def __init__(self, models: Sequence[Any], mixer: Mixer | None = None) -> None:
        self.models, self.mixer = list(models), MLPoly() if mixer is None else mixer

    def _forecasts(self, x: dict[Any, Any]) -> dict[int, Any]:
        if self.mixer.own_loss.name in ("log", "zero_one"):
            return {place: model.predict_proba_one(x).get(True) for place, model in enumerate(self.models)}
        return {place: model.predict_one(x) for place, model in enumerate(self.models)}

    def predict_one(self, x: dict[Any, Any]) -> float:
        return self.mixer.forecast(self._forecasts(x))

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        self.mixer.learn_one(self._forecasts(x), y)
        for model in self.models:
            model.learn_one(x, y)
