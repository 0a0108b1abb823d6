"""The engine: the same records in the same order give the same numbers, however they fall into steps."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any

import numpy as np

from olo_stream.kernels import join as kernel
from olo_stream.kernels.clock import NO_TIME
from olo_stream.kernels.rows import Floats, Ints
from olo_stream.regret.rounds import BASELINE, PUBLISHED, Scored
from olo_stream.settings import Settings

from .arrivals import Arrivals, tick
from .join import Join, Stretch
from .merge import Merge, Merged
from .models import build_models, identity, is_foreign
from .parse import Parser
from .pending import Pending, Rounds
from .records import Batch, Input, JournalEntry, Outputs
from .tasks import task_for

_NO_ROUNDS = Rounds.concat([])


class Engine:
    def __init__(self, settings: Settings, expects_labels: bool, every: int | None, secret: bytes | None) -> None:
        """`expects_labels`: whether labels come in records of their own. Scored rounds are cut at each `every`."""
        limits, wait = settings.limits, settings.labels.wait_ms
        self.task = task_for(settings)
        self.models = build_models(settings, self.task, secret)
        self.serving = identity(settings.models[settings.model.serve])
        self.parser = Parser(settings, self.task, expects_labels, any(map(is_foreign, settings.models.values())))
        self.merge = Merge(wait)
        self._inputs: list[Input] = []
        self._input_numbers: dict[Input, int] = {}
        bounds = limits.pending, limits.pending_features, limits.early_labels, limits.remembered_ids
        self._join = Join(kernel.Rules(wait, float(self.task.default), expects_labels, *bounds), self._inputs)
        self._pending = Pending(self._join.are_pending)
        self._every = every
        self._others: Callable[[list[bytes]], Floats] | None = None
        self.publishes = True  # Whether predictions are wanted as records, or only scored.
        self._gaps: set[Input] = set()  # Label inputs that lost records, and have not yet shown up to when.
        self._gap_count, self._served_throughout = 0, True

    def counts(self) -> dict[str, int]:
        return {**self._join.counts(), "input_gaps": self._gap_count, "model_errors": self.models[self.serving].errors}

    def score_others(self, predictions: Callable[[list[bytes]], Floats]) -> None:
        """Runs no model from now on, and scores the predictions that this gives for the events' keys."""
        self._others, self.publishes, self.parser.keeps_plain = predictions, False, False

    def note_gap(self, source: Input, counted: bool = True) -> None:
        """Records of this input were deleted before they were read."""
        self._gap_count += counted
        if source.holds_labels:
            self._gaps.add(source)

    def step(self, batches: Iterable[Batch], caught_up: Container[Input], now: int, idle_ms: int = 0) -> Outputs:
        """Takes in new records, and processes all that can now be put in order.

        `now` is the wall clock or NO_TIME, and serves only to doubt absurd times. `idle_ms` is how long every input
        has been caught up and silent; it is added to stream time.
        """
        for batch in batches:
            parsed = self.parser.parse(batch)
            self.merge.add(parsed)
            if batch.input in self._gaps and len(times := parsed.times[parsed.times != NO_TIME]):
                self._join.unsafe_before = int(times[0] if now == NO_TIME else min(times[0], now))
                self._gaps.remove(batch.input)
        for source in [source for source in self._gaps if source in caught_up]:
            self._join.unsafe_before = now
            self._gaps.remove(source)
        return self._apply(self.merge.take(caught_up, now), idle_ms, None)

    def replay(self, entry: JournalEntry, batches: Iterable[Batch]) -> tuple[Outputs, bool]:
        """Takes a step again. Also says whether it came to the predictions that were published, which are scored."""
        for batch in batches:
            self.merge.add(self.parser.parse(batch))
        self._join.unsafe_before = entry.unsafe_before
        outputs = self._apply(self.merge.retake(entry.ranges), entry.idle_ms, np.frombuffer(entry.published, "<f8"))
        for taken in entry.ranges:
            self.merge.open(taken.input, taken.stop)
        return outputs, (outputs.journal.published if outputs.journal else b"") == entry.published

    def finish(self) -> Outputs:
        """Ends every wait, as at the end of a file."""
        outputs = Outputs()
        for stretch in self._join.advance(tick(NO_TIME), None, self._every, ending=True):
            self._play(stretch, None, outputs, None)
        self._pending.tidy(self._join.closed_before)
        return outputs

    def _apply(self, merged: Merged, idle_ms: int, committed: Floats | None) -> Outputs:
        outputs, arrivals = Outputs(), None
        if merged.pieces:
            for taken in merged.ranges:
                self._number(taken.input)
            arrivals, idle_ms = Arrivals(merged, self._input_numbers), 0
        elif not idle_ms or self._join.clock == NO_TIME:
            return outputs
        records = arrivals.records if arrivals else tick(self._join.clock + idle_ms)
        made = []
        for stretch in self._join.advance(records, arrivals, self._every):
            made.append(self._play(stretch, arrivals, outputs, committed))
            committed = None if committed is None else committed[len(stretch.asked) :]
        self._pending.tidy(self._join.closed_before)
        outputs.journal = JournalEntry(merged.ranges, idle_ms, self._join.unsafe_before, b"".join(made))
        return outputs

    def _number(self, source: Input) -> None:
        if source not in self._input_numbers:
            self._input_numbers[source] = len(self._inputs)
            self._inputs.append(source)

    def _play(self, stretch: Stretch, arrivals: Arrivals | None, outputs: Outputs, committed: Floats | None) -> bytes:
        """Has every model predict and learn. Returns the serving model's predictions."""
        asked, rows = _NO_ROUNDS, stretch.asked
        if arrivals and len(rows):
            rows = arrivals.event_rows(stretch.asked)
            asked = self._open_rounds(arrivals, rows, stretch.asked_numbers)
            self._pending.add(asked)
        scored = self._pending.close(stretch.scored_numbers) if len(stretch.scored_numbers) else _NO_ROUNDS
        predicts = stretch.plan >= 0
        made, at_label_time = b"", None
        if self._others and arrivals and len(asked):
            asked.predictions[PUBLISHED] = self._others(arrivals.event_list(lambda parsed: parsed.keys, rows))
        for name, model in () if self._others else self.models.items():
            results = model.walk(stretch.plan, stretch.scored_labels, asked, scored)
            decisions = results[predicts]
            if name == self.serving:
                name, made, at_label_time = PUBLISHED, decisions.tobytes(), results[~predicts]
                if committed is not None and len(committed) >= len(decisions):
                    decisions = committed[: len(decisions)].copy()
            if len(asked):
                asked.predictions[name] = decisions
        if arrivals and len(asked) and committed is None and self.publishes:
            self._publish(arrivals, rows, stretch, asked.predictions[PUBLISHED], outputs)
        outputs.dead += stretch.dead
        outputs.scored.append(self._score(stretch, asked, scored, at_label_time))
        return made

    def _open_rounds(self, arrivals: Arrivals, rows: Ints, numbers: Ints) -> Rounds:
        plain = arrivals.event_list(lambda parsed: parsed.plain, rows) if self.parser.keeps_plain else None
        known = {BASELINE: arrivals.event_array(lambda parsed: parsed.baselines, rows)} if self.parser.baseline else {}
        return Rounds(numbers, arrivals.rows.take(rows), known, plain)

    def _publish(self, arrivals: Arrivals, rows: Ints, stretch: Stretch, decisions: Floats, outputs: Outputs) -> None:
        learned_before = self._join.rounds - len(stretch.scored_numbers)
        versions = (stretch.plan >= 0).nonzero()[0] - np.arange(-learned_before, len(rows) - learned_before)
        written = arrivals.event_array(lambda parsed: parsed.times, rows)
        times = written.tolist()
        if written.min() == NO_TIME:
            times = [None if time == NO_TIME else time for time in times]
        ids = arrivals.event_list(lambda parsed: parsed.ids, rows)
        outputs.predictions += self.task.encode(ids, decisions, versions.tolist(), times)
        outputs.prediction_keys += arrivals.event_list(lambda parsed: parsed.keys, rows)

    def _score(self, stretch: Stretch, asked: Rounds, scored: Rounds, at_label_time: Floats | None) -> Scored:
        predictions = dict(scored.predictions)
        if len(asked) and (just_asked := scored.numbers >= asked.numbers[0]).any():  # Gathered before they were made.
            which = asked.numbers.searchsorted(scored.numbers[just_asked])
            for name, column in asked.predictions.items():
                predictions.setdefault(name, np.full(len(scored), np.nan))[just_asked] = column[which]
        model = self.models[self.serving]
        bound = model.bound() if self._served_throughout else None
        foreseen = at_label_time if model.foresees else None
        standing = self.counts(), self._join.clock, stretch.delays_ms
        return Scored(scored.loose_rows, stretch.scored_labels, predictions, foreseen, bound, *standing)

    def state(self) -> dict[str, Any]:
        """Named arrays and JSON. The arrays are live: store them before the next step."""
        return {
            "task": self.task.state(),
            "parser": self.parser.state(),
            "merge": self.merge.state(),
            "inputs": self._inputs,
            "gaps": sorted(self._gaps),
            "gap_count": self._gap_count,
            "join": self._join.state(),
            "pending": self._pending.state(),
            "models": {name: model.state() for name, model in self.models.items()},
            "serving": self.serving,
            "served_throughout": self._served_throughout,
        }

    def load(self, state: Mapping[str, Any]) -> None:
        """A model that the state does not hold starts afresh."""
        self.task.load(state["task"])
        self.parser.load(state["parser"])
        self.merge.load(state["merge"])
        for source in state["inputs"]:
            self._number(Input(*source))
        self._gaps, self._gap_count = {Input(*source) for source in state["gaps"]}, state["gap_count"]
        self._join.load(state["join"])
        self._pending.load(state["pending"])
        for name in self.models.keys() & state["models"].keys():
            self.models[name].load(state["models"][name])
        self._served_throughout = state["served_throughout"] and state["serving"] == self.serving
