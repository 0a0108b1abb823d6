"""The whole pipeline from Python, with no broker."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
import numpy as np

from olo_stream.engine.records import Batch, Input, Outputs
from olo_stream.kernels.clock import NO_TIME
from olo_stream.regret.record import RegretRecord
from olo_stream.settings import Settings, settings_from

from .shard import Shard

EVENTS, LABELS = Input("events", 0), Input("labels", 0, holds_labels=True)
Record = Mapping[str, Any] | bytes


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


class Pipeline:
    """Predicts events, joins their labels, learns and tracks regret, exactly as `olo run` does.

    Records are dicts or JSON bytes. Those that are refused or never matched collect in `dead`, for the caller to take.

    Examples
    --------
    >>> pipeline = Pipeline({"name": "spam", "task": "binary"})
    >>> pipeline.predict([{"id": "m1", "size": 1840}])
    [{'id': 'm1', 'prediction': False, 'probability': 0.5, 'model_version': 0}]
    >>> pipeline.learn([{"id": "m1", "y": "spam"}])
    >>> pipeline.regret().rounds
    1
    """

    def __init__(self, settings: Settings | Mapping[str, Any]) -> None:
        self.settings = settings if isinstance(settings, Settings) else settings_from(settings)
        self.dead: list[dict[str, Any]] = []
        self._shard = Shard(self.settings, expects_labels=True)
        self._offsets = dict.fromkeys((EVENTS, LABELS), 0)

    def predict(self, events: Iterable[Record]) -> list[dict[str, Any]]:
        """A prediction for each event that is accepted. One that carries its label is then learned."""
        return self._feed(EVENTS, events)

    def learn(self, labels: Iterable[Record]) -> None:
        self._feed(LABELS, labels)

    def finish(self) -> None:
        """Ends every wait, as the end of a file does."""
        self._take(self._shard.finish()[0])

    def regret(self, solve: bool = True) -> RegretRecord:
        """Without `solve`, the record costs a constant time per round, and may be an estimate between limits."""
        return self._shard.final_regret() if solve else self._shard.regret()

    def _feed(self, source: Input, records: Iterable[Record]) -> list[dict[str, Any]]:
        encode = msgspec.json.Encoder(enc_hook=_plain).encode
        values = [record if isinstance(record, bytes) else encode(record) for record in records]
        offsets = np.arange(self._offsets[source], self._offsets[source] + len(values))
        self._offsets[source] += len(values)
        batches, predictions = [Batch(source, offsets, np.full(len(values), NO_TIME), values)] if values else [], []
        while batches or self._shard.engine.merge.has_more:
            predictions += self._take(self._shard.step(batches, self._offsets, NO_TIME)[0])
            batches = []
        return predictions

    def _take(self, outputs: Outputs) -> list[dict[str, Any]]:
        self.dead += [msgspec.json.decode(letter.to_json()) for letter in outputs.dead]
        return list(map(msgspec.json.decode, outputs.predictions))
