"""Made-up visitors, who click on an ad more often if it is about what they are reading. A click comes 20 s later."""

import random
from pathlib import Path

from olo_stream import Pipeline, evaluate_policy
from olo_stream.settings import load_settings

TOPICS = ["cars", "food", "travel"]
pipeline, rng, log = Pipeline(load_settings(Path(__file__).with_name("olo.toml"))), random.Random(0), []

for second in range(0, 6000, 20):
    ads = [{"id": f"{topic}-{second // 2000}", "topic": topic} for topic in TOPICS]  # Campaigns come and go.
    visits = [{"id": f"{second}.{n}", "ts": second, "page": rng.choice(TOPICS), "arms": ads} for n in range(50)]
    for visit, shown in zip(visits, pipeline.predict(visits), strict=True):
        is_relevant = shown["prediction"].startswith(visit["page"])
        log.append(visit | shown | {"reward": int(rng.random() < (0.15 if is_relevant else 0.03))})
    pipeline.learn({"id": each["id"], "ts": second + 20, "clicked": 1} for each in log[-50:] if each["reward"])
pipeline.finish()

record = pipeline.regret()
print(f"click rate {record.metrics['reward']:.3f}; against the best fixed ad, regret {record.regret:.0f}")
value = evaluate_policy(lambda visit: visit["arms"][0]["id"], log)
print(f"always showing cars would earn {value.self_normalised:.3f} ({value.low:.3f} to {value.high:.3f})")
