"""Loads or compiles the kernels before they are needed, so that no prediction waits for the compiler."""

import logging
from contextlib import closing, suppress

import msgspec
import numpy as np

from olo_stream.engine.engine import Setup
from olo_stream.engine.models import is_foreign
from olo_stream.engine.records import Batch, Input
from olo_stream.errors import UserError
from olo_stream.kernels import join
from olo_stream.kernels.clock import NO_TIME
from olo_stream.kernels.jit import is_cached
from olo_stream.settings import LearnerSettings, Settings, settings_from
from olo_stream.settings.schema import UNLABELLED

from .shard import Shard

log = logging.getLogger(__name__)
_ROUNDS = 24


def announce_compiling() -> None:
    if not is_cached(join.advance):
        log.info("compiling kernels; this takes about 20 s, once")


def warm_up(settings: Settings) -> None:
    """Plays a few made-up rounds with the same learners. Foreign models are left out."""
    announce_compiling()
    own = [model for model in settings.models.values() if not is_foreign(model)] or [LearnerSettings()]
    is_labelled = settings.task not in UNLABELLED
    model = {"learner": own[0].learner, "params": own[0].params, "per": settings.model.per and "u"}
    if own[0] is settings.model:
        model |= {"loss": settings.model.loss, "quantile": settings.model.quantile}  # type: ignore[dict-item]
    trial = settings_from({
        "name": settings.name,
        "task": settings.task,
        "events": {"text": ["t"] if settings.events.text else []},
        "labels": {"wait": "5ms"},
        "model": model,
        "active": settings.active,
        "challengers": {str(place): each for place, each in enumerate(own[1:])},
        "regret": {"history": 10},
    })  # fmt: skip
    further = {"arms": ["a", "b"]} if settings.task == "bandit" else {"t": "w"} if settings.events.text else {}
    events = [{"id": i, "x": (1 + i % 5) / 5, "z": 0.5, **further} for i in range(_ROUNDS)]
    labels = [{"id": i ^ 1, "y": i % 3 == 0} for i in range(_ROUNDS)]
    offsets, sources = np.arange(_ROUNDS), [Input("events", 0), Input("labels", 0, True)][: 1 + is_labelled]
    values = [list(map(msgspec.json.encode, records)) for records in (events, labels)]
    with suppress(UserError), closing(Shard(trial, Setup(is_labelled))) as shard:
        shard.step(
            [Batch(each, offsets, offsets + 2 * i, values[i]) for i, each in enumerate(sources)], sources, NO_TIME
        )
        shard.finish()
        shard.tracker.settle()
