"""Data frames of any library that narwhals knows, as rows."""

from collections.abc import Iterator
from typing import Any

import narwhals
import numpy as np

from .encode import Encoder
from .fields import Fields
from .roles import Role
from .rows import Rows
from .values import MAX_MAGNITUDE

CELLS_AT_ONCE = 40_000  # So that they stay in the processor's cache.


def rows_of(frame: Any, encoder: Encoder) -> Iterator[Rows]:
    """The rows that `encode_one` would give, so a number past the limit is missing."""
    table = narwhals.from_native(frame, eager_only=True)
    is_number = {n: kind.is_numeric() and encoder.field(str(n))[0] is Role.FEATURE for n, kind in table.schema.items()}
    numbers = {str(name): table.get_column(name).to_numpy() for name in table.columns if is_number[name]}
    others = {
        str(name): [v if isinstance(v, str | int | float | None) else str(v) for v in table.get_column(name).to_list()]
        for name in table.columns
        if not is_number[name]
    }
    size, names = 100 + CELLS_AT_ONCE // max(len(table.columns), 1), list(numbers)
    for first in range(0, len(table), size):
        part = slice(first, min(first + size, len(table)))
        matrix = np.array([column[part] for column in numbers.values()], float).reshape(len(names), part.stop - first)
        fields = Fields(matrix.T.copy(), names, {name: column[part] for name, column in others.items()})
        rows = encoder.encode(fields)
        yield rows.where(np.abs(rows.values) <= MAX_MAGNITUDE) if fields.faults else rows


def series_like(frame: Any, values: Any) -> Any:
    table = narwhals.from_native(frame, eager_only=True)
    column = narwhals.new_series("y", values, backend=table.implementation)
    return table.with_columns(column).get_column("y").to_native()


def frame_like(frame: Any, columns: dict[Any, Any]) -> Any:
    """Only pandas allows names that are not strings."""
    table = narwhals.from_native(frame, eager_only=True)
    if table.implementation.is_pandas():
        return type(frame)(columns, index=frame.index)
    return narwhals.from_dict(
        {str(name): each for name, each in columns.items()}, backend=table.implementation
    ).to_native()
