"""Where a model's files come from, and how a verdict names them. The hub is a loopback port that never answers."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub.constants
import pytest

from ooc_stream import Pipeline
from ooc_stream.errors import SetupError
from ooc_stream.predictors import hub
from ooc_stream.predictors.fingerprint import Fingerprint
from tests.support.model_folders import stand_in

FIRST, SECOND = "1" * 40, "2" * 40
STRICT, LENIENT = (["toxic"], [-4], [4]), (["toxic"], [-4], [-3])


async def decide(name):
    async with Pipeline(stages={"predict": {"classifier": f"hf:{name}"}}) as judge:
        return await judge.decide("What an idiot.")


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """The cache's folder for `ours/model`, which holds two revisions. The test fails if the hub is called."""
    folder = tmp_path / "models--ours--model"
    stand_in(folder / "snapshots" / FIRST, *STRICT), stand_in(folder / "snapshots" / SECOND, *LENIENT)
    (folder / "refs").mkdir()
    (folder / "refs" / "main").write_text(FIRST)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url, constants = f"http://127.0.0.1:{silent.getsockname()[1]}", huggingface_hub.constants
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        yield folder
        silent.setblocking(False)
        with pytest.raises(BlockingIOError):
            silent.accept()


async def test_a_cached_model_needs_no_hub_and_a_pinned_one_outlasts_an_update(cached):
    before = await decide("ours/model")
    (cached / "refs" / "main").write_text(SECOND)
    after, pinned = await decide("ours/model"), await decide(f"ours/model@{FIRST}")
    assert [verdict.action for verdict in (before, after, pinned)] == ["remove", "allow", "remove"]
    assert before.models == pinned.models != after.models


async def test_a_revision_that_the_cache_lacks_is_never_replaced_by_another(cached, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(SetupError, match="cannot get the model 'ours/model'"):
        await decide(f"ours/model@{'3' * 40}")


@pytest.mark.parametrize("fault", ["silent", "trickles"])
def test_a_hub_that_stalls_is_given_up_on(fault, tmp_path, monkeypatch):
    over, asked = threading.Event(), []

    class Stalling(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.command)
            if fault == "silent":
                over.wait()
            self.send_response(200)
            for name, value in {"ETag": '"abc"', "X-Repo-Commit": FIRST, "Content-Length": "10000"}.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            left = 10_000
            while left and not over.wait(0.1):
                left -= self.wfile.write(b" ")
            self.wfile.write(b" " * left)

    with ThreadingHTTPServer(("127.0.0.1", 0), Stalling) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        own = {"HF_HUB_CACHE": str(tmp_path), "HUGGINGFACE_CO_URL_TEMPLATE": url, "HF_HUB_DOWNLOAD_TIMEOUT": 0.3}
        for name, value in (own | {"HF_HUB_ETAG_TIMEOUT": 0.2 if fault == "silent" else 200}).items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        try:
            with pytest.raises(SetupError, match=r"'ours/model' \(TimeoutError\).*HF_HOME"):
                hub.fetch("ours/model", "config.json")
        finally:
            over.set()
        # The question goes on in its thread, and must end while this server is still the hub.
        for thread in threading.enumerate():
            thread.join() if thread.name == "hub" else None
        server.shutdown()
    assert ("GET" in asked) == (fault == "trickles")


async def test_other_weights_in_the_same_folder_have_another_name(tmp_path):
    verdicts = [await decide(stand_in(tmp_path, *model)) for model in (STRICT, LENIENT, STRICT)]
    first, second, again = (Fingerprint.read(verdict.models["s-proxy"]) for verdict in verdicts)
    assert first == again and "other weights" in first.difference(second)
