"""What every linear learner shares: a table with a row for each feature, and the loop over a block of rounds.

A learner's state is `(index, known, table, shared, scratch)`. `known` holds each row's key and `index` finds it.
`shared` holds the learner's parameters and its sums, after the count of rows in use. `scratch` is working space.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .jit import helper, lean, template
from .rows import KIND_MASK, NUMBER, Floats, Ints, probe

State = tuple[NDArray[np.int32], Ints, Floats, Floats, Floats]
Block = tuple[Ints, Ints, Floats]

INTERCEPT, UNSEEN, FIRST_SLOT = range(3)  # UNSEEN is never updated: it is what a new feature starts as.
USED = 0
OWN_SLOTS = 1 << 18  # Features past this many share buckets, which caps memory.
SPARE_FOR_NUMBERS = 1 << 16  # Numbers have scales of their own, and should not share because words are many.
BUCKETS = 1 << 15
SLOTS_PER_ENTRY = 2


@helper
def slot_of(state: State, key: int, create: bool) -> int:
    index, known, table, shared, _ = state
    place = probe(index, known, key)
    if index[place] < 0 and shared[USED] >= OWN_SLOTS + SPARE_FOR_NUMBERS * (key & KIND_MASK == NUMBER):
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


@template
def walk(
    step: Callable[[State, Ints, Floats, float], float], state: State, plan: Ints, labels: Floats,
    asked: Block, scored: Block, start: int, out: Floats,
) -> int:  # fmt: skip
    """Plays `plan` in order from `start`: predicts row i of `asked` for i >= 0, and learns row ~i of `scored`.

    Returns where it stopped, which is early if the table must grow.
    """
    for at in range(start, len(plan)):
        learning = plan[at] < 0
        starts, keys, values = scored if learning else asked
        row = ~plan[at] if learning else plan[at]
        first, last = starts[row], starts[row + 1]
        if not has_room(state, last - first):
            return at
        out[at] = step(state, keys[first:last], values[first:last], labels[row] if learning else np.nan)
    return len(plan)
