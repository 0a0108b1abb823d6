"""Generated and real streams, as records."""

import csv
import gzip
import json
import random
from datetime import datetime

import numpy as np

START_MS = 1_700_000_000_000


def logistic(n, d=5, seed=0, strength=3.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, d)).round(4)
    return x, rng.logistic(size=n) < x @ rng.normal(size=d) * strength / d**0.5


def dicts(x):
    return [{f"f{j}": value for j, value in enumerate(row)} for row in x.tolist()]


def mixed(n, seed=0):
    """Events with numbers, gaps, a category, nesting and text; and their labels."""
    rng, events, labels = random.Random(seed), [], []
    for _ in range(n):
        a, b, colour = rng.gauss(0, 1), rng.gauss(50, 10), rng.choice(["red", "green", "blue"])
        y = rng.gauss(0, 1) < a + (b - 50) / 10 + (colour == "red")
        words = rng.choices(["win", "cash", "now!", "hi"] if y else ["lunch", "at", "noon?", "hi"], k=rng.randint(0, 4))
        event = {"a": a, "b": rng.choice([b, b, str(b), None]), "colour": colour, "note": " ".join(words)}
        events.append(
            event | ({"from": {"size": rng.randint(1, 9), "tags": ["x", colour]}} if rng.random() < 0.3 else {})
        )
        labels.append(y)
    return events, labels


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def table(data, name):
    with (gzip.open if name.endswith(".gz") else open)(data / name, "rt", encoding="utf-8", newline="") as text:
        return list(csv.DictReader(text))


def sms(data):
    with gzip.open(data / "sms_spam.tsv.gz", "rt", encoding="utf-8") as text:
        return [dict(zip(("y", "text"), line.rstrip("\n").split("\t", 1), strict=True)) for line in text]


def flights(data):
    """In order of departure, with what is known then; `air_time` is when the label comes."""
    rows = []
    for number, row in enumerate(table(data, "flights.csv.gz")):
        if row["dep_delay"] != "NA":
            left = datetime.fromisoformat(row["time_hour"]).timestamp() + 60 * (
                int(row["minute"]) + int(row["dep_delay"])
            )
            known = {name: float(row[name]) for name in ("dep_delay", "distance", "hour")}
            known |= {name: row[name] for name in ("carrier", "origin", "dest")}
            landed = (
                {"y": float(row["arr_delay"]), "air_time": int(row["air_time"])} if row["arr_delay"] != "NA" else {}
            )
            rows.append({"id": number, "ts": int(left), **known, **landed})
    return sorted(rows, key=lambda row: row["ts"])
