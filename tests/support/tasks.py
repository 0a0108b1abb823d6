"""A small stream for each task, and the settings that go with it."""

import numpy as np

from olo_stream import learners
from olo_stream.settings.schema import UNLABELLED
from tests.support import streams
from tests.support.driver import EVENTS, LABELS, Driver, settings

EVERY_LEARNER = [(name, task) for name, by_task in learners.CATALOGUE.items() for task in by_task]
EVERY_LEARNER += [(name, task) for name in ("Auto", "AdaGrad") for task in ("multiclass", "multilabel")]


def stream(task, count=300, seed=0):
    """Events and labels. A bandit's are those of three classes."""
    (x, y), rng = streams.logistic(count, 4, seed), np.random.default_rng(seed)
    values = x @ [1, -1, 0.5, 0] + rng.normal(size=count) / 2
    if task == "experts":
        forecasts = (y[:, None] + rng.normal(size=x.shape) * [0.2, 0.4, 0.6, 0.9]).clip(0.01, 0.99)
        return [
            {name: p for name, p in row.items() if name != "f1" or t % 50 < 30}
            for t, row in enumerate(streams.dicts(forecasts))
        ], (y * 1).tolist()
    classes = np.array(["low", "mid", "high"])[np.digitize(values, [-0.7, 0.7])].tolist()
    tags = [["odd"] * a + ["big"] * (b > 0) for a, b in zip(y.tolist(), values.tolist(), strict=True)]
    labels = {
        "binary": y.tolist(),
        "regression": values.tolist(),
        "multiclass": classes,
        "bandit": classes,
        "multilabel": tags,
    }
    return streams.dicts(np.exp(x.cumsum(0) / 20) if task == "portfolio" else x), labels.get(task)


def config(name, task, **keys):
    further = {"labels__classes": ["low", "mid", "high"]} if task == "bandit" else {}
    further |= {"model__params": {"samples": 200}} if name == "Universal" else {}
    return settings(task, model__learner=name, **further | keys)


def inputs(events, labels, delay):
    timed = {EVENTS: [(2 * t, {"id": t, **event}) for t, event in enumerate(events)]}
    return timed | (
        {LABELS: [(2 * (t + delay) + 1, {"id": t, "y": y}) for t, y in enumerate(labels)]} if labels else {}
    )


def play(given, events, labels, delay=0, every=None, **delivery):
    driver = Driver(given, given.task not in UNLABELLED and labels is not None, every)
    return driver.backlog(inputs(events, labels, delay), **{"most": 10**6} | delivery).finish()
