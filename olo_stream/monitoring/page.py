"""The page that shows regret records: as one file for a report, and live for the monitor."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib import resources
from string import Template
from typing import Any

from olo_stream.regret.record import RegretRecord

MAX_POINTS = 600


class Series:
    """One pipeline's records since its last reset, thinned evenly so that it never grows past `MAX_POINTS`."""

    def __init__(self) -> None:
        self.last: RegretRecord | None = None
        self._points: list[dict[str, Any]] = []
        self._spacing = 1  # In rounds.

    def add(self, record: RegretRecord) -> None:
        if self.last and (record.epoch != self.last.epoch or record.rounds < self.last.rounds):
            self._points, self._spacing = [], 1
        self.last, window = record, record.window
        point = record.model_dump(include={"rounds", "regret", "regret_low", "regret_high", "bound", "alerts"})
        if window.rounds:
            point |= {"window_ours": window.loss / window.rounds, "window_best": window.comparator_loss / window.rounds}
            point["window_regret"] = window.regret / window.rounds
        points = self._points
        if points and (
            points[-1]["rounds"] == record.rounds
            or (len(points) > 1 and points[-1]["rounds"] - points[-2]["rounds"] < self._spacing)
        ):
            point["alerts"] = sorted({*point["alerts"], *points.pop()["alerts"]})
        points.append(point)
        if len(points) > MAX_POINTS:
            for dropped, kept in zip(points[1::2], points[2::2], strict=False):
                kept["alerts"] = sorted({*kept["alerts"], *dropped["alerts"]})
            self._points, self._spacing = points[::2], max(2 * record.rounds // MAX_POINTS, 1)

    def data(self) -> dict[str, Any]:
        return {"last": self.last and self.last.model_dump(mode="json"), "points": self._points}


def data_json(series: Sequence[Series]) -> str:
    """Safe inside a script element too: no "<" is left to end it."""
    return json.dumps([each.data() for each in series if each.last]).replace("<", "\\u003c")


def _page(data: str) -> str:
    html, style, script = (
        resources.files(__package__).joinpath(f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    digests = [base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in (style, script)]
    policy = "default-src 'none'; connect-src 'self'; img-src data:; style-src 'sha256-{}'; script-src 'sha256-{}'"
    return Template(html).substitute(policy=policy.format(*digests), style=style, script=script, data=data)


def report(series: Sequence[Series]) -> str:
    return _page(data_json(series))


def live_page() -> str:
    """With no data of its own, the page keeps asking its server for it."""
    return _page("null")
