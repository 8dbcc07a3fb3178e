"""Kafka clients with safe settings. aiokafka's own defaults lose records and read aborted ones."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from aiokafka.helpers import create_ssl_context

from ooc_stream.errors import SetupError
from ooc_stream.kafka.aiokafka_fixes import fix_aiokafka
from ooc_stream.kafka.oauth import NoToken, tokens_for
from ooc_stream.settings.kafka import MAX_MESSAGE_BYTES, KafkaSettings

_CLOSE_SECONDS = 5


def consumer(kafka: KafkaSettings, **options: Any) -> AIOKafkaConsumer:
    safe = {"enable_auto_commit": False, "auto_offset_reset": "earliest", "isolation_level": "read_committed"}
    return AIOKafkaConsumer(**_connection(kafka) | safe | options)


def reader(kafka: KafkaSettings, **options: Any) -> AbstractAsyncContextManager[AIOKafkaConsumer]:
    return connected(consumer(kafka, **options), kafka)


def producer(kafka: KafkaSettings, **options: Any) -> AbstractAsyncContextManager[AIOKafkaProducer]:
    safe = {"acks": "all", "max_request_size": MAX_MESSAGE_BYTES, "max_batch_size": 256 << 10}
    return connected(AIOKafkaProducer(**_connection(kafka), **safe | options), kafka)


def admin(kafka: KafkaSettings) -> AbstractAsyncContextManager[AIOKafkaAdminClient]:
    return connected(AIOKafkaAdminClient(**_connection(kafka)), kafka)


@asynccontextmanager
async def connected(client: Any, kafka: KafkaSettings, seconds: float = 20) -> AsyncIterator[Any]:
    """Starts a consumer, producer or admin client, and closes it afterwards."""
    try:
        try:
            if kafka.uses_tokens:
                await tokens_for(kafka).token()  # The client would not say why it has none.
            await asyncio.wait_for(client.start(), seconds)
        except NoToken as error:
            raise SetupError(error.args[0]) from None
        except (KafkaError, OSError) as error:
            fix = "start it" if kafka.security_protocol == "PLAINTEXT" else "check the credentials and certificates"
            raise SetupError(
                f"cannot connect to Kafka at {kafka.bootstrap_servers} ({type(error).__name__}); "
                f"{fix}, or set bootstrap_servers under [kafka]"
            ) from None
        yield client
    finally:
        await close(client)


async def close(client: Any) -> None:
    """Gives up after a while, since a client whose broker is away can take for ever."""
    closing = asyncio.ensure_future(client.close() if isinstance(client, AIOKafkaAdminClient) else client.stop())
    await asyncio.wait([closing], timeout=_CLOSE_SECONDS)
    if not closing.cancel():
        with suppress(Exception, asyncio.CancelledError):
            closing.result()


async def read_until(reader: AIOKafkaConsumer, ends: dict[TopicPartition, int]) -> AsyncIterator[list[ConsumerRecord]]:
    """The records from the reader's positions up to `ends`. An empty poll is not the end: markers take up offsets."""
    left = dict(ends)
    while left := {part: end for part, end in left.items() if await reader.position(part) < end}:
        for part, records in (await reader.getmany(*left, timeout_ms=100, max_records=5000)).items():
            yield [record for record in records if record.offset < ends[part]]


def _connection(kafka: KafkaSettings) -> dict[str, Any]:
    fix_aiokafka()
    options: dict[str, Any] = {
        "bootstrap_servers": [server.strip() for server in kafka.bootstrap_servers.split(",")],
        "client_id": "ooc-stream",
        "security_protocol": kafka.security_protocol,
    }
    if kafka.security_protocol.endswith("SSL"):
        password = kafka.ssl_key_password.get_secret_value() if kafka.ssl_key_password else None
        try:
            options["ssl_context"] = create_ssl_context(
                cafile=kafka.ssl_cafile, certfile=kafka.ssl_certfile, keyfile=kafka.ssl_keyfile, password=password
            )
        except ssl.SSLError as error:
            raise SetupError(f"cannot load the ssl_ files under [kafka] ({error.reason}); they must be PEM") from None
    if kafka.uses_tokens:
        options |= {"sasl_mechanism": "OAUTHBEARER", "sasl_oauth_token_provider": tokens_for(kafka)}
    elif kafka.sasl_password:
        options["sasl_mechanism"] = kafka.sasl_mechanism
        options["sasl_plain_username"] = kafka.sasl_username
        options["sasl_plain_password"] = kafka.sasl_password.get_secret_value()
    return options
