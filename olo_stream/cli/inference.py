"""Opens the files of `replay` and `publish`: checks the settings against them, and infers what they leave out."""

from __future__ import annotations

import argparse
import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from olo_connectors.files.delays import Delay
from olo_connectors.files.source import DataFile
from olo_stream import losses
from olo_stream.engine.identify import roles_of
from olo_stream.engine.tasks.binary import PLAIN, class_name
from olo_stream.errors import UserError
from olo_stream.features import survey
from olo_stream.features.roles import Role
from olo_stream.features.times import COMPACT_DATE, DAY_AND_MONTH
from olo_stream.features.values import as_name, as_number, is_missing
from olo_stream.kernels.linear.softmax import MAX_CLASSES
from olo_stream.learners import CATALOGUE
from olo_stream.settings import Settings, read_tree, settings_from
from olo_stream.settings.load import assign
from olo_stream.settings.schema import DEFAULT_WAIT, UNLABELLED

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
    loss, served = (
        settings.model.loss or settings.model.params.get("loss"),
        list(CATALOGUE.get(settings.model.learner, ())),
    )
    if len(served) == 1 and served != ["binary"]:
        return served[0]
    if settings.labels.positive is not None or (loss in losses.CODES and loss != "log"):
        return "regression" if loss in losses.REGRESSION else "binary"
    values = Counter(_first_values(data, settings.labels.field, SAMPLE_ROWS))
    classes, total = Counter[str](), values.total()
    if not values or all(isinstance(value, tuple) for value in values):
        return "multilabel" if next(data.tables()).fields.under(settings.labels.field) or values else "binary"
    for value, count in values.items():
        classes[class_name(value)] += count
    numbers = [name for name in classes if as_number(name) is not None]
    plain = sum(count for name, count in classes.items() if name in PLAIN)
    if plain >= USUAL * total and (
        len(numbers) <= 2 or sum(classes[name] for name in sorted(numbers, key=classes.__getitem__)[:-2]) <= 1
    ):
        return "binary"
    if sum(classes[name] for name in numbers) >= USUAL * total:
        return "multiclass" if loss == "log" else "regression"
    names = [name for name, _ in classes.most_common()]
    if (
        sum(classes[name] for name in names[:2]) >= USUAL * total
        and len(names) > 1
        and sum(classes[n] > 2 for n in names) < 3
    ):
        raise UserError(
            f"labels.positive: the classes are {listed(names[:2])}; pass --set labels.positive={names[0]!r}"
        )
    if len(names) > max(total / 2, 20):
        raise UserError(f"task: the label is different in most rows ({listed(names)}); is it the right column?")
    return "multiclass"


def _infer_classes(settings: Settings, data: DataFile, has_arms: bool) -> list[Any] | None:
    """A bandit's labels are rewards, unless they are names or there are no arms to earn them."""
    sample = _first_values(data, settings.labels.field, SAMPLE_ROWS)
    if has_arms and sum(as_number(value) is not None for value in sample) >= (1 - USUAL) * len(sample):
        return None
    names: dict[str, Any] = {}
    for table in data.tables():
        for value in dict.fromkeys(table.fields.get(settings.labels.field)):
            if not is_missing(value) and not isinstance(value, tuple):
                names.setdefault(
                    as_name(value).strip(), int(value) if type(value) is float and value.is_integer() else value
                )
        if len(names) > MAX_CLASSES or any(type(value) is float for value in names.values()):
            raise UserError(
                "model.params.arms: set it, or give each event its arms; these labels are not a few classes"
            )
    return [names[name] for name in sorted(names)]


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


def open_files(options: argparse.Namespace, infer: bool) -> Opened:
    tree = read_tree(options.config, options.set)
    if options.label:
        assign(tree, "labels.field", options.label)
    guesses = {
        "name": re.sub(r"[^A-Za-z0-9_-]+", "-", Path(options.file).name.partition(".")[0])[:200] or "replay",
        "task": "binary",
    }
    settings = (
        settings_from((guesses if infer else {}) | tree) if "task" in tree or not infer else _guessed(guesses, tree)
    )
    delay, labels_path = _check_delay(options, settings), getattr(options, "labels", None)
    also = (delay.column,) if delay and delay.column else ()
    events = DataFile(options.file, settings, options.decimal, also)
    named = [*named_fields(settings, with_label=not labels_path), *(("--delay", name) for name in also)]
    named = [(key, name) for key, name in named if key != "events.arms" or name != "arms"]
    columns = _sample(
        events, [("--label" if key == "labels.field" and not options.config else key, name) for key, name in named]
    )
    labels = DataFile(labels_path, settings, options.decimal) if labels_path else None
    if labels:
        _sample(
            labels,
            [
                item
                for item in settings.reserved_fields.items()
                if item[0].startswith("labels") or item[0] in ("events.id", "events.time")
            ],
        )

    inferred: dict[str, Any] = {}
    if infer and "task" not in tree:
        inferred["task"] = _infer_task(settings, labels or events)
    task = inferred.get("task", settings.task)
    if infer and task == "bandit" and not settings.labels.classes:
        has_arms = "arms" in settings.model.params or not missing_fields([("", settings.events.arms)], list(columns))
        if classes := _infer_classes(settings, labels or events, has_arms):
            inferred["labels.classes"] = classes
    if (
        infer
        and task in ("portfolio", "experts")
        and not settings.experts
        and not settings.events.features
        and not settings.events.ignore
    ):
        roles = roles_of(settings)
        if words := [name for name in columns if survey.describe(name, columns[name], roles) == "category"]:
            inferred["events.ignore"] = [*words, *also]  # A column of dates or names is no expert.
    elif infer and not settings.events.topic and "text" not in settings.events.model_fields_set:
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
    if (
        infer
        and also
        and roles_of(settings).of(also[0]) is Role.FEATURE
        and not settings.events.features
        and "events.ignore" not in inferred
    ):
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
