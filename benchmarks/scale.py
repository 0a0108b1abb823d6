"""Recovery time, memory and stalls with large state, on a real broker. It reads /proc, so it needs Linux."""

import argparse
import re
import subprocess
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from confluent_kafka import Producer

from .rig import Rig, broker


def _megabytes(worker: subprocess.Popen[bytes], kind: str) -> int:
    return int(re.findall(rf"{kind}:\s+(\d+)", Path(f"/proc/{worker.pid}/status").read_text())[0]) * 1024 // 10**6


def _seconds_to_serve(rig: Rig, worker: subprocess.Popen[bytes], number: int, restart: Any) -> float:
    """From SIGKILL until an event that is sent then has its committed prediction."""
    end, producer = rig.end_offset(), Producer(rig.client)
    worker.kill()
    killed = time.time()
    restart()
    rig.send(producer, number, labelled=False)
    producer.flush()
    list(rig.predictions(range(number, number + 1), end))
    return time.time() - killed


def recovery(bootstrap: str, worker: str) -> None:
    """A model of 295,000 features (54 MB), and a million events pending."""
    with closing(Rig(bootstrap, 1_000_002)) as rig:
        settings, producer = ['events.text = ["words"]'], Producer(rig.client)
        for i in range(1000):
            words = " ".join(f"w{j}" for j in range(400 * i, 400 * (i + 1)))
            producer.produce(f"{rig.name}.events", f'{{"id": "e{-i - 1}", "words": "{words}", "y": {i % 2}}}')
        producer.flush()
        rig.load(range(1_000_000), labelled=False)
        running = [rig.start(worker, settings)]
        rig.await_offset(1_001_000, 0.05)
        restart = _seconds_to_serve(rig, running[0], 1_000_000, lambda: running.append(rig.start(worker, settings)))
        rig.start(worker, settings)
        time.sleep(10)
        takeover = _seconds_to_serve(rig, running[1], 1_000_001, lambda: None)
    print(f"{worker}: serving {restart:.1f} s after SIGKILL and a restart; a standby, {takeover:.1f} s after SIGKILL")


def pending(bootstrap: str, worker: str, count: int = 5_000_000) -> None:
    with closing(Rig(bootstrap, count)) as rig:
        rig.load(range(count), labelled=False)
        process = rig.start(worker)
        rig.await_offset(count)
        time.sleep(5)
        peak = _megabytes(process, "VmHWM")
        stamps = np.fromiter((stamp for _, _, stamp in rig.predictions(range(count))), float, count)
    print(f"{worker}: {count:,} pending in {peak} MB at the peak; longest pause {np.diff(stamps).max():.2f} s")


def endless(bootstrap: str, worker: str, millions: int = 10) -> None:
    with closing(Rig(bootstrap, millions * 10**6)) as rig:
        process = rig.start(worker)
        for million in range(millions):
            started = rig.load(range(million * 10**6, (million + 1) * 10**6))
            rig.await_offset((million + 1) * 10**6, 0.1)
            rate, memory = 10**6 / (time.time() - started), [_megabytes(process, kind) for kind in ("VmRSS", "VmHWM")]
            print(
                f"{million + 1} million joined: {memory[0]} MB, peak {memory[1]} MB, {rate:,.0f} events a second",
                flush=True,
            )


def main() -> None:
    cases = {"recovery": recovery, "pending": pending, "endless": endless}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=cases)
    parser.add_argument("--bootstrap", help="default: start a broker")
    parser.add_argument("--client", default="librdkafka")
    options = parser.parse_args()
    with broker(options.bootstrap) as bootstrap:
        for name in options.cases:
            cases[name](bootstrap, f"olo+{options.client}")


if __name__ == "__main__":
    main()
