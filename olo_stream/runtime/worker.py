"""A worker's life: stand by until the group gives it the shard, fence the last owner, recover, serve.

After any broker error it drops its clients and its memory and starts over, from joining the group. So a worker that
has been replaced finds that out before it can fence its successor.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from threading import Event

from olo_stream.engine.models import is_foreign
from olo_stream.engine.records import Input
from olo_stream.errors import BrokerError, UserError
from olo_stream.regret.record import RegretRecord
from olo_stream.settings import Settings

from .commit import Committer
from .inputs import Inputs, find_inputs, offsets_at, starting_place
from .ports import Broker, Member, Writer
from .recovery import StateTail, begin, recover
from .secret import model_secret
from .serving import Serving
from .shard import Shard
from .statelog import SEGMENT_CONFIG, TOPIC_CONFIG, StateReader, StateWriter
from .warmup import warm_up

log = logging.getLogger(__name__)
STANDBY_NOTICE_S = 2.0
RESET_PATIENCE_S = 10.0  # Longer than the group takes to notice a worker that was killed.
MIN_RETRY_S, MAX_RETRY_S = 0.1, 3.0


@dataclass
class Status:
    """What a worker is doing, for other threads to read."""

    phase: str = "starting"  # Then "standby", "recovering", "serving" or "reconnecting".
    heartbeat: float = field(default_factory=time.monotonic)
    record: RegretRecord | None = None

    def beat(self, phase: str | None = None) -> None:
        self.phase, self.heartbeat = phase or self.phase, time.monotonic()


class Worker:
    def __init__(self, settings: Settings, connect: Callable[[], Broker]) -> None:
        self._settings, self._connect = settings, connect
        self._state = Input(settings.topic("state"), 0)
        self._secret = model_secret(settings) if any(map(is_foreign, settings.models.values())) else None
        self.stop, self.status = Event(), Status()
        self.observe: Callable[[RegretRecord], None] = lambda record: None
        starting_place(settings.kafka.start, "kafka.start")
        with closing(self._make(settings)) as trial:
            trial.state()  # A model that cannot be saved is refused now, and not at the first snapshot.

    def _make(self, settings: Settings) -> Shard:
        every = settings.regret.every if isinstance(settings.regret.every, int) else None
        return Shard(settings, bool(settings.labels.topic), every, background=True, secret=self._secret)

    def _prepare(self, broker: Broker) -> None:
        settings, topic = self._settings, self._settings.topic
        event_partitions = sum(not source.holds_labels for source in find_inputs(broker, settings))
        wanted = {topic("predictions"): event_partitions, topic("regret"): 1, topic("dead"): 1, topic("state"): 1}
        existing = broker.topics(list(wanted))
        for name in wanted.keys() - existing.keys():
            broker.create(name, wanted[name], TOPIC_CONFIG | SEGMENT_CONFIG if name == topic("state") else {})
        if topic("state") in existing:
            broker.enforce(topic("state"), TOPIC_CONFIG)

    @contextmanager
    def _ownership(
        self, broker: Broker, give_up: Callable[[float], bool]
    ) -> Iterator[tuple[Member, Writer, StateReader] | None]:
        with ExitStack() as stack:
            member = stack.enter_context(closing(broker.join(self._settings.name, self._state.topic)))
            with closing(StateTail(broker, self._state)) as tail:
                warm_up(self._settings)
                since = time.monotonic()
                while not member.owns():
                    if give_up(waited := time.monotonic() - since):
                        yield None
                        return
                    if waited > STANDBY_NOTICE_S and self.status.phase != "standby":
                        log.info("standing by: another worker holds %s, or did so seconds ago", self._settings.name)
                    self.status.beat("standby" if waited > STANDBY_NOTICE_S else None)
                    tail.poll()
                self.status.beat("recovering")
                writer = stack.enter_context(closing(broker.writer(f"{self._settings.name}.shard-0")))
                stored = tail.read_to_end()
            yield member, writer, stored

    def run(self, until_idle_s: float | None = None) -> None:
        """Returns after a clean stop. Raises `BrokerError` only if it is told to stop while it cannot commit."""
        with closing(self._connect()) as broker:
            self._prepare(broker)
        retry_s = MIN_RETRY_S
        while not self.stop.is_set():
            try:
                with closing(self._connect()) as broker:
                    return self._hold(broker, until_idle_s)
            except BrokerError as error:
                if self.stop.is_set():
                    raise
                retry_s = MIN_RETRY_S if self.status.phase == "serving" else min(2 * retry_s, MAX_RETRY_S)
                log.warning("%s; starting over from the last commit", error)
                self.status.beat("reconnecting")
            self.stop.wait(retry_s)
        return None

    def _hold(self, broker: Broker, until_idle_s: float | None) -> None:
        with self._ownership(broker, lambda _: self.stop.is_set()) as owned, ExitStack() as stack:
            if not owned:
                return
            member, writer, stored = owned
            shard, step, must_snapshot = recover(broker, stored, self._settings, self._make)
            stack.enter_context(closing(shard))
            committer = stack.enter_context(closing(Committer(broker, writer, shard, StateWriter(step, stored.places))))
            inputs = Inputs(broker, stack.enter_context(closing(broker.reader())), self._settings, shard.engine)
            if must_snapshot:
                committer.snapshot()
            elif stored.steps:
                committer.begin_snapshot()
            log.info("serving %s from round %d", self._settings.name, shard.tracker.history.rounds)
            self.status.beat("serving")
            Serving(shard, inputs, committer, member, self._observed).run(self.stop, until_idle_s, self.status.beat)

    def _observed(self, record: RegretRecord) -> None:
        self.status.record = record
        self.observe(record)

    def reset(self, start: str | None) -> int:
        """Stores an empty model and regret, and returns the new epoch. Input goes on where it was, or from `start`."""
        place = None if start is None else starting_place(start, "--from")
        with closing(self._connect()) as broker:
            self._prepare(broker)
            with self._ownership(broker, lambda waited: waited > RESET_PATIENCE_S) as owned:
                if not owned:
                    raise UserError(f"A worker is running {self._settings.name}. Stop it, and any standby, first")
                _, writer, stored = owned
                sources = find_inputs(broker, self._settings)
                with closing(self._make(self._settings)) as shard:
                    begin(broker, shard, stored.positions() if place is None else offsets_at(broker, sources, place))
                    shard.tracker.epoch = stored.manifest.epoch + 1 if stored.manifest else 1
                    committer = Committer(broker, writer, shard, StateWriter(0, {}))
                    committer.snapshot()
                    committer.commit(None, [shard.regret().model_copy(update={"offsets": shard.offsets()})])
                    return shard.tracker.epoch
