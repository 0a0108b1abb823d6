"""Merges the inputs by time, so that catching up on a backlog behaves as live running did.

An input that lags holds the merge; one that is caught up does not. On a tie labels go first, then by partition and
offset. A label that thereby precedes its own event is early, and the join applies it straight after that event.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from olo_stream.kernels.clock import LOOKAHEAD, NO_TIME, believe
from olo_stream.kernels.rows import Ints

from .parse import Parsed
from .records import Input, Range

MAX_STEP_RECORDS = 49_152  # A step's journal entry must fit in one Kafka record.
MAX_QUEUED_BYTES = 400 << 20  # Shared out among the inputs.
_NONE = np.empty(0, np.int64)


class Piece(NamedTuple):
    parsed: Parsed
    start: int
    stop: int


@dataclass(slots=True)
class Merged:
    """Records to process. `order` indexes the pieces laid end to end, and `times` is in that order."""

    pieces: list[Piece]
    order: Ints
    times: Ints
    ranges: list[Range]


class _Queue:
    def __init__(self, source: Input) -> None:
        self.input = source
        self.pieces: deque[Piece] = deque()
        self.times = self.ranks = _NONE
        self.position: int | None = None  # The offset after the last record taken.
        self.last = self.previous = self.last_rank = NO_TIME

    def add(self, parsed: Parsed) -> None:
        self.pieces.append(Piece(parsed, 0, len(parsed)))
        self.times = np.concatenate([self.times, parsed.times])
        if parsed.batch.ranks is not None:
            self.ranks = np.concatenate([self.ranks, parsed.batch.ranks])

    def sort_keys(self, believed: Ints) -> Ints:
        return self.ranks[: len(believed)] if len(self.ranks) else believed

    def pop(self, believed: Ints) -> tuple[list[Piece], Range]:
        count, pieces = len(believed), []
        while count:
            parsed, start, stop = self.pieces.popleft()
            if stop - start > count:
                self.pieces.appendleft(Piece(parsed, start + count, stop))
                stop = start + count
            pieces.append(Piece(parsed, start, stop))
            count -= stop - start
        offsets = np.concatenate([parsed.batch.offsets[start:stop] for parsed, start, stop in pieces])
        written, self.last, self.last_rank = self.times[: len(believed)], believed[-1], self.sort_keys(believed)[-1]
        if len(timed := written[written != NO_TIME]):
            self.previous = timed[-1]
        self.times, self.ranks = self.times[len(believed) :], self.ranks[len(believed) :]
        self.position = int(offsets[-1]) + 1
        return pieces, Range(self.input, int(offsets[0]), self.position, offsets[written > believed].tolist())


class Merge:
    def __init__(self, tolerance_ms: int) -> None:
        """A time that leaps ahead by more than `tolerance_ms` is believed only if the next records bear it out."""
        self._tolerance_ms = tolerance_ms
        self._queues: dict[Input, _Queue] = {}
        self.has_more = False  # Whether the last step left records behind only because it was full.

    def open(self, source: Input, position: int | None = None) -> None:
        """Makes an input known, and moves its position if nothing of it is queued."""
        if source not in self._queues:
            queues = {**self._queues, source: _Queue(source)}
            self._queues = dict(sorted(queues.items(), key=lambda item: (not item[0].holds_labels, item[0])))
        if position is not None and not self._queues[source].pieces:
            self._queues[source].position = position

    @property
    def positions(self) -> dict[Input, int]:
        return {source: queue.position for source, queue in self._queues.items() if queue.position is not None}

    @property
    def is_empty(self) -> bool:
        return not any(queue.pieces for queue in self._queues.values())

    def add(self, parsed: Parsed) -> None:
        self.open(parsed.batch.input)
        self._queues[parsed.batch.input].add(parsed)

    def queued(self, source: Input) -> int:
        return len(self._queues[source].times)

    def fullness(self, source: Input) -> float:
        """The share of its room that an input's queue takes up. From 1, no more of it should be read."""
        queue = self._queues[source]
        if len(queue.times) <= 2 * LOOKAHEAD:
            return 0.0
        return sum(piece.parsed.nbytes for piece in queue.pieces) * max(len(self._queues), 2) / MAX_QUEUED_BYTES

    def take(self, caught_up: Container[Input], now: int) -> Merged:
        """Takes every record that no record still to come could precede."""
        busy = sum(1 for queue in self._queues.values() if queue.pieces)
        share = max(1, MAX_STEP_RECORDS // max(busy, 1))
        believed: dict[Input, Ints] = {}
        horizon: tuple[int, int] | None = None
        self.has_more = False
        for rank, (source, queue) in enumerate(self._queues.items()):
            keys = _NONE
            if queue.pieces:
                out = np.empty(min(len(queue.times), share), np.int64)
                complete = source in caught_up
                count = believe(queue.times, queue.last, queue.previous, self._tolerance_ms, now, complete, out)
                believed[source] = out[:count]
                keys = queue.sort_keys(out[:count])
            if source not in caught_up or len(keys) < len(queue.times):
                reach = (int(keys[-1] if len(keys) else queue.last_rank), rank)
                if horizon is None or reach < horizon:
                    horizon, self.has_more = reach, len(keys) == share < len(queue.times)
        for rank, (source, queue) in enumerate(self._queues.items()):
            if horizon and source in believed:
                keys = queue.sort_keys(believed[source])
                count = int(keys.searchsorted(horizon[0], "right" if rank <= horizon[1] else "left"))
                believed[source] = believed[source][:count]
        return self._pop(believed)

    def retake(self, ranges: Iterable[Range]) -> Merged:
        """Takes all that is queued, believing just the times that were believed when these ranges were first taken."""
        believed = {}
        for taken in ranges:
            self.open(taken.input, taken.stop)
            if (queue := self._queues[taken.input]).pieces:
                offsets = np.concatenate([piece.parsed.batch.offsets for piece in queue.pieces])
                times = np.where(np.isin(offsets, taken.doubted), NO_TIME, queue.times)
                believed[taken.input] = np.maximum.accumulate(np.maximum(times, queue.last))
        return self._pop(believed)

    def _pop(self, believed: Mapping[Input, Ints]) -> Merged:
        pieces, ranges, keys, times = [], [], [_NONE], [_NONE]
        for source, queue in self._queues.items():
            if len(own := believed.get(source, _NONE)):
                keys.append(queue.sort_keys(own))
                times.append(own)
                popped, taken = queue.pop(own)
                pieces += popped
                ranges.append(taken)
        order = np.concatenate(keys).argsort(kind="stable")
        return Merged(pieces, order, np.concatenate(times)[order], ranges)

    def state(self) -> list[list[Any]]:
        """Queued records are not state: they are read again."""
        return [[*q.input, q.position, int(q.last), int(q.previous)] for q in self._queues.values()]

    def load(self, state: Iterable[list[Any]]) -> None:
        for topic, partition, holds_labels, position, last, previous in state:
            self.open(source := Input(topic, partition, holds_labels), position)
            queue = self._queues[source]
            queue.last, queue.last_rank, queue.previous = last, last, previous
