"""The pipeline inside a Quix Streams application. Usage: python app.py BOOTSTRAP PREFIX

Quix owns the loop and the offsets, and the model lives in its memory. To survive a restart, store `pipeline.save()`
with the offsets, or use `olo run`.
"""

import sys
from typing import Any

from quixstreams import Application

from olo_stream import Pipeline

bootstrap, prefix = sys.argv[1:]
pipeline = Pipeline({"name": prefix, "task": "binary"})


def learn(label: dict[str, Any]) -> list[dict[str, Any]]:
    pipeline.learn([label])
    return []


app = Application(bootstrap, consumer_group=prefix, auto_offset_reset="earliest")
events, labels = (app.dataframe(app.topic(f"{prefix}.{part}")) for part in ("events", "labels"))
predictions = events.apply(lambda event: pipeline.predict([event]), expand=True)
predictions.concat(labels.apply(learn, expand=True)).to_topic(app.topic(f"{prefix}.predictions"))
app.run(timeout=5)  # Seconds of silence. Leave it out to run for ever.
print(pipeline.regret().model_dump_json())
