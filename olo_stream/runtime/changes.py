"""Which settings may change across a restart, and which would no longer fit the stored state."""

from collections.abc import Mapping
from typing import Any

from olo_stream.engine.models import identity, is_foreign
from olo_stream.engine.tasks import TASKS
from olo_stream.engine.tasks.base import loss_of
from olo_stream.errors import UserError
from olo_stream.settings import Settings, settings_from

AFRESH = "start afresh with `olo reset`"
_FIXED = {
    "events": (
        "topic",
        "id",
        "text",
        "categorical",
        "features",
        "ignore",
        "time",
        "series",
        "lags",
        "relatives",
        "arms",
    ),
    "labels": ("topic", "field", "positive", "negative", "ahead", "combine"),
    "model": ("per",),
}


def storable(settings: Settings) -> dict[str, Any]:
    """The settings that decide results. Those for the broker, and every secret, are left out."""
    return settings.model_dump(mode="json", exclude={"kafka": True, "metrics": True, "model": {"secret"}})


def _fixed(settings: Settings) -> dict[str, Any]:
    loss = loss_of(settings, TASKS[settings.task].losses)
    values = {f"{name}.{key}": getattr(getattr(settings, name), key) for name, keys in _FIXED.items() for key in keys}
    values = {key: sorted(value) if isinstance(value, tuple) else value for key, value in values.items()}
    scoring: dict[str, Any] = {"model.loss": loss.name, "model.quantile": loss.level}
    optional = {"labels.default": settings.labels.default, "active.budget": settings.active.budget}
    optional |= {"labels.classes": settings.labels.classes if settings.task == "bandit" else None}
    scoring |= {
        "labels.range": settings.labels.range,
        "model.threshold": loss.name == "zero_one" and settings.model.threshold,
    }
    return {"task": settings.task, **values, **scoring, **{key: value is not None for key, value in optional.items()}}


def settings_to_replay(stored: Mapping[str, Any], new: Settings) -> Settings:
    """Refuses a change that the state does not fit. Otherwise gives the settings that the journal was written under.

    Foreign models that are no longer in the settings are left out: the state topic must not name code to run.
    """
    old = settings_from(stored)
    before, after = _fixed(old), _fixed(new)
    for key in before:
        if before[key] != after[key]:
            was = (
                ("set" if before[key] else "not set")
                if key in ("labels.default", "active.budget", "labels.classes")
                else repr(before[key])
            )
            raise UserError(
                f"{key} has changed, and the stored state does not fit. Put it back (it was {was}), or {AFRESH}"
            )

    serving, was_serving = new.models[new.model.serve], old.models[old.model.serve]
    if identity(serving) not in map(identity, old.models.values()):
        section = "model" if serving is new.model else f"challengers.{new.model.serve}"
        key = f"{section}.{'params' if serving.learner == was_serving.learner else 'learner'}"
        raise UserError(
            f"{key}: the stored state was learned by {identity(was_serving)}, not {identity(serving)}. Run the new "
            f"model as a challenger first, under [challengers.NAME], and promote it with model.serve; or {AFRESH}"
        )
    trusted = set(map(identity, [*new.models.values(), *new.experts.values()]))
    experts = {name: each for name, each in old.experts.items() if identity(each) in trusted or not is_foreign(each)}
    old = old.model_copy(update={"experts": experts or (old.experts and new.experts)})
    kept = {name: each for name, each in old.models.items() if identity(each) in trusted or not is_foreign(each)}
    if len(kept) == len(old.models):
        return old
    first = kept.pop(old.model.serve, None) or kept.pop(next(iter(kept)))
    model = old.model.model_copy(update={"learner": first.learner, "params": first.params, "serve": "main"})
    return old.model_copy(update={"model": model, "challengers": {f"_{name}": each for name, each in kept.items()}})
