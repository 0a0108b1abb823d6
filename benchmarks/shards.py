"""The CPU that a pipeline takes for each event, on one shard and on several workers."""

import argparse
import os
import time
from contextlib import closing
from pathlib import Path

from .rig import Rig, broker

WARM_UP, SETTLE_S = 2000, 12


def _cpu_s(pids: list[int]) -> float:
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def measure(bootstrap: str, workers: int, keys: int, events: int) -> str:
    with closing(Rig(bootstrap, WARM_UP + events, keys=keys, partitions=workers)) as rig:
        settings = [f"kafka.shards = {workers}", *['model.per = "user"'] * bool(keys)]
        pids = [rig.start("olo+librdkafka", settings).pid for _ in range(workers)]
        rig.load(range(WARM_UP))
        time.sleep(SETTLE_S)  # For the group to share out the shards.
        first, before = rig.end_offset(), _cpu_s(pids)
        started = rig.load(range(WARM_UP, WARM_UP + events))
        rig.await_offset(first + events, 0.1)
        cpu_s, wall_s = _cpu_s(pids) - before, time.time() - started
        return f"{1e6 * cpu_s / events:.1f} µs of CPU an event, {events / wall_s:,.0f} events a second"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bootstrap", help="default: start a broker")
    parser.add_argument("--events", type=int, default=600_000)
    options = parser.parse_args()
    with broker(options.bootstrap) as bootstrap:
        for keys in (0, 1000):
            for workers in (1, 4):
                print(
                    f"{workers} worker(s), {keys} keys: {measure(bootstrap, workers, keys, options.events)}", flush=True
                )


if __name__ == "__main__":
    main()
