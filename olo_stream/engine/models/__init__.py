"""The models that the settings name, behind one way to drive them."""

from .build import build_models, identity, is_foreign

__all__ = ["build_models", "identity", "is_foreign"]
