"""Online learners on streams: predictions, delayed labels, exactly-once state and running regret."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .regret.offpolicy import evaluate_policy
    from .runtime.model_file import load_model
    from .runtime.pipeline import Pipeline
    from .runtime.tracked import RegretTracker

__all__ = ["Pipeline", "RegretTracker", "evaluate_policy", "load_model"]
_HOMES = {
    "Pipeline": ".runtime.pipeline",
    "RegretTracker": ".runtime.tracked",
    "evaluate_policy": ".regret.offpolicy",
    "load_model": ".runtime.model_file",
}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `olo --help` does not wait for numba."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
