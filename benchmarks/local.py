"""`olo replay` and the Python API beside River and Vowpal Wabbit, and the tracker's cost as the stream grows."""

import csv
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow
from pyarrow import parquet
from river import linear_model, preprocessing

from olo_stream import learners
from olo_stream.features.rows import Rows
from olo_stream.losses import Loss
from olo_stream.regret.hindsight import LinearClass
from olo_stream.regret.rounds import PUBLISHED, Scored
from olo_stream.regret.tracker import Subject, Tracker
from olo_stream.settings.schema import RegretSettings

RIVER = """import sys
from river import evaluate, linear_model, metrics, preprocessing, stream
types = dict.fromkeys(open(sys.argv[1]).readline().strip().split(","), float) | {"y": lambda cell: cell == "1"}
model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
evaluate.progressive_val_score(stream.iter_csv(sys.argv[1], target="y", converters=types), model, metrics.LogLoss())"""
VW = "import sys, vowpalwabbit; vowpalwabbit.Workspace(f'--quiet --loss_function logistic -d {sys.argv[1]}').finish()"


def _generate(rows: int, features: int, seed: int = 0) -> tuple[list[str], Any, Any]:
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, features)).round(4)
    y = rng.logistic(size=rows) < x @ np.random.default_rng(0).normal(size=features) * 3 / features**0.5
    return [f"f{j}" for j in range(features)], x, y.astype(int)


def _seconds(call: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    started = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - started


def files(rows: int = 1_000_000) -> None:
    names, x, y = _generate(rows, 20)
    with tempfile.TemporaryDirectory() as folder:
        paths = {kind: Path(folder, f"data.{kind}") for kind in ("csv", "jsonl", "parquet", "vw")}
        table = pyarrow.table(dict(zip(names, x.T, strict=True), y=y))
        parquet.write_table(table, paths["parquet"])
        with paths["csv"].open("w") as text, paths["jsonl"].open("wb") as lines, paths["vw"].open("w") as vw:
            (writer := csv.writer(text)).writerow([*names, "y"])
            for record in (record for batch in table.to_batches(10_000) for record in batch.to_pylist()):
                writer.writerow(record.values())
                lines.write(msgspec.json.encode(record) + b"\n")
                vw.write(f"{2 * record['y'] - 1} | {' '.join(f'{name}:{record[name]}' for name in names)}\n")
        commands = {f"olo replay, {kind}": ["-m", "olo_stream", "replay", paths[kind]] for kind in list(paths)[:3]}
        commands |= {
            "River, csv": ["-c", RIVER, paths["csv"]],
            "Vowpal Wabbit, its own format": ["-c", VW, paths["vw"]],
        }
        for name, command in commands.items():
            print(
                f"{name}: {_seconds(subprocess.run, [sys.executable, *command], check=True, capture_output=True):.1f} s"
            )


def python() -> None:
    def play(model: Any, rounds: list[tuple[dict[str, float], bool]]) -> None:
        for x, y in rounds:
            model.predict_proba_one(x)
            model.learn_one(x, y)

    for features in (5, 20, 200):
        names, x, y = _generate(200_000 // features, features)
        rounds = [(dict(zip(names, row, strict=True)), bool(label)) for row, label in zip(x.tolist(), y, strict=True)]
        models = learners.AutoClassifier(), preprocessing.StandardScaler() | linear_model.LogisticRegression()
        ours, theirs = np.median([[_seconds(play, model, rounds) for model in models] for _ in range(5)], 0) / len(
            rounds
        )
        print(f"{features} features, predict and learn: Auto {1e6 * ours:.1f} us, River {1e6 * theirs:.1f} us")


def tracker() -> None:
    """Every solve is inline here, so this is the tracker's whole cost."""
    tracker = Tracker(Subject("cost", Loss("log"), LinearClass()), RegretSettings(), 1 << 30, background=False)
    starts, keys, spent, since = np.arange(1001) * 20, np.tile(np.arange(20), 1000), 0.0, 0
    for block in range(1, 10_001):
        _, x, y = _generate(1000, 20, block)
        scored = Scored(Rows(starts, keys, x.ravel()), y * 1.0, {PUBLISHED: np.full(1000, 0.5)})
        spent += _seconds(tracker.add, scored) + _seconds(tracker.record, {})
        if block in (100, 1000, 4000, 7000, 10_000):
            print(f"rounds {1000 * since:,} to {1000 * block:,}: {1000 * spent / (block - since):.2f} us a round")
            spent, since = 0.0, block


if __name__ == "__main__":
    cases: dict[str, Callable[[], None]] = {"files": files, "python": python, "tracker": tracker}
    for case in sys.argv[1:] or cases:
        cases[case]()
