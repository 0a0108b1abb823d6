"""Kafka, through librdkafka or kafka-python."""

from olo_stream.engine.identify import Transcode
from olo_stream.runtime.ports import Broker
from olo_stream.settings import KafkaSettings


def transcode_for(settings: KafkaSettings) -> Transcode | None:
    if not settings.schema_registry:
        return None
    from .avro import transcoder

    return transcoder(settings)


def connect(settings: KafkaSettings) -> Broker:
    """Each client is imported only when it is chosen."""
    if settings.client == "kafka-python":
        from .kafka_python import KafkaPythonBroker

        return KafkaPythonBroker(settings)
    from .librdkafka import LibrdkafkaBroker

    return LibrdkafkaBroker(settings)
