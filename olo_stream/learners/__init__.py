"""Learners on compiled kernels. Each is a River estimator."""

from .auto import AutoClassifier, AutoRegressor
from .base import KernelClassifier, KernelLearner
from .ogd import OGDClassifier, OGDRegressor

# What `model.learner` can name, and the class that serves each task.
CATALOGUE: dict[str, dict[str, type[KernelLearner]]] = {
    "Auto": {"binary": AutoClassifier, "regression": AutoRegressor},
    "OGD": {"binary": OGDClassifier, "regression": OGDRegressor},
}

__all__ = [
    "CATALOGUE",
    "AutoClassifier",
    "AutoRegressor",
    "KernelClassifier",
    "KernelLearner",
    "OGDClassifier",
    "OGDRegressor",
]
