"""Opens the files of `replay` and `publish`: checks the settings against them, and infers what they leave out."""

from __future__ import annotations

import argparse
import logging
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from olo_connectors.files.delays import Delay
from olo_connectors.files.source import DataFile
from olo_stream import losses
from olo_stream.engine.parse import roles_of
from olo_stream.engine.tasks.binary import PLAIN, class_name
from olo_stream.errors import UserError
from olo_stream.features import survey
from olo_stream.features.roles import Role
from olo_stream.features.times import COMPACT_DATE, DAY_AND_MONTH
from olo_stream.features.values import as_name, as_number, is_missing
from olo_stream.settings import Settings, read_tree, settings_from
from olo_stream.settings.load import assign

from .shared import listed, missing_fields, named_fields, require_fields, role_lines, warn_about_fields

log = logging.getLogger(__name__)
SAMPLE_ROWS, SAMPLE_CELLS, SAMPLE_FIELDS = 2000, 100_000, 5000
USUAL = 0.9  # The share of labels that must fit a task; the rest become dead letters.


@dataclass
class Opened:
    settings: Settings
    events: DataFile
    labels: DataFile | None
    delay: Delay | None


def _sample(data: DataFile, named: Sequence[tuple[str, str]]) -> dict[str, list[Any]]:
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


def _first_values(data: DataFile, field: str, enough: int) -> list[Any]:
    values: list[Any] = []
    for table in data.tables():
        values += [value for value in table.fields.get(field) if not is_missing(value)]
        if len(values) >= enough:
            break
    return values


def _infer_task(settings: Settings, data: DataFile) -> str:
    loss = settings.model.loss or settings.model.params.get("loss")
    if settings.labels.positive is not None or loss in losses.CODES:
        return "regression" if loss in losses.REGRESSION else "binary"
    values = Counter(_first_values(data, settings.labels.field, SAMPLE_ROWS))
    classes, total = Counter[str](), values.total()
    for value, count in values.items():
        classes[class_name(value)] += count
    numbers = [name for name in classes if as_number(name) is not None]
    plain = sum(count for name, count in classes.items() if name in PLAIN)
    if plain >= USUAL * total and (
        len(numbers) <= 2 or sum(classes[name] for name in sorted(numbers, key=classes.__getitem__)[:-2]) <= 1
    ):
        return "binary"
    if sum(classes[name] for name in numbers) >= USUAL * total:
        return "regression"
    names = [name for name, _ in classes.most_common()]
    if sum(classes[name] for name in names[:2]) >= USUAL * total:
        raise UserError(
            f"labels.positive: the classes are {listed(names[:2])}; pass --set labels.positive={names[0]!r}"
        )
    raise UserError(
        f"task: the label has {len(names)} classes ({listed(names)}); only binary and regression tasks are served"
    )


def _infer_date_order(data: DataFile, field: str, sample: Sequence[Any]) -> str | None:
    spellings = [as_name(value) for value in sample if not is_missing(value)]
    if spellings and all(map(COMPACT_DATE.fullmatch, spellings)):
        return "ymd"
    if spellings and all(30_000 < (as_number(each) or 0) < 60_000 for each in spellings):
        raise UserError(
            f"events.date_order: {spellings[0]} in {field!r} could be a spreadsheet's day number or epoch seconds; "
            'set it to "serial" or "epoch"'
        )
    if not any(map(DAY_AND_MONTH.match, spellings)):
        return None
    for table in data.tables():
        for value in dict.fromkeys(table.fields.get(field)):
            if (parts := DAY_AND_MONTH.match(as_name(value))) and (int(parts[1]) > 12) != (int(parts[2]) > 12):
                return "dmy" if int(parts[1]) > 12 else "mdy"
    raise UserError(
        f"events.date_order: no date in {field!r} shows which of day and month is first, as in {spellings[0]!r}; "
        'set it to "dmy" or "mdy"'
    )


def _check_delay(options: argparse.Namespace, settings: Settings) -> Delay | None:
    if not options.delay:
        return None
    delay = Delay.parse(options.delay)
    if getattr(options, "labels", None):
        raise UserError("--delay holds back labels that are in FILE; those in --labels come at their own times")
    if delay.rows is None and not settings.events.time:
        raise UserError("--delay: a duration needs a clock; name the column of times with --set events.time=COLUMN")
    if not delay.column and delay.milliseconds > settings.labels.wait_ms:
        raise UserError(
            f"--delay {options.delay} is longer than labels.wait ({settings.labels.wait}), so no label would be in time"
        )
    return delay


def open_files(options: argparse.Namespace, infer: bool) -> Opened:
    tree = read_tree(options.config, options.set)
    if options.label:
        assign(tree, "labels.field", options.label)
    guesses = {
        "name": re.sub(r"[^A-Za-z0-9_-]+", "-", Path(options.file).name.partition(".")[0])[:200] or "replay",
        "task": "binary",
    }
    settings = settings_from((guesses if infer else {}) | tree)
    delay, labels_path = _check_delay(options, settings), getattr(options, "labels", None)
    also = (delay.column,) if delay and delay.column else ()
    events = DataFile(options.file, settings, options.decimal, also)
    named = [*named_fields(settings, with_label=not labels_path), *(("--delay", name) for name in also)]
    columns = _sample(
        events, [("--label" if key == "labels.field" and not options.config else key, name) for key, name in named]
    )
    labels = DataFile(labels_path, settings, options.decimal) if labels_path else None
    if labels:
        _sample(labels, [item for item in settings.reserved_fields.items() if item[0] != "regret.baseline"])

    inferred: dict[str, Any] = {}
    if infer and "task" not in tree:
        inferred["task"] = _infer_task(settings, labels or events)
    if infer and not settings.events.topic and "text" not in settings.events.model_fields_set:
        free = [name for name in columns if roles_of(settings).of(name) is Role.FEATURE and name not in also]
        if text := [name for name in free if survey.looks_like_text(columns[name])]:
            inferred["events.text"] = text
    if (
        (time := settings.events.time)
        and not settings.events.date_order
        and (order := _infer_date_order(events, time, columns.get(time, ())))
    ):
        if not infer:
            raise UserError(
                f'events.date_order: the worker could not tell how to read these dates; set it to "{order}"'
            )
        inferred["events.date_order"] = order
    if infer and also and roles_of(settings).of(also[0]) is Role.FEATURE and not settings.events.features:
        inferred["events.ignore"] = [*settings.events.ignore, *also]  # It is not known until the label comes.
    for key, value in inferred.items():
        assign(tree, key, value)
    settings = settings_from((guesses if infer else {}) | tree)

    log.info("%s: %s", events.path, events.format)
    log.info(
        "%s",
        "\n".join(
            [*role_lines(settings, columns), *(f"  inferred:  {key} = {value}" for key, value in inferred.items())]
        ),
    )
    warn_about_fields(settings, columns, columns.get(settings.labels.field))
    return Opened(
        settings, DataFile(options.file, settings, options.decimal, also) if inferred else events, labels, delay
    )
