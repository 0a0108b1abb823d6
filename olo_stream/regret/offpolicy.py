"""What another policy would have earned, from a log of decisions."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from olo_stream.features.values import as_name, as_number, quoted

from . import sampled


@dataclass(frozen=True)
class PolicyValue:
    """Mean rewards. `low` and `high` hold the truth with the stated confidence, however often they are looked at."""

    rounds: int
    ips: float  # Unbiased, if the logging policy could play whatever this one does.
    self_normalised: float | None  # Slightly biased, and far steadier. None if the two policies never agreed.
    low: float
    high: float
    effective_rounds: float  # How many unweighted rounds would be as informative.


def evaluate_policy(
    policy: Callable[[Mapping[str, Any]], Any], log: Iterable[Mapping[str, Any]], confidence: float = 0.95
) -> PolicyValue:
    """Inverse propensity scoring.

    Each entry of `log` has the `prediction` and `probability` that were published, the `reward` from 0 to 1, and any
    fields that `policy` needs. `policy(entry)` gives an arm, or a mapping from arms to probabilities. Where it plays
    arms that the logging policy never did, the interval stays valid by staying wide.

    Examples
    --------
    >>> log = [{"prediction": "ab"[i % 2], "probability": 0.5, "reward": i % 2} for i in range(1000)]
    >>> value = evaluate_policy(lambda entry: "b", log)
    >>> value.ips, value.low > 0.8
    (1.0, True)
    """
    if not 0 < confidence < 1:
        raise ValueError("confidence must lie between 0 and 1")
    rounds = []
    for number, entry in enumerate(log, 1):
        probability, reward = as_number(entry.get("probability")), as_number(entry.get("reward"))
        if probability is None or not 0 < probability <= 1 or "prediction" not in entry:
            raise ValueError(f"entry {number} lacks the arm, or the probability above 0 that it was chosen with")
        if reward is None or not 0 <= reward <= 1:
            raise ValueError(f"the reward of entry {number} is {quoted(entry.get('reward'))}, and must lie from 0 to 1")
        chosen = policy(entry)
        chances = (
            {as_name(arm): p for arm, p in chosen.items()} if isinstance(chosen, Mapping) else {as_name(chosen): 1}
        )
        if min(chances.values(), default=-1) < 0 or abs(sum(chances.values()) - 1) > 1e-6:
            raise ValueError(f"the policy gave {quoted(chosen)} for entry {number}, and those are not probabilities")
        rounds.append((chances.get(as_name(entry["prediction"]), 0) / probability, reward))
    if not rounds:
        raise ValueError("the log is empty")
    (weights, rewards), count = np.array(rounds).T, len(rounds)
    won, lost = (
        float(sampled.least_sum(sampled.winnings(weights * each).sum(0), (1 - confidence) / 2))
        for each in (rewards, 1 - rewards)
    )
    total, earned = float(weights.sum()), float(weights @ rewards)
    effective = total**2 / float(weights @ weights) if total else 0.0
    return PolicyValue(
        count,
        earned / count,
        earned / total if total else None,
        min(won / count, 1),
        max(1 - lost / count, 0),
        effective,
    )
