"""What every task provides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import msgspec
import numpy as np

from olo_stream.errors import BadRecord, UserError
from olo_stream.features.values import is_missing
from olo_stream.kernels.rows import Floats
from olo_stream.losses import Loss
from olo_stream.settings import Settings

_encode = msgspec.json.Encoder().encode


def loss_of(settings: Settings, allowed: Sequence[str]) -> Loss:
    """`model.loss`; else the loss that the learner is given; else the task's first."""
    model = settings.model
    own = {} if ":" in model.learner else model.params
    name = model.loss or own.get("loss", allowed[0])
    if name not in allowed:
        raise UserError(f"model.loss: a {settings.task} task takes {' or '.join(allowed)}, not {name!r}")
    return Loss(name, model.quantile or own.get("quantile", 0.5))


class Task(ABC):
    losses: ClassVar[Sequence[str]]

    def __init__(self, settings: Settings) -> None:
        self.loss = loss_of(settings, self.losses)
        given = settings.labels.default
        try:
            self.default = math.nan if given is None else self.label(given)
        except BadRecord as fault:
            raise UserError(f"labels.default: {fault}") from None

    @abstractmethod
    def label(self, value: Any) -> float:
        """A label that is not missing, as a number. Raises `BadRecord`."""

    @abstractmethod
    def records(self, ids: list[Any], decisions: Floats, versions: list[int], times: Iterable[Any]) -> Iterable[Any]:
        """A struct to publish for each decision."""

    @abstractmethod
    def ask(self, model: Any, x: dict[str, Any]) -> float:
        """Any River model's decision on an event; NaN if it has none."""

    @abstractmethod
    def target(self, label: float) -> Any:
        """A label as River models take it."""

    @abstractmethod
    def guess(self, label_sum: float, rounds: int) -> float:
        """The decision to fall back on, from the labels alone."""

    @abstractmethod
    def baseline(self, value: Any) -> float:
        """Another system's prediction as a decision; NaN if it is not one."""

    def labels(self, column: Sequence[Any], faults: dict[int, str], skip: Mapping[int, str]) -> Floats:
        """A column of labels. A missing one is NaN; so is a bad one, which is added to `faults`."""
        known: dict[Any, float] = {}
        if not skip:
            try:
                known = {value: math.nan if is_missing(value) else self.label(value) for value in dict.fromkeys(column)}
                return np.fromiter(map(known.__getitem__, column), np.float64, len(column))
            except BadRecord:
                pass
        labels = [math.nan] * len(column)
        for row, value in enumerate(column):
            if value is not None and row not in skip:
                try:
                    if value not in known:
                        known[value] = math.nan if is_missing(value) else self.label(value)
                    labels[row] = known[value]
                except BadRecord as fault:
                    faults[row] = str(fault)
        return np.array(labels)

    def encode(self, ids: list[Any], decisions: Floats, versions: list[int], times: Iterable[Any]) -> list[bytes]:
        return list(map(_encode, self.records(ids, decisions, versions, times)))

    def state(self) -> dict[str, Any]:
        return {}

    def load(self, state: Mapping[str, Any]) -> None:  # noqa: B027 (most tasks remember nothing)
        pass
