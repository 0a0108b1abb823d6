"""Takes scored rounds, and makes the regret record."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from olo_stream.errors import UserError
from olo_stream.kernels.clock import NO_TIME
from olo_stream.losses import CLASSIFICATION, Loss
from olo_stream.settings.schema import MAIN_MODEL, ComparatorSettings, RegretSettings

from .comparators import BestInHindsight, Comparator, fixed_comparator
from .contest import Rival
from .diagnosis import Diagnosis
from .health import Health
from .hindsight import LinearClass
from .history import History
from .lanes import Schedule
from .record import RegretRecord
from .rounds import BASELINE, PUBLISHED, Scored
from .solver import never
from .sums import Confusion, Delays, Errors, add_in_order
from .windows import Windows

log = logging.getLogger(__name__)
TEXT_RADIUS = 10.0
_QUICK_ROUNDS, _PATIENCE_S = 10_000, 0.05
_CARRY_ROUNDS = 50_000  # Comparators are brought up to date at least this often, so that old rounds can go.


@dataclass(frozen=True)
class Subject:
    """What is being tracked."""

    name: str
    loss: Loss
    members: LinearClass  # The main comparator's class.
    threshold: float = 0.5
    bounded: bool = False  # Whether the serving model's bound holds against that class.
    serving: tuple[str, str] = (MAIN_MODEL, "")  # Its name and its identity.
    challengers: dict[str, str] = field(default_factory=dict)  # Identities, by name.
    shard: int = 0


def default_class(radius: float | None, feasible_set: tuple[float, bool] | None, has_text: bool) -> LinearClass:
    if radius is None and feasible_set:
        return LinearClass(*feasible_set)
    return LinearClass(radius or (TEXT_RADIUS if has_text else None), feasible_set[1] if feasible_set else True)


class Tracker:
    def __init__(self, subject: Subject, settings: RegretSettings, max_bytes: int, background: bool) -> None:
        """With `background`, solves run on threads; otherwise in `record`, on a schedule that always repeats."""
        self._subject, self._settings, self._max_bytes, self._background = subject, settings, max_bytes, background
        loss = subject.loss
        self.history, self.epoch = History(), 0
        self._main = BestInHindsight(loss, subject.members, settings.history, max_bytes)
        self._others = {name: self._comparator(given) for name, given in settings.comparators.items()}
        self._windows = Windows(loss, subject.members, settings.window)
        self._diagnosis = Diagnosis(loss, subject.members, self._windows)
        self._lanes = [self._diagnosis, self._windows, self._main, *self._others.values()]
        self._schedule = Schedule(self._lanes, self.history, background)
        self._rivals = {
            name: Rival() for name in [*subject.challengers.values(), *[BASELINE] * bool(settings.baseline)]
        }
        threshold = subject.threshold if loss.name == "log" else 0.0
        self._scores = Confusion(threshold) if loss.name in CLASSIFICATION else Errors()
        self._delays, self._health = Delays(), Health()
        self._loss, self._clock, self._carried = 0.0, NO_TIME, 0
        self._delay_cost: float | None = 0.0
        self._bound: float | None = 0.0 if subject.bounded else None
        self._alerts: set[str] = set()

    def _comparator(self, given: ComparatorSettings) -> Comparator:
        if given.kind == "fixed":
            return fixed_comparator(self._subject.loss, given.weights, given.intercept)
        members = LinearClass(given.radius, constant=given.kind == "constant")
        return BestInHindsight(self._subject.loss, members, self._settings.history, self._max_bytes)

    def add(self, scored: Scored) -> None:
        self._bound, self._clock = scored.bound if self._subject.bounded else None, scored.clock
        if scored.at_label_time is None:
            self._delay_cost = None
        if len(scored.delays_ms):
            self._delays.add(scored.delays_ms)
        if not len(labels := scored.labels):
            return
        loss, published = self._subject.loss, scored.predictions[PUBLISHED]
        losses = loss.of_predictions(published, labels)
        self._loss = add_in_order(self._loss, losses)
        if scored.at_label_time is not None and self._delay_cost is not None:
            self._delay_cost = add_in_order(
                self._delay_cost, losses - loss.of_predictions(scored.at_label_time, labels)
            )
        self._scores.add(published, labels)
        for name in self._rivals.keys() & scored.predictions.keys():
            self._rivals[name].add(loss.of_predictions(scored.predictions[name], labels), losses)
        self.history.add(scored.rows, labels, losses)
        self._schedule.earn(len(labels), len(scored.rows.keys))
        if self.history.rounds - self._carried >= _CARRY_ROUNDS:
            self._schedule.start(pressing_only=True)
            self._let_go()

    def work(self, elapsed_s: float) -> None:
        """Gives background solves their turn."""
        self._schedule.earn(seconds=elapsed_s)
        self._schedule.start()

    def _let_go(self) -> None:
        for comparator in (self._main, *self._others.values()):
            comparator.catch_up(self.history)
        self._carried = self.history.rounds
        self.history.forget_before(min(lane.needs_from(self.history) for lane in self._lanes))

    def settle(self, stop: Callable[[], bool] = never) -> None:
        """Solves afresh, on every round so far."""
        self._schedule.finish(stop)

    def record(self, counts: Mapping[str, int], patient: bool = False) -> RegretRecord:
        """If `patient`, and while solves are still quick, waits a moment for those that run in the background."""
        if not self._background or (patient and self.history.rounds <= _QUICK_ROUNDS):
            self._schedule.start()
            self._schedule.collect(_PATIENCE_S)
        else:
            self._schedule.collect()
        self._let_go()
        subject, delays = self._subject, self._delays.quantiles()
        main = self._main.compare(self.history, self._loss, self._windows.least_loss_since(self._main.solved))
        bound = None if self._bound is None or self._delay_cost is None else self._bound + self._delay_cost
        alerts = self._diagnosis.alerts() | self._health.alerts(counts, self._clock, delays["p99"])
        if bound is not None and main.regret_low > bound + 1e-9 * (1 + main.loss):
            alerts.add("bound_exceeded")
        self._announce(alerts)
        closed = sum(counts.get(name, 0) for name in ("joined", "defaulted", "expired"))
        return RegretRecord(
            **dict(main),
            name=subject.name,
            time=time.time_ns() // 1_000_000,
            epoch=self.epoch,
            shard=subject.shard,
            loss_function=subject.loss.name,
            average_regret=main.regret / max(main.rounds, 1),
            bound=bound,
            delay_cost=self._delay_cost,
            window=self._windows.recent,
            dynamic=self._windows.dynamic,
            comparators={name: other.compare(self.history, self._loss) for name, other in self._others.items()},
            baseline=self._rivals[BASELINE].contest() if BASELINE in self._rivals else None,
            serving=subject.serving[0],
            challengers={name: self._rivals[key].contest() for name, key in subject.challengers.items()},
            metrics=self._scores.metrics(),
            label_coverage=counts["joined"] / closed if closed else None,
            label_delay_ms=delays,
            counts=dict(counts),
            alerts=sorted(alerts),
        )

    def _announce(self, alerts: set[str]) -> None:
        for name in sorted(alerts - self._alerts):
            log.warning("alert %s is firing, at round %d", name, self.history.rounds)
        for name in sorted(self._alerts - alerts):
            log.info("alert %s has cleared, at round %d", name, self.history.rounds)
        self._alerts = alerts

    def cancel(self) -> None:
        """Cuts background solves short, and waits for them."""
        self._schedule.cancel()

    def close(self) -> None:
        self._schedule.close()

    def state(self) -> dict[str, Any]:
        return {
            "epoch": self.epoch,
            "history": self.history.state(),
            "main": self._main.state(),
            "others": [other.state() for other in self._others.values()],
            "windows": self._windows.state(),
            "diagnosis": self._diagnosis.state(),
            "serving": self._subject.serving[1],
            "rivals": {name: asdict(rival) for name, rival in self._rivals.items()},
            "scores": {name: value for name, value in asdict(self._scores).items() if name != "threshold"},
            "delays": asdict(self._delays),
            "health": asdict(self._health),
            "sums": [self._loss, self._delay_cost, self._bound, self._clock],
        }

    def load(self, state: Mapping[str, Any]) -> None:
        """Comparators and challengers that the state does not hold begin with the rounds that are still to be had."""
        self.epoch = state["epoch"]
        self.history.load(state["history"])
        self._carried = self.history.rounds
        if state["main"]["identity"] == self._main.identity:
            self._main.load(state["main"])
            self._windows.load(state["windows"])
            self._diagnosis.load(state["diagnosis"])
        elif self.history.first:
            raise UserError(
                f"regret.radius: the regret so far is against the {LinearClass(**state['main']['identity']).describe()}"
                ", and its oldest rounds are no longer kept. Add the new class under [regret.comparators], or start "
                "afresh with `olo reset`"
            )
        for other in self._others.values():
            other.begin_at(self.history.first)
            for stored in state["others"]:
                if stored["identity"] == other.identity:
                    other.load(stored)
        for name in self._rivals.keys() & state["rivals"].keys():
            if name == BASELINE or state["serving"] == self._subject.serving[1]:
                self._rivals[name] = Rival(**state["rivals"][name])
        self._scores = replace(self._scores, **state["scores"])
        self._delays, self._health = Delays(**state["delays"]), Health(**state["health"])
        self._loss, self._delay_cost, bound, self._clock = state["sums"]
        self._bound = bound if self._subject.bounded and state["serving"] == self._subject.serving[1] else None
