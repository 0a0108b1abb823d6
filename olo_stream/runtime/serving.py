"""The owner of a shard at work: poll, step, commit. Outputs and state go out in one transaction, or not at all."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Sequence
from threading import Event

from olo_stream.engine.records import Input, Outputs
from olo_stream.errors import BrokerError
from olo_stream.regret.record import RegretRecord
from olo_stream.settings.units import duration_ms

from .inputs import Inputs
from .ports import Broker, Member, Messages, Writer
from .shard import Shard
from .statelog import StateWriter

log = logging.getLogger(__name__)
DEFAULT_BEAT = "1s"
POLL_S = 0.1
REPORT_S = 1.0
SNAPSHOT_PART_BYTES = 16 << 20
FINAL_SOLVE_S = 20.0  # An orchestrator kills a worker that takes much longer to stop.

# A snapshot is due once replaying the journal would take a while, or once the journal is old; later, if it is dear.
REPLAY_S, REPLAY_TO_SNAPSHOT_COST = 1.0, 10
BUSY_AGE_S, IDLE_AGE_S, MAX_AGE_S, BYTES_PER_S = 15.0, 1.0, 300.0, 1e6


class Committer:
    """Writes a shard's transactions, and keeps its state topic short."""

    def __init__(self, broker: Broker, writer: Writer, shard: Shard, state: StateWriter) -> None:
        self._broker, self._writer, self._shard, self.state = broker, writer, shard, state
        self._source = Input(shard.settings.topic("state"), 0)
        self.captured_step, self.captured_at, self.capture_s = state.step, time.monotonic(), 0.0

    def commit(self, outputs: Outputs | None = None, regret: Sequence[RegretRecord] = ()) -> None:
        topic, outputs = self._shard.settings.topic, outputs or Outputs()
        state = [self.state.journal(outputs.journal)] if outputs.journal else []
        state += self.state.more(SNAPSHOT_PART_BYTES)
        messages = [
            Messages(topic("predictions"), outputs.predictions, outputs.prediction_keys),
            Messages(topic("dead"), [letter.to_json() for letter in outputs.dead], [None] * len(outputs.dead), 0),
            Messages(
                topic("regret"), [record.model_dump_json().encode() for record in regret], [b"0"] * len(regret), 0
            ),
            Messages(self._source.topic, [value for _, value in state], [key for key, _ in state], 0),
        ]
        if messages := [each for each in messages if each.values]:
            self._writer.commit(messages)
        if offset := self.state.deletable():
            self._broker.delete_before(self._source, offset)

    def begin_snapshot(self) -> None:
        started, shard = time.monotonic(), self._shard
        end = self._broker.offsets([self._source], "end")[self._source]
        self.state.begin(shard.state(), shard.tracker.epoch, shard.engine.merge.positions, end)
        self.captured_step, self.captured_at = self.state.step, time.monotonic()
        self.capture_s = self.captured_at - started

    def snapshot(self) -> None:
        """Stores the state as it is now, before anything else happens."""
        while self.state.is_writing:
            self.commit()
        self.begin_snapshot()
        while self.state.is_writing:
            self.commit()


class Serving:
    def __init__(
        self,
        shard: Shard,
        inputs: Inputs,
        committer: Committer,
        member: Member,
        observe: Callable[[RegretRecord], None],
    ) -> None:
        self._shard, self._inputs, self._committer, self._member, self._observe = (
            shard,
            inputs,
            committer,
            member,
            observe,
        )
        every = shard.settings.regret.every or DEFAULT_BEAT
        self._beat_s = None if isinstance(every, int) else duration_ms(every) / 1000
        self._tick_s = min(max(shard.settings.labels.wait_ms / 4000, 0.02), 1.0)
        self._beaten = self._reported = self._worked = self._ticked = self._active = time.monotonic()
        self._replay_s = 0.0

    def run(self, stop: Event, until_idle_s: float | None, alive: Callable[[], None]) -> None:
        while not stop.is_set():
            self.turn()
            alive()
            if until_idle_s is not None and time.monotonic() - self._active >= until_idle_s and self._is_quiet():
                if self._inputs.confirm_idle():
                    break
                self._active = time.monotonic()
        self._committer.snapshot()
        self._member.report(self._shard.engine.merge.positions)
        deadline = time.monotonic() + FINAL_SOLVE_S
        hurry = stop.is_set()
        self._publish(None, [self._shard.final_regret(self._inputs.lag, lambda: hurry and time.monotonic() > deadline)])
        self._committer.snapshot()

    def _is_quiet(self) -> bool:
        return self._inputs.all_caught_up and self._shard.engine.merge.is_empty

    def turn(self) -> None:
        if not self._member.owns():
            raise BrokerError("the group has taken the shard away")
        if self._inputs.found_gap:  # The journal cannot be replayed across a gap.
            self._committer.snapshot()
            self._inputs.found_gap = False
        began, wait_s = time.thread_time(), min(POLL_S, self._tick_s, self._beat_s or POLL_S)
        batches = self._inputs.poll(0.0 if self._committer.state.is_writing else wait_s)
        now, idle_ms = time.monotonic(), 0
        if batches or not self._is_quiet():
            self._active = self._ticked = now
        elif now - self._ticked >= self._tick_s:
            idle_ms = round(1000 * (now - self._ticked)) if self._inputs.confirm_idle() else 0
            self._ticked = now
        outputs, regret = self._shard.step(batches, self._inputs.caught_up, time.time_ns() // 1_000_000, idle_ms)
        if outputs.journal:
            self._replay_s += time.thread_time() - began
        if self._beat_s and now - self._beaten >= self._beat_s:
            self._beaten = max(self._beaten + self._beat_s, now - self._beat_s / 2)
            regret.append(self._shard.regret(self._inputs.lag))
        self._publish(outputs, regret)
        self._housekeep(time.monotonic())

    def _publish(self, outputs: Outputs | None, regret: Sequence[RegretRecord]) -> None:
        for record in regret:
            record.lag = self._inputs.lag
        self._committer.commit(outputs, regret)
        for record in regret:
            self._observe(record)

    def _housekeep(self, now: float) -> None:
        if now - self._worked >= POLL_S:
            self._shard.tracker.work(now - self._worked)
            self._worked = now
        if now - self._reported >= REPORT_S:
            self._member.report(self._shard.engine.merge.positions)
            self._reported = now
        if self._snapshot_is_due(now):
            self._committer.begin_snapshot()
            self._replay_s = 0.0

    def _snapshot_is_due(self, now: float) -> bool:
        committer = self._committer
        if committer.state.is_writing or committer.state.step == committer.captured_step:
            return False
        if self._replay_s >= max(REPLAY_S, REPLAY_TO_SNAPSHOT_COST * committer.capture_s):
            return True
        fresh_input = self._active > committer.captured_at
        age_s = MAX_AGE_S if not fresh_input else IDLE_AGE_S if now - self._active >= IDLE_AGE_S else BUSY_AGE_S
        age_s = max(age_s, REPLAY_TO_SNAPSHOT_COST * committer.capture_s)
        if now - self._active < IDLE_AGE_S:
            age_s = max(age_s, committer.state.last_snapshot_bytes / BYTES_PER_S)
        return now - committer.captured_at >= min(age_s, MAX_AGE_S)
