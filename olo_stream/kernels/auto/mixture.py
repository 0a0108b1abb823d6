"""One round of Auto: the members' forecasts, mixed by Bayes' rule.

A constant share lets the weights follow drift, but makes regret linear on a stationary stream. So there are two
mixtures, one with a constant share and one with a vanishing share, and a third that weighs those two.
"""

import math

from ..jit import helper, lean
from ..rows import Floats, Ints
from ..slots import Play, State, walk
from .inputs import clip_wild, standardise
from .layout import (
    ENTRIES,
    ERROR,
    FIRST_LABEL,
    FORECASTS,
    IS_BINARY,
    LABEL_MEAN,
    LABEL_SPREAD,
    MEMBERS,
    MOVES,
    ROUNDS,
    STEADY,
    TRACKING,
    TRUST,
)  # fmt: skip
from .members import forecast, update

SHARE = 0.01
ERROR_MEMORY = 500  # Rounds over which a regressor's squared error is averaged, to set the scale of its likelihood.
MAX_EVIDENCE = 30.0


@helper
def _blend(shared: Floats, weights: int) -> float:
    """Summed about the first forecast, so that members who agree give exactly their answer."""
    total = 0.0
    for member in range(MEMBERS):
        total += shared[weights + member] * (shared[FORECASTS + member] - shared[FORECASTS])
    return shared[FORECASTS] + total


@helper
def _likelihood(shared: Floats, own: float, y: float, mixed: float) -> float:
    if shared[IS_BINARY]:
        return own if y else 1 - own
    evidence = ((mixed - y) ** 2 - (own - y) ** 2) / (4 * shared[ERROR] + 1e-200)
    return math.exp(min(max(evidence, -MAX_EVIDENCE), MAX_EVIDENCE))


@helper
def _reweigh(shared: Floats, weights: int, likelihoods: int, share: float) -> None:
    total = 0.0
    for member in range(MEMBERS):
        shared[weights + member] *= shared[likelihoods + member]
        total += shared[weights + member]
    keep = (1 - share) / total
    for member in range(MEMBERS):
        shared[weights + member] = shared[weights + member] * keep + share / MEMBERS


@lean
def step(state: State, keys: Ints, values: Floats, y: float, weight: float) -> float:
    shared, learning = state[3], not math.isnan(y)
    entries = standardise(state, keys, values, learning)
    shared[ENTRIES] = entries
    forecast(state, entries)
    steady, tracking = _blend(shared, STEADY), _blend(shared, TRACKING)
    mixed = tracking + shared[TRUST] * (steady - tracking)
    prediction = mixed + shared[FIRST_LABEL]
    if not learning:
        return prediction

    if not shared[IS_BINARY]:
        if shared[ROUNDS] == 0:
            shared[FIRST_LABEL] = y
        y = mixed + clip_wild(y - shared[FIRST_LABEL] - mixed, shared[ROUNDS], shared[LABEL_SPREAD])
        shared[ERROR] += ((y - mixed) ** 2 - shared[ERROR]) / min(max(shared[ROUNDS], 1), ERROR_MEMORY)
    shared[ROUNDS] += 1
    deviation = y - shared[LABEL_MEAN]
    shared[LABEL_MEAN] += deviation / shared[ROUNDS]
    shared[LABEL_SPREAD] += deviation * (y - shared[LABEL_MEAN])

    for member in range(MEMBERS):  # MOVES is free until the members update.
        shared[MOVES + member] = _likelihood(shared, shared[FORECASTS + member], y, mixed)
    fading = 1 / (shared[ROUNDS] + 1)
    _reweigh(shared, STEADY, MOVES, fading * math.sqrt(fading))
    _reweigh(shared, TRACKING, MOVES, SHARE)
    trust = shared[TRUST] * _likelihood(shared, steady, y, mixed)
    trust /= trust + (1 - shared[TRUST]) * _likelihood(shared, tracking, y, mixed)
    shared[TRUST] = trust * (1 - fading) + fading / 2
    update(state, entries, y, weight)
    return prediction


@lean
def run(state: State, play: Play, start: int, out: Floats) -> int:
    return walk(step, state, play, start, out)
