"""All that the worker needs of a broker. Every call raises `BrokerError` when it fails or takes too long."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from olo_stream.engine.records import Batch, Input

# The first offset still held; the end; the end as a read_committed reader sees it; or the first at or after a time.
Place = Literal["start", "end", "stable"] | int


class Messages(NamedTuple):
    topic: str
    values: Sequence[bytes]
    keys: Sequence[bytes | None]
    partition: int | None = None  # None: by the key's murmur2 hash.
    stamps: Sequence[int] | None = None


class Reader(Protocol):
    """Reads committed records from offsets that it is given. It is in no group."""

    def seek(self, source: Input, offset: int) -> None: ...

    def poll(self, timeout_s: float) -> list[Batch]:
        """Returns as soon as there is anything."""

    def progress(self) -> dict[Input, tuple[int, int | None]]:
        """For each input, the next offset to read, and its end when it was last fetched."""

    def lost(self) -> set[Input]:
        """Inputs whose position the broker no longer holds. They stand still until the next `seek`."""

    def pause(self, sources: Collection[Input]) -> None:
        """Stops reading these, and resumes all others."""

    def close(self) -> None: ...


class Writer(Protocol):
    """After an error, only close it."""

    def send(self, messages: Sequence[Messages]) -> None:
        """Starts the messages on their way. Each `send` is followed by one `commit`."""

    def commit(self) -> None:
        """Returns once they are stored: for a transactional writer, all or none. It may run on another thread."""

    def close(self) -> None: ...


class Member(Protocol):
    """A member of the consumer group that shares out a topic's partitions, one for each shard."""

    def owned(self) -> Collection[int]:
        """The partitions that it holds now."""

    def report(self, positions: Mapping[Input, int]) -> None:
        """Has offsets committed to the group in the background. They are for lag monitors, and are never read back."""

    def close(self) -> None: ...


class Broker(Protocol):
    def topics(self, names: Sequence[str] | None = None) -> dict[str, int]:
        """The number of partitions of each of these topics that exists, or of all."""

    def create(self, topic: str, partitions: int, config: Mapping[str, str]) -> None:
        """Creates a topic unless it exists."""

    def enforce(self, topic: str, config: Mapping[str, str]) -> None:
        """Changes those of a topic's settings that differ."""

    def offsets(self, sources: Collection[Input], place: Place) -> dict[Input, int]:
        """Gives -1 for a time that is after every record."""

    def delete_before(self, source: Input, offset: int) -> None: ...

    def reader(self) -> Reader: ...

    def writer(self, transactional_id: str | None) -> Writer:
        """Fences every earlier writer with this id, and aborts what it had left open."""

    def join(self, group: str, topic: str) -> Member: ...

    def close(self) -> None: ...
