"""`olo check`: the settings, the broker and the topics, and how a few real records would be read. It writes nothing."""

import argparse
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np

from olo_connectors.kafka import transcode_for
from olo_stream.engine.engine import Setup
from olo_stream.engine.records import Batch, Input
from olo_stream.errors import UserError
from olo_stream.features.fields import Fields
from olo_stream.features.values import as_name, quoted
from olo_stream.runtime.inputs import find_inputs, input_topics, read_ranges, starting_place
from olo_stream.runtime.ports import Broker
from olo_stream.runtime.shard import Shard
from olo_stream.settings import load_settings

from .shared import named_fields, reached, require_fields, role_lines, warn_about_fields

SAMPLE, SHOWN = 2000, 3


def _first_records(broker: Broker, sources: Sequence[Input]) -> list[Batch]:
    starts, ends = (broker.offsets(sources, place) for place in ("start", "stable"))
    share = max(SAMPLE // len(sources), SHOWN)
    return list(read_ranges(broker, {each: (starts[each], min(ends[each], starts[each] + share)) for each in sources}))


def _show(shard: Shard, topic: str, batches: list[Batch]) -> tuple[Fields, list[Any]]:
    """Prints what would become of the records. Returns them decoded, and their ids."""
    parser, values = shard.engine.parser, [value for batch in batches for value in batch.values]
    whole = Batch(
        batches[0].input if batches else Input(topic, 0), np.arange(len(values)), np.zeros(len(values), int), values
    )
    parsed = list(map(parser.parse, batches))
    faults = Counter(reason for each in parsed for reason in each.faults.values())
    print(f"{topic}: read {len(values):,} record(s), of which {faults.total():,} would be dead-lettered")
    for reason, count in faults.most_common(SHOWN):
        print(f"  {count:,} x {reason}")
    fields = parser.decode(whole)
    ids = [each for batch in batches for each in parser.identify(batch, parser.decode(batch))[0]]
    for part in parsed[:1]:
        features = parser.encoder.plain(fields)
        for row in [row for row in range(len(part)) if row not in part.faults][:SHOWN]:
            cells = [f"{name}={quoted(value)}" for name, value in features[row].items()]
            read = [] if part.batch.input.holds_labels else [*cells[:8], *["..."] * (len(cells) > 8)]
            given = fields.get(shard.settings.labels.field)[row] if shard.engine.task.is_wide else None
            known = (
                given
                if shard.engine.task.is_wide or np.isnan(part.labels[row])
                else shard.engine.task.target(part.labels[row])
            )
            label = [] if known is None else [f"label {known}"]
            print(f"  id {quoted(ids[row])}: {', '.join(read + label)}")
    if values and faults.total() == len(values):
        raise UserError(f"No record of {topic} can be used: {faults.most_common(1)[0][0]}")
    return fields, ids


def run(options: argparse.Namespace) -> None:
    settings = load_settings(options.config, options.set)
    topics, label = input_topics(settings), settings.labels.field
    starting_place(settings.kafka.start, "kafka.start")
    setup = Setup("labels.topic" in topics, secret=b"nothing is stored", transcode=transcode_for(settings.kafka))
    with closing(Shard(settings, setup)) as shard:
        shard.state()
        print(
            f"settings: {settings.name}, a {settings.task} task, with {settings.models[settings.model.serve].learner}"
        )
        with reached(settings.kafka) as broker:
            sources = find_inputs(broker, settings)
            partitions = ", ".join(
                f"{topic} has {count} partition(s)" for topic, count in Counter(s.topic for s in sources).items()
            )
            print(f"broker: {settings.kafka.bootstrap} answers over {settings.kafka.protocol}; {partitions}")
            batches = {
                key: _first_records(broker, [s for s in sources if s.topic == name]) for key, name in topics.items()
            }
        events, ids = _show(shard, topics["events.topic"], batches["events.topic"])
        columns = {name: events.get(name) for name in events.names()}
        if len(events):
            print("\n".join(role_lines(settings, columns)))
            require_fields(named_fields(settings, "labels.topic" not in topics), list(columns), "the sample of events")
        labels = columns.get(label)
        if "labels.topic" in topics:
            fields, label_ids = _show(shard, topics["labels.topic"], batches["labels.topic"])
            by_id = dict(zip(map(as_name, label_ids), fields.get(label), strict=True))
            labels = [by_id.get(as_name(each)) for each in ids]
            print(f"  {len(labels) - labels.count(None):,} of the sampled events have their label among these")
        warn_about_fields(settings, columns, labels)
