"""The Python interface beside River's, on the same dicts: microseconds to predict and learn, median of five."""

import sys
import time
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow
from river import bandit, cluster, compose, ensemble, feature_extraction, linear_model, optim, preprocessing, proba

from olo_stream import learners

Rounds = list[tuple[dict[str, Any], Any]]
Case = tuple[str, Rounds, Callable[[Any, Rounds], None], Any, Any]
ARMS, CELLS = list(range(10)), 60_000


def numbers(features: int, classes: int = 2, cells: int = CELLS) -> Rounds:
    x = np.random.default_rng(0).normal(size=(cells // max(features, 20), features)).round(4)
    labels = x[:, 0] > 0 if classes == 2 else x[:, :classes].argmax(1) if classes else x[:, 0]
    return [
        ({f"f{j}": value for j, value in enumerate(row)}, y) for row, y in zip(x.tolist(), labels.tolist(), strict=True)
    ]


def classify(model: Any, rounds: Rounds) -> None:
    for x, y in rounds:
        model.predict_proba_one(x)
        model.learn_one(x, y)


def regress(model: Any, rounds: Rounds) -> None:
    for x, y in rounds:
        model.predict_one(x)
        model.learn_one(x, y)


def group(model: Any, rounds: Rounds) -> None:
    for x, _ in rounds:
        model.predict_one(x)
        model.learn_one(x)


def pull(policy: Any, rounds: Rounds) -> None:
    for _, y in rounds:
        arm = policy.pull(ARMS)
        policy.update(arm, arm == y)


def pull_in_context(policy: Any, rounds: Rounds) -> None:
    for x, y in rounds:
        arm = policy.pull(ARMS, x)
        policy.update(arm, x, arm == y)


class _Column(linear_model.LinearRegression):
    """An expert that costs next to nothing, so that River's ensemble is timed alone."""

    def __init__(self, name: str) -> None:
        self.name = name

    def predict_one(self, x: dict[Any, Any]) -> float:
        return x[self.name]

    def learn_one(self, x: Any, y: Any, w: float = 1) -> None:
        pass


def shapes(cells: int = CELLS) -> Iterator[tuple[str, Rounds, Any]]:
    """Binary streams, each with the River pipeline that suits it."""
    logistic, scaler = linear_model.LogisticRegression, preprocessing.StandardScaler
    for features in (5, 20, 200, 2000):
        yield f"{features} features", numbers(features, cells=cells), scaler() | logistic()
    rounds = numbers(15, cells=cells)
    texts = [({"t": " ".join(f"{name}w{round(30 * v) + 500}" for name, v in x.items())}, y) for x, y in rounds]
    yield "text", texts, feature_extraction.TFIDF(on="t") | logistic()
    rounds = numbers(20, cells=cells)
    mixed = [({name: f"c{round(v)}" if name < "f12" else v for name, v in x.items() if v > -1.3}, y) for x, y in rounds]
    categories = compose.SelectType(str) | preprocessing.OneHotEncoder(drop_zeros=True)
    yield "mixed and missing", mixed, (compose.SelectType(float) | scaler()) + categories | logistic()


def cases() -> Iterator[Case]:
    logistic, binary, values, classes = linear_model.LogisticRegression, numbers(20), numbers(20, 0), numbers(20, 10)
    for name, rounds, theirs in shapes():
        yield f"Auto, {name}", rounds, classify, learners.AutoClassifier(text=["t"]), theirs
    yield "OGD", binary, classify, learners.OGDClassifier(), logistic()
    yield "AdaGrad", binary, classify, learners.AdaGradClassifier(), logistic(optim.AdaGrad())
    yield (
        "FTRL, proximal",
        binary,
        classify,
        learners.FTRLClassifier(regulariser="proximal"),
        logistic(optim.FTRLProximal()),
    )
    yield "Perceptron", binary, classify, learners.Perceptron(), linear_model.Perceptron()
    yield "ONS", binary, classify, learners.ONSClassifier(), logistic(optim.Newton())
    yield "RLS", values, regress, learners.RLS(), linear_model.BayesianLinearRegression()
    yield (
        "OGD, pinball",
        values,
        regress,
        learners.OGDRegressor("pinball"),
        linear_model.LinearRegression(loss=optim.losses.Quantile()),
    )
    yield "Softmax", classes, classify, learners.Softmax(), linear_model.SoftmaxRegression()
    yield (
        "Auto, 10 classes",
        classes,
        classify,
        learners.Multiclass(),
        preprocessing.StandardScaler() | linear_model.SoftmaxRegression(),
    )
    yield "Hedge", values, regress, learners.Hedge(), ensemble.EWARegressor(list(map(_Column, values[0][0])))
    yield "KMeans", values, group, learners.KMeans(), cluster.KMeans(8)
    yield (
        "RandomFourier",
        binary[:300],
        classify,
        learners.RandomFourierClassifier(budget=260),
        feature_extraction.RBFSampler(n_components=13) | logistic(),
    )
    yield "Exp3", classes[:2000], pull, learners.Exp3(), bandit.Exp3(0.1)
    yield "UCB1", classes, pull, learners.UCB1(), bandit.UCB(1.0)
    yield "Thompson", classes, pull, learners.Thompson(), bandit.ThompsonSampling(proba.Beta())
    yield "LinUCB", classes[:500], pull_in_context, learners.LinUCB(), bandit.LinUCBDisjoint()


def _microseconds(play: Callable[[Any, Any], None], model: Any, rounds: Any) -> float:
    started = time.perf_counter()
    play(model, rounds)
    return 1e6 * (time.perf_counter() - started) / len(rounds)


def many() -> Iterator[Any]:
    """`learn_many` on 60,000 rows, beside River's `learn_one` in a loop."""

    def loop(model: Any, rounds: Rounds) -> None:
        for x, y in rounds:
            model.learn_one(x, y)

    rounds, logistic = numbers(20), linear_model.LogisticRegression
    frame, labels = pyarrow.Table.from_pylist([x for x, _ in rounds] * 20), np.array([y for _, y in rounds] * 20)
    pairs = {
        "Auto": (learners.AutoClassifier(), preprocessing.StandardScaler() | logistic()),
        "AdaGrad": (learners.AdaGradClassifier(), logistic(optim.AdaGrad())),
    }
    for name, (ours, theirs) in (pairs | {"OGD": (learners.OGDClassifier(), logistic())}).items():
        turns = [
            [
                _microseconds(lambda model, x: model.learn_many(x, labels), ours, frame),
                _microseconds(loop, theirs, rounds),
            ]
            for _ in range(5)
        ]
        yield f"{name}, `learn_many`", *np.median(turns, 0)


def main() -> None:
    print("| Learner | Ours | River | Ratio |\n|---|---|---|---|")
    chosen = (case for case in cases() if case[0].startswith(tuple(sys.argv[1:] or [""])))
    timed: Any = (
        (name, *np.median([[_microseconds(play, m, rounds) for m in models] for _ in range(5)], 0))
        for name, rounds, play, *models in chosen
    )
    for name, ours, theirs in chain(timed, many()):
        print(f"| {name} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.1f} |", flush=True)


if __name__ == "__main__":
    main()
