"""The ports in memory, for the simulation. It proves the runtime's logic; only the real broker proves the clients."""

import zlib
from collections import defaultdict

import numpy as np

from olo_stream.engine.records import Batch
from olo_stream.errors import BrokerError


class Crash(BaseException):
    """The process is gone."""


class Clock:
    def __init__(self):
        self.seconds = 1e6

    def monotonic(self):
        return self.seconds

    thread_time = monotonic

    def time_ns(self):
        return int((1.8e9 + self.seconds) * 1e9)


class FakeKafka:
    """`faults(call number)` gives an exception to raise at that point, or None. A write has two points."""

    def __init__(self, rng, clock):
        self.rng, self.clock = rng, clock
        self.logs, self.starts, self.partitions = defaultdict(list), defaultdict(int), {}
        self.calls, self.faults, self.epoch, self.points = 0, lambda call: None, 0, []

    def point(self, name):
        self.calls += 1
        self.points.append(name)
        if fault := self.faults(self.calls):
            raise fault

    def append(self, topic, partition, key, value, stamp=0):
        self.logs[topic, partition].append((key, value, stamp))

    def values(self, topic):
        return [
            entry[1] for partition in range(self.partitions[topic]) for entry in self.logs[topic, partition] if entry
        ]

    def topics(self, names=None):
        return {name: count for name, count in self.partitions.items() if names is None or name in names}

    def create(self, topic, partitions, config):
        self.partitions.setdefault(topic, partitions)

    def enforce(self, topic, config):
        pass

    def offsets(self, sources, place):
        self.point("offsets")
        return {each: self.starts[each[:2]] if place == "start" else len(self.logs[each[:2]]) for each in sources}

    def delete_before(self, source, offset):
        self.point("before deleting")
        self.starts[source[:2]] = max(offset, self.starts[source[:2]])
        self.point("after deleting")

    def reader(self):
        return Reader(self)

    def writer(self, transactional_id):
        self.point("before fencing")
        self.epoch += 1
        self.point("after fencing")
        return Writer(self)

    def join(self, group, topic):
        return self

    def owned(self):
        return {0}

    def report(self, positions):
        pass

    def close(self):
        pass


class Reader:
    def __init__(self, kafka):
        self.kafka, self.at, self.paused = kafka, {}, ()

    def seek(self, source, offset):
        self.at[source] = offset

    def poll(self, timeout_s):
        kafka, batches = self.kafka, []
        kafka.point("poll")
        for source, first in self.at.items():
            if source not in self.paused and source not in self.lost() and kafka.rng.random() < 0.7:
                part = kafka.logs[source[:2]][first : first + kafka.rng.randint(1, 30)]
                self.at[source] += len(part)
                if records := [(first + i, *entry) for i, entry in enumerate(part) if entry]:
                    offsets, keys, values, stamps = zip(*records, strict=True)
                    batches.append(Batch(source, np.array(offsets), np.array(stamps), values, keys))
        kafka.clock.seconds += 0.2
        return batches

    def progress(self):
        return {source: (at, len(self.kafka.logs[source[:2]])) for source, at in self.at.items()}

    def lost(self):
        return {source for source, at in self.at.items() if at < self.kafka.starts[source[:2]]}

    def pause(self, sources):
        self.paused = set(sources)

    def close(self):
        pass


class Writer:
    def __init__(self, kafka):
        self.kafka, self.epoch, self.open = kafka, kafka.epoch, []

    def send(self, messages):
        self.kafka.point("before sending")
        for topic, values, keys, partition, _ in messages:
            for key, value in zip(keys, values, strict=True):
                place = zlib.crc32(key) % self.kafka.partitions[topic] if partition is None else partition
                self.open.append((topic, place, key, value))

    def commit(self):
        self.kafka.point("before committing")
        if self.epoch != self.kafka.epoch:
            raise BrokerError("fenced")
        for record in self.open:
            self.kafka.append(*record)
        self._mark(dict.fromkeys(record[:2] for record in self.open))
        self.kafka.point("after committing")

    def _mark(self, places):
        """Markers and aborted records take offsets, and no reader sees them."""
        for place in places:
            self.kafka.logs[place].append(None)
        self.open = []

    def close(self):
        self._mark([record[:2] for record in self.open])
