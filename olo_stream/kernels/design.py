"""Products with a block of packed rows. `shift` is taken off each value, by its code, to keep the sums well scaled."""

from typing import Any

from numpy.typing import NDArray

from .jit import lean
from .rows import Floats, Ints

Packed = tuple[Ints, NDArray[Any], Floats]  # Starts, codes and values.


@lean
def forward(rows: Packed, shift: Floats, weights: Floats, intercept: float, out: Floats) -> None:
    starts, codes, values = rows
    for row in range(len(out)):
        total = intercept
        for entry in range(starts[row], starts[row + 1]):
            total += (values[entry] - shift[codes[entry]]) * weights[codes[entry]]
        out[row] = total


@lean
def backward(rows: Packed, shift: Floats, factors: Floats, squared: bool, out: Floats) -> None:
    """Adds up the rows, or their squares, each times its factor."""
    starts, codes, values = rows
    for row in range(len(factors)):
        for entry in range(starts[row], starts[row + 1]):
            value = values[entry] - shift[codes[entry]]
            out[codes[entry]] += factors[row] * (value * value if squared else value)


@lean
def spread_out(rows: Packed, shift: Floats, columns: Ints, factors: Floats, out: Floats) -> None:
    """Writes each row, times its factor, into a matrix of zeros."""
    starts, codes, values = rows
    for row in range(len(factors)):
        for entry in range(starts[row], starts[row + 1]):
            out[row, columns[codes[entry]]] = factors[row] * (values[entry] - shift[codes[entry]])


@lean
def half_gram(rows: Packed, shift: Floats, columns: Ints, factors: Floats, out: Floats) -> None:
    """Adds to `out` a matrix which, with its transpose, sums the rows' outer products times their factors."""
    starts, codes, values = rows
    for row in range(len(factors)):
        for first in range(starts[row], starts[row + 1]):
            value, line = values[first] - shift[codes[first]], out[columns[codes[first]]]
            line[columns[codes[first]]] += factors[row] * value * value / 2
            for second in range(first + 1, starts[row + 1]):
                line[columns[codes[second]]] += factors[row] * value * (values[second] - shift[codes[second]])


@lean
def pool(rows: Packed, columns: Ints, factors: Floats, cells: Ints, out: Floats) -> None:
    """Adds each row, times its factor, to its cell's row of `out`."""
    starts, codes, values = rows
    for row in range(len(factors)):
        for entry in range(starts[row], starts[row + 1]):
            out[cells[row], columns[codes[entry]]] += factors[row] * values[entry]
