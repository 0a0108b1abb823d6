"""Turns a file into the messages that would have brought it, so that a worker sees what a replay sees."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from olo_stream.features.values import as_name
from olo_stream.kernels.clock import NO_TIME
from olo_stream.kernels.rows import Ints
from olo_stream.runtime.ports import Messages
from olo_stream.settings import Settings

from .delays import Delay, LabelQueue, Labels
from .feed import with_ids
from .source import DataFile
from .table import Table

log = logging.getLogger(__name__)
_SMALLEST_EPOCH_MS = 10**11  # Anything smaller would be read as seconds.


@dataclass(slots=True)
class Timed:
    """Messages for one topic, each with the row that it is, or that it comes just before."""

    topic: str
    keys: list[bytes | None]
    values: list[bytes]
    rows: Ints

    def between(self, start: int, stop: int, first_stamp: int | None) -> Messages:
        part = slice(*self.rows.searchsorted([start, stop]).tolist())
        stamps = None if first_stamp is None else (first_stamp + self.rows[part]).tolist()
        return Messages(self.topic, self.values[part], self.keys[part], None, stamps)


def _encode(record: dict[str, Any]) -> bytes:
    """JSON has no infinity, and null would turn a bad value into a missing one."""
    return msgspec.json.encode({name: str(v) if v in (np.inf, -np.inf) else v for name, v in record.items()})


class Publisher:
    def __init__(self, settings: Settings, data: DataFile, delay: Delay) -> None:
        self._settings, self._data, self._delay = settings, data, delay
        self._queue = LabelQueue(settings, delay)

    def chunks(self) -> Iterator[tuple[int, int, list[Timed]]]:
        """Runs of rows, from and to, with their messages."""
        rows = 0
        for table in with_ids(self._data.tables(), self._settings.events.id):
            labels = [self._labels(self._queue.take_from(table), rows)] if self._settings.labels.topic else []
            yield rows, rows + len(table.lines) + 1, [*labels, self._events(table, rows)]
            rows += len(table.lines)
        if self._settings.labels.topic:
            self._queue.times = self._queue.times[-1:] + 1
            last = self._labels(self._queue.rest(), rows)
            last.rows[:] = rows
            yield rows, rows + 1, [last]

    def _events(self, table: Table, first: int) -> Timed:
        fields, events = table.fields, self._settings.events
        values = list(map(_encode, fields.records()))
        for row, fault in fields.faults.items():  # The worker refuses these too, and keeps them as dead letters.
            log.warning("%s, line %d: %s; it is sent as it stands", self._data.path, table.lines[row], fault)
            values[row] = table.originals[row]
        keys: list[bytes | None] = [as_name(each).encode() for each in fields.columns[events.id]]
        return Timed(str(events.topic), keys, values, np.arange(first, first + len(keys)))

    def _labels(self, labels: Labels, first: int) -> Timed:
        events, clock = self._settings.events, self._queue.times
        for row in np.flatnonzero(labels.faults).tolist():
            log.warning("%s, line %d: %s; it is not sent", self._data.path, labels.lines[row], labels.faults[row])
        labels = labels.take(~labels.faults.astype(bool))
        records = [
            {events.id: each, self._settings.labels.field: y} for each, y in zip(labels.ids, labels.values, strict=True)
        ]
        if self._delay.rows is None:
            rows, times = first + clock.searchsorted(labels.due), labels.due
        else:
            rows, times = labels.due.copy(), np.append(clock, clock[-1:] + 1).take(labels.due - first, mode="clip")
        if events.time:
            for record, time in zip(records, times.tolist(), strict=True):
                record[events.time] = (
                    None if time <= NO_TIME // 2 else time if abs(time) >= _SMALLEST_EPOCH_MS else time / 1000
                )
        keys: list[bytes | None] = [as_name(each).encode() for each in labels.ids]
        return Timed(str(self._settings.labels.topic), keys, list(map(_encode, records)), rows)
