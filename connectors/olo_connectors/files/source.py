"""Opens a data file, whatever its format, and reads it as tables."""

from __future__ import annotations

import gzip
import io
import os
import zlib
from codecs import BOM_UTF8
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, BinaryIO, TextIO

import numpy as np

from olo_stream.engine.identify import roles_of
from olo_stream.errors import UserError
from olo_stream.features.decode import JsonDecoder
from olo_stream.features.encode import Encoder
from olo_stream.features.roles import Role, covers
from olo_stream.settings import Settings

from .layout import Layout, sniff
from .table import CHUNK_CHARACTERS, Table

_SNIFF_CHARACTERS, _SNIFF_LINES = 1 << 18, 400


class DataFile:
    def __init__(self, path: str, settings: Settings, decimal: str | None = None, also: tuple[str, ...] = ()) -> None:
        """`also` names further columns to keep apart from the features, as the label is."""
        if not os.path.isfile(path):
            raise UserError(f"{path}: {'not a regular file' if os.path.exists(path) else 'no such file'}")
        self.path, self.size, self.done = path, os.path.getsize(path), 0  # In bytes as stored.
        self._settings, self._also, self._encoder = settings, also, Encoder(roles_of(settings))
        events = settings.events
        named = (*events.text, *events.categorical, *(events.features or ()), *events.ignore, *also)
        self._wanted = [
            *settings.reserved_fields.values(),
            *named,
            settings.labels.field,
            *filter(None, [events.series]),
        ]
        self.layout: Layout | None = None
        with self._open() as (_, stream):
            start = stream.read(4096)
        opening = b"".join(start.removeprefix(BOM_UTF8).split())[:2]
        suffix = os.path.splitext(path.lower().removesuffix(".gz"))[1]
        if start.startswith(b"PAR1"):
            self.format = "Parquet"
        elif start.startswith(b"PK\x03\x04"):
            raise UserError(f"{path} is a zip archive or a spreadsheet; save it as CSV, JSON Lines or Parquet")
        elif opening == b"[{":
            raise UserError(f"{path} is one JSON array; save it as JSON Lines, with one object on each line")
        elif opening.startswith(b"{") or suffix in (".jsonl", ".ndjson"):
            self.format = "JSON Lines"
        else:
            with self._open() as (_, stream):
                lines = list(islice(self._text(stream).readlines(_SNIFF_CHARACTERS), _SNIFF_LINES))
            self.layout = sniff(path, lines, self._wanted, decimal)
            self.format = self.layout.describe()

    @contextmanager
    def _open(self) -> Iterator[tuple[BinaryIO, Any]]:
        try:
            with open(self.path, "rb") as raw:
                yield raw, gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        except UnicodeDecodeError as error:
            raise UserError(f"{self.path} is not UTF-8 text ({error.reason}); save it as UTF-8") from None
        except (OSError, EOFError, zlib.error) as error:
            raise UserError(f"{self.path} cannot be read: {getattr(error, 'strerror', None) or error}") from None

    @staticmethod
    def _text(stream: BinaryIO) -> TextIO:
        return io.TextIOWrapper(stream, encoding="utf-8-sig")

    def _kind_of(self, name: str) -> str:
        role, label = self._encoder.field(name)[0], self._settings.labels.field
        if name in (self._settings.regret.baseline, *self._also) or (covers([label], name) and role is Role.RESERVED):
            return "label"
        if name == self._settings.events.id:
            return "id"
        return "number" if role in (Role.FEATURE, Role.IGNORED) else "verbatim"

    def tables(self) -> Generator[Table, None, None]:
        with self._open() as (raw, stream):
            if self.layout:
                from .delimited import DelimitedReader

                text = self._text(stream)  # Held here, since letting go of it closes the file.
                tables = DelimitedReader(self.path, text, self.layout, self._kind_of).tables()
            elif self.format == "Parquet":
                from .parquet import parquet_tables

                tables = parquet_tables(self.path, stream, self._kind_of, self._wanted)
            else:
                tables = self._json_lines(stream)
            for table in tables:
                self.done = raw.tell()
                yield table
        self.done = self.size

    def _json_lines(self, stream: BinaryIO) -> Iterator[Table]:
        decoder, done = JsonDecoder(lambda name: self._kind_of(name) == "number"), 0
        while lines := stream.readlines(CHUNK_CHARACTERS):
            lines[0] = lines[0] if done else lines[0].removeprefix(BOM_UTF8)
            lines = list(map(bytes.strip, lines))
            numbers = done + 1 + np.flatnonzero(np.fromiter(map(bool, lines), bool, len(lines)))
            done += len(lines)
            if records := list(filter(None, lines)):
                yield Table(decoder.decode(records), numbers, records)
