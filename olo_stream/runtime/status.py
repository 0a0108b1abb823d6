"""What a worker is doing, for other threads to read."""

import time

from olo_stream.regret.record import RegretRecord

_GRAVITY = ("reconnecting", "recovering", "serving", "standby", "starting")


class Status:
    def __init__(self, shards: int = 1) -> None:
        self.shards = shards
        self.phases: dict[int, str] = {0: "starting"}  # Of the shards that it holds or waits for.
        self.records: dict[int, RegretRecord] = {}  # Each shard's last.
        self._beats: dict[int | None, float] = {None: time.monotonic()}

    @property
    def phase(self) -> str:
        return min(self.phases.copy().values(), key=_GRAVITY.index, default="standby")

    @property
    def heartbeat(self) -> float:
        """When the shard that has been quiet for longest last moved."""
        beats = self._beats.copy()
        return min((at for shard, at in beats.items() if shard is not None), default=beats[None])

    def beat(self, shard: int, phase: str | None = None) -> None:
        self.phases[shard], self._beats[shard] = phase or self.phases.get(shard, "starting"), time.monotonic()

    def beat_idle(self) -> None:
        self._beats[None] = time.monotonic()

    def leave(self, shard: int) -> None:
        self.phases.pop(shard, None)
        self._beats.pop(shard, None)
