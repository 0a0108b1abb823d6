"""Kafka, through librdkafka or kafka-python."""

from olo_stream.runtime.ports import Broker
from olo_stream.settings import KafkaSettings


def connect(settings: KafkaSettings) -> Broker:
    """Each client is imported only when it is chosen."""
    if settings.client == "kafka-python":
        from .kafka_python import KafkaPythonBroker

        return KafkaPythonBroker(settings)
    from .librdkafka import LibrdkafkaBroker

    return LibrdkafkaBroker(settings)
