"""Bandit policies, with River's interfaces. They are imported on first use, since `river.bandit` is slow to load."""

from .adversarial import Exp3, Exp3IX, Exp3P, TsallisINF
from .base import Decision, Policy
from .exp4 import Exp4
from .linear import AutoBandit, LinearThompson, LinUCB
from .squarecb import SquareCB
from .stochastic import KLUCB, UCB1, Thompson

__all__ = [
    "KLUCB", "UCB1", "AutoBandit", "Decision", "Exp3", "Exp3IX", "Exp3P", "Exp4", "LinUCB", "LinearThompson", "Policy",
    "SquareCB", "Thompson", "TsallisINF",
]  # fmt: skip
