"""The best multinomial logistic model, by Newton's method with the limits of `solver`. A label is a class's code."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from olo_stream.kernels.rows import Floats
from olo_stream.losses import PROBABILITY_CLIP, Loss

from ..design import Design, Predictor, keys_of
from ..hindsight import LinearClass
from ..history import Block
from ..newton import MAX_DIRECT, Hessian, step_in_ball
from ..solver import MAX_STEPS, NEGLIGIBLE, REACH, Solution
from .base import Competitors, Effort


def _log_softmax(scores: Floats) -> Floats:
    shifted = scores - scores.max(0)
    return shifted - np.log(np.exp(shifted).sum(0))


def _scores(design: Design, vector: Floats) -> Floats:
    return np.array([design.scores(row) for row in vector.reshape(-1, design.size)])


def _back(design: Design, factors: Floats, squared: bool = False) -> Floats:
    return np.concatenate([design.back(row * design.counts, squared) for row in factors])


class _SoftmaxHessian(Hessian):
    def __init__(self, design: Design, chances: Floats, effort: Effort) -> None:
        self._design, self._chances, self._stop, self._matrix = design, chances, effort.stop, None
        classes, size = len(chances), design.size
        if classes * size <= MAX_DIRECT and classes <= 30:
            matrix = np.zeros((classes, size, classes, size))
            for a, b in combinations_with_replacement(range(classes), 2):
                if a != b:  # Each block on the diagonal is minus the sum of the others in its line.
                    gram = design.gram(chances[a] * chances[b] * design.counts)
                    matrix[a, :, b] = matrix[b, :, a] = -gram
                    matrix[a, :, a] += gram
                    matrix[b, :, b] += gram
            self._matrix = matrix.reshape(classes * size, -1)
            self._diagonal = self._matrix.diagonal().copy()
        else:
            self._diagonal = _back(design, chances * (1 - chances), squared=True)

    def shift(self, moves: Floats) -> Floats:
        """How the probabilities change with the scores, to first order."""
        return self._chances * (moves - (self._chances * moves).sum(0))

    def _times(self, vector: Floats) -> Floats:
        return _back(self._design, self.shift(_scores(self._design, vector)))


@dataclass(frozen=True)
class BestSoftmax(Competitors):
    radius: float | None = None
    intercept: bool = True

    def describe(self) -> str:
        return LinearClass(self.radius, self.intercept).describe().replace("predictor", "softmax")

    def losses(self, loss: Loss, predictor: Predictor, block: Block) -> Floats:
        is_own = predictor.names[:, None] == block.labels
        own = (_log_softmax(predictor.all_scores(block)) * is_own).sum(0) if len(is_own) else 0.0
        return -np.where(is_own.any(0), own, np.log(PROBABILITY_CLIP))

    def solve(self, loss: Loss, blocks: Sequence[Block], start: Predictor, effort: Effort) -> Solution:
        design, radius = Design(blocks, keys_of(blocks), self.intercept, self.radius is None), self.radius
        names = np.unique(design.labels).astype(np.int64)
        truth, rounds = names[:, None] == design.labels, len(design.labels)
        norms = np.tile(np.sqrt(design.back(np.ones(rounds), squared=True) / rounds) + 1e-100, len(names))

        def value(scores: Floats) -> float:
            design.work += 20e-9 * scores.size
            return float(-((_log_softmax(scores) * truth).sum(0) * design.counts).sum())

        vector = np.concatenate([design.vector(start.output(name)) for name in names])
        vector *= value(_scores(design, vector)) < value(0.0 * truth)
        scores, lower, ridge = _scores(design, vector), 0.0, 0.0
        upper = value(scores)
        for _ in range(MAX_STEPS):
            if upper - lower <= (goal := effort.tolerance * upper + NEGLIGIBLE * rounds) or effort.stop():
                break
            chances = np.exp(_log_softmax(scores))
            gradient, hessian = _back(design, chances - truth), _SoftmaxHessian(design, chances, effort)
            if radius is None:
                step = hessian.solve(0.0, -gradient, 1e-3)
            else:
                ridge = ridge or float(np.linalg.norm(gradient)) / radius / 10
                step, ridge = step_in_ball(hessian, gradient, vector, radius, ridge, goal / radius**2 / 10, 1e-2)
            moves = _scores(design, step)
            foreseen = (chances + hessian.shift(moves)).clip(1e-300)
            foreseen /= foreseen.sum(0)
            entropy = -((foreseen * np.log(foreseen)).sum(0) * design.counts).sum()
            tilt = _back(design, foreseen - truth)
            least = -radius * np.linalg.norm(tilt) if radius else tilt @ vector - REACH * np.linalg.norm(tilt / norms)
            lower = max(lower, float(entropy + least))
            length = next((each for each in 3.0 ** -np.arange(30) if value(scores + each * moves) < upper), 0.0)
            if not length:
                break
            vector, scores = vector + length * step, scores + length * moves
            upper = value(scores)
        effort.work += design.work
        outputs = [design.predictor(row) for row in vector.reshape(len(names), -1)]
        return Solution(Predictor.of_outputs(names, outputs, design.keys), min(lower, upper), upper)
