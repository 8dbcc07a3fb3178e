"""A scriptable OpenAI-compatible server on loopback. It runs no model: `biased_model` says what it answers.

In a test it runs on a thread of its own, and every attribute may be changed at any time:

    server.script = lambda call: Fault(500) if "poison" in call.text else None
    server.configure(latency=0.05, requests_per_minute=600)
    server.calls["abduct"], server.refused, server.peak

For benchmarks it runs as `python -m tests.support.model_server`, and prints its URL. `ServerProcess` starts that, and
has the same `configure`, `stats` and `reset`, over POST /control, GET /stats and POST /reset.
"""

import argparse
import asyncio
import inspect
import math
import random
import socket
import sys
import threading
import time
import urllib.request
from collections import Counter, deque
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import orjson
import uvloop
from aiohttp import web

from tests.support import biased_model, model_faults
from tests.support.model_faults import DIALECTS, Fault, Quota, heavy_tailed
from tests.support.processes import ROOT, free_port

__all__ = ["Call", "Fault", "ModelServer", "ServerProcess", "heavy_tailed"]

_HIDDEN_REASONING_TOKENS = 64


@dataclass(frozen=True)
class Options:
    latency: Any = 0.0
    """Seconds, or in one process a function of the call."""
    latency_sigma: float = 0.0
    """Above 0 the latency is log-normal, with `latency` as its median."""
    requests_per_minute: float = 0.0
    tokens_per_minute: float = 0.0
    """A call is charged as it arrives, for its prompt and its token cap."""
    refund_tokens: bool = False
    """Charge only the tokens that a call uses, not its cap."""
    limit_headers: bool = False
    retry_after: bool = True
    dialect: str = "plain"
    context_tokens: int = 0
    logprobs: bool = True
    api_key: str = ""
    fault: Any = None
    """A `Fault`, or its fields as a dict, for a share `fault_rate` of the calls."""
    fault_rate: float = 1.0
    seed: int = 0
    habits: Any = None
    """A list of the rewriter's `biased_model.HABITS`."""


@dataclass
class Call:
    stage: str
    """predict (the s-proxy too), abduct, act, find, moderations or other."""
    text: str
    system: str
    user: str
    body: dict
    headers: Any
    answer: str
    """What the server says unless the script says otherwise."""
    choices: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    by_words: bool = False


def tokens(text):
    return len(text) // 4 + 1


class ModelServer:
    """`script(call)`, which may be a coroutine function, returns None (as usual), the reply's text, or a `Fault`.

    For moderations it may return the score. It runs on the server's thread, after the quota and before the latency.
    """

    def __init__(self, script=None, *, port=0, **options):
        self.script = script
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self.options = Options()
        self.in_flight = 0
        self._quotas = {}
        self._thread = None
        self.configure(**options)
        self.reset()

    def __setattr__(self, name, value):
        if name in Options.__dataclass_fields__:
            self.configure(**{name: value})
        else:
            super().__setattr__(name, value)

    def configure(self, **changes):
        if isinstance(changes.get("fault"), dict):
            changes["fault"] = Fault(**changes["fault"])
        assert changes.get("dialect", "plain") in DIALECTS, f"the dialects are {DIALECTS}"
        assert set(changes.get("habits") or ()) <= set(biased_model.HABITS)
        self.options = replace(self.options, **changes)
        self._random = random.Random(self.options.seed)
        limits = {"requests": self.options.requests_per_minute, "tokens": self.options.tokens_per_minute}
        self._quotas = {
            unit: Quota(limit, time.monotonic()) if f"{unit}_per_minute" in changes else self._quotas[unit]
            for unit, limit in limits.items()
            if limit
        }

    def reset(self):
        """Sets the counters to zero."""
        self.calls = Counter()
        """By stage, of the calls that the quota let in, whatever became of them."""
        self.by_text = Counter()
        """The same calls, by (stage, text)."""
        self.recent = deque(maxlen=1000)
        self.refused = self.faults = self.prompt_tokens = self.completion_tokens = self.charged_tokens = 0
        self.peak = self.in_flight

    @property
    def total(self):
        return sum(list(self.calls.values()))

    def calls_about(self, words, stage=None):
        """How many calls had these words in their text, which rewrites keep."""
        return sum(n for (at, text), n in list(self.by_text.items()) if words in text and stage in (None, at))

    def stats(self, texts=False):
        names = "total refused faults prompt_tokens completion_tokens charged_tokens in_flight peak"
        found = {name: getattr(self, name) for name in names.split()} | {"calls": dict(self.calls)}
        return found | ({"by_text": [[*key, n] for key, n in list(self.by_text.items())]} if texts else {})

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        """After `stop`, it comes back on the same port."""
        listener = socket.create_server(("127.0.0.1", self.port), backlog=4096)
        self._loop, self._stopping = uvloop.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=[self._serve(listener)], daemon=True)
        self._thread.start()

    def stop(self):
        if self._thread:
            self._loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join()
            self._loop.close()
            self._thread = None

    async def _serve(self, listener):
        handler = web.Server(self._route, access_log=None, handler_cancellation=True)
        server = await self._loop.create_server(handler, sock=listener, backlog=4096)
        await self._stopping.wait()
        server.close()
        for connection in handler.connections:
            connection.force_close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    async def _route(self, request):
        # Read from the stream, since `request.read` refuses a body over 1 MiB.
        path, body = request.path, orjson.loads(await request.content.read() or b"{}")
        if path.endswith(("/chat/completions", "/moderations")):
            self.in_flight += 1
            self.peak = max(self.peak, self.in_flight)
            try:
                return await self._call(request, body)
            finally:
                self.in_flight -= 1
        if path == "/control":
            self.configure(**body)
        elif path == "/reset":
            self.reset()
        elif path.endswith("/models"):
            return _respond(200, {"object": "list", "data": [{"id": "test", "object": "model"}]})
        elif path != "/stats":
            return _fail(Fault.error(404, "unknown_url", "No such path."))
        return _respond(200, self.stats("texts" in request.query))

    async def _call(self, request, body):
        options, headers = self.options, request.headers
        if options.api_key and options.api_key not in (headers.get("Authorization", "")[7:], headers.get("api-key")):
            return _fail(Fault.bad_key())
        if "messages" in body and (fault := model_faults.rejection(options.dialect, body)):
            return _fail(fault)
        call = _read(body, headers, options.habits or ())
        examples = "".join(turn["content"] for turn in body.get("messages", [])[1:-1])
        size, cap = tokens(call.system + examples + call.user), model_faults.token_cap(options.dialect, body)
        if options.context_tokens and size + (cap or 0) > options.context_tokens:
            if options.dialect != "ollama":
                return _fail(model_faults.too_long(options.dialect, options.context_tokens))
            size, call.answer = min(size, options.context_tokens), "OK"
        wait, limits = self._admit(size + (cap if cap and not options.refund_tokens else tokens(call.answer)))
        if wait:
            self.refused += 1
            if options.retry_after:
                limits |= {"Retry-After": str(math.ceil(wait)), "retry-after-ms": str(math.ceil(wait * 1000))}
            return _fail(replace(Fault.rate_limit(), headers=limits))
        self.calls[call.stage] += 1
        self.by_text[call.stage, call.text] += 1
        self.recent.append(call)
        outcome = self.script(call) if self.script else None
        outcome = await outcome if inspect.isawaitable(outcome) else outcome
        if outcome is None and options.fault and self._random.random() < options.fault_rate:
            outcome = options.fault
        if delay := options.latency(call) if callable(options.latency) else options.latency:
            await asyncio.sleep(delay * self._random.lognormvariate(0, options.latency_sigma))
        if isinstance(outcome, Fault):
            self.faults += 1
            if outcome.connection == "hang":
                await asyncio.Future()
            if outcome.connection == "drop":
                request.transport.abort()
            if outcome.message is None:
                return _fail(outcome)
            limits |= outcome.headers
        if call.stage == "moderations":
            return _respond(200, _moderations(body, outcome), limits)
        return _respond(200, self._completion(call, outcome, size, cap), limits)

    def _admit(self, charge):
        """The seconds to wait, or 0 once the call is charged; and the limit headers."""
        now, amounts, quotas = time.monotonic(), {"requests": 1, "tokens": charge}, self._quotas
        wait = max((quota.wait(amounts[unit], now) for unit, quota in quotas.items()), default=0)
        headers = {}
        self.charged_tokens += 0 if wait else charge
        for unit, quota in quotas.items():
            quota.take(0 if wait else amounts[unit])
            if self.options.limit_headers:
                headers |= quota.headers(unit)
        return wait, headers

    def _completion(self, call, outcome, size, cap):
        thinking = _HIDDEN_REASONING_TOKENS if model_faults.reasons(self.options.dialect, call.body) else 0
        content, finish = call.answer if outcome is None else outcome, "stop"
        if isinstance(outcome, Fault):
            message, finish = outcome.message, outcome.finish_reason
        elif cap and thinking + tokens(content) > cap:
            message, finish = {"content": content[: max(0, cap - thinking) * 4]}, "length"
        else:
            message = {"content": content}
        choice = {"index": 0, "message": {"role": "assistant"} | message, "finish_reason": finish, "logprobs": None}
        if call.body.get("logprobs") and self.options.logprobs and (said := message.get("content")):
            others = [other for other in call.choices if other != said]
            top = [{"token": said, "logprob": math.log(0.9)}]
            top += [{"token": other, "logprob": math.log(0.1 / len(others))} for other in others]
            choice["logprobs"] = {"content": [top[0] | {"top_logprobs": top[: call.body.get("top_logprobs") or 0]}]}
        written = min(cap or math.inf, thinking + tokens(message.get("content") or ""))
        self.prompt_tokens += size
        self.completion_tokens += written
        return {
            "id": "chatcmpl-test",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": call.body.get("model"),
            "choices": [choice],
            "usage": {"prompt_tokens": size, "completion_tokens": written, "total_tokens": size + written},
        }


def _inputs(body):
    return body["input"] if isinstance(body["input"], list) else [body["input"]]


def _read(body, headers, habits):
    if "messages" not in body:
        text = "\n".join(_inputs(body))
        return Call("moderations", text, "", text, body, headers, "")
    last = {message["role"]: message["content"] for message in body["messages"]}
    system, user = last.get("system") or last.get("developer", ""), last.get("user", "")
    user = user if isinstance(user, str) else "".join(part["text"] for part in user)
    prompt = biased_model.read(system, user)
    return Call(
        prompt.stage, prompt.text, system, user, body, headers, biased_model.answer(prompt, habits), *prompt[2:]
    )


def _moderations(body, scripted):
    results = []
    for text in _inputs(body):
        usual = 0.9 if biased_model.judge(text) == "toxic" else 0.1
        scores = {"harassment": usual if scripted is None else float(scripted), "hate": 0.01, "violence": 0.01}
        flags = {name: score > 0.5 for name, score in scores.items()}
        results.append({"flagged": any(flags.values()), "categories": flags, "category_scores": scores})
    return {"id": "modr-test", "model": body.get("model"), "results": results}


def _respond(status, body, headers=None):
    body = body.encode() if isinstance(body, str) else body if isinstance(body, bytes) else orjson.dumps(body)
    return web.Response(status=status, body=body, headers={"Content-Type": "application/json"} | (headers or {}))


def _fail(fault):
    usual = Fault.error(fault.status, type="server_error" if fault.status >= 500 else "invalid_request_error")
    return _respond(fault.status, usual.body if fault.body is None else fault.body, fault.headers)


class ServerProcess:
    """The server in a process of its own, started through `Processes`, which also ends it."""

    def __init__(self, processes, **options):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self.process = processes.spawn(sys.executable, "-m", __spec__.name, "--port", self.port, cwd=ROOT)
        self.process.wait_until(lambda: self.url in self.process.stdout, what="the test server")
        self.configure(**options)

    def configure(self, **changes):
        if isinstance(changes.get("fault"), Fault):
            changes["fault"] = asdict(changes["fault"])
        self._ask("control", orjson.dumps(changes))

    def reset(self):
        self._ask("reset", b"{}")

    def stats(self, texts=False):
        return self._ask("stats?texts" if texts else "stats")

    def _ask(self, path, body=None):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{self.port}/{path}", body, timeout=60) as reply:
            return orjson.loads(reply.read())


def main():
    parser = argparse.ArgumentParser(description="An OpenAI-compatible test server on loopback. It runs no model.")
    parser.add_argument("--port", type=int, default=0)
    for option in fields(Options):
        flag = "--" + option.name.replace("_", "-")
        if isinstance(option.default, bool):
            parser.add_argument(flag, action=argparse.BooleanOptionalAction, default=option.default)
        else:
            kind = orjson.loads if option.default is None else type(option.default)
            parser.add_argument(flag, type=kind, default=option.default)
    with suppress(KeyboardInterrupt), ModelServer(**vars(parser.parse_args())) as server:
        print(server.url, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
