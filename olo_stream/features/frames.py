"""Data frames of any library that narwhals knows, as rows."""

from typing import Any

import narwhals
import numpy as np

from .encode import Encoder
from .fields import Fields
from .roles import Role
from .rows import Rows
from .values import MAX_MAGNITUDE


def rows_of(frame: Any, encoder: Encoder) -> Rows:
    """The rows that `encode_one` would give, so a number past the limit is missing."""
    table = narwhals.from_native(frame, eager_only=True)
    numbers = [n for n, kind in table.schema.items() if kind.is_numeric() and encoder.field(str(n))[0] is Role.FEATURE]
    matrix = np.empty((len(table), len(numbers)))
    for first in range(0, len(numbers), 16):  # Transposed a strip at a time, which stays in the cache.
        matrix[:, first : first + 16] = np.array([table[n].to_numpy() for n in numbers[first : first + 16]], float).T
    others = {str(name): table[name].to_list() for name in table.columns if name not in numbers}
    for name, column in others.items():
        others[name] = [v if isinstance(v, str | int | float | None) else str(v) for v in column]
    fields = Fields(matrix, list(map(str, numbers)), others)
    rows = encoder.encode(fields)
    return rows.where(np.abs(rows.values) <= MAX_MAGNITUDE) if fields.faults else rows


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
