import asyncio
import os
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, settings

from ooc_stream.kafka import clients, topics
from ooc_stream.settings.kafka import KafkaSettings
from tests.support.broker import Broker, lacking
from tests.support.model_server import ModelServer
from tests.support.postgres import Postgres, programs
from tests.support.processes import ROOT, Processes
from tests.support.redis_server import RedisServer
from tests.support.tools import unavailable

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    """A developer's own settings and keys must never send a test's calls to a real service."""
    for name in list(os.environ):
        if name.startswith(("OOC_", "OPENAI_", "OTEL_")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def broker():
    """Shared by all tests, so it must not be stopped. It has the secured listeners too."""
    if reason := lacking():
        unavailable(reason)
    with Broker(secured=True) as running:
        yield running


@pytest.fixture
def own_broker():
    """A broker that the test may stop, kill and restart."""
    if reason := lacking():
        unavailable(reason)
    with Broker() as running:
        yield running


@pytest.fixture
def make_kafka():
    """`make_kafka(broker, **settings)` gives `KafkaSettings` with a fresh prefix, whose topics exist."""

    async def create(kafka):
        async with clients.admin(kafka) as admin:
            await topics.create(admin, kafka)
        return kafka

    def make(broker, **own):
        usual = {"bootstrap_servers": broker.address, "partitions": 3, "session_timeout": "4s"}
        kafka = KafkaSettings(**usual | {"topic_prefix": f"t{uuid.uuid4().hex[:8]}"} | own)
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, create(kafka)).result()

    return make


@pytest.fixture
def kafka(broker, make_kafka):
    return make_kafka(broker)


@pytest.fixture
def model_server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def redis_server(tmp_path):
    server = RedisServer(tmp_path)
    if not server.program:
        unavailable("redis-server is not installed")
    with server:
        yield server


@pytest.fixture
def redis_url(redis_server):
    return redis_server.url


@pytest.fixture(scope="session")
def postgres():
    if not programs():
        unavailable("PostgreSQL is not installed")
    with Postgres() as server:
        yield server


@pytest.fixture
def processes(tmp_path):
    with Processes(tmp_path) as children:
        yield children


@pytest.fixture(scope="session")
def data():
    """The public data sets, which are kept beside the checkout and never in it."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder
