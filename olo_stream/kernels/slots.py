"""What every learner shares: a table with a row for each feature, and the loop over a block of rounds.

A learner's state is `(index, known, table, shared, scratch)`. `known` holds each row's key and `index` finds it.
`shared` holds the learner's parameters and its sums, after a short header. `scratch` is working space.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .jit import helper, lean, template
from .rows import DERIVED, KIND_MASK, NUMBER, Floats, Ints, probe, scramble

State = tuple[NDArray[np.int32], Ints, Floats, Floats, Floats]
Block = tuple[Ints, Ints, Floats]
Play = tuple[Ints, Floats, Floats, Block, Block]  # The plan; labels and weights (or none); the asked and scored rows.

INTERCEPT, UNSEEN, FIRST_SLOT = range(3)  # UNSEEN is never updated: it is what a new feature starts as.
# The header: rows in use; the count past which features share buckets, which caps memory; up to two figures that
# describe the last prediction. A learner's own entries start at HEADER.
USED, CAP, DETAILS, HEADER = 0, 1, 2, 4
OWN_SLOTS = 1 << 18
SPARE_FOR_NUMBERS = 1 << 16  # Numbers have scales of their own, and should not share because words are many.
BUCKETS = 1 << 15
SLOTS_PER_ENTRY = 2


@helper
def slot_of(state: State, key: int, create: bool) -> int:
    index, known, table, shared, _ = state
    place = probe(index, known, key)
    if index[place] < 0 and shared[USED] >= shared[CAP] + SPARE_FOR_NUMBERS * (key & KIND_MASK == NUMBER):
        key &= KIND_MASK | (BUCKETS - 1)
        place = probe(index, known, key)
    if index[place] < 0:
        if not create:
            return UNSEEN
        slot = int(shared[USED])
        index[place], known[slot] = slot, key
        for column in range(table.shape[1]):
            table[slot, column] = table[UNSEEN, column]
        shared[USED] += 1
    return index[place]


@helper
def has_room(state: State, entries: int) -> bool:
    _, known, _, shared, scratch = state
    return shared[USED] + SLOTS_PER_ENTRY * entries <= len(known) and SLOTS_PER_ENTRY * entries < len(scratch)


@lean
def reindex(index: NDArray[np.int32], known: Ints, used: int) -> None:
    for slot in range(FIRST_SLOT, used):
        index[probe(index, known, known[slot])] = slot


@helper
def cross(first: int, second: int) -> int:
    """The key of a pair of keys."""
    return DERIVED | scramble(np.uint64(first) * np.uint64(0xD6E8FEB86659FD93) + np.uint64(second))


@helper
def _is_learned_next(state: State, play: Play, at: int, keys: Ints, values: Floats) -> bool:
    """Whether the next step learns this very row, and begins with exactly the prediction that this one would make.

    It might not with a new feature, or with two that share a bucket.
    """
    index, known, _, shared, _ = state
    plan, _, weights, _, (starts, next_keys, next_values) = play
    if at + 1 == len(plan) or plan[at + 1] >= 0 or len(weights) or shared[USED] + len(keys) > shared[CAP]:
        return False
    first, slot = starts[~plan[at + 1]], UNSEEN
    if starts[~plan[at + 1] + 1] - first != len(keys):
        return False
    for j in range(len(keys)):
        is_next = slot + 1 < shared[USED] and known[slot + 1] == keys[j]
        slot = slot + 1 if is_next else index[probe(index, known, keys[j])]
        if slot < 0 or next_keys[first + j] != keys[j] or next_values[first + j] != values[j]:
            return False
    return True


@template
def walk(
    step: Callable[[State, Ints, Floats, float, float], float], state: State, play: Play, start: int, out: Floats
) -> int:
    """Plays the plan in order from `start`: predicts row i of `asked` for i >= 0, and learns row ~i of `scored`.

    `step(state, keys, values, y, weight)` returns the prediction for a row, and then learns `y` unless it is NaN.
    `out` gets a row of predictions, and one for each detail. Returns where it stopped: early, if the table must grow.
    """
    plan, labels, weights, asked, scored = play
    since = start  # The steps from here on share the next prediction.
    for at in range(start, len(plan)):
        learning = plan[at] < 0
        starts, keys, values = scored if learning else asked
        row = ~plan[at] if learning else plan[at]
        first, last = starts[row], starts[row + 1]
        if not has_room(state, last - first):
            return since
        if not learning and _is_learned_next(state, play, at, keys[first:last], values[first:last]):
            continue
        weight = weights[row] if learning and len(weights) else 1.0
        y = labels[row] if learning and weight else np.nan
        out[0, since] = out[0, at] = step(state, keys[first:last], values[first:last], y, weight)
        for detail in range(1, len(out)):
            out[detail, since] = out[detail, at] = state[3][DETAILS + detail - 1]
        since = at + 1
    return len(plan)
