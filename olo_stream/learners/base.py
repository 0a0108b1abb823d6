"""What makes a kernel a River estimator. `learn_one`, blocks and the engine all run the same compiled step."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from river import base

from olo_stream.features.encode import Encoder
from olo_stream.features.roles import Roles
from olo_stream.features.rows import Rows
from olo_stream.features.values import MAX_MAGNITUDE, as_number, quoted
from olo_stream.kernels import slots
from olo_stream.kernels.jit import direct
from olo_stream.kernels.losses import LOG
from olo_stream.kernels.rows import Floats, Ints
from olo_stream.losses import Loss

_SMALLEST_TABLE = 64


class KernelLearner(base.Estimator):
    """A learner whose state is a row of numbers for each feature, and one shared array."""

    guarantee: ClassVar[str]
    _step: ClassVar[Callable[..., float]]
    _direct_step: ClassVar[Any] = None
    _run: ClassVar[Callable[..., int]]
    _scratch_columns: ClassVar[int] = 1

    def __init__(self, loss: Loss, text: Sequence[str] | None, categorical: Sequence[str] | None) -> None:
        # Lists, because River's `clone` takes a tuple for a nested estimator.
        self.text, self.categorical = (
            [given] if isinstance(given, str) else list(given or ()) for given in (text, categorical)
        )
        self.own_loss = loss
        self._encoder = Encoder(Roles(tuple(self.text), tuple(self.categorical)))
        table, shared = self._fresh()
        shared[slots.USED] = slots.FIRST_SLOT
        self.load({"keys": np.zeros(slots.FIRST_SLOT, np.int64), "table": table, "shared": shared})

    def _fresh(self) -> tuple[Floats, Floats]:
        """The rows of the intercept and of an unseen feature, and the shared array, before any learning."""
        raise NotImplementedError

    @property
    def feasible_set(self) -> tuple[float, bool] | None:
        """The radius of the ball that the weights stay in and whether it has an intercept, if there is such a ball."""
        return None

    def bound(self) -> float | None:
        """The most regret that the learner's theorem allows so far, with no delay, within its feasible set."""
        return None

    def state(self) -> dict[str, Any]:
        """Everything learned, as named arrays. They are views: copy them to keep them."""
        _, known, table, shared, _ = self._state
        used = int(shared[slots.USED])
        return {"keys": known[:used], "table": table[:used], "shared": shared}

    def load(self, state: Mapping[str, Any], widest_row: int = 0) -> None:
        used, spare = len(state["keys"]), slots.SLOTS_PER_ENTRY * widest_row
        room = max(_SMALLEST_TABLE, 1 << (used + spare).bit_length())
        index, known = np.full(2 * room, -1, np.int32), np.zeros(room, np.int64)
        table = np.zeros((room, state["table"].shape[1]))
        known[:used], table[:used] = state["keys"], state["table"]
        slots.reindex(index, known, used)
        self._has_room_for: Ints | None = None  # Keys that can be learned any number of times without more room.
        self._state: slots.State = (index, known, table, state["shared"].copy(), self._scratch(spare))

    def _scratch(self, entries: int) -> Floats:
        return np.zeros((max(_SMALLEST_TABLE, 2 * entries), self._scratch_columns))

    def _make_room(self, row_length: int) -> None:
        _, known, _, shared, scratch = self._state
        spare = slots.SLOTS_PER_ENTRY * row_length
        if shared[slots.USED] + spare > len(known):
            self.load(self.state(), row_length)
        elif spare >= len(scratch):
            self._state = (*self._state[:4], self._scratch(spare))

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_state": self.state(), "_has_room_for": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)
        self.load(attributes["_state"])

    def walk(self, plan: Ints, labels: Floats, asked: Rows, scored: Rows) -> Floats:
        """Plays `plan` in order: predicts row i of `asked` for i >= 0, and learns row ~i of `scored` otherwise.

        Returns a prediction for each step; for a row that is learned, the one made just before.
        """
        out, at, self._has_room_for = np.empty(len(plan)), 0, None
        blocks = [(rows.starts, rows.keys, rows.values) for rows in (asked, scored)]
        while (at := type(self)._run(self._state, plan, labels, *blocks, at, out)) < len(plan):
            starts, row = (asked.starts, plan[at]) if plan[at] >= 0 else (scored.starts, ~plan[at])
            self._make_room(int(starts[row + 1] - starts[row]))
        return out

    def _play(self, x: Mapping[Any, Any], y: float) -> float:
        keys, values = self._encoder.encode_one(x)
        if keys is not self._has_room_for:
            self._make_room(len(keys))
            self._has_room_for = keys
            if "_direct_step" not in vars(type(self)):
                type(self)._direct_step = staticmethod(direct(type(self)._step, self._state, keys, values, y))
        return self._direct_step(self._state, keys, values, y)


class KernelClassifier(KernelLearner, base.Classifier):
    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        if y not in (0, 1, -1):
            raise ValueError(f"a binary label is True or False, 1 or 0, or 1 or -1, not {quoted(y)}")
        self._play(x, 1.0 if y == 1 else 0.0)

    def score_one(self, x: dict[Any, Any]) -> float:
        """The number that a pipeline publishes: the probability of True under log loss, otherwise the margin."""
        return self._play(x, math.nan)

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """Under hinge loss this is the margin mapped from [-1, 1] to [0, 1], and is not calibrated."""
        score = self._play(x, math.nan)
        p = score if self.own_loss.code == LOG else min(max((score + 1) / 2, 0.0), 1.0)
        return {False: 1 - p, True: p}


class KernelRegressor(KernelLearner, base.Regressor):
    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        number = y if type(y) is float else as_number(y)
        if number is None or not abs(number) <= MAX_MAGNITUDE:
            raise ValueError(f"a regression label is a number within {MAX_MAGNITUDE:g} of zero, not {quoted(y)}")
        self._play(x, number)

    def predict_one(self, x: dict[Any, Any]) -> float:
        return self._play(x, math.nan)
