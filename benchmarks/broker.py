"""Throughput, loss and latency on a real broker, beside the peers. Workers take turns, and medians are reported."""

import argparse
import statistics
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from confluent_kafka import Producer

from .rig import Rig, broker

WARM_UP = 2000
WORKERS = "olo+librdkafka river+librdkafka vw+librdkafka olo+kafka-python river+kafka-python"


VARIANTS = {
    "spoilt": [],  # 5% of the records are malformed.
    "foreign": ['model.learner = "benchmarks.glue:river_model"'],
    "bandit": ['task = "bandit"', "model.params.arms = 5"],
    "exp3": ['task = "bandit"', "model.params.arms = 5", 'model.learner = "Exp3"'],
    "regression": ['task = "regression"'],
    "multiclass": ['task = "multiclass"'],
    "experts": ['task = "experts"'],
    "active": ["active.budget = 0.2"],
    "kernel": ['model.learner = "KernelOGD"'],
    "newton": ['model.learner = "ONS"'],
    "keys": ['model.per = "user"'],  # 100,000 of them.
}


def _throughput(rig: Rig, numbers: range, spoil_every: int, pid: int) -> dict[str, float]:
    started = rig.load(numbers, spoil_every=spoil_every)
    rig.await_offset(numbers.stop)
    peak_mb = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    which, p, stamps = np.array(list(rig.predictions(numbers)), float).T
    right = np.where(rig.y[which.astype(int) % len(rig.y)], p, 1 - p)
    return {
        "events a second": len(numbers) / (stamps.max() - started),
        "log loss": -np.log(right.clip(1e-15)).mean(),
        "peak MB": peak_mb,
    }


def _latency(rig: Rig, numbers: range, rate: float) -> dict[str, float]:
    producer, sent = Producer(rig.client | {"linger.ms": 0}), {}

    def pace(started: float) -> None:
        for count, number in enumerate(numbers):
            time.sleep(max(started + count / rate - time.time(), 0))
            sent[number] = time.time()
            rig.send(producer, number)
        producer.flush()

    threading.Thread(target=pace, args=[time.time() + 1], daemon=True).start()
    waits_ms = [1000 * (time.time() - sent[number]) for number, _, _ in rig.predictions(numbers)]
    return {f"p{percent} ms": float(np.percentile(waits_ms, percent)) for percent in (50, 99)}


def measure(bootstrap: str, worker: str, options: argparse.Namespace) -> dict[str, float]:
    worker, _, variant = worker.partition("/")
    numbers = range(WARM_UP, WARM_UP + (options.events or (12_000 if options.rate else 500_000)))
    with closing(Rig(bootstrap, numbers.stop, options.features, 100_000 * (variant == "keys"))) as rig:
        pid = rig.start(worker, VARIANTS[variant] if variant else ()).pid
        rig.load(range(WARM_UP))
        list(rig.predictions(range(WARM_UP)))
        return (
            _latency(rig, numbers, options.rate)
            if options.rate
            else _throughput(rig, numbers, 20 * (variant == "spoilt"), pid)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workers", nargs="*", default=WORKERS.split(), help=f"MODEL+CLIENT, or that and /VARIANT, of {list(VARIANTS)}"
    )
    parser.add_argument("--bootstrap", help="default: start a broker")
    parser.add_argument("--events", type=int)
    parser.add_argument("--features", type=int, default=20, help="0 for text")
    parser.add_argument("--rate", type=float, help="pace the events, and measure latency")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with broker(options.bootstrap) as bootstrap:
        for _ in range(0 if options.bootstrap else 3 if options.rate else 1):  # A new broker is slow at first.
            measure(bootstrap, options.workers[0], options)
        turns = [[measure(bootstrap, worker, options) for worker in options.workers] for _ in range(options.runs)]
    for worker, runs in zip(options.workers, zip(*turns, strict=True), strict=True):
        figures = {name: sorted(run[name] for run in runs) for name in runs[0]}
        print(
            worker, *(f"| {name} {statistics.median(v):.6g} ({v[0]:.6g} to {v[-1]:.6g})" for name, v in figures.items())
        )


if __name__ == "__main__":
    main()
