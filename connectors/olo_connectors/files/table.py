"""A run of a file's rows, decoded."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, overload

from olo_stream.features.fields import Fields
from olo_stream.kernels.rows import Ints

CHUNK_CHARACTERS = 1 << 21
CHUNK_ROWS = 16_384


class Originals(Sequence[bytes]):
    """The rows as they stand in the file. Only dead letters need them, so they are made on demand."""

    def __init__(self, count: int, make: Callable[[int], bytes]) -> None:
        self._count, self._make = count, make

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> bytes: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[bytes]: ...
    def __getitem__(self, index: Any) -> Any:
        rows = range(self._count)[index]
        return self._make(rows) if isinstance(rows, int) else list(map(self._make, rows))


@dataclass(slots=True)
class Table:
    fields: Fields
    lines: Ints  # From 1. In a Parquet file, row numbers.
    originals: Sequence[bytes]
