"""Avro records with a Schema Registry, turned into the JSON that the engine reads."""

from collections.abc import Callable
from typing import Any

import msgspec

from olo_stream.errors import BadRecord, BrokerError, UserError
from olo_stream.settings import KafkaSettings

_NO_SUCH_SCHEMA = 404


def transcoder(settings: KafkaSettings) -> Callable[[bytes | None], bytes | None]:
    """A record that does not start with the registry's zero byte is left as it is, so a topic may also hold JSON."""
    try:
        from confluent_kafka.schema_registry import SchemaRegistryClient, SchemaRegistryError
        from confluent_kafka.schema_registry.avro import AvroDeserializer
    except ImportError:
        raise UserError("kafka.schema_registry needs the avro extra: pip install '.[avro]' in a clone") from None
    config: dict[str, Any] = {"url": settings.schema_registry, "timeout": 10, "max.retries": 1}
    if settings.schema_registry_username and settings.schema_registry_password:
        config["basic.auth.user.info"] = (
            f"{settings.schema_registry_username}:{settings.schema_registry_password.get_secret_value()}"
        )
    if settings.ssl_ca_file:
        config["ssl.ca.location"] = settings.ssl_ca_file
    registry, known = SchemaRegistryClient(config), set[int]()
    read = AvroDeserializer(registry)
    encode = msgspec.json.Encoder(decimal_format="number").encode

    def exists(number: int) -> bool:
        """If the registry cannot say, the record may be fine, so it must wait and not be refused."""
        try:
            return bool(registry.get_schema(number))
        except SchemaRegistryError as error:
            if error.http_status_code in (401, 403):
                raise UserError("kafka.schema_registry refused the username and password") from None
            if error.http_status_code == _NO_SUCH_SCHEMA:
                return False
            raise BrokerError(f"the schema registry failed: {error}") from None
        except Exception as error:
            raise BrokerError(f"the schema registry does not answer: {error!r}") from None

    def transcode(value: bytes | None) -> bytes | None:
        if not value or value[0]:
            return value
        if (number := int.from_bytes(value[1:5])) not in known:
            if not exists(number):
                raise BadRecord(f"the schema registry has no schema {number}")
            known.add(number)
        try:
            return encode(read(value))
        except Exception as error:
            raise BadRecord(f"not valid Avro: {type(error).__name__}: {error}") from None

    return transcode
