"""A row as a dense vector, and a covariance kept as its square root.

The first WIDTH features have a place of their own, which is their slot. Later ones are sketched: hashed, with a sign,
into WIDTH further places. Each row of the scratch space is a working vector, and the first holds the event.
"""

import math

import numpy as np

from ..jit import helper
from ..linear.common import BIAS
from ..linear.common import OWN as LINEAR_OWN
from ..rows import Floats, Ints, probe, scramble
from ..slots import FIRST_SLOT, INTERCEPT, USED, State, slot_of

WIDTH, SKETCHED, OWN = range(LINEAR_OWN, LINEAR_OWN + 3)


@helper
def size_of(shared: Floats) -> int:
    """The length of a whole vector, and the stride of a matrix."""
    return FIRST_SLOT + 2 * int(shared[WIDTH])


@helper
def gather(state: State, keys: Ints, values: Floats, learning: bool) -> int:
    """Returns how many places can be other than zero, in this row or in anything learned."""
    index, known, _, shared, scratch = state
    x, count, width, size = scratch[0], int(shared[USED]), int(shared[WIDTH]), size_of(shared)
    sketched = shared[SKETCHED] != 0
    for i in range(size if sketched else count):
        x[i] = 0.0
    x[INTERCEPT] = shared[BIAS]
    for j in range(len(keys)):
        slot = index[probe(index, known, keys[j])]
        if slot >= 0:
            x[slot] = values[j]
        elif count < FIRST_SLOT + width:  # While only predicting, it borrows the place that it would get.
            x[slot_of(state, keys[j], True) if learning else count] = values[j]
            count += 1
        else:
            for i in range(size if sketched else count, size):
                x[i] = 0.0
            hashed, sketched = scramble(np.uint64(keys[j])), True
            x[FIRST_SLOT + width + (hashed >> 21) % width] += values[j] if hashed >> 20 & 1 else -values[j]
    shared[SKETCHED] = max(shared[SKETCHED], sketched and learning)
    return size if sketched else count


@helper
def inner(first: Floats, second: Floats, count: int) -> float:
    """In four interleaved sums, which the processor can overlap."""
    a = b = c = d = 0.0
    for i in range(0, count - 3, 4):
        a, b = a + first[i] * second[i], b + first[i + 1] * second[i + 1]
        c, d = c + first[i + 2] * second[i + 2], d + first[i + 3] * second[i + 3]
    for i in range(count - count % 4, count):
        a += first[i] * second[i]
    return (a + b) + (c + d)


@helper
def add(target: Floats, factor: float, source: Floats, count: int) -> None:
    for i in range(count):
        target[i] += factor * source[i]


@helper
def whiten(root: Floats, stride: int, x: Floats, count: int, white: Floats) -> float:
    """With the covariance P = S S' and S in `root`, sets `white` to S'x. Returns x'Px."""
    for i in range(count):
        white[i] = 0.0
    for i in range(count):
        if x[i]:
            add(white, x[i], root[i * stride :], count)
    return inner(white, white, count)


@helper
def observe(root: Floats, stride: int, white: Floats, count: int, shrink: float, gain: Floats) -> None:
    """Sets `gain` to Px, and takes shrink * (Px)(Px)' off P. In Potter's form, P cannot cease to be positive."""
    factor = shrink / (1 + math.sqrt(max(1 - shrink * inner(white, white, count), 0.0)))
    for i in range(count):
        gain[i] = inner(root[i * stride :], white, count)
        add(root[i * stride :], -factor * gain[i], white, count)
