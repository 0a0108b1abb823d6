"""Reads a batch of records into arrays: ids, times, labels and features, and the reason for each refusal."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from xxhash import xxh3_128_digest

from olo_stream.errors import BadRecord
from olo_stream.features.decode import JsonDecoder, decode_record
from olo_stream.features.encode import MAX_NAME_LENGTH, Encoder
from olo_stream.features.fields import Fields
from olo_stream.features.roles import Role, Roles
from olo_stream.features.rows import Rows
from olo_stream.features.times import times_ms
from olo_stream.features.values import as_name, flatten, is_missing, quoted
from olo_stream.kernels import join
from olo_stream.kernels.clock import NO_TIME
from olo_stream.kernels.rows import Floats, Ints
from olo_stream.settings import Settings

from .records import Batch
from .tasks import Task

MAX_ID_BYTES = 4096


def roles_of(settings: Settings) -> Roles:
    events, reserved = settings.events, tuple(settings.reserved_fields.values())
    return Roles(events.text, events.categorical, events.features, events.ignore, reserved)


def decoder_for(encoder: Encoder) -> JsonDecoder:
    return JsonDecoder(lambda name: encoder.field(name)[0] in (Role.FEATURE, Role.IGNORED))


@dataclass
class Parsed:
    batch: Batch
    kinds: np.ndarray[Any, np.dtype[np.uint8]]
    hashes: Ints
    times: Ints
    labels: Floats
    faults: dict[int, str]
    # Events only:
    ids: list[Any]
    keys: list[bytes]
    rows: Rows | None = None
    baselines: Floats | None = None
    plain: list[bytes] | None = None  # Features for foreign models, as MessagePack.

    def __len__(self) -> int:
        return len(self.kinds)

    @cached_property
    def nbytes(self) -> int:
        """Roughly what it takes to keep these records waiting."""
        return 300 * len(self) + sum(map(len, filter(None, self.batch.values))) + (self.rows.nbytes if self.rows else 0)


class Parser:
    def __init__(self, settings: Settings, task: Task, expects_labels: bool, keeps_plain: bool) -> None:
        self._settings, self._task = settings, task
        self._expects_labels, self.keeps_plain = expects_labels, keeps_plain
        self.baseline = settings.regret.baseline
        self.encoder = Encoder(roles_of(settings))
        self._event_decoder, self._label_decoder = decoder_for(self.encoder), decoder_for(self.encoder)
        self._names: set[str] = set()

    def parse(self, batch: Batch) -> Parsed:
        holds_labels, events = batch.input.holds_labels, self._settings.events
        decoder = self._label_decoder if holds_labels else self._event_decoder
        fields = decoder.decode(batch.values) if batch.fields is None else batch.fields
        faults = fields.faults
        ids, keys = self._ids(batch, fields)
        times = batch.stamps.copy()
        if events.time:
            written = times_ms(fields.get(events.time), events.date_order, faults)
            np.copyto(times, written, where=written != NO_TIME)
        rows = None
        if not holds_labels:
            rows = self.encoder.encode(fields)
            self._admit_names(fields)

        label_faults: dict[int, str] = {}
        labels = self._task.labels(fields.get(self._settings.labels.field), label_faults, faults)
        kinds = np.full(len(fields), join.LABEL if holds_labels else join.EVENT, np.uint8)
        if holds_labels:
            faults |= label_faults
            self._refuse_missing_labels(batch, labels, faults)
        elif label_faults:
            kinds[list(label_faults)] = join.EVENT_WITH_BAD_LABEL
        if faults:
            kinds[list(faults)], times[list(faults)] = join.BAD_LABEL if holds_labels else join.BAD_EVENT, NO_TIME
        hashes = np.frombuffer(b"".join(map(xxh3_128_digest, keys)), "<i8").reshape(-1, 2)
        parsed = Parsed(batch, kinds, hashes, times, labels, label_faults | faults, ids, keys, rows)
        if not holds_labels and self.baseline:
            parsed.baselines = np.fromiter(map(self._task.baseline, fields.get(self.baseline)), np.float64)
        if not holds_labels and self.keeps_plain:
            parsed.plain = list(map(msgspec.msgpack.encode, self.encoder.plain(fields)))
        return parsed

    def _ids(self, batch: Batch, fields: Fields) -> tuple[list[Any], list[bytes]]:
        """Each id as it was spelt, and the bytes that identify it."""
        ids = fields.get(self._settings.events.id)
        types = set(map(type, ids))
        if types == {str} or types == {int}:
            keys = list(map(str.encode, ids if types == {str} else map(str, ids)))
            if all(keys) and max(map(len, keys)) <= MAX_ID_BYTES:
                return ids, keys
        keys = []
        for row, given in enumerate(ids):
            try:
                ids[row] = given if type(given) is str and given else self._id(batch, row, given)
                key = as_name(ids[row]).encode()
                if len(key) > MAX_ID_BYTES:
                    raise BadRecord(f"the id is longer than {MAX_ID_BYTES:,} bytes")
            except BadRecord as fault:
                fields.faults.setdefault(row, str(fault))
                key = b""
            keys.append(key)
        return ids, keys

    def _id(self, batch: Batch, row: int, given: Any) -> Any:
        if not is_missing(given):
            if type(given) not in (int, float) or abs(given) == float("inf"):
                raise BadRecord(f"the id {quoted(given)} is neither a string nor a number")
            return given
        if self._expects_labels and batch.keys and (key := batch.keys[row]):
            try:
                return key.decode()
            except UnicodeDecodeError:
                return key.hex()
        if batch.input.holds_labels:
            raise BadRecord(f"the label has no {self._settings.events.id!r} field")
        return f"{batch.input.partition}:{batch.offsets[row]}"

    def _refuse_missing_labels(self, batch: Batch, labels: Floats, faults: dict[int, str]) -> None:
        """With a default, a null label withdraws. A record that lacks the field altogether is a mistake."""
        field = self._settings.labels.field
        for row in np.flatnonzero(np.isnan(labels)).tolist():
            if row in faults:
                continue
            if np.isnan(self._task.default):
                faults[row] = f"the label's {field!r} is missing"
            elif batch.fields is None and field not in flatten(decode_record(batch.values[row])):
                faults[row] = f"the label has no {field!r} field"

    def _admit_names(self, fields: Fields) -> None:
        """Refuses events that bring new feature names once there are too many, as happens with ids used as names."""
        limit = self._settings.limits.field_names
        new = {name for name in fields.names(besides=self._names) if self.encoder.uses(name)}
        if not new:
            return
        if len(self._names) + len(new) <= limit and max(map(len, new)) <= MAX_NAME_LENGTH and not fields.faults:
            self._names |= new
            return
        for row, record in enumerate(fields.records()):
            brought = new.intersection(record)
            if not brought or row in fields.faults:
                continue
            if len(self._names) + len(brought) > limit:
                fields.faults[row] = f"the new field {quoted(min(brought))} is past limits.field_names ({limit:,})"
            elif max(map(len, brought)) > MAX_NAME_LENGTH:
                fields.faults[row] = f"a field's name is longer than {MAX_NAME_LENGTH:,} characters"
            else:
                self._names |= brought
                new -= brought

    def state(self) -> dict[str, Any]:
        return {"names": sorted(self._names)}

    def load(self, state: Mapping[str, Any]) -> None:
        self._names = set(state["names"])
