"""The input topics as the worker reads them: where to start, what is caught up, and what was deleted unread."""

from __future__ import annotations

import logging
import time
from collections.abc import Collection, Generator, Mapping
from contextlib import closing

from olo_stream.engine.engine import Engine
from olo_stream.engine.records import Batch, Input
from olo_stream.errors import BadRecord, BrokerError, UserError
from olo_stream.features.times import time_ms
from olo_stream.settings import Settings
from olo_stream.settings.load import suggestion

from .ports import Broker, Place, Reader

log = logging.getLogger(__name__)
STALL_S = 0.02
PATIENCE_S = 30.0
DISCOVERY_S = 10.0
BACKLOG_RECORDS = 1000


def input_topics(settings: Settings) -> dict[str, str]:
    """By the setting that names them."""
    if not settings.events.topic:
        raise UserError("events.topic: must be set")
    return {"events.topic": settings.events.topic} | (
        {"labels.topic": settings.labels.topic} if settings.labels.topic else {}
    )


def find_inputs(broker: Broker, settings: Settings) -> list[Input]:
    topics = input_topics(settings)
    found = broker.topics(list(topics.values()))
    for key, topic in topics.items():
        if topic not in found:
            hint = suggestion(topic, broker.topics()) or "; create it, or feed it with `olo publish`"
            raise UserError(f"{key}: the broker has no topic {topic!r}{hint}")
    return [Input(topic, n, key == "labels.topic") for key, topic in topics.items() for n in range(found[topic])]


def starting_place(start: str, key: str) -> Place:
    if start in ("earliest", "latest"):
        return "start" if start == "earliest" else "stable"
    try:
        return max(time_ms(start), 0)
    except BadRecord as fault:
        raise UserError(f'{key}: {fault}; give "earliest", "latest" or a time such as 2027-01-31T09:00Z') from None


def offsets_at(broker: Broker, sources: Collection[Input], place: Place) -> dict[Input, int]:
    ends = broker.offsets(sources, "stable")
    return {source: ends[source] if offset < 0 else offset for source, offset in broker.offsets(sources, place).items()}


def read_ranges(broker: Broker, ranges: Mapping[Input, tuple[int, int]]) -> Generator[Batch, None, None]:
    """The committed records between these offsets."""
    stops = {source: stop for source, (start, stop) in ranges.items() if start < stop}
    with closing(broker.reader()) as reader:
        for source in stops:
            reader.seek(source, ranges[source][0])
        heard = time.monotonic()
        while len(done := [s for s, (at, _) in reader.progress().items() if at >= stops[s]]) < len(stops):
            reader.pause(done)
            for batch in reader.poll(STALL_S):
                if count := int(batch.offsets.searchsorted(stops[batch.input])):
                    yield batch.cut(0, count)
                heard = time.monotonic()
            if reader.lost() or time.monotonic() - heard > PATIENCE_S:
                raise BrokerError(f"reading {', '.join({source.topic for source in stops})} has stalled")


class Inputs:
    def __init__(self, broker: Broker, reader: Reader, settings: Settings, engine: Engine) -> None:
        self._broker, self._reader, self._settings, self._engine = broker, reader, settings, engine
        self._sources: list[Input] = []
        self._paused: set[Input] = set()
        self._settled: set[Input] = set()  # Known to be at the end of what has been committed upstream.
        self._heard: dict[Input, float] = {}
        self._discovered = 0.0
        self.caught_up: set[Input] = set()
        self.lag = 0
        self.found_gap = False
        self._discover()

    def _discover(self) -> None:
        self._discovered = time.monotonic()
        if new := [source for source in find_inputs(self._broker, self._settings) if source not in self._sources]:
            self._sources += new
            self._place(new, self._engine.merge.positions)

    def _place(self, sources: Collection[Input], wanted: dict[Input, int]) -> None:
        starts, ends = (self._broker.offsets(sources, place) for place in ("start", "end"))
        for source in sources:
            offset = wanted.get(source, starts[source])
            if not starts[source] <= offset <= ends[source]:
                cause = f"offsets {offset} to {starts[source] - 1} were deleted before they were read"
                if offset > ends[source]:
                    cause = f"it now ends before offset {offset}, so it was truncated or created anew"
                log.error("input gap in %s[%d]: %s; going on from %d", *source[:2], cause, starts[source])
                self._engine.note_gap(source)
                offset, self.found_gap = starts[source], True
            self._engine.merge.open(source, offset)
            self._reader.seek(source, offset)
            self._heard[source] = 0.0

    def poll(self, timeout_s: float) -> list[Batch]:
        merge = self._engine.merge
        paused = {
            source for source in self._sources if merge.fullness(source) >= (0.5 if source in self._paused else 1)
        }
        if paused != self._paused:
            self._reader.pause(paused)
            self._paused = paused
        if not merge.is_empty:
            timeout_s = 0.0 if merge.has_more else min(timeout_s, STALL_S / 2)
        batches, now = self._reader.poll(timeout_s), time.monotonic()
        progress = self._reader.progress()
        if lost := self._reader.lost():
            self._place(lost, {source: progress[source][0] for source in lost})
        for batch in batches:
            self._heard[batch.input] = now
            self._settled.discard(batch.input)
        if sum(len(batch.offsets) for batch in batches) >= BACKLOG_RECORDS:
            self._settled.clear()  # A backlog has appeared, perhaps on the other inputs too.

        # An open transaction upstream puts the end beyond reach. Only the broker can tell that from lagging.
        behind = {source for source, (at, end) in progress.items() if end is None or at < end} - self._settled
        if stalled := [source for source in behind - paused if now - self._heard[source] > STALL_S]:
            self._settled |= self._at_stable_end(stalled, progress)
            self._heard |= dict.fromkeys(stalled, now)
        self.caught_up = (set(progress) - behind | self._settled) - lost
        self.lag = sum(max((end or 0) - at, 0) + merge.queued(source) for source, (at, end) in progress.items())
        if not batches and merge.is_empty:
            for source in progress.keys() - lost:  # Past transaction markers, which are no records but take offsets.
                merge.open(source, progress[source][0])
        if now - self._discovered > DISCOVERY_S:
            self._discover()
        return batches

    def _at_stable_end(self, sources: Collection[Input], progress: dict[Input, tuple[int, int | None]]) -> set[Input]:
        return {source for source, end in self._broker.offsets(sources, "stable").items() if progress[source][0] >= end}

    @property
    def all_caught_up(self) -> bool:
        return len(self.caught_up) == len(self._sources)

    def confirm_idle(self) -> bool:
        """Asks the broker. A reader that is cut off from a partition also hears nothing from it."""
        return len(self._at_stable_end(self._sources, self._reader.progress())) == len(self._sources)
