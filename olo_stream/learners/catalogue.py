"""What `model.learner` can name, and the class that serves each task. Other packages add to it by entry point."""

import inspect
import pkgutil
from functools import cache
from importlib.metadata import entry_points
from typing import Any

ENTRY_POINTS = "olo_stream.learners"
BY_BINARY = ("multiclass", "multilabel")  # Any binary learner with log loss serves these, one class against the rest.


def _both(name: str) -> dict[str, str]:
    return {"binary": f"{name}Classifier", "regression": f"{name}Regressor"}


CATALOGUE: dict[str, dict[str, str]] = {
    "Auto": _both("Auto")
    | {"experts": "MLPoly", "portfolio": "AutoPortfolio", "clustering": "KMeans", "pca": "PCA", "bandit": "AutoBandit"},
    "OGD": _both("OGD") | {"multiclass": "Softmax"},
    **{name: _both(name) for name in ("AdaGrad", "FTRL", "OMD", "CoinBetting", "Ader", "KernelOGD", "RandomFourier")},
    "ONS": _both("ONS") | {"portfolio": "ONSPortfolio"},
    "FTL": {"experts": "FTL", "regression": "FTLRegressor"},
    **{name: {"binary": name} for name in ("Perceptron", "KernelPerceptron", "Threshold")},
    **{name: {"regression": name} for name in ("VAW", "RLS", "Quantile", "GaussianProcess")},
    **{
        name: {"experts": name} for name in ("Consistent", "Halving", "WeightedMajority", "Hedge", "AdaHedge", "MLPoly")
    },
    "FixedShare": {"experts": "FixedShare"},
    **{name: {"portfolio": name} for name in ("EG", "Universal")},
    "KMeans": {"clustering": "KMeans"},
    "PCA": {"pca": "PCA"},
    **{name: {"bandit": name} for name in ("Exp3", "Exp3P", "Exp3IX", "TsallisINF", "UCB1", "KLUCB", "Thompson")},
    **{name: {"bandit": name} for name in ("LinUCB", "LinearThompson", "Exp4", "SquareCB")},
}


@cache
def plugins() -> dict[str, str]:
    """Each installed plugin's "module:callable", by its name. None can take the place of one of ours."""
    return {each.name: each.value for each in entry_points(group=ENTRY_POINTS) if each.name not in CATALOGUE}


def class_of(name: str, task: str) -> Any:
    """None if there is no such learner for the task."""
    by_task = CATALOGUE.get(name, {})
    chosen = by_task.get(task) or (by_task.get("binary") if task in BY_BINARY else None)
    return chosen and pkgutil.resolve_name(f"olo_stream.learners:{chosen}")


def parameters_of(learner: Any) -> dict[str, Any]:
    """Those that `params` can set, with their defaults. In a pipeline, the roles of fields are set under [events]."""
    parameters = inspect.signature(learner).parameters
    return {name: each.default for name, each in parameters.items() if name not in ("text", "categorical")}
