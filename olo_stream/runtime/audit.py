"""Recomputes regret from the topics' history, with no limit on memory and none of the worker's state.

The inputs are joined again by the same rules, and each round is scored on the prediction that is in the predictions
topic. A live join also depends on when records arrived, so a label right at its deadline can fall the other way.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from olo_stream.engine.engine import Engine
from olo_stream.engine.records import Input, Outputs
from olo_stream.errors import UserError
from olo_stream.kernels.clock import NO_TIME
from olo_stream.kernels.rows import Floats
from olo_stream.regret.comparators import EXACT_WITHIN, FINAL_TOLERANCE
from olo_stream.regret.hindsight import Fitter
from olo_stream.regret.history import History, our_loss
from olo_stream.regret.record import RegretRecord
from olo_stream.regret.rounds import PUBLISHED
from olo_stream.settings import Settings

from .inputs import read_ranges
from .ports import Broker
from .shard import subject_of

_LAST_OFFSETS = 64


@dataclass(frozen=True)
class Figures:
    rounds: int
    loss: float
    comparator_loss: float
    regret: float


@dataclass(frozen=True)
class Audit:
    published: RegretRecord
    recomputed: Figures
    unpredicted: int  # Rounds for which the predictions topic holds nothing.

    @property
    def agrees(self) -> bool:
        told, found = self.published, self.recomputed
        slack = EXACT_WITHIN * found.comparator_loss / 10 + 1e-6 * found.loss + 1e-9
        same_rounds = told.rounds == found.rounds and not self.unpredicted
        same_loss = abs(told.loss - found.loss) <= 1e-9 * (1 + found.loss)
        return same_rounds and same_loss and told.regret_low - slack <= found.regret <= told.regret_high + slack


def last_record(broker: Broker, topic: str) -> RegretRecord:
    if broker.topics([topic]):
        source = Input(topic, 0)
        first, stop = (broker.offsets([source], place)[source] for place in ("start", "stable"))
        while stop > first:
            start = max(first, stop - _LAST_OFFSETS)
            if batches := list(read_ranges(broker, {source: (start, stop)})):
                return RegretRecord.model_validate_json(batches[-1].values[-1] or b"")
            stop = start
    raise UserError(f"{topic} holds no regret record: the pipeline has not run yet")


def _held_ranges(broker: Broker, spans: Mapping[Input, tuple[int, int | None]]) -> dict[Input, tuple[int, int]]:
    starts, ends = (broker.offsets(spans, place) for place in ("start", "stable"))
    for source, (first, _) in spans.items():
        if starts[source] > first:
            raise UserError(
                f"{source.topic}[{source.partition}] no longer holds offsets {first} to {starts[source] - 1}, "
                "so the regret cannot be recomputed"
            )
    return {source: (first, ends[source] if stop is None else stop) for source, (first, stop) in spans.items()}


class _Published:
    """The committed predictions, handed out by id in the order in which they were made."""

    def __init__(self, broker: Broker, settings: Settings, record: RegretRecord) -> None:
        topic = settings.topic("predictions")
        firsts = record.offsets.get(topic, {})
        spans = {Input(topic, n): (firsts.get(str(n), (0,))[0], None) for n in range(broker.topics([topic])[topic])}
        self._by_key: defaultdict[bytes | None, deque[float]] = defaultdict(deque)
        self._batches = read_ranges(broker, _held_ranges(broker, spans))

    def take(self, keys: list[bytes]) -> Floats:
        return np.array(list(map(self._next, keys)))

    def _next(self, key: bytes) -> float:
        while key not in self._by_key and (batch := next(self._batches, None)):
            for its_key, value in zip(batch.keys or (), batch.values, strict=True):
                record: dict[str, Any] = msgspec.json.decode(value or b"")
                self._by_key[its_key].append(record.get("probability", record.get("score", record["prediction"])))
        if key not in self._by_key:
            return np.nan
        decision = self._by_key[key].popleft()
        if not self._by_key[key]:
            del self._by_key[key]
        return decision

    def close(self) -> None:
        self._batches.close()


def _join_again(broker: Broker, engine: Engine, ranges: Mapping[Input, tuple[int, int]]) -> Iterator[Outputs]:
    for source in ranges:
        engine.merge.open(source)
    ended = {source for source, (first, stop) in ranges.items() if first >= stop}
    for batch in read_ranges(broker, ranges):
        ended |= {batch.input} if batch.offsets[-1] + 1 >= ranges[batch.input][1] else set()
        yield engine.step([batch], ended, NO_TIME)
    while not engine.merge.is_empty:
        yield engine.step([], ranges, NO_TIME)
    yield engine.finish()


def audit(broker: Broker, settings: Settings) -> Audit:
    record = last_record(broker, settings.topic("regret"))
    spans: dict[Input, tuple[int, int | None]] = {
        Input(topic, int(partition), topic == settings.labels.topic): span
        for topic in (settings.events.topic, settings.labels.topic)
        if topic
        for partition, span in record.offsets.get(topic, {}).items()
    }
    if not spans:
        raise UserError(f"events.topic: {settings.name} has not been reading {settings.events.topic!r}")
    engine = Engine(settings, bool(settings.labels.topic), None, None)
    subject, history, unpredicted = subject_of(settings, engine), History(), 0
    with closing(_Published(broker, settings, record)) as published:
        engine.score_others(published.take)
        for outputs in _join_again(broker, engine, _held_ranges(broker, spans)):
            for scored in outputs.scored:
                if count := min(len(scored.labels), record.rounds - history.rounds):
                    decisions, labels = scored.predictions[PUBLISHED][:count], scored.labels[:count]
                    unpredicted += int(np.isnan(decisions).sum())
                    history.add(
                        scored.rows.cut(0, count), labels, np.nan_to_num(subject.loss.of_predictions(decisions, labels))
                    )
    blocks = history.span(0, history.rounds)
    ours, theirs = (
        our_loss(blocks),
        Fitter(subject.loss, subject.members, FINAL_TOLERANCE).fit(blocks).upper if blocks else 0.0,
    )
    return Audit(record, Figures(history.rounds, ours, theirs, ours - theirs), unpredicted)
