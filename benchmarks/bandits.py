"""Mean reward of contextual policies on classification streams, where only the right class earns 1."""

import statistics
import sys
import time
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import numpy as np
from river import bandit, datasets, stream

from olo_stream import learners

SEEDS = range(3)
Stream = list[tuple[dict[str, float], Any]]
Round = Callable[[dict[str, float], Any], bool]  # Decides and learns. Returns whether it was right.


def _digits() -> Iterable[Any]:
    from sklearn.datasets import load_digits

    return stream.iter_sklearn_dataset(load_digits())


STREAMS: dict[str, Callable[[], Iterable[Any]]] = {
    "ImageSegments": datasets.ImageSegments,
    "Digits": _digits,
    "Phishing": datasets.Phishing,
    "LED": lambda: islice(datasets.synth.LED(seed=1, noise_percentage=0.1, irrelevant_features=True), 5000),
}


def load(name: str) -> tuple[Stream, list[Any]]:
    rounds = [({str(key): float(value) for key, value in x.items()}, str(y)) for x, y in STREAMS[name]()]
    return rounds, sorted({y for _, y in rounds})


def riverlike(policy: Any, arms: list[Any]) -> Round:
    def play(x: dict[str, float], y: Any) -> bool:
        arm = policy.pull(arms, context=x)
        policy.update(arm, x, float(arm == y))
        return arm == y

    return play


def vowpal_wabbit(flags: str, arms: list[Any], seed: int) -> Round:
    import vowpalwabbit

    model, rng = vowpalwabbit.Workspace(f"--quiet --cb_explore_adf -q sa {flags}"), np.random.default_rng(seed)
    offers = [f"|a arm{place}" for place in range(len(arms))]

    def play(x: dict[str, float], y: Any) -> bool:
        lines = ["shared |s " + " ".join([f"{name}:{value}" for name, value in x.items()]), *offers]
        chances = model.predict(lines)
        place = min(int(np.searchsorted(np.cumsum(chances), rng.random())), len(arms) - 1)
        lines[1 + place] = f"0:{-int(arms[place] == y)}:{chances[place]} {offers[place]}"
        model.learn(lines)
        return arms[place] == y

    return play


POLICIES: dict[str, Callable[[list[Any], int], Round]] = {
    "Auto": lambda arms, seed: riverlike(learners.AutoBandit(seed=seed), arms),
    "VW --epsilon 0.05": lambda arms, seed: vowpal_wabbit("--epsilon 0.05", arms, seed),
    "VW --squarecb": lambda arms, seed: vowpal_wabbit("--squarecb", arms, seed),
    "River's LinUCB": lambda arms, seed: riverlike(bandit.LinUCBDisjoint(seed=seed), arms),
}


def main() -> None:
    print(f"| Stream | {' | '.join(POLICIES)} |\n|---|{'---|' * len(POLICIES)}")
    for name in sys.argv[1:] or STREAMS:
        (rounds, arms), cells = load(name), []
        for make in POLICIES.values():
            make(arms, 0)(*rounds[0])
            started = time.perf_counter()
            rewards = [statistics.fmean(play(*each) for each in rounds) for play in (make(arms, s) for s in SEEDS)]
            microseconds = 1e6 * (time.perf_counter() - started) / len(rounds) / len(SEEDS)
            cells.append(f"{statistics.fmean(rewards):.3f} ({microseconds:.0f} µs)")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
