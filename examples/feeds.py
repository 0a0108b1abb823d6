"""Writes an example's input to standard output. Usage: python examples/feeds.py spam|weather|stocks"""

import gzip
import json
import math
import random
import sys
from collections.abc import Iterator
from datetime import date, timedelta

SPAM_WORDS = "winner free cash prize urgent offer claim cheap loan now ! $"
HAM_WORDS = "meeting lunch report notes project review tomorrow invoice thanks ?"
ANY_WORDS = "your the for about today new account update please"


def spam(rng: random.Random) -> Iterator[str]:
    """Made-up mail, a message every 10 s. Only spam carries a verdict."""
    for i in range(20_000):
        is_spam = rng.random() < 0.15
        words = [
            rng.choice(rng.choices([SPAM_WORDS, HAM_WORDS, ANY_WORDS], [6, 1, 5] if is_spam else [1, 6, 5])[0].split())
            for _ in range(5)
        ]
        sender = {"domain": f"host{rng.randrange(30 if is_spam else 12)}.example"}
        mail = {"id": f"m{i}", "ts": 1_790_000_000 + 10 * i, "subject": " ".join(words), "sender": sender}
        yield json.dumps(mail | {"links": rng.randrange(2 + 2 * is_spam)} | ({"verdict": "spam"} if is_spam else {}))


def weather(rng: random.Random) -> Iterator[str]:
    """Made-up daily highs at three stations: seasons, warm and cold spells, and pressure that foretells them."""
    climates, spells = {"coast": 14.0, "valley": 17.0, "peak": 4.0}, dict[str, float]()
    yield "date,station,high,pressure"
    for day in range(3000):
        for station, usual in climates.items():
            today, pressure = spells.get(station, 0.0), rng.gauss(1013, 8)
            spells[station] = 0.7 * today + (pressure - 1013) / 5 + rng.gauss(0, 1.5)
            high = usual - 9 * math.cos(day / 58.13) + today
            yield f"{date(2018, 1, 1) + timedelta(day)},{station},{high:.1f},{pressure:.0f}"


def stocks(_: random.Random) -> Iterator[str]:
    """Real daily returns of ten S&P 500 stocks, 2013 to 2018, as River ships them."""
    from river import datasets

    with gzip.open(datasets.SP500Stocks().path, "rt") as text:
        yield from map(str.rstrip, text)


if __name__ == "__main__":
    feeds = {"spam": spam, "weather": weather, "stocks": stocks}
    if sys.argv[1:] not in ([name] for name in feeds):
        sys.exit(__doc__)
    print(*feeds[sys.argv[1]](random.Random(0)), sep="\n")
