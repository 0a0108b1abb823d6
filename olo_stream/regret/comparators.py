"""What our loss is compared with: the best of a linear class in hindsight, or one predictor that the user gives."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from olo_stream.features.encode import category_key, key_of
from olo_stream.losses import Loss

from .design import ZERO, Predictor
from .hindsight import Fitter, Folded, LinearClass
from .history import Block, History, our_loss
from .lanes import Adopt, Job, Lane
from .record import Comparison

EXACT_WITHIN = 1e-3
RUNNING_TOLERANCE = 1e-4
FINAL_TOLERANCE = 1e-7
COLD_START_ROUNDS = 200_000  # Up to here a final solve starts from nothing, and so depends on the rounds alone.
MIN_BACKLOG = 200_000  # Rounds that may pile up behind a solve, however small the history.


class Comparator(Lane):
    """Covers the rounds from `since`. Between solves it carries its last predictor's loss forward."""

    def __init__(self, loss: Loss, description: str, predictor: Predictor = ZERO) -> None:
        self._loss, self.description, self._predictor = loss, description, predictor
        self._safest = predictor  # The one whose loss is the upper limit.
        self.since = self._counted = 0
        self._ours = self._upper = self._estimate = 0.0  # Up to the round `_counted`.

    @property
    def identity(self) -> Any:
        """What stored state must agree on."""
        return [self._predictor.keys.tolist(), self._predictor.weights.tolist(), self._predictor.intercept]

    def begin_at(self, first: int) -> None:
        self.since = self._counted = first

    def job(self, history: History, final: bool) -> Job | None:
        return None

    def needs_from(self, history: History) -> int:
        return self._counted

    def catch_up(self, history: History) -> None:
        if blocks := history.span(self._counted, history.rounds):
            theirs = self._predictor.loss(self._loss, blocks)
            self._estimate += theirs
            self._upper += theirs if self._safest is self._predictor else self._safest.loss(self._loss, blocks)
            self._ours, self._counted = self._ours + our_loss(blocks), history.rounds

    def lower(self) -> float:
        return self._upper

    def compare(self, history: History, total_loss: float, further_lower: float = 0.0) -> Comparison:
        """`further_lower` is a limit on the least loss over some rounds that no solve has covered yet."""
        self.catch_up(history)
        ours, rounds = self._ours if self.since else total_loss, history.rounds - self.since
        lower = min(self.lower() + further_lower, self._upper)
        estimate = min(max(self._estimate, lower), self._upper)
        return Comparison(
            comparator=self.description,
            rounds=rounds,
            loss=ours,
            comparator_loss=estimate,
            regret=ours - estimate,
            regret_low=ours - self._upper,
            regret_high=ours - lower,
            exact=self._upper - lower <= max(EXACT_WITHIN * estimate, 1e-6 * ours),
        )

    def state(self) -> dict[str, Any]:
        sums = {"ours": self._ours, "upper": self._upper, "estimate": self._estimate}
        return {"identity": self.identity, "since": self.since, "counted": self._counted, **sums}

    def load(self, state: Mapping[str, Any]) -> None:
        self.since, self._counted = state["since"], state["counted"]
        self._ours, self._upper, self._estimate = state["ours"], state["upper"], state["estimate"]


def fixed_comparator(loss: Loss, weights: Mapping[str, float], intercept: float) -> Comparator:
    """`weights` go by field name, or by "field=category"."""
    by_key = {key_of(name): weight for name, weight in weights.items()}
    by_key |= {category_key(*name.split("=", 1)): weight for name, weight in weights.items() if "=" in name}
    keys = sorted(by_key)
    predictor = Predictor(np.array(keys, np.int64), np.array([by_key[key] for key in keys], np.float64), intercept)
    return Comparator(loss, "the given linear predictor", predictor)


def _split(blocks: Sequence[Block], count: int) -> list[Block]:
    """The first `count` rounds."""
    first = []
    for block in blocks:
        if count > 0:
            first.append(block.cut(0, count))
        count -= len(block)
    return first


class BestInHindsight(Comparator):
    share = 0.5

    def __init__(self, loss: Loss, members: LinearClass, max_rounds: int, max_bytes: int) -> None:
        super().__init__(loss, members.describe())
        self.members, self._max_rounds, self._max_bytes = members, max_rounds, max_bytes
        self.solved = self._kept_from = 0
        self._lower, self._folded = 0.0, Folded()

    @property
    def identity(self) -> Any:
        return asdict(self.members)

    def begin_at(self, first: int) -> None:
        super().begin_at(first)
        self.solved = self._kept_from = first

    def lower(self) -> float:
        return self._lower  # No loss is negative, so later rounds cannot lower it.

    def needs_from(self, history: History) -> int:
        return self._kept_from

    def _room(self, history: History) -> float:
        """How many rounds may be kept."""
        return max(min(self._max_rounds, self._max_bytes / history.bytes_per_round), 2)

    def pressure(self, history: History) -> float:
        room = self._room(history)
        excess = history.rounds - self._kept_from - room
        return (
            1 + excess / max(room, min(MIN_BACKLOG, self._max_bytes / history.bytes_per_round)) if excess > 0 else 0.0
        )

    def job(self, history: History, final: bool) -> Job | None:
        rounds, folded, start = history.rounds, self._folded, self._predictor
        kept, room, pressed = rounds - self._kept_from, int(self._room(history)), self.pressure(history) >= 1
        settled = rounds - self.solved <= RUNNING_TOLERANCE * (rounds - self.since)
        if not kept or (settled and not final and not pressed):
            return None
        promise, uncounted = history.promise(self._kept_from, rounds), history.promise(self._counted, rounds)
        counted_loss, folding = self._ours, kept - room // 2 if pressed else 0
        if final and not folded.estimate and kept <= COLD_START_ROUNDS:
            start = ZERO

        def run(stop: Callable[[], bool]) -> tuple[Adopt, float]:
            fitter = Fitter(self._loss, self.members, FINAL_TOLERANCE if final else RUNNING_TOLERANCE, stop)
            blocks, ours = promise(), counted_loss + our_loss(uncounted())
            best, estimate, safest = fitter.limits(blocks, folded, start, final)
            now_folded = fitter.fold(_split(blocks, folding), folded, best.predictor, room // 2) if folding else folded

            def adopt() -> None:
                self._predictor, self._safest, self._folded = best.predictor, safest, now_folded
                self._lower, self._upper, self._estimate = max(self._lower, best.lower), best.upper, estimate
                self.solved = self._counted = rounds
                self._ours, self._kept_from = ours, self._kept_from + folding

            return adopt, fitter.work

        return run

    def state(self) -> dict[str, Any]:
        marks = {"solved": self.solved, "kept_from": self._kept_from, "lower": self._lower}
        predictors = {"predictor": self._predictor.state(), "safest": self._safest.state()}
        return {**super().state(), **marks, **predictors, "folded": self._folded.state()}

    def load(self, state: Mapping[str, Any]) -> None:
        super().load(state)
        self.solved, self._kept_from, self._lower = state["solved"], state["kept_from"], state["lower"]
        self._predictor, self._safest = Predictor(**state["predictor"]), Predictor(**state["safest"])
        self._folded = Folded.load(state["folded"])
