"""Standardises a row into the scratch space. Statistics change only when a label is learned."""

import math

from ..jit import helper
from ..rows import DERIVED, KIND_MASK, NUMBER, TOKEN, Floats, Ints
from ..slots import INTERCEPT, State, slot_of
from .layout import CENTRE, COUNT, FULL_SIZE, IS_BINARY, PLACE, PLACES, PRECISION, ROUNDS, SLOT, SPREAD, TAMED, VALUE

WILD = 50.0  # Standard deviations. One wild value must not flatten its feature for ever.
TAME = 2.0  # Beyond this, a classifier's AdaGrad members see values on a log scale.
USUALLY_PRESENT = 0.9


@helper
def clip_wild(deviation: float, count: float, spread: float) -> float:
    if spread > 0 and deviation * deviation * count > WILD * WILD * spread:
        return math.copysign(WILD * math.sqrt(spread / count), deviation)
    return deviation


@helper
def _put(scratch: Floats, entry: int, slot: int, value: float) -> int:
    scratch[entry, SLOT], scratch[entry, VALUE], scratch[entry, TAMED] = slot, value, value
    return entry + 1


@helper
def standardise(state: State, keys: Ints, values: Floats, learning: bool) -> int:
    """Returns the number of entries, the intercept among them."""
    _, _, table, shared, scratch = state
    entries = _put(scratch, 0, INTERCEPT, 1.0)
    for j in range(len(keys)):
        kind, slot = keys[j] & KIND_MASK, slot_of(state, keys[j], learning)
        if kind != NUMBER:
            entries = _put(scratch, entries, slot, 2 * values[j] if kind == TOKEN else values[j])
            continue
        row = table[slot]
        count, deviation = row[COUNT], values[j] - row[CENTRE]
        z = deviation * row[PRECISION]
        if z * z > min(count, WILD * WILD) or not row[PRECISION]:  # Few values cannot show that one is far out.
            z = math.copysign(min(math.sqrt(count), WILD), deviation) if deviation else 0.0
        entries = _put(scratch, entries, slot, z)
        if abs(z) > TAME and shared[IS_BINARY]:
            scratch[entries - 1, TAMED] = math.copysign(TAME * (1 + math.log(abs(z) / TAME)), z)
        if count < USUALLY_PRESENT * shared[ROUNDS]:  # For a sparse number, being there at all is information.
            entries = _put(scratch, entries, slot_of(state, keys[j] | DERIVED, learning), 1.0)
        if learning:
            deviation = clip_wild(deviation, count, row[SPREAD])
            shift = deviation / (count + 1)
            row[COUNT] += 1
            row[CENTRE] += shift
            row[SPREAD] += deviation * shift * count
            row[PRECISION] = math.sqrt((count + 1) / row[SPREAD]) if row[SPREAD] > 0 else 0.0
            if count == 0 and shared[PLACES] < FULL_SIZE:
                row[PLACE] = shared[PLACES]
                shared[PLACES] += 1
    return entries
