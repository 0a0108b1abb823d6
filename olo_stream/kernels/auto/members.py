"""The members: four AdaGrad rates, four diagonal Kalman filters, one with a full covariance, and the running mean.

The full filter covers the intercept and the first numbers seen, and is diagonal in the rest, so a round costs O(d).
Regression members predict the label less the first label seen.
"""

import math

from ..jit import helper
from ..losses import sigmoid
from ..slots import State
from .layout import (
    ADAGRAD,
    COVARIANCE,
    DOUBTS,
    FORECASTS,
    FULL,
    FULL_SIZE,
    FULL_WEIGHTS,
    GAINS,
    INTERCEPT_NOISE,
    IS_BINARY,
    KALMAN,
    LABEL_MEAN,
    LABEL_SPREAD,
    LANES,
    MEAN,
    MOVES,
    PLACE,
    PLACES,
    PULL,
    RATES,
    ROUNDS,
    SHRINKS,
    SLOT,
    SQUARES,
    TAMED,
    VALUE,
    VARIANCES,
    WEIGHT_NOISE,
)  # fmt: skip

MAX_SCORE = 30.0


@helper
def _caution(doubt: float) -> float:
    """MacKay's factor, which takes a Gaussian score's mean to the logit of its mean probability."""
    return 1 / math.sqrt(1 + math.pi / 8 * doubt)


@helper
def forecast(state: State, entries: int) -> None:
    _, _, table, shared, scratch = state
    for member in range(MEAN):
        shared[FORECASTS + member] = shared[DOUBTS + member] = 0.0
    pull = shared[PULL : PULL + FULL_SIZE]
    for i in range(FULL_SIZE):
        pull[i] = 0.0
    for j in range(entries):
        slot, x, tamed = int(scratch[j, SLOT]), scratch[j, VALUE], scratch[j, TAMED]
        for lane in range(LANES):
            shared[FORECASTS + ADAGRAD + lane] += table[slot, ADAGRAD + lane] * tamed
            shared[FORECASTS + KALMAN + lane] += table[slot, KALMAN + lane] * x
            shared[DOUBTS + KALMAN + lane] += table[slot, VARIANCES + lane] * (x * x)
        place = int(table[slot, PLACE])
        if place < 0:
            shared[FORECASTS + FULL] += table[slot, FULL] * x
            shared[DOUBTS + FULL] += table[slot, VARIANCES + LANES] * (x * x)
        else:
            shared[FORECASTS + FULL] += shared[FULL_WEIGHTS + place] * x
            row = shared[COVARIANCE + place * FULL_SIZE :]
            for i in range(len(pull)):
                pull[i] += row[i] * x
    for j in range(entries):
        place = int(table[int(scratch[j, SLOT]), PLACE])
        if place >= 0:
            shared[DOUBTS + FULL] += pull[place] * scratch[j, VALUE]
    shared[FORECASTS + MEAN] = shared[LABEL_MEAN]
    if shared[IS_BINARY]:
        shared[FORECASTS + MEAN] = (shared[LABEL_MEAN] * shared[ROUNDS] + 0.5) / (shared[ROUNDS] + 1)
        for member in range(MEAN):
            score = shared[FORECASTS + member] * (_caution(shared[DOUBTS + member]) if member >= KALMAN else 1.0)
            shared[FORECASTS + member] = sigmoid(min(max(score, -MAX_SCORE), MAX_SCORE))


@helper
def _size_steps(state: State, entries: int, y: float) -> None:
    """Sets how far each member's weights move along its gain, and how far its variances shrink."""
    _, _, table, shared, scratch = state
    binary = shared[IS_BINARY] != 0
    scale = 1.0 if binary else shared[LABEL_SPREAD] / shared[ROUNDS]
    floor = 1e-4 * scale + 1e-200
    for j in range(entries):
        slot, x = int(scratch[j, SLOT]), scratch[j, TAMED]
        for lane in range(LANES):
            squares = table[slot, SQUARES + lane] + ((y - shared[FORECASTS + ADAGRAD + lane]) * x) ** 2
            table[slot, SQUARES + lane] = squares
            scratch[j, GAINS + lane] = x / math.sqrt(squares + floor)
            shared[DOUBTS + ADAGRAD + lane] += scratch[j, GAINS + lane] * x
    for member in range(MEAN):
        p, doubt = shared[FORECASTS + member], shared[DOUBTS + member]
        curvature = p * (1 - p) if binary else 1.0
        if binary and KALMAN <= member < FULL:  # Matching moments stays stable under heavy process noise.
            caution = _caution(doubt)
            move, shrink = caution * (y - p), min(caution * caution * curvature, 0.9 / doubt)
        else:  # An implicit step, which does not overshoot.
            rate = RATES[member] * math.sqrt(scale) if member < KALMAN else 1.0
            damping = rate / (1 + curvature * rate * doubt)
            move, shrink = (y - p) * damping, curvature * damping
        shared[MOVES + member], shared[SHRINKS + member] = move, shrink


@helper
def update(state: State, entries: int, y: float) -> None:
    _, _, table, shared, scratch = state
    _size_steps(state, entries, y)
    move, shrink = shared[MOVES + FULL], shared[SHRINKS + FULL]
    full_noise = 10 / (shared[ROUNDS] + 30) ** 2  # Forgets its early linearisations, yet keeps logarithmic regret.
    for j in range(entries):
        slot, x = int(scratch[j, SLOT]), scratch[j, VALUE]
        for lane in range(LANES):
            table[slot, ADAGRAD + lane] += shared[MOVES + ADAGRAD + lane] * scratch[j, GAINS + lane]
            gain = table[slot, VARIANCES + lane] * x
            table[slot, KALMAN + lane] += shared[MOVES + KALMAN + lane] * gain
            noise = WEIGHT_NOISE[lane] if j else INTERCEPT_NOISE[lane]
            table[slot, VARIANCES + lane] += noise - shared[SHRINKS + KALMAN + lane] * gain * gain
        place = int(table[slot, PLACE])
        if place < 0:
            gain = table[slot, VARIANCES + LANES] * x
            table[slot, FULL] += move * gain
            table[slot, VARIANCES + LANES] += full_noise - shrink * gain * gain
        else:
            shared[COVARIANCE + place * (FULL_SIZE + 1)] += full_noise
    pull = shared[PULL : PULL + FULL_SIZE]
    for place in range(int(shared[PLACES])):
        own = pull[place]
        shared[FULL_WEIGHTS + place] += move * own
        row = shared[COVARIANCE + place * FULL_SIZE :]
        for i in range(len(pull)):
            row[i] -= shrink * (own * pull[i])  # In this order, the matrix stays exactly symmetric.
