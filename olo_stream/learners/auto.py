"""The default learner."""

from collections.abc import Sequence

import numpy as np

from olo_stream.kernels.auto import layout, mixture
from olo_stream.kernels.rows import Floats
from olo_stream.kernels.slots import INTERCEPT
from olo_stream.losses import Loss

from .base import KernelClassifier, KernelLearner, KernelRegressor


class _Auto(KernelLearner):
    guarantee = "follows the best of ten members, steady or tracking; no bound against the comparator"
    _step, _run = mixture.step, mixture.run
    _scratch_columns = layout.SCRATCH

    def _fresh(self) -> tuple[Floats, Floats]:
        table, shared = np.zeros((2, layout.COLUMNS)), np.zeros(layout.SHARED)
        table[:, layout.VARIANCES : layout.COUNT] = [*layout.PRIORS, layout.FULL_PRIOR]
        table[:, layout.PLACE] = -1
        table[INTERCEPT, layout.PLACE], shared[layout.PLACES] = 0, 1
        shared[layout.IS_BINARY], shared[layout.TRUST] = self.own_loss.name == "log", 0.5
        shared[layout.STEADY : layout.FORECASTS] = 1 / layout.MEMBERS
        shared[layout.COVARIANCE :] = layout.FULL_PRIOR * np.eye(layout.FULL_SIZE).ravel()
        return table, shared


class AutoClassifier(_Auto, KernelClassifier):
    """A binary classifier with nothing to tune, for numbers on any scale, categories and text.

    Numbers are standardised as labels arrive. Ten linear members learn side by side: AdaGrad with implicit steps at
    four rates, Kalman filters at five levels of process noise, and the base rate. Their probabilities are mixed by
    Bayes' rule with fixed share, so the undelayed log loss is within O(log T) of the best member's, and close to that
    of the best sequence of members. A round costs O(d).

    Duchi, Hazan and Singer (2011), Adaptive Subgradient Methods; Herbster and Warmuth (1998), Tracking the Best Expert.

    Parameters
    ----------
    text, categorical
        Fields that hold free text, and fields whose numbers are names.

    Examples
    --------
    >>> model = AutoClassifier(text=["subject"])
    >>> for _ in range(20):
    ...     model.learn_one({"subject": "Win a prize!"}, True)
    ...     model.learn_one({"subject": "Lunch at noon?"}, False)
    >>> model.predict_one({"subject": "a PRIZE for you!"})
    True
    """

    def __init__(self, text: Sequence[str] | None = None, categorical: Sequence[str] | None = None) -> None:
        super().__init__(Loss("log"), text, categorical)


class AutoRegressor(_Auto, KernelRegressor):
    """`AutoClassifier` for squared loss. The target may be on any scale.

    Examples
    --------
    >>> model = AutoRegressor()
    >>> for i in range(500):
    ...     model.learn_one({"x": i % 7}, 1000 + 3 * (i % 7))
    >>> round(model.predict_one({"x": 2}))
    1006
    """

    def __init__(self, text: Sequence[str] | None = None, categorical: Sequence[str] | None = None) -> None:
        super().__init__(Loss("squared"), text, categorical)
