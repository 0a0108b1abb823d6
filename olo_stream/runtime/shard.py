"""One shard of a pipeline: the engine with its regret tracker, and the state of both."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any

from olo_stream.engine.engine import Engine
from olo_stream.engine.models import identity
from olo_stream.engine.records import Batch, Input, JournalEntry, Outputs
from olo_stream.regret.record import RegretRecord
from olo_stream.regret.solver import never
from olo_stream.regret.tracker import Subject, Tracker, default_class
from olo_stream.settings import Settings

from .changes import storable


def subject_of(settings: Settings, engine: Engine) -> Subject:
    own_set = engine.models[identity(settings.model)].feasible_set
    members = default_class(settings.regret.radius, own_set, bool(settings.events.text))
    serving_set, serve = engine.models[engine.serving].feasible_set, settings.model.serve
    return Subject(
        name=settings.name,
        loss=engine.task.loss,
        members=members,
        threshold=settings.model.threshold,
        bounded=bool(
            serving_set and members.lies_within(*serving_set) and engine.models[engine.serving].bound() is not None
        ),
        serving=(serve, engine.serving),
        challengers={name: identity(model) for name, model in settings.models.items() if name != serve},
    )


class Shard:
    def __init__(
        self,
        settings: Settings,
        expects_labels: bool,
        every: int | None = None,
        background: bool = False,
        secret: bytes | None = None,
    ) -> None:
        """With `every`, steps give a regret record at each multiple of that many rounds."""
        self.settings, self._every = settings, every
        self.engine = Engine(settings, expects_labels, every, secret)
        self.origin: dict[Input, int] = {}  # Where the inputs and the predictions stood when this epoch began.
        max_bytes = settings.limits.history_megabytes << 20
        self.tracker = Tracker(subject_of(settings, self.engine), settings.regret, max_bytes, background)

    def step(
        self, batches: Iterable[Batch], caught_up: Container[Input], now: int, idle_ms: int = 0
    ) -> tuple[Outputs, list[RegretRecord]]:
        return self._track(self.engine.step(batches, caught_up, now, idle_ms))

    def finish(self) -> tuple[Outputs, list[RegretRecord]]:
        return self._track(self.engine.finish())

    def replay(self, entry: JournalEntry, batches: Iterable[Batch]) -> bool:
        """Takes a step again, publishing nothing. Returns whether it came to the same predictions."""
        outputs, same = self.engine.replay(entry, batches)
        for scored in outputs.scored:
            self.tracker.add(scored)
        return same

    def _track(self, outputs: Outputs) -> tuple[Outputs, list[RegretRecord]]:
        records = []
        for scored in outputs.scored:
            self.tracker.add(scored)
            if self._every and len(scored.labels) and self.tracker.history.rounds % self._every == 0:
                records.append(self.tracker.record(scored.counts, patient=True))
        return outputs, records

    def regret(self) -> RegretRecord:
        return self.tracker.record(self.engine.counts())

    def final_regret(self, stop: Callable[[], bool] = never) -> RegretRecord:
        self.tracker.settle(stop)
        return self.regret()

    def offsets(self) -> dict[str, dict[str, tuple[int, int | None]]]:
        positions, spans = self.engine.merge.positions, dict[str, dict[str, tuple[int, int | None]]]()
        for source in {**positions, **self.origin}:
            spans.setdefault(source.topic, {})[str(source.partition)] = (
                self.origin.get(source, 0),
                positions.get(source),
            )
        return spans

    def state(self) -> dict[str, Any]:
        return {
            "settings": storable(self.settings),
            "engine": self.engine.state(),
            "regret": self.tracker.state(),
            "origin": list(self.origin.items()),
        }

    def load(self, state: Mapping[str, Any]) -> None:
        self.engine.load(state["engine"])
        self.tracker.load(state["regret"])
        self.origin = {Input(*source): offset for source, offset in state["origin"]}

    def close(self) -> None:
        self.tracker.close()
