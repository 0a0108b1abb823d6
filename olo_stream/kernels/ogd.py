"""Online gradient descent on a ball. The weights are `SCALE` times the table, so projecting costs O(1)."""

import math

from .jit import lean
from .losses import LOG, sigmoid, terms
from .rows import Floats, Ints
from .slots import INTERCEPT, USED, Block, State, slot_of, walk

LOSS, LEVEL, RADIUS, RATE, BIAS, SCALE, SQUARED_NORM, ROUNDS, GRADIENTS, LAST_STEP, SPENT, SHARED = range(1, 13)
_REFRESH_ROUNDS = 1 << 20  # The running norm gathers rounding errors.


@lean
def step(state: State, keys: Ints, values: Floats, y: float) -> float:
    """Returns the prediction for a row; then learns `y`, unless it is NaN."""
    _, _, table, shared, scratch = state
    learning, loss, bias = not math.isnan(y), int(shared[LOSS]), shared[BIAS]
    z, size = table[INTERCEPT, 0] * bias, bias
    for j in range(len(keys)):
        slot = slot_of(state, keys[j], learning)
        scratch[j, 0] = slot
        z += table[slot, 0] * values[j]
        size += values[j] ** 2
    z *= shared[SCALE]
    prediction = sigmoid(z) if loss == LOG else z
    if not learning:
        return prediction

    slope = terms(loss, shared[LEVEL], z, y, 0.0)[1]
    shared[ROUNDS] += 1
    shared[GRADIENTS] += slope * slope * size
    if shared[GRADIENTS] == 0:
        return prediction
    if shared[RATE]:
        rate = shared[RATE] / math.sqrt(shared[ROUNDS])
    else:
        rate = shared[RADIUS] * math.sqrt(2 / shared[GRADIENTS])
    shared[LAST_STEP] = rate
    shared[SPENT] += rate * slope * slope * size

    move, growth = -rate * slope / shared[SCALE], 0.0
    for j in range(-1, len(keys)):
        slot, change = (INTERCEPT, move * bias) if j < 0 else (int(scratch[j, 0]), move * values[j])
        growth += change * (2 * table[slot, 0] + change)
        table[slot, 0] += change
    shared[SQUARED_NORM] += growth * shared[SCALE] ** 2
    if shared[SQUARED_NORM] > shared[RADIUS] ** 2:
        shared[SCALE] *= shared[RADIUS] / math.sqrt(shared[SQUARED_NORM])
        shared[SQUARED_NORM] = shared[RADIUS] ** 2
    if shared[SCALE] < 1e-30 or shared[ROUNDS] % _REFRESH_ROUNDS == 0:
        shared[SQUARED_NORM] = 0
        for slot in range(int(shared[USED])):
            table[slot, 0] *= shared[SCALE]
            shared[SQUARED_NORM] += table[slot, 0] ** 2
        shared[SCALE] = 1
    return prediction


@lean
def run(state: State, plan: Ints, labels: Floats, asked: Block, scored: Block, start: int, out: Floats) -> int:
    return walk(step, state, plan, labels, asked, scored, start, out)
