"""The moderation API: its cost for a request, its latency with a real classifier, and what overload does to it."""

import asyncio
import itertools
import random
import sys
import time
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from statistics import median, quantiles

import aiohttp
import orjson
import psutil

from benchmarks import texts
from benchmarks.report import note
from ooc_stream import Item, Pipeline
from ooc_stream.method.recipe import load_recipes
from ooc_stream.settings import Settings
from tests.support.processes import eventually_async, free_port, listening, variables

OURS = "ooc-stream serve"
CONTENDERS = {
    OURS: None,
    "FastAPI, uvicorn with httptools": "httptools",
    "FastAPI, uvicorn with h11": "h11",
    "No logic: FastAPI with httptools, and one verdict made beforehand": "bare",
    "No logic: aiohttp alone, which echoes the request": "floor",
}
NO_SERVER = "No server: `Pipeline.decide` alone"
INSTANT = "benchmarks.peers.route:instant"
MODELS = {"`unitary/toxic-bert`": "hf:unitary/toxic-bert", "A stand-in, 10 ms a text": "benchmarks.peers.route:slow"}
REAL_MODELS = {"The built-in model": "builtin", "`unitary/toxic-bert`": "hf:unitary/toxic-bert"}


class Target:
    def __init__(self, session, port, pid, source):
        self._session, self._url = session, f"http://127.0.0.1:{port}"
        self._bodies = (orjson.dumps(row) for row in texts.rows(10**9, source))
        self.process = psutil.Process(pid)

    async def ask(self, since=None):
        """What became of the next text, and after how many milliseconds."""
        body, since = next(self._bodies), since or time.perf_counter()
        return await self.request("/v1/verdicts", body), (time.perf_counter() - since) * 1000

    async def request(self, path, body=None):
        """The status, or "unprotected"."""
        method, headers = "POST" if body else "GET", {"Content-Type": "application/json"}
        async with self._session.request(method, self._url + path, data=body, headers=headers) as reply:
            return "unprotected" if b'"unprotected":true' in await reply.read() else reply.status

    async def in_turn(self, count, clients):
        """Each client waits for its answer before it asks again."""

        async def client():
            return [await self.ask() for _ in range(count // clients)]

        return [*itertools.chain(*await asyncio.gather(*(client() for _ in range(clients))))]

    async def costs(self, count, clients):
        """A request's CPU time and median latency, in milliseconds."""
        before, answers = self.cpu_seconds, await self.in_turn(count, clients)
        assert {outcome for outcome, _ in answers} == {200}
        return (self.cpu_seconds - before) * 1000 / len(answers), median(taken for _, taken in answers)

    async def at_rate(self, rate, seconds):
        """Poisson arrivals, timed from when each was due."""
        draws, asked, started = random.Random(0), [], time.perf_counter()
        due = started
        while (due := due + draws.expovariate(rate)) < started + seconds:
            if (early := due - time.perf_counter()) > 0:
                await asyncio.sleep(early)
            asked.append(asyncio.create_task(self.ask(min(due, time.perf_counter()))))
        return await asyncio.gather(*asked)

    @property
    def cpu_seconds(self):
        """By Linux's CPU clock for the process, since /proc counts only hundredths."""
        return time.clock_gettime((~self.process.pid << 3) | 2)

    @property
    def mebibytes(self):
        return self.process.memory_info().rss / 2**20


class InProcess(Target):
    def __init__(self, pipeline, source):
        self._pipeline, self.process = pipeline, psutil.Process()
        self._items = (Item(**row) for row in texts.rows(10**9, source))

    async def ask(self, since=None):
        item, since = next(self._items), time.perf_counter()
        await self._pipeline.decide(item)
        return 200, (time.perf_counter() - since) * 1000


@asynccontextmanager
async def started(rig, classifier, source, peer=None, **settings):
    port, env = free_port(), variables(stages={"predict": {"classifier": classifier}}, **settings)
    command = ["benchmarks.peers.route", peer, port] if peer else ["ooc_stream", "serve", "--port", port]
    with rig.processes() as processes:
        server = processes.spawn(sys.executable, "-m", *command, env=env)
        await eventually_async(lambda: listening(port) or not server.running, 600)
        assert server.running, server.stderr
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            yield Target(session, port, server.pid, source)


async def measure(rig, report):
    await cost(rig, report)
    await load(rig, report)


async def cost(rig, report):
    [recipe] = load_recipes(Settings()).values()
    source = [text for text in texts.ordinary() if not recipe.editor.mentioned(text)]
    count, rounds = rig.size(960, 64), {name: [] for name in (*CONTENDERS, NO_SERVER)}
    async with AsyncExitStack() as exits:
        instant = partial(started, rig, INSTANT, source)
        targets = {name: await exits.enter_async_context(instant(peer)) for name, peer in CONTENDERS.items()}
        pipeline = await exits.enter_async_context(Pipeline(stages={"predict": {"classifier": INSTANT}}))
        targets[NO_SERVER] = InProcess(pipeline, source)
        # They take turns, so that a change in the machine's load meets all alike. The first round warms them up.
        for _ in range(2 + rig.repeats):
            for name, target in targets.items():
                (many, _), (alone, latency) = await target.costs(count, 32), await target.costs(count // 4, 1)
                rounds[name].append((1000 / many, latency, alone))
    figures = {name: [*map(median, zip(*measured[1:], strict=True))] for name, measured in rounds.items()}
    report.table(
        "A request that names no group",
        f"An instant stand-in classifier, and comments of {texts.source()}. The FastAPI route calls `Pipeline.decide`. "
        "CPU time is the server's. Latency includes the client's own time.",
        ["Server", "Requests per CPU-second, 32 clients", "Median ms, one client", "CPU ms, one client"],
        [[name, f"{rate:,.0f}", f"{latency:.2f}", f"{alone:.2f}"] for name, (rate, latency, alone) in figures.items()],
    )
    (rate, latency, _), (peer_rate, _, _), _, _, (echo_rate, floor, _), (logic_rate, _, _) = figures.values()
    report.target("Median latency added to a request", latency - floor, at_most=2, shown="{:.2f} ms")
    report.target("Requests per CPU-second, against FastAPI with httptools", rate / peer_rate, at_least=2)
    best = 1 / (1 / logic_rate + 1 / echo_rate)
    report.target("The same, if a request cost only `Pipeline.decide` and the echo", best / peer_rate, at_least=2)


async def load(rig, report):
    rows = []
    for (name, classifier), seconds in zip(MODELS.items(), (rig.size(10, 1), rig.size(3, 1)), strict=True):
        async with started(rig, classifier, texts.ordinary()) as target:
            # Its capacity is what it finishes in time for four clients that never pause.
            since, answers = time.perf_counter(), []
            while time.perf_counter() - since < seconds * 0.7:
                answers += await target.in_turn(20, 4)
            capacity = max(1, sum(outcome == 200 for outcome, _ in answers)) / (time.perf_counter() - since)
            for phase, share, length in (
                ("half", 0.5, 2.5),
                ("ten times", 10, 0.6),
                ("and on", 10, 0.6),
                ("half", 0.5, 0.6),
            ):
                answers = await target.at_rate(capacity * share, seconds * length)
                counts = Counter(outcome for outcome, _ in answers)
                admitted = [taken for outcome, taken in answers if outcome != 429]
                refused = [taken for outcome, taken in answers if outcome == 429]
                cuts = quantiles(admitted * 2, n=100, method="inclusive") if admitted else [0] * 99
                rows.append(
                    [name, f"{phase}: {capacity * share:.0f}/s", len(answers)]
                    + [counts[outcome] for outcome in (200, "unprotected", 429)]
                    + [f"{figure:.0f}" for figure in (cuts[49], cuts[98], median(refused or [0]), target.mebibytes)]
                )
                note(rows[-1])
    report.table(
        "At half its capacity, at ten times, and at half again",
        f"Comments of {texts.source()}, at the default deadline. The percentiles are of the requests that were let in.",
        [
            "Classifier",
            "Load",
            "Requests",
            "Protected",
            "Unprotected",
            "429",
            "p50, ms",
            "p99, ms",
            "429's p50, ms",
            "MiB",
        ],
        rows,
    )
