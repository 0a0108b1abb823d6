"""Writes a shard's transactions. Outputs and state go out together, or not at all."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from olo_stream.engine.records import Input, Outputs
from olo_stream.errors import BrokerError
from olo_stream.regret.record import RegretRecord

from .ports import Messages, Writer
from .routing import ShardBroker
from .shard import Shard
from .statelog import StateWriter

log = logging.getLogger(__name__)
SNAPSHOT_PART_BYTES = 16 << 20
OVERLAP_FROM = 500  # Predictions. A commit this large goes on while the next step is taken.


class Committer:
    def __init__(self, broker: ShardBroker, writer: Writer, shard: Shard, state: StateWriter) -> None:
        self._broker, self._writer, self._shard, self.state = broker, writer, shard, state
        self._source = Input(shard.settings.topic("state"), shard.number)
        predictions = shard.settings.topic("predictions")
        self._only_partition = 0 if broker.topics([predictions]).get(predictions) == 1 else None  # Spares hashing keys.
        self._pool = ThreadPoolExecutor(1, "olo-commit")
        self._captured_positions: dict[Input, int] = {}
        self._in_flight: Future[None] | None = None
        self.captured_step, self.captured_at, self.capture_s = state.step, time.monotonic(), 0.0

    def commit(
        self,
        outputs: Outputs | None = None,
        regret: Sequence[RegretRecord] = (),
        then: Callable[[], None] | None = None,
    ) -> None:
        """Calls `then` once this and all before it are committed. A failure may be raised by the next call."""
        topic, outputs = self._shard.settings.topic, outputs or Outputs()
        state = self.state.journal(outputs.journal) if outputs.journal else []
        state += self.state.more(SNAPSHOT_PART_BYTES)
        deletable, stored_to = self.state.deletable(), self._captured_positions
        records = [record.model_dump_json().encode() for record in regret]
        messages = [
            Messages(topic("predictions"), outputs.predictions, outputs.prediction_keys, self._only_partition),
            Messages(topic("dead"), [letter.to_json() for letter in outputs.dead], [None] * len(outputs.dead), 0),
            Messages(topic("regret"), records, [b"%d" % self._shard.number] * len(records), 0),
            Messages(topic("requests"), outputs.requests, outputs.request_keys, 0),
            Messages(self._source.topic, [value for _, value in state], [key for key, _ in state], self._shard.number),
        ]
        messages = [each for each in messages if each.values]

        def finish() -> None:
            if messages:
                self._writer.commit()
            if deletable is not None:
                try:
                    self._broker.delete_before(self._source, deletable)
                    self._broker.release(stored_to)
                except BrokerError as error:
                    log.warning("%s; it is tried again after the next snapshot", error)
            if then:
                then()

        if self._in_flight and (messages or then or self._in_flight.done()):
            self._in_flight.result()
            self._in_flight = None
        if messages:
            self._writer.send(messages)
        if len(outputs.predictions) >= OVERLAP_FROM:
            self._in_flight = self._pool.submit(finish)
        else:
            finish()

    def begin_snapshot(self) -> None:
        started, shard = time.monotonic(), self._shard
        end = self._broker.offsets([self._source], "end")[self._source]
        self.state.begin(shard.state(), shard.tracker.epoch, shard.engine.merge.positions, end)
        self.captured_step, self.captured_at = self.state.step, time.monotonic()
        self._captured_positions = shard.engine.merge.positions
        self.capture_s = self.captured_at - started

    def snapshot(self) -> None:
        """Stores the state as it is now, before anything else happens."""
        while self.state.is_writing:
            self.commit()
        self.begin_snapshot()
        while self.state.is_writing:
            self.commit()

    def close(self) -> None:
        self._pool.shutdown()
