"""What the regret tracker is told."""

from dataclasses import dataclass, field

import numpy as np

from olo_stream.features.rows import Rows
from olo_stream.kernels.clock import NO_TIME
from olo_stream.kernels.rows import Floats, Ints

PUBLISHED, BASELINE = "published", "baseline"


@dataclass(slots=True)
class Scored:
    """Consecutive rounds, in the order in which their labels were learned, and how things stood after the last."""

    rows: Rows
    labels: Floats
    predictions: dict[str, Floats]  # PUBLISHED, BASELINE, and each challenger's by its identity. NaN: none was made.
    at_label_time: Floats | None = None  # What the serving model would have predicted with no delay.
    bound: float | None = None  # The serving model's, with no delay.
    counts: dict[str, int] = field(default_factory=dict)
    clock: int = NO_TIME
    delays_ms: Ints = field(default_factory=lambda: np.empty(0, np.int64))
