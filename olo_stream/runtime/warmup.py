"""Loads or compiles the kernels before they are needed, so that no prediction waits for the compiler."""

import logging
from contextlib import closing

import msgspec
import numpy as np

from olo_stream.engine.models import is_foreign
from olo_stream.engine.records import Batch, Input
from olo_stream.kernels.clock import NO_TIME
from olo_stream.kernels.jit import CACHE
from olo_stream.settings import LearnerSettings, Settings
from olo_stream.settings.schema import EventSettings, LabelSettings, ModelSettings, RegretSettings

from .shard import Shard

log = logging.getLogger(__name__)
_ROUNDS = 24


def announce_compiling() -> None:
    if not CACHE or not any(CACHE.rglob("join.advance*")):
        log.info("compiling kernels; this takes about 20 s, once")


def warm_up(settings: Settings) -> None:
    """Plays a few made-up rounds with the same learners. Foreign models are left out."""
    announce_compiling()
    own = [model for model in settings.models.values() if not is_foreign(model)] or [LearnerSettings(learner="OGD")]
    loss = {"loss": settings.model.loss, "quantile": settings.model.quantile}
    trial = Settings(
        name=settings.name,
        task=settings.task,
        events=EventSettings(text=("t",) if settings.events.text else ()),
        labels=LabelSettings(wait="5ms"),
        model=ModelSettings(learner=own[0].learner, params=own[0].params, **loss),  # type: ignore[arg-type]
        challengers={str(place): model for place, model in enumerate(own[1:])},
        regret=RegretSettings(history=10),
    )
    events = [{"id": i, "x": i % 5, "t": f"w{i}"} for i in range(_ROUNDS)]
    labels = [{"id": i ^ 1, "y": i % 3 == 0} for i in range(_ROUNDS)]
    offsets, sources = np.arange(_ROUNDS), [Input("events", 0), Input("labels", 0, True)]
    values = [list(map(msgspec.json.encode, records)) for records in (events, labels)]
    with closing(Shard(trial, expects_labels=True)) as shard:
        shard.step([Batch(sources[i], offsets, offsets + 2 * i, values[i]) for i in (0, 1)], sources, NO_TIME)
        shard.finish()
        shard.tracker.settle()
