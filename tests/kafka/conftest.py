import os
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from deploy.local_kafka import LocalKafka, free_ports, missing_tools
from tests.support.cluster import Trial


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.kafka)


def docker_answers():
    if not (os.environ.get("DOCKER_HOST") or Path("/var/run/docker.sock").exists()):
        return False
    import docker

    try:
        return docker.from_env(timeout=5).ping()
    except Exception:
        return False


@contextmanager
def container():
    from testcontainers.community.kafka import KafkaContainer

    kafka = KafkaContainer("confluentinc/cp-kafka:7.9.0").with_kraft()
    kafka.ports[kafka.port] = ("127.0.0.1", free_ports(1)[0])
    for name, value in (("REPLICATION_FACTOR", "1"), ("MIN_ISR", "1"), ("NUM_PARTITIONS", "1")):
        kafka.with_env(f"KAFKA_TRANSACTION_STATE_LOG_{name}", value)
    with kafka.with_env("KAFKA_LOG_RETENTION_MS", "-1"):
        yield kafka.get_bootstrap_server()


@pytest.fixture(scope="session")
def own_cluster():
    """For tests that configure, stop or kill brokers."""
    if missing := missing_tools():
        pytest.skip(f"a real broker needs Java and Maven; not found: {', '.join(missing)}")
    return LocalKafka


@pytest.fixture(scope="session")
def bootstrap(request):
    if docker_answers():
        with container() as address:
            yield address
    else:
        with request.getfixturevalue("own_cluster")() as cluster:
            yield cluster.bootstrap


@pytest.fixture(params=["librdkafka", "kafka-python"])
def client(request):
    return request.param


@pytest.fixture
def trial(bootstrap, client, tmp_path):
    with closing(Trial(bootstrap, client, tmp_path)) as made:
        yield made
