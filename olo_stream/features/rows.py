"""The one format for features: sparse rows, each in key order, so that no sum depends on how a record was spelt."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from olo_stream.kernels import rows as kernels
from olo_stream.kernels.rows import Floats, Ints


def starts_of(lengths: Ints | Sequence[int]) -> Ints:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def select(starts: Ints, which: Ints) -> tuple[Ints, Ints | slice]:
    """The starts of the chosen rows of a ragged array, and where their entries are in it."""
    if len(which) and which[-1] - which[0] == len(which) - 1 and (which[1:] > which[:-1]).all():
        chosen = starts[which[0] : which[-1] + 2]
        return chosen - chosen[0], slice(chosen[0], chosen[-1])
    new_starts = starts_of(starts[which + 1] - starts[which])
    entries = np.empty(new_starts[-1], np.int64)
    kernels.spans(starts, which, new_starts, entries)
    return new_starts, entries


def join_starts(parts: Sequence[Ints]) -> Ints:
    return starts_of(np.concatenate([part[1:] - part[:-1] for part in parts]))


@dataclass(frozen=True, slots=True)
class Rows:
    """Row i has `keys[starts[i]:starts[i + 1]]`, with the values beside them."""

    starts: Ints
    keys: Ints
    values: Floats

    def __len__(self) -> int:
        return len(self.starts) - 1

    @staticmethod
    def empty(count: int = 0) -> Rows:
        return Rows(np.zeros(count + 1, np.int64), np.empty(0, np.int64), np.empty(0))

    @staticmethod
    def concat(parts: Sequence[Rows]) -> Rows:
        parts = [part for part in parts if len(part)]
        if len(parts) <= 1:
            return parts[0] if parts else Rows.empty()
        keys, values = np.concatenate([p.keys for p in parts]), np.concatenate([p.values for p in parts])
        return Rows(join_starts([part.starts for part in parts]), keys, values)

    @property
    def nbytes(self) -> int:
        return self.starts.nbytes + self.keys.nbytes + self.values.nbytes

    def cut(self, start: int, stop: int) -> Rows:
        first, last = self.starts[start], self.starts[stop]
        return Rows(self.starts[start : stop + 1] - first, self.keys[first:last], self.values[first:last])

    def take(self, which: Ints) -> Rows:
        starts, entries = select(self.starts, which)
        return Rows(starts, self.keys[entries], self.values[entries])

    def pack(self) -> PackedRows:
        values = self.values if self.values.base is None else self.values.copy()  # A view would pin its whole base.
        codes, room = np.empty(len(self.keys), np.int32), 256
        while True:
            table = np.empty(room, np.int64)
            if (count := kernels.number(self.keys, np.full(4 * room, -1, np.int32), table, codes)) >= 0:
                width = np.uint16 if count <= 1 << 16 else np.int32
                return PackedRows(self.starts, table[:count].copy(), codes.astype(width), values)
            room *= 16


@dataclass(frozen=True, slots=True)
class PackedRows:
    """Rows at rest. Each distinct key is stored once, in `table`, and entries hold its position there."""

    starts: Ints
    table: Ints
    codes: NDArray[Any]
    values: Floats

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def nbytes(self) -> int:
        return self.starts.nbytes + self.table.nbytes + self.codes.nbytes + self.values.nbytes

    def take(self, which: Ints) -> Rows:
        starts, entries = select(self.starts, which)
        return Rows(starts, self.table.take(self.codes[entries]), self.values[entries])

    def cut(self, start: int, stop: int) -> PackedRows:
        first, last = self.starts[start], self.starts[stop]
        starts, codes, values = self.starts[start : stop + 1] - first, self.codes[first:last], self.values[first:last]
        if len(self.codes) == len(self) * len(self.table):  # Every row has every key.
            return PackedRows(starts, self.table, codes, values)
        return Rows(starts, self.table.take(codes), values).pack()

    def unpack(self) -> Rows:
        return Rows(self.starts, self.table.take(self.codes), self.values)

    def state(self) -> dict[str, Any]:
        return {"starts": self.starts, "table": self.table, "codes": self.codes, "values": self.values}
