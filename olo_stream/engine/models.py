"""Builds the models that the settings name, and gives the engine one way to drive them."""

from __future__ import annotations

import inspect
import json
from collections.abc import Mapping
from typing import Any, Protocol

from olo_stream import losses
from olo_stream.errors import UserError
from olo_stream.kernels.rows import Floats, Ints
from olo_stream.learners import CATALOGUE, KernelLearner
from olo_stream.settings import LearnerSettings, Settings
from olo_stream.settings.load import suggestion
from olo_stream.settings.schema import MAIN_MODEL

from .foreign import ForeignModel, build_foreign
from .pending import Rounds
from .tasks import Task


class Model(Protocol):
    errors: int  # Calls that raised or gave no usable answer.
    foresees: bool  # Whether `walk` gives a prediction for the rows that it learns, too.
    feasible_set: tuple[float, bool] | None

    def walk(self, plan: Ints, labels: Floats, asked: Rounds, scored: Rounds) -> Floats: ...
    def bound(self) -> float | None: ...
    def state(self) -> dict[str, Any]: ...
    def load(self, state: Mapping[str, Any]) -> None: ...


class KernelModel:
    errors, foresees = 0, True

    def __init__(self, learner: KernelLearner, task: Task) -> None:
        self.learner, self._scored_as_it_learns = learner, learner.own_loss == task.loss
        self.feasible_set = learner.feasible_set

    def walk(self, plan: Ints, labels: Floats, asked: Rounds, scored: Rounds) -> Floats:
        return self.learner.walk(plan, labels, asked.loose_rows, scored.loose_rows)

    def bound(self) -> float | None:
        return self.learner.bound() if self._scored_as_it_learns else None

    def state(self) -> dict[str, Any]:
        return self.learner.state()

    def load(self, state: Mapping[str, Any]) -> None:
        self.learner.load(state)


def identity(model: LearnerSettings) -> str:
    """What a model's stored state belongs to, whatever name the model goes by."""
    return f"{model.learner} {json.dumps(model.params, sort_keys=True, default=str)}"


def is_foreign(model: LearnerSettings) -> bool:
    return ":" in model.learner


def parameters_of(learner: type[KernelLearner]) -> dict[str, Any]:
    """Those that `params` can set, with their defaults. In a pipeline, the roles of fields are set under [events]."""
    parameters = inspect.signature(learner).parameters
    return {name: each.default for name, each in parameters.items() if name not in ("text", "categorical")}


def _build_own(section: str, model: LearnerSettings, task_name: str, task: Task) -> KernelLearner:
    if model.learner not in CATALOGUE:
        hint = suggestion(model.learner, CATALOGUE) or "; see `olo learners`, or give module:callable"
        raise UserError(f"{section}.learner: there is no learner {model.learner!r}{hint}")
    learner_class: Any = CATALOGUE[model.learner][task_name]
    known = parameters_of(learner_class)
    for name in model.params.keys() - known.keys():
        hint = suggestion(name, known) or f"; it takes {', '.join(known) or 'none'}"
        raise UserError(f"{section}.params.{name}: {model.learner} has no such parameter{hint}")
    implied = {
        name: value for name, value in (("loss", task.loss.name), ("quantile", task.loss.level)) if name in known
    }
    try:
        learner = learner_class(**(implied | model.params))
    except (ValueError, TypeError) as error:
        raise UserError(f"{section}.params: {error}") from None
    if task.loss.name in losses.CLASSIFICATION and learner.own_loss != task.loss:
        own = learner.own_loss.name
        raise UserError(f"model.loss is {task.loss.name}, but {section}.learner ({model.learner}) learns {own} loss")
    return learner


def build_models(settings: Settings, task: Task, secret: bytes | None) -> dict[str, Model]:
    """Each model by its identity. `secret` signs the state of foreign models."""
    models: dict[str, Model] = {}
    for name, model in settings.models.items():
        section = "model" if name == MAIN_MODEL else f"challengers.{name}"
        if identity(model) in models:
            raise UserError(f"{section} has the same learner and params as another model")
        if is_foreign(model):
            models[identity(model)] = ForeignModel(build_foreign(section, model, settings.task), task, section, secret)
        else:
            models[identity(model)] = KernelModel(_build_own(section, model, settings.task, task), task)
    return models
