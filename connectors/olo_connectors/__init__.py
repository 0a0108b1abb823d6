"""Connectors: Kafka through either client, and files. They import only the engine's records and the ports."""
