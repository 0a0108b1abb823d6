"""Standardises a row into the scratch space. Statistics change only when a label is learned."""

import math

from ..jit import helper
from ..rows import DERIVED, KIND_MASK, NUMBER, TOKEN, Floats, Ints
from ..slots import INTERCEPT, State, slot_of
from .layout import CENTRE, COUNT, FULL_SIZE, IS_BINARY, PLACE, PLACES, ROUNDS, SLOT, SPREAD, TAMED, VALUE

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
        count = table[slot, COUNT]
        deviation = clip_wild(values[j] - table[slot, CENTRE], count, table[slot, SPREAD])
        shift = deviation / (count + 1)
        spread = table[slot, SPREAD] + deviation * shift * count
        z = shift * count * math.sqrt((count + 1) / spread) if spread > 0 else 0.0
        entries = _put(scratch, entries, slot, z)
        if abs(z) > TAME and shared[IS_BINARY]:
            scratch[entries - 1, TAMED] = math.copysign(TAME * (1 + math.log(abs(z) / TAME)), z)
        if count < USUALLY_PRESENT * shared[ROUNDS]:  # For a sparse number, being there at all is information.
            entries = _put(scratch, entries, slot_of(state, keys[j] | DERIVED, learning), 1.0)
        if learning:
            table[slot, COUNT], table[slot, SPREAD] = count + 1, spread
            table[slot, CENTRE] += shift
            if count == 0 and shared[PLACES] < FULL_SIZE:
                table[slot, PLACE] = shared[PLACES]
                shared[PLACES] += 1
    return entries
