"""A best linear predictor for each of several labels. A round's labels are the negative keys ~code of its row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from olo_stream.features.rows import Rows
from olo_stream.kernels.rows import Floats
from olo_stream.losses import PROBABILITY_CLIP, Loss

from ..design import Predictor, keys_of
from ..hindsight import LinearClass
from ..history import Block
from ..solver import Solution
from .base import Competitors, Effort


def _split(block: Block) -> tuple[Block, Rows]:
    rows = block.rows.unpack()
    return replace(block, rows=rows.where(rows.keys >= 0).pack()), rows.where(rows.keys < 0)


@dataclass(frozen=True)
class BestPerLabel(Competitors):
    radius: float | None = None
    intercept: bool = True

    def describe(self) -> str:
        return LinearClass(self.radius, self.intercept).describe() + ", for each label"

    def losses(self, loss: Loss, predictor: Predictor, block: Block) -> Floats:
        features, labels = _split(block)
        total = labels.sums(~np.isin(~labels.keys, predictor.names) * -np.log(PROBABILITY_CLIP))
        for name, scores in zip(predictor.names, predictor.all_scores(features), strict=True):
            total += loss.terms(scores, labels.sums((labels.keys == ~name) * 1.0))[0]
        return total

    def solve(self, loss: Loss, blocks: Sequence[Block], start: Predictor, effort: Effort) -> Solution:
        parts, members, keys = list(map(_split, blocks)), LinearClass(self.radius, self.intercept), keys_of(blocks)
        solutions = []
        for name in (names := ~keys[keys < 0]):
            own = [replace(features, labels=labels.sums((labels.keys == ~name) * 1.0)) for features, labels in parts]
            solutions.append(members.solve(loss, own, start.output(name), effort))
        best = Predictor.of_outputs(names, [each.predictor for each in solutions], keys[keys >= 0])
        return Solution(best, sum(each.lower for each in solutions), sum(each.upper for each in solutions))
