"""`olo replay`: the engine on a file."""

from __future__ import annotations

import argparse
import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from olo_connectors.files.feed import Feed
from olo_stream.engine.engine import Setup
from olo_stream.engine.models import is_foreign
from olo_stream.engine.records import DeadLetter, Outputs
from olo_stream.errors import UserError
from olo_stream.kernels.clock import NO_TIME
from olo_stream.monitoring.page import Series, report
from olo_stream.regret.record import RegretRecord
from olo_stream.runtime.model_file import ModelFile
from olo_stream.runtime.secret import model_secret
from olo_stream.runtime.shard import Shard
from olo_stream.runtime.warmup import announce_compiling

from .opening import Opened, open_files
from .shared import progress_bar, summary

log = logging.getLogger(__name__)
DEFAULT_EVERY = 1000
SHOWN_LETTERS = 3
FILES = ("predictions.jsonl", "regret.jsonl", "dead.jsonl")
OPTIONAL_FILES = ("requests.jsonl", "keys.jsonl")
Observer = Callable[[RegretRecord], None]


class Results:
    """Writes what a run gives to a folder, if there is one."""

    def __init__(self, folder: str | None, inputs: Sequence[str] = (), observe: Observer | None = None) -> None:
        self._folder, self._stack, self._series = folder, ExitStack(), Series()
        self._refused, self._observe = Counter[str](), observe
        self._held: RegretRecord | None = None
        paths = [Path(folder, name) for name in (*FILES, *OPTIONAL_FILES)] if folder else []
        if any(path.exists() and os.path.samefile(path, each) for path in paths for each in inputs):
            raise UserError(f"--out {folder} would overwrite the input")
        try:
            for path in paths[:1]:
                path.parent.mkdir(parents=True, exist_ok=True)
            self._files = {path.name: self._stack.enter_context(path.open("wb")) for path in paths[: len(FILES)]}
            for path in paths[len(FILES) :]:
                path.unlink(missing_ok=True)
        except OSError as error:
            raise UserError(f"--out {folder}: {error.strerror}") from None

    def write(self, name: str, lines: Iterable[bytes]) -> None:
        if self._folder and (data := b"\n".join(lines)):
            if name not in self._files:
                self._files[name] = self._stack.enter_context(Path(self._folder, name).open("wb"))  # noqa: SIM115
            self._files[name].writelines((data, b"\n"))

    def add(self, outputs: Outputs, records: Sequence[RegretRecord]) -> None:
        self.write("predictions.jsonl", outputs.predictions)
        self.write("requests.jsonl", outputs.requests)
        self.write("dead.jsonl", map(DeadLetter.to_json, outputs.dead))
        for letter in outputs.dead:
            self._refused[letter.topic] += 1
            if self._refused.total() <= SHOWN_LETTERS:
                log.warning("%s, line %d: %s", letter.topic, letter.offset, letter.reason)
        for record in records:
            if self._held and self._held.rounds < record.rounds:  # Of records for one round, the last is the best.
                self._keep(self._held)
            self._held = record

    def _keep(self, record: RegretRecord) -> None:
        if self._observe:
            self._observe(record)
        if self._folder:
            self.write("regret.jsonl", [record.model_dump_json().encode()])
            self._series.add(record)

    def close(self) -> None:
        with self._stack:
            if self._held:
                self._keep(self._held)
        if self._refused:
            where = f"see {Path(self._folder, 'dead.jsonl')}" if self._folder else "--out DIR keeps them"
            log.warning("%s record(s) were refused or unmatched; %s", f"{self._refused.total():,}", where)
        if self._folder and self._held:
            Path(self._folder, "report.html").write_text(report([self._series]), encoding="utf-8")
            log.info("wrote %s", Path(self._folder, "report.html"))


def replay(
    opened: Opened, folder: str | None, observe: Observer | None = None, export: str | None = None
) -> RegretRecord:
    settings, files = opened.settings, [each for each in (opened.events, opened.labels) if each]
    feed = Feed(settings, opened.events, opened.labels, opened.delay)
    every = settings.regret.every if isinstance(settings.regret.every, int) else DEFAULT_EVERY
    announce_compiling()
    is_signed = export and any(map(is_foreign, [*settings.models.values(), *settings.experts.values()]))
    setup = Setup(len(feed.inputs) > 1, every, model_secret(settings) if is_signed else None, has_all_labels=True)
    if export and os.path.exists(export) and any(os.path.samefile(export, each.path) for each in files):
        raise UserError(f"--export {export} would overwrite the input")
    with closing(Shard(settings, setup)) as shard:
        shard.engine.players.publishes = bool(folder)
        with closing(Results(folder, [each.path for each in files], observe)) as results:
            with progress_bar(sum(each.size for each in files)) as bar:
                merge = shard.engine.merge
                for source in feed.inputs:
                    merge.open(source)
                for batches, ended in feed.deliveries(merge.queued):
                    results.add(*shard.step(batches, ended, NO_TIME))
                    while merge.has_more:
                        results.add(*shard.step([], ended, NO_TIME))
                    bar.set_postfix_str(f"{shard.tracker.history.rounds:,} rounds", refresh=False)
                    bar.update(sum(each.done for each in files) - bar.n)
                results.add(*shard.finish())
                last = shard.final_regret()
            results.add(Outputs(), [last])
            if shard.tracker.keys:
                results.write("keys.jsonl", (span.model_dump_json().encode() for span in shard.tracker.keys.spans()))
        if export:
            ModelFile.of(shard).write(export)
    return last


def run(options: argparse.Namespace) -> None:
    last = replay(open_files(options, infer=True), options.out, export=options.export)
    print(last.model_dump_json() if options.json else summary(last))
