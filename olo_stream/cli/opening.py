"""Opens the files of `replay` and `publish`, and checks the settings against them."""

from __future__ import annotations

import argparse
import logging
import re
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from olo_connectors.files.delays import Delay
from olo_connectors.files.source import DataFile
from olo_stream.errors import UserError
from olo_stream.features.survey import Columns
from olo_stream.settings import Settings, read_tree, settings_from
from olo_stream.settings.load import assign
from olo_stream.settings.schema import DEFAULT_WAIT, UNLABELLED

from .inference import SAMPLE_ROWS, infer_date_order, infer_settings
from .shared import missing_fields, named_fields, require_fields, role_lines, warn_about_fields

log = logging.getLogger(__name__)
SAMPLE_CELLS, SAMPLE_FIELDS = 100_000, 5000
_IN_LABELS = ("events.id", "events.time", "labels.field")


@dataclass
class Opened:
    settings: Settings
    events: DataFile
    labels: DataFile | None
    delay: Delay | None


def _sample(data: DataFile, named: Sequence[tuple[str, str]]) -> Columns:
    """The first rows by column. Refuses a name that no row of the file has."""
    with closing(data.tables()) as tables:
        if (first := next(tables, None)) is None or len(first.fields.faults) == len(first.lines):
            cause = f"; line {first.lines[0]}: {first.fields.faults[0]}" if first else ""
            raise UserError(f"{data.path} has no rows that can be read{cause}")
        names = present = data.layout.names if data.layout else first.fields.names()
        while not data.layout and missing_fields(named, present) and (later := next(tables, None)):
            present = list(dict.fromkeys([*present, *later.fields.names()]))
    require_fields(named, present, data.path)
    names = names[:SAMPLE_FIELDS]
    rows = min(SAMPLE_ROWS, max(100, SAMPLE_CELLS // max(len(names), 1)))
    return {name: first.fields.get(name, rows) for name in names}


def _check_delay(options: argparse.Namespace, settings: Settings) -> Delay | None:
    makes_labels = settings.labels.ahead or settings.events.lags or settings.task in UNLABELLED
    if makes_labels and (options.delay or getattr(options, "labels", None)):
        raise UserError("--delay and --labels do not go with labels.ahead, events.lags, or a task that has no labels")
    if isinstance(settings.labels.ahead, str) and not settings.events.time and options.command == "replay":
        raise UserError(
            "labels.ahead: a duration needs a clock; name the column of times with --set events.time=COLUMN"
        )
    if not options.delay:
        return None
    delay = Delay.parse(options.delay)
    if getattr(options, "labels", None):
        raise UserError("--delay holds back labels that are in FILE; those in --labels come at their own times")
    if delay.rows is None and not settings.events.time:
        raise UserError("--delay: a duration needs a clock; name the column of times with --set events.time=COLUMN")
    if not delay.column and delay.milliseconds > settings.wait_ms:
        raise UserError(
            f"--delay {options.delay} is longer than labels.wait ({settings.labels.wait or DEFAULT_WAIT}), "
            "so no label would be in time"
        )
    return delay


def _guessed(guesses: Mapping[str, Any], tree: Mapping[str, Any]) -> Settings:
    """Under the first task that the settings allow. It serves only to read the first rows."""
    for task in ("binary", "regression", "multiclass", "bandit", "experts", "portfolio"):
        with suppress(UserError):
            return settings_from({**guesses, **tree, "task": task})
    return settings_from({**guesses, **tree})


def _wanted(options: argparse.Namespace, settings: Settings, late: Sequence[str]) -> list[tuple[str, str]]:
    """The fields that FILE must have, each after the setting or option that names it."""
    named = named_fields(settings, with_label=not getattr(options, "labels", None))
    spelt = {} if options.config else {"labels.field": "--label"}
    wanted = [(spelt.get(key, key), name) for key, name in named if (key, name) != ("events.arms", "arms")]
    return wanted + [("--delay", name) for name in late]


def open_files(options: argparse.Namespace, infer: bool) -> Opened:
    tree = read_tree(options.config, options.set)
    if options.label:
        assign(tree, "labels.field", options.label)
    name = re.sub(r"[^A-Za-z0-9_-]+", "-", Path(options.file).name.partition(".")[0])[:200] or "replay"
    guesses = {"name": name, "task": "binary"} if infer else {}
    settings = _guessed(guesses, tree) if infer and "task" not in tree else settings_from(guesses | tree)
    delay = _check_delay(options, settings)
    late = (delay.column,) if delay and delay.column else ()
    events, labels = DataFile(options.file, settings, options.decimal, late), None
    columns = _sample(events, _wanted(options, settings, late))
    if path := getattr(options, "labels", None):
        labels = DataFile(path, settings, options.decimal)
        _sample(labels, [item for item in settings.reserved_fields.items() if item[0] in _IN_LABELS])

    inferred = infer_settings(settings, "task" in tree, labels or events, columns, late) if infer else {}
    if order := infer_date_order(settings, events, columns):
        if not infer:
            raise UserError(
                f'events.date_order: the worker could not tell how to read these dates; set it to "{order}"'
            )
        inferred["events.date_order"] = order
    for key, value in inferred.items():
        assign(tree, key, value)
    settings = settings_from(guesses | tree)

    told = [*role_lines(settings, columns), *(f"  inferred:  {key} = {value}" for key, value in inferred.items())]
    log.info("%s: %s\n%s", events.path, events.format, "\n".join(told))
    warn_about_fields(settings, columns, columns.get(settings.labels.field))
    return Opened(settings, DataFile(options.file, settings, options.decimal, late), labels, delay)
