"""Alerts on the stream itself, from how the counts move between one regret record and the next."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

HOLD_RECORDS = 10  # How long an eviction or a gap stays among the alerts.
MIN_DEAD, DEAD_SHARE = 10, 0.02
MIN_UNLABELLED, USUAL_GAPS = 100, 20


@dataclass
class Health:
    before: dict[str, int] = field(default_factory=dict)
    dead: float = 0.0  # These two fade, with records read and with regret records.
    read: float = 0.0
    holds: dict[str, int] = field(default_factory=dict)
    last_label: dict[str, int] = field(default_factory=dict)  # How things stood when a label last found its event.

    def alerts(self, counts: Mapping[str, int], clock: int, slow_label_ms: float | None) -> set[str]:
        def rise(*names: str) -> int:
            return sum(counts.get(name, 0) - self.before.get(name, 0) for name in names)

        read = rise("events", "labels")
        fade = 0.9 * 0.5 ** (read / 2000)
        self.dead = self.dead * fade + rise("dead_events", "dead_labels", "unmatched")
        self.read = self.read * fade + read
        self.holds = {name: left - 1 for name, left in self.holds.items() if left > 1}
        self.holds |= {name: HOLD_RECORDS for name, count in _HELD.items() if rise(count)}
        standing = {name: counts.get(name, 0) for name in ("predictions", "expired", "defaulted")} | {"clock": clock}
        if rise("joined", "held") > 0:
            self.last_label = standing
        self.before = dict(counts)

        firing = set(self.holds)
        if self.dead >= max(MIN_DEAD, DEAD_SHARE * self.read):
            firing.add("dead_letters")
        if self._is_starving(standing, counts.get("joined", 0) + counts.get("held", 0), slow_label_ms):
            firing.add("labels_starving")
        return firing

    def _is_starving(self, standing: Mapping[str, int], labelled: int, slow_label_ms: float | None) -> bool:
        """Many more events than usual have gone by with no label, and for longer than labels usually take."""
        since = {name: count - self.last_label.get(name, 0) for name, count in standing.items()}
        given_up = since["expired"] + since["defaulted"]
        if not labelled:
            return given_up >= MIN_UNLABELLED
        enough = max(MIN_UNLABELLED, USUAL_GAPS * self.last_label["predictions"] / labelled)
        overdue = given_up >= enough or (slow_label_ms is not None and since["clock"] > 2 * slow_label_ms)
        return since["predictions"] >= enough and overdue


_HELD = {"pending_full": "evicted", "input_gap": "input_gaps"}
