import asyncio
import base64
import json
import socket
import sys
import time

import psutil
import pytest
import uvloop
from aiohttp import web
from aiohttp.test_utils import TestServer
from aiokafka import TopicPartition

from ooc_stream.errors import SetupError
from ooc_stream.kafka import clients
from ooc_stream.kafka.oauth import Tokens
from ooc_stream.kafka.topics import topic
from ooc_stream.settings.kafka import KafkaSettings


def test_requests_outlast_a_connection_that_has_just_broken(kafka):
    """On the command's own event loop. A request is made in each turn of it, since only one or two are at risk."""
    part = TopicPartition(topic(kafka, "items"), 0)

    def sockets():
        port = int(kafka.bootstrap_servers.rpartition(":")[2])
        return {(each.fd, each.laddr) for each in psutil.Process().net_connections() if each.raddr[1:] == (port,)}

    async def ask_across_a_break():
        before = sockets()
        async with clients.reader(kafka) as consumer:
            await consumer.end_offsets([part])
            opened = sockets() - before
            assert opened
            for descriptor, _ in opened:
                with socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as same:
                    same.shutdown(socket.SHUT_WR)
            asked = []
            for _ in range(8):
                asked.append(asyncio.create_task(consumer.end_offsets([part])))
                await asyncio.sleep(0)
            return await asyncio.gather(*asked)

    assert uvloop.run(ask_across_a_break()) == [{part: 0}] * 8


def _encoded(claims):
    return base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")


async def test_oauth_tokens_are_fetched_once_and_a_refusal_is_named(broker):
    asked = []

    async def grant(request):
        asked.append(dict(await request.post()))
        if request.headers["Authorization"] != "Basic " + base64.b64encode(b"client:a%3Asecret").decode():
            return web.Response(status=401)
        claims = {"sub": "client", "exp": int(time.time()) + 600}
        return web.json_response(
            {"access_token": f"{_encoded({'alg': 'none'})}.{_encoded(claims)}.", "expires_in": 600}
        )

    async def connect(secret):
        own = {"sasl_mechanism": "OAUTHBEARER", "sasl_username": "client", "sasl_password": secret}
        own |= {"oauth_token_url": str(server.make_url("/token")), "oauth_scope": "kafka", "oauth_extensions": "a=b"}
        kafka = KafkaSettings(**broker.secured["PLAIN"] | own)
        async with clients.admin(kafka) as admin:
            return (await admin.describe_cluster())["brokers"]

    app = web.Application()
    app.router.add_post("/token", grant)
    async with TestServer(app) as server:
        assert await connect("a:secret") and await connect("a:secret")
        assert asked == [{"grant_type": "client_credentials", "scope": "kafka"}]
        with pytest.raises(SetupError, match="oauth_token_url answered 401"):
            await connect("wrong")


async def test_a_token_for_msk_is_signed_with_the_aws_credentials(monkeypatch):
    for name, value in {"ACCESS_KEY_ID": "AKIDTEST", "SECRET_ACCESS_KEY": "x", "EC2_METADATA_DISABLED": "true"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    kafka = KafkaSettings(security_protocol="SASL_SSL", sasl_mechanism="OAUTHBEARER", aws_region="eu-west-1")
    signed = base64.urlsafe_b64decode(await Tokens(kafka).token() + "==").decode()
    assert "Action=kafka-cluster%3AConnect" in signed and "AKIDTEST" in signed and "eu-west-1" in signed


def test_importing_the_commands_leaves_aiokafka_and_prometheus_as_they_were(processes):
    program = """
import aiokafka.conn, aiokafka.consumer.fetcher, prometheus_client
def state():
    names = [family.name for family in prometheus_client.REGISTRY.collect()]
    return aiokafka.conn.AIOKafkaConnection.send, aiokafka.consumer.fetcher.MemoryRecords, names
before = state()
import ooc_stream.cli.worker, ooc_stream.cli.check
assert state() == before
"""
    importing = processes.spawn(sys.executable, "-c", program)
    assert importing.wait() == 0, importing.stderr
