"""What bounded memory, shards and keys cost on the real streams, from the folder that OLO_DATA names."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from olo_stream import Pipeline
from olo_stream.regret.record import RegretRecord

from .quality import NAMES, Stream, load

BLOCK = 250


def _last(stream: Stream, rows: Sequence[int], **settings: Any) -> RegretRecord:
    """Each label comes straight after its event."""
    kind = {"task": "binary" if stream.is_binary else "regression"}
    text = {"events": {"text": ["text"]}} if "text" in stream.events[0] else {}
    pipeline = Pipeline({"name": "streams", **kind, **text, **settings})
    for first in range(0, len(rows), BLOCK):
        pipeline.predict(stream.events[row] | {"y": stream.labels[row]} for row in rows[first : first + BLOCK])
        pipeline.regret(solve=False)
    return pipeline.regret()


def main() -> None:
    logging.disable(logging.WARNING)
    print("| Stream | A tenth kept: estimate | lower | upper | Loss: 4 shards | 16 |\n" + "|---" * 6 + "|")
    for name in NAMES:
        stream = load(name, Path(os.environ["OLO_DATA"]))
        count = len(stream.labels)
        whole, tenth = _last(stream, range(count)), _last(stream, range(count), regret={"history": count // 10})
        found = tenth.comparator_loss, tenth.loss - tenth.regret_high, tenth.loss - tenth.regret_low
        cells = [f"{each / whole.comparator_loss - 1:+.2%}" for each in found]
        for shards in (4, 16):
            owners = np.random.default_rng(0).integers(shards, size=count)  # As hashes of ids fall.
            loss = sum(_last(stream, np.flatnonzero(owners == shard).tolist()).loss for shard in range(shards))
            cells.append(f"{loss / whole.loss - 1:+.1%}")
        if name == "australia":
            by_key = _last(stream, range(count), model={"per": "Location"}).loss / count
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print(f"australia, with a model for each location: {by_key:.4g}")


if __name__ == "__main__":
    main()
