import asyncio
import re
from contextlib import AsyncExitStack
from typing import Any, NamedTuple

import aiohttp
import pytest

from ooc_stream.settings import Settings, merged
from ooc_stream.web.api.service import serving
from tests.serve import classifiers

VERDICTS, MODERATIONS, EVENTS, OUTCOMES = "/v1/verdicts", "/v1/moderations", "/v1/events", "/v1/outcomes/"
ANALYZE, SUGGEST = "/v1alpha1/comments:analyze", "/v1alpha1/comments:suggestscore"
KEY = "a-key-of-the-tests-own"


def analysis(text, *attributes, **fields):
    return {
        "comment": {"text": text},
        "requestedAttributes": {name: {} for name in attributes or ["TOXICITY"]},
    } | fields


BODIES = {VERDICTS: lambda text: {"text": text}, MODERATIONS: lambda text: {"input": text}, ANALYZE: analysis}


def settings_with(classifier, **settings):
    """The deadline is long, so that a busy machine cannot change an answer."""
    stages = {"stages": {"predict": {"classifier": f"tests.serve.classifiers:{classifier}"}}} if classifier else {}
    return merged(stages | {"serve": {"port": 0, "deadline": "60s"}}, settings)


class Reply(NamedTuple):
    status: int
    body: Any
    headers: Any

    @property
    def values(self):
        return {name: scores["summaryScore"]["value"] for name, scores in self.body["attributeScores"].items()}


class Client:
    def __init__(self, session, url):
        self.session, self.url = session, url

    async def post(self, path, body=None, **options):
        async with self.session.post(self.url + path, json=body, **options) as reply:
            return Reply(reply.status, await reply.json(), reply.headers)

    async def get(self, path, **options):
        async with self.session.get(self.url + path, **options) as reply:
            is_json = reply.content_type == "application/json"
            return Reply(reply.status, await (reply.json() if is_json else reply.text()), reply.headers)

    async def ask(self, path, text, **options):
        return await self.post(path, BODIES[path](text), **options)

    async def metric(self, name):
        found = re.search(rf"^{re.escape(name)} (\S+)$", (await self.get("/metrics")).body, re.M)
        return float(found[1]) if found else 0.0


@pytest.fixture
async def connect():
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        yield lambda url: Client(session, url)


@pytest.fixture
async def serve(connect):
    """`await serve(classifier, **settings)` starts a server in this process, and gives its client."""
    classifiers.seen.clear()
    classifiers.gate.clear()
    async with AsyncExitStack() as exits:

        async def start(classifier="detoxify", **settings):
            checked = Settings.checked(settings_with(classifier, **settings), "test")
            return connect(await exits.enter_async_context(serving(checked, asyncio.Event())))

        yield start
        classifiers.gate.set()
