"""Where a model's files come from, and how a verdict names them. The hub is a loopback port that never answers."""

import socket

import huggingface_hub
import pytest

from ooc_stream import Pipeline
from ooc_stream.errors import SetupError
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
    with socket.create_server(("127.0.0.1", 0)) as hub:
        url, constants = f"http://127.0.0.1:{hub.getsockname()[1]}", huggingface_hub.constants
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        yield folder
        hub.setblocking(False)
        with pytest.raises(BlockingIOError):
            hub.accept()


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


async def test_other_weights_in_the_same_folder_have_another_name(tmp_path):
    verdicts = [await decide(stand_in(tmp_path, *model)) for model in (STRICT, LENIENT, STRICT)]
    first, second, again = (Fingerprint.read(verdict.models["s-proxy"]) for verdict in verdicts)
    assert first == again and "other weights" in first.difference(second)
