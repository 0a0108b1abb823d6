"""Many classes, or many labels at once, from one binary classifier for each."""

import copy
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from river import base

from olo_stream.features.names import code_of
from olo_stream.features.rows import Rows
from olo_stream.guarantees import Promise
from olo_stream.kernels.linear.softmax import MAX_CLASSES
from olo_stream.kernels.rows import Floats, Ints
from olo_stream.losses import MAX_LOG_LOSS

from .auto import AutoClassifier
from .base import KernelClassifier


class OneVsRest(base.Estimator):
    """One more classifier learns every round as a negative. A new class copies it, as if it had always been known."""

    def __init__(self, classifier: KernelClassifier | None = None) -> None:
        self.classifier = AutoClassifier() if classifier is None else classifier
        if not isinstance(self.classifier, KernelClassifier) or self.classifier.own_loss.name != "log":
            raise ValueError("classifier must be one of olo-stream's, with log loss")
        self.own_loss, self.feasible_set = self.classifier.own_loss, self.classifier.feasible_set
        self.unmet = self.classifier.clone()
        self._by_class: dict[int, KernelClassifier] = {}
        self.names: dict[int, Any] = {}

    def introduce(self, codes: Iterable[int]) -> None:
        for code in codes:
            if code not in self._by_class:
                if len(self._by_class) >= MAX_CLASSES:
                    raise ValueError(f"there can be at most {MAX_CLASSES:,} classes")
                self._by_class[code] = copy.deepcopy(self.unmet)

    def _settle(self, chances: Floats) -> Floats:
        return chances

    def walk(self, plan: Ints, classes: Rows, asked: Rows, scored: Rows) -> Rows:
        """Like `KernelLearner.walk`. The keys of `classes` are each scored round's."""
        codes, firsts = np.unique(classes.keys, return_index=True)
        owners, steps = classes.owners, np.zeros(len(scored), np.int64)
        steps[~plan[plan < 0]] = np.flatnonzero(plan < 0)
        new = [first for code, first in zip(codes.tolist(), firsts.tolist(), strict=True) if code not in self._by_class]
        parts = []
        for start, stop in pairwise(sorted({0, len(plan), *steps[owners[new]].tolist()})):
            met = len(self._by_class)
            if plan[start] < 0:
                self.introduce(classes.cut(~plan[start], ~plan[start] + 1).keys.tolist())
            chances = np.empty((stop - start, len(self._by_class)))
            self.unmet.walk(plan[start:stop][plan[start:stop] < 0], np.zeros(len(scored)), asked, scored)
            for place, (code, learner) in enumerate(self._by_class.items()):
                labels = np.zeros(len(scored))
                labels[owners[classes.keys == code]] = 1
                chances[:, place] = learner.walk(plan[start:stop], labels, asked, scored)[0]
            parts += [self._decisions(chances[:1, :met]), self._decisions(chances[1:])]  # A new class is not foreseen.
        return Rows.concat(parts)

    def _decisions(self, chances: Floats) -> Rows:
        count, width = chances.shape
        keys = np.tile(np.array(list(self._by_class), np.int64)[:width], count)
        return Rows(np.arange(count + 1) * width, keys, self._settle(chances).ravel())

    def _learn(self, x: Mapping[Any, Any], classes: Iterable[Any], others: Iterable[Any] = ()) -> None:
        named = {code_of(name): name for name in classes}
        met = named | {code_of(name): name for name in others}
        self.introduce(met)
        self.names = met | self.names
        keys, values = self.unmet.encoder.encode_one(x)
        self.unmet.play(keys, values, 0.0)
        for code, learner in self._by_class.items():
            learner.play(keys, values, float(code in named))

    def _chances(self, x: Mapping[Any, Any]) -> dict[Any, float]:
        keys, values = self.unmet.encoder.encode_one(x)
        chances = self._settle(np.array([[learner.play(keys, values) for learner in self._by_class.values()]]))
        return dict(zip(map(self.names.__getitem__, self._by_class), chances[0].tolist(), strict=True))

    def promise(self) -> Promise | None:
        return None

    def state(self) -> dict[str, Any]:
        return {
            "unmet": self.unmet.state(),
            "classes": [[code, each.state()] for code, each in self._by_class.items()],
        }

    def load(self, state: Mapping[str, Any]) -> None:
        self._by_class = {code: self.classifier.clone() for code, _ in state["classes"]}
        self.unmet.load(state["unmet"])
        for code, stored in state["classes"]:
            self._by_class[code].load(stored)


class Multiclass(OneVsRest, base.Classifier):
    """The classes' probabilities come from their classifiers' odds, scaled to sum to 1. By default each is Auto.

    Examples
    --------
    >>> model = Multiclass()
    >>> for i in range(90):
    ...     model.learn_one({"colour": "rgb"[i % 3]}, ["red", "green", "blue"][i % 3])
    >>> model.predict_one({"colour": "g"})
    'green'
    """

    @property
    def _multiclass(self) -> bool:
        return True

    def _settle(self, chances: Floats) -> Floats:
        chances = chances / (1.1 - chances) + 1e-300  # Between the probability and the odds, which did best on trial.
        return chances / chances.cumsum(1)[:, -1:]

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        self._learn(x, [y])

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        return self._chances(x)


class Multilabel(OneVsRest, base.MultiLabelClassifier):
    """A probability for each label. Its bound, if its classifiers have one, sums theirs and each label's first loss.

    Examples
    --------
    >>> model = Multilabel()
    >>> for i in range(90):
    ...     model.learn_one({"a": i % 2, "b": i % 3}, {"odd": i % 2 == 1, "high": i % 3 == 2})
    >>> sorted(name for name, is_on in model.predict_one({"a": 1, "b": 0}).items() if is_on)
    ['odd']
    """

    def learn_one(self, x: dict[Any, Any], y: dict[Any, bool]) -> None:
        self._learn(x, [name for name, is_on in y.items() if is_on], y)

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, dict[bool, float]]:
        return {name: {False: 1 - p, True: p} for name, p in self._chances(x).items()}

    def promise(self) -> Promise | None:
        promises = [learner.promise() for learner in self._by_class.values()]
        if not all(promises) or not self.unmet.promise():
            return None
        return Promise(
            lambda opponent: sum(MAX_LOG_LOSS + (each.theorem(opponent) or 0.0) for each in promises if each)
        )
