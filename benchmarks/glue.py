"""The peers: a consumer loop, a dict for the join and a model, with no transactions, saved state or regret.

Usage: python -m benchmarks.glue MODEL+CLIENT BOOTSTRAP NAME [text]
"""

import json
import math
import os
import sys
from collections.abc import Callable
from typing import Any


def river_model(is_text: bool = False) -> Any:
    from river import feature_extraction, linear_model, preprocessing

    return (
        feature_extraction.TFIDF(on="text") if is_text else preprocessing.StandardScaler()
    ) | linear_model.LogisticRegression()


class Joiner:
    """Turns an event into a prediction, and learns when its label comes, whichever of the two is read first."""

    def __init__(self, model: str, is_text: bool = False) -> None:
        self._unlabelled: dict[str, Any] = {}
        self._labels: dict[str, bool] = {}
        self._predict: Callable[[dict[str, float]], tuple[float, Any]]  # Also gives what `_learn` needs.
        self._learn: Callable[[Any, bool], Any]
        if model == "river":
            river = river_model(is_text)
            self._predict, self._learn = lambda x: (river.predict_proba_one(x)[True], x), river.learn_one
        else:
            import vowpalwabbit

            self._vw = vowpalwabbit.Workspace("--quiet --loss_function logistic")
            self._predict, self._learn = self._ask_vw, lambda line, y: self._vw.learn(("1 " if y else "-1 ") + line)

    def _ask_vw(self, x: dict[str, float]) -> tuple[float, str]:
        line = "| " + str(x.get("text") or " ".join([f"{name}:{value}" for name, value in x.items()]))
        return 1 / (1 + math.exp(-self._vw.predict(line))), line

    def take(self, record: dict[str, Any]) -> dict[str, Any] | None:
        id, label = record.pop("id"), record.get("y")
        if label is not None:
            if (features := self._unlabelled.pop(id, None)) is None:
                self._labels[id] = label
            else:
                self._learn(features, label)
            return None
        probability, features = self._predict(record)
        if (label := self._labels.pop(id, None)) is None:
            self._unlabelled[id] = features
        else:
            self._learn(features, label)
        return {"id": id, "prediction": probability > 0.5, "probability": probability}


def librdkafka(take: Callable[[Any], Any], bootstrap: str, name: str) -> None:
    import orjson
    from confluent_kafka import Consumer, Producer

    reading = {"group.id": name, "auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10}
    consumer, output = Consumer({"bootstrap.servers": bootstrap} | reading), f"{name}.predictions"
    producer = Producer({"bootstrap.servers": bootstrap, "queue.buffering.max.messages": 0})
    consumer.subscribe([f"{name}.events", f"{name}.labels"])
    while True:
        producer.poll(0)
        for message in consumer.consume(2000, 0.002):
            if prediction := take(orjson.loads(message.value() or b"")):
                producer.produce(output, orjson.dumps(prediction), message.key())


def kafka_python(take: Callable[[Any], Any], bootstrap: str, name: str) -> None:
    from kafka import KafkaConsumer, KafkaProducer

    reading = {"group_id": name, "auto_offset_reset": "earliest", "isolation_level": "read_committed"}
    producer, output = KafkaProducer(bootstrap_servers=bootstrap, linger_ms=5), f"{name}.predictions"
    for message in KafkaConsumer(f"{name}.events", f"{name}.labels", bootstrap_servers=bootstrap, **reading):
        if prediction := take(json.loads(message.value)):
            producer.send(output, json.dumps(prediction).encode(), message.key)


def quix(take: Callable[[Any], Any], bootstrap: str, name: str) -> None:
    """With exactly-once on. The join stays in a dict, which is faster than Quix's state store."""
    from quixstreams import Application

    app = Application(
        bootstrap,
        consumer_group=name,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=float(os.environ.get("QUIX_COMMIT_SECONDS", "5")),
        consumer_poll_timeout=0.005,
        consumer_extra_config={"fetch.queue.backoff.ms": 10},
        loglevel="ERROR",
    )
    events, labels = (app.dataframe(app.topic(f"{name}.{part}")) for part in ("events", "labels"))
    events.concat(labels).apply(take).filter(bool).to_topic(app.topic(f"{name}.predictions"))
    app.run()


if __name__ == "__main__":
    model, client = sys.argv[1].split("+")
    loop = {"librdkafka": librdkafka, "kafka-python": kafka_python, "quix": quix}[client]
    loop(Joiner(model, "text" in sys.argv[4:]).take, *sys.argv[2:4])
