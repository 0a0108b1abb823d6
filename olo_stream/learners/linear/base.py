"""The parameters that linear learners have in common."""

from dataclasses import field
from typing import Literal

import numpy as np

from olo_stream.guarantees import FeasibleSet
from olo_stream.kernels.linear import common
from olo_stream.kernels.rows import Floats
from olo_stream.kernels.slots import FIRST_SLOT, USED

from ..base import KernelClassifier, KernelLearner, KernelRegressor, Share


def dimension(shared: list[float]) -> float:
    return shared[USED] - FIRST_SLOT + shared[common.BIAS]


class Linear(KernelLearner):
    intercept: bool = field(default=True, kw_only=True)

    def _shared(self, size: int, radius: float | None = None, rate: float | None = None) -> Floats:
        shared = np.zeros(size)
        shared[[common.LOSS, common.LEVEL, common.BIAS]] = self.own_loss.code, self.own_loss.level, self.intercept
        shared[[common.RADIUS, common.RATE]] = radius or np.inf, rate or 0
        return shared

    @property
    def feasible_set(self) -> FeasibleSet | None:
        return FeasibleSet("ball", getattr(self, "radius", None), self.intercept)


class AnyClassifier(KernelClassifier):
    loss: Literal["log", "hinge"] = "log"


class AnyRegressor(KernelRegressor):
    """The loss "linear" is the prediction itself, so that the row is the gradient. It serves `games.Game`."""

    loss: Literal["squared", "absolute", "pinball", "linear"] = "squared"
    quantile: Share = field(default=0.5, kw_only=True)
