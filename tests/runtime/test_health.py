"""Who may read what on a worker's port."""

from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp import web

from ooc_stream.kafka.auditor.gauges import Gauges
from ooc_stream.messages.audit import Attribute, Cell, Quality, Report, Traffic
from ooc_stream.runtime import health, listening
from ooc_stream.settings import WorkerSettings

TOKEN = "a-token-for-prometheus"
FIGURE = 'ooc_audit_recall{attribute="religion",group="sikh",predictor="verdicts",task="t"} 0.75'
TOTAL = 'ooc_audit_state{state="ok",task="t"} 1.0'


@pytest.fixture
def port(monkeypatch):
    """`port(**settings)` gives a function that gets a path. It listens on loopback, whatever the settings say."""
    monkeypatch.setattr(health, "listening", lambda app, *_, **own: listening.listening(app, "127.0.0.1", 0, **own))
    cells = [
        Cell(stratum=label, group="sikh", n=40, flagged=count, rate=count / 40)
        for label, count in (("toxic", 30), ("non-toxic", 4))
    ]
    usual = {"window": "", "tolerance": 0.05, "min_cell": 30, "overall": Quality(), "traffic": Traffic(), "counts": {}}
    religion = Attribute(cells=cells, ci_delta=0.2, macro_f1=0.8)
    report = Report(task="t", state="ok", positive="toxic", attributes={"religion": religion}, alerts=[], **usual)

    async def page(_):
        return web.Response(text="figures and ids")

    @asynccontextmanager
    async def opened(**settings):
        serving = health.serving(WorkerSettings(**settings), dict, {"/": page})
        async with serving as url, aiohttp.ClientSession(url) as client:

            async def get(path, headers=None):
                async with client.get(path, headers=headers) as reply:
                    return reply.status, await reply.text()

            yield get

    with Gauges([report]).registered():
        yield opened


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "::1"])
async def test_on_loopback_everything_is_open(port, host):
    async with port(host=host) as get:
        assert await get("/") == (200, "figures and ids")
        _, served = await get("/metrics")
        assert [line for line in served.splitlines() if line.startswith("ooc_audit_recall")] == [FIGURE]


@pytest.mark.parametrize(
    ("host", "headers"),
    [
        *((host, {}) for host in ("0.0.0.0", "::", "", "worker.example")),
        ("0.0.0.0", {"Authorization": "Bearer none"}),
        ("127.0.0.1", {"X-Forwarded-For": "192.0.2.1"}),
        ("127.0.0.1", {"Host": "elsewhere.example"}),
    ],
)
async def test_others_get_the_probes_and_the_totals_but_no_page_and_no_figure(port, host, headers):
    async with port(host=host) as get:
        status, said = await get("/", headers)
        assert status == 403 and "console" in said
        status, served = await get("/metrics", headers)
        assert status == 200 and TOTAL in served
        assert not any(word in served for word in ("sikh", "religion", "ci_delta", "macro_f1"))
        assert [(await get(path, headers))[0] for path in ("/healthz", "/readyz")] == [200, 200]


async def test_a_token_guards_all_the_metrics_and_opens_no_page(port):
    async with port(host="0.0.0.0", metrics_token=f"{TOKEN}\n") as get:
        _, served = await get("/metrics", signed := {"Authorization": f"Bearer {TOKEN}"})
        assert FIGURE in served and TOTAL in served
        for wrong in "", "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é":
            assert (await get("/metrics", {"Authorization": wrong}))[0] == 401
        assert (await get("/", signed))[0] == 403
        assert (await get("/readyz"))[0] == 200
