"""Three quantiles about Auto's mean: each is a linear model of its residual, learned by AdaGrad on the pinball loss.

Residuals are measured in units of Auto's recent error, so no scale matters. The outer two are the step's details.
"""

import math

from ..jit import lean
from ..quads import LANES, load, root, spread, store
from ..rows import Floats, Ints
from ..slots import DETAILS, Play, State, walk
from .layout import COLUMNS as WEIGHTS
from .layout import ENTRIES, ERROR, ROUNDS, SLOT, VALUE
from .layout import SHARED as LEVELS
from .mixture import step as mean_step

SQUARES, COLUMNS = WEIGHTS + LANES, WEIGHTS + 2 * LANES
OFFSETS, SLOPES, SHARED = LEVELS + LANES, LEVELS + 2 * LANES, LEVELS + 3 * LANES
INTERCEPT_RATE, RATE = 0.3, 0.03


@lean
def step(state: State, keys: Ints, values: Floats, y: float, weight: float) -> float:
    _, _, table, shared, scratch = state
    unit = math.sqrt(shared[ERROR])
    mean, offsets = mean_step(state, keys, values, y, weight), spread(0.0)
    for j in range(int(shared[ENTRIES])):
        offsets += load(table[int(scratch[j, SLOT])], WEIGHTS) * scratch[j, VALUE]
    store(shared, OFFSETS, mean + offsets * unit)
    low, middle, high = shared[OFFSETS], shared[OFFSETS + 1], shared[OFFSETS + 2]
    shared[DETAILS], shared[DETAILS + 1] = min(low, middle), max(high, middle)
    if not math.isnan(y) and shared[ROUNDS] > 1:
        for lane in range(LANES):
            shared[SLOPES + lane] = weight * (shared[LEVELS + lane] - (y < shared[OFFSETS + lane]))
        for j in range(int(shared[ENTRIES])):
            row, pulls = table[int(scratch[j, SLOT])], load(shared, SLOPES) * scratch[j, VALUE]
            squares = load(row, SQUARES) + pulls * pulls
            store(row, SQUARES, squares)
            store(row, WEIGHTS, load(row, WEIGHTS) + (RATE if j else INTERCEPT_RATE) * pulls / root(squares + 0.1))
    return middle


@lean
def run(state: State, play: Play, start: int, out: Floats) -> int:
    return walk(step, state, play, start, out)
