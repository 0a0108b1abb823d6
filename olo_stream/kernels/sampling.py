"""Which labels to ask for. Each prediction's doubt, from 0 to 1, becomes the probability of asking."""

from .chance import uniform
from .jit import lean
from .rows import Floats

IMPORTANCE, MARGIN, DISAGREEMENT = range(3)
STRATEGY, BUDGET, SEED, SEEN, CREDIT, SHARED = range(6)
RESERVE = 10.0  # With this many labels saved up, a prediction of full doubt is always asked about.
FLOOR = 0.1  # Of the budget: the least probability, which caps the importance weights.


@lean
def ask(shared: Floats, doubts: Floats, chances: Floats) -> None:
    """Fills `chances` with the probability that each event had of being asked about, or 0 if it was not."""
    for i in range(len(doubts)):
        shared[SEEN] += 1
        shared[CREDIT] += shared[BUDGET]
        eagerness, doubt = (shared[CREDIT] / RESERVE) ** 2, doubts[i]
        if shared[STRATEGY] == IMPORTANCE:
            chance = min(max(eagerness * doubt, FLOOR * shared[BUDGET]), 1.0)
        elif shared[STRATEGY] == MARGIN:  # b / (b + margin), with a margin of 1 / doubt - 1.
            chance = max(eagerness * doubt / (eagerness * doubt + 1 - doubt), FLOOR * shared[BUDGET])
        else:
            chance = 1.0 if doubt > 0 else 0.0
        asked = shared[CREDIT] >= 1 and uniform(shared[SEED], shared[SEEN], 0) < chance
        chances[i] = chance if asked else 0.0
        shared[CREDIT] -= asked
