"""A bare group member in a process of its own, so that it can be frozen. Arguments: bootstrap, client, group, topic."""

import signal
import sys

from olo_connectors.kafka import connect
from olo_stream.settings import KafkaSettings

if __name__ == "__main__":
    bootstrap, client, group, topic = sys.argv[1:]
    member = connect(KafkaSettings(bootstrap=bootstrap, client=client)).join(group, topic)
    signal.pause()
