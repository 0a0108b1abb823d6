"""One step's records as flat arrays in merged order, with the way back from a position to its record."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any

import numpy as np

from olo_stream.features.rows import Rows, starts_of
from olo_stream.kernels import join
from olo_stream.kernels.rows import Floats, Ints

from .merge import Merged
from .parse import Parsed
from .records import DeadLetter, Input

OFFSET_BITS = 47


def tick(time: int) -> join.Records:
    """A record that only moves the clock."""
    kinds, zero = np.array([join.TICK], np.uint8), np.zeros(1, np.int64)
    return join.Records(kinds, np.zeros((1, 2), np.int64), zero + time, np.zeros(1), zero, np.zeros(1, np.int32))


class Arrivals:
    def __init__(self, merged: Merged, input_numbers: Mapping[Input, int]) -> None:
        self._pieces, self._order = merged.pieces, merged.order
        self._piece_starts = starts_of([stop - start for _, start, stop in self._pieces])
        self._events = [piece for piece in self._pieces if piece.parsed.rows is not None]  # They follow the labels.
        self._first_event = int(self._piece_starts[len(self._pieces) - len(self._events)])
        self.rows = Rows.concat([p.rows.cut(start, stop) for p, start, stop in self._events if p.rows is not None])
        self.added: Floats | None = None  # Features that the rows were given here.
        sizes = np.zeros(len(self._order), np.int32)
        sizes[self._first_event :] = self.rows.starts[1:] - self.rows.starts[:-1]
        origins = [p.batch.offsets[a:b] + (input_numbers[p.batch.input] << OFFSET_BITS) for p, a, b in self._pieces]
        self.records = join.Records(
            self._column(lambda parsed: parsed.kinds),
            self._column(lambda parsed: parsed.hashes),
            merged.times,
            self._column(lambda parsed: parsed.labels),
            np.concatenate(origins)[self._order],
            sizes[self._order],
        )

    @property
    def outcomes(self) -> list[bytes]:
        """Each record's, in merged order."""
        parts = [(parsed.outcomes or [b""] * len(parsed))[start:stop] for parsed, start, stop in self._pieces]
        return list(map(list(chain.from_iterable(parts)).__getitem__, self._order.tolist()))

    def add_features(self, matrix: Floats, keys: Ints) -> None:
        self.rows, self.added = self.rows.beside(matrix, keys), matrix

    def add_labels(self, labels: list[Any]) -> None:
        """Each is the position that it goes before, the two halves of an id's hash, and its value."""
        if labels:
            places, *ids, values = map(np.array, zip(*labels, strict=True))
            old: Any = self.records
            new: Any = join.OWN_LABEL, np.array(ids).T, old.times[places], values, old.origins[places], 0
            self.records = join.Records(*(np.insert(a, places, b, 0) for a, b in zip(old, new, strict=True)))
            self._order = np.insert(self._order, places, self._order[places])

    def _column(self, of: Callable[[Parsed], Any]) -> Any:
        return np.concatenate([of(parsed)[start:stop] for parsed, start, stop in self._pieces]).take(self._order, 0)

    def event_rows(self, positions: Ints) -> Ints:
        """Where the events at these positions are in `rows`, `event_array` and `event_list`."""
        return self._order[positions] - self._first_event

    def event_array(self, of: Callable[[Parsed], Any], rows: Ints) -> Any:
        return np.concatenate([of(parsed)[start:stop] for parsed, start, stop in self._events])[rows]

    def event_list(self, of: Callable[[Parsed], Any], rows: Ints) -> list[Any]:
        first, last = int(rows.min()), int(rows.max()) + 1
        at, parts = 0, []
        for parsed, start, stop in self._events:
            parts.append(of(parsed)[start + max(first - at, 0) : min(stop, start + max(last - at, 0))])
            at += stop - start
        items = parts[0] if len(parts) == 1 else list(chain.from_iterable(parts))
        if len(rows) == last - first and (rows[1:] > rows[:-1]).all():
            return items
        return list(map(items.__getitem__, (rows - first).tolist()))

    def letters(self, positions: Ints) -> list[DeadLetter]:
        """The records at these positions, each with the reason for which it was refused, if it was."""
        places = self._order[positions]
        owners = self._piece_starts.searchsorted(places, "right") - 1
        letters = []
        for owner, row in zip(owners.tolist(), (places - self._piece_starts[owners]).tolist(), strict=True):
            parsed, start, _ = self._pieces[owner]
            letters.append(parsed.batch.letter(start + row, parsed.faults.get(start + row, "")))
        return letters
