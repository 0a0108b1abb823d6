"""Polynomial weights with a rate for each expert. SPENT is a limit on the potential, sum(rate * lead^2)."""

from ..jit import helper, lean
from ..rows import Floats, Ints
from ..slots import Block, State
from ..wide import Answer, Made, Play, walk
from .common import GAIN, LEAD, OWN, SLOT, SPENT, WEIGHT, advance, play

LARGEST, SHARED = range(OWN, OWN + 2)  # The largest squared gain so far.
SQUARES, COLUMNS = range(1, 3)


@helper
def _weigh(state: State, awake: int, experts: int) -> None:
    _, _, table, shared, scratch = state
    total = 0.0
    for j in range(awake):
        row = table[int(scratch[j, SLOT])]
        scratch[j, WEIGHT] = row[LEAD] / (shared[LARGEST] + row[SQUARES]) if row[LEAD] > 0 and shared[LARGEST] else 0.0
        total += scratch[j, WEIGHT]
    for j in range(awake):
        scratch[j, WEIGHT] = scratch[j, WEIGHT] / total if total else 1 / awake


@helper
def _update(state: State, awake: int, experts: int, span: float, mixed: float) -> None:
    _, _, table, shared, scratch = state
    before = shared[LARGEST]
    for j in range(awake):
        shared[LARGEST] = max(shared[LARGEST], scratch[j, GAIN] ** 2)
    for j in range(awake):
        row, square = table[int(scratch[j, SLOT])], scratch[j, GAIN] ** 2
        shared[SPENT] += square / ((before or shared[LARGEST]) + row[SQUARES]) if square else 0.0
        row[SQUARES] += square
    advance(state, awake)


@lean
def step(state: State, keys: Ints, values: Floats, y: float, made: Made, answer: Answer) -> int:
    return play(_weigh, _update, state, keys, values, y, answer)


@lean
def run(state: State, play: Play, answer: Answer, start: int, out: Block) -> tuple[int, int]:
    return walk(step, state, play, answer, start, out)
