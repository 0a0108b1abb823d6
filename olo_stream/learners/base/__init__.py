"""What makes a kernel a River estimator. `learn_one`, blocks and the engine all run the same compiled step."""

from .learner import Count, Learner, Positive, Seed, Share, Words
from .scalar import KernelClassifier, KernelLearner, KernelRegressor
from .wide import WideLearner

__all__ = [
    "Count",
    "KernelClassifier",
    "KernelLearner",
    "KernelRegressor",
    "Learner",
    "Positive",
    "Seed",
    "Share",
    "WideLearner",
    "Words",
]
