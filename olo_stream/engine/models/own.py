"""Our own learners, as the engine drives them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from olo_stream.guarantees import Promise
from olo_stream.learners.base.wide import NO_DECISIONS
from olo_stream.regret.rounds import PUBLISHED

from ..play import OWNER, Made, Play
from ..tasks import Task


class OwnModel:
    """A learner whose prediction is a number."""

    errors = 0

    def __init__(self, learner: Any, task: Task) -> None:
        self.learner, self._task, self.foresees = learner, task, not task.is_partial
        self.feasible_set = learner.feasible_set

    def walk(self, play: Play) -> Made:
        out = self.learner.walk(play.plan, play.labels, play.asked.loose_rows, play.scored.loose_rows, play.weights)
        return Made(
            self._task.adopt(out[0], self.learner.own_loss), dict(zip(self.learner.details, out[1:], strict=True))
        )

    def promise(self) -> Promise | None:
        promise = self.learner.promise()
        return promise if promise and (promise.counts_mistakes or self._task.scores_as(self.learner.own_loss)) else None

    def state(self) -> dict[str, Any]:
        return self.learner.state()

    def load(self, state: Mapping[str, Any]) -> None:
        self.learner.load(state)


class WideModel(OwnModel):
    def walk(self, play: Play) -> Made:
        rows = play.asked.loose_rows, play.scored.loose_rows
        if not self._task.is_partial:
            return Made(self.learner.walk(play.plan, play.labels, *rows))
        links = np.append(np.flatnonzero(play.plan >= 0), -1)[play.links]
        return Made(
            self.learner.walk(
                play.plan, play.labels, *rows, play.scored.predictions.get(PUBLISHED, NO_DECISIONS), links
            )
        )


class ClassModel(OwnModel):
    """One binary learner for each class."""

    def walk(self, play: Play) -> Made:
        return Made(self.learner.walk(play.plan, play.outcomes, play.asked.loose_rows, play.scored.loose_rows))


class PersonalModel(OwnModel):
    """Auto, with a small model for each key."""

    def walk(self, play: Play) -> Made:
        codes = tuple(rounds.predictions.get(OWNER, np.empty(0)) for rounds in (play.asked, play.scored))
        out = self.learner.walk(
            play.plan, play.labels, play.asked.loose_rows, play.scored.loose_rows, play.weights, codes
        )
        return Made(self._task.adopt(out[0], self.learner.common.own_loss))

    def promise(self) -> None:
        return None
