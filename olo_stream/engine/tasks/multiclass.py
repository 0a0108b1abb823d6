"""One class of many. A label is its class's code, and a decision gives each known class a probability."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from olo_stream.errors import BadRecord
from olo_stream.features.names import Names, code_of
from olo_stream.features.rows import Rows
from olo_stream.features.values import as_name, as_number, quoted
from olo_stream.guarantees import FeasibleSet
from olo_stream.kernels.linear.softmax import MAX_CLASSES
from olo_stream.kernels.rows import Floats
from olo_stream.losses import PROBABILITY_CLIP
from olo_stream.regret.classes.base import Competitors
from olo_stream.regret.classes.softmax import BestSoftmax
from olo_stream.regret.rounds import PUBLISHED
from olo_stream.settings import Settings

from ..play import Play
from .base import Task, mean_of


class ClassRecord(msgspec.Struct, omit_defaults=True, gc=False):
    id: Any
    prediction: Any
    probability: float | None
    probabilities: dict[str, float]
    model_version: int
    time: int | None = None


class Classes(Task):
    """What tasks with classes share."""

    losses, is_wide, foreign_calls = ("log",), True, ("learn_one", "predict_proba_one")

    def __init__(self, settings: Settings) -> None:
        self.names = Names("class", MAX_CLASSES)
        self._declared = set(map(self.names.code, settings.labels.classes or ()))
        super().__init__(settings)

    def _code(self, value: Any) -> int:
        value = (
            value if (number := as_number(value)) is None or isinstance(value, bool) or abs(number) > 2**53 else number
        )
        if self._declared and code_of(value) not in self._declared:
            raise BadRecord(f"the label {quoted(value)} is not one of labels.classes")
        return self.names.code(value)

    def _by_name(self, decisions: Rows) -> list[dict[str, float]]:
        return decisions.dicts({code: as_name(name) for code, name in list(self.names.values.items())})

    def decision_of(self, record: Mapping[str, Any]) -> dict[int, float]:
        return {code_of(name): p for name, p in record["probabilities"].items()}

    def _decision(self, probabilities: Mapping[Any, float]) -> dict[int, float]:
        if not all(0 <= p <= 1 + 1e-9 for p in probabilities.values()):
            raise ValueError(f"{quoted(probabilities)} are not probabilities")
        return {self.names.code(name): float(p) for name, p in probabilities.items()}


class Multiclass(Classes):
    name = "multiclass"

    def label(self, value: Any) -> float:
        return self._code(value)

    def lesson(self, play: Play) -> Play:
        count = len(play.labels)
        return replace(play, outcomes=Rows(np.arange(count + 1), play.labels.astype(np.int64), np.ones(count)))

    def ask(self, model: Any, x: Any) -> dict[int, float]:
        return self._decision(model.predict_proba_one(x))

    def target(self, label: float) -> Any:
        return self.names.values[int(label)]

    def records(self, ids: list[Any], decisions: Rows, versions: list[int], times: Iterable[Any]) -> Iterable[Any]:
        by_name, chosen = self._by_name(decisions), map(self.names.values.get, decisions.largest().tolist())
        return map(
            ClassRecord, ids, chosen, [max(each.values(), default=None) for each in by_name], by_name, versions, times
        )

    def score(self, decisions: Rows, play: Play, whose: str) -> Floats:
        assert play.outcomes is not None
        losses = -np.log(np.maximum(decisions.look_up(play.outcomes, 0.0), PROBABILITY_CLIP))
        return (
            losses
            if whose == PUBLISHED
            else np.where(np.diff(decisions.starts) > 0, losses, np.nan if whose != "undelayed" else losses)
        )

    def figures(self, decisions: Rows, play: Play) -> dict[str, Floats]:
        return {"right": (decisions.largest() == play.labels) * 1.0}

    def metrics(self, sums: Mapping[str, float]) -> dict[str, Any]:
        return {"accuracy": mean_of(sums, "right")}

    def competitors(self, own: FeasibleSet | None) -> Competitors:
        return BestSoftmax(*self._ball(own))
