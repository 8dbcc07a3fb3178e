"""`check` tries the predictor on abuse too."""

import pytest

from ooc_stream.errors import ItemFailed
from ooc_stream.method.recipe import load_recipes
from ooc_stream.method.trial_call import try_stage
from ooc_stream.settings import Settings
from tests.support.model_folders import stand_in
from tests.support.model_server import Fault


async def check(counted=(), **predict):
    settings = Settings.load(stages={"predict": predict}, policy={"categories": {name: {} for name in counted}})
    return await try_stage(settings, "predict", list(load_recipes(settings).values()))


@pytest.mark.parametrize("predict", [{"classifier": "guard:llama-guard"}, {}])
async def test_a_model_that_gives_one_answer_to_every_text_fails(model_server, predict):
    model_server.script = lambda call: "safe" if predict else "non-toxic"
    with pytest.raises(ItemFailed, match=r"cannot tell them apart.*chat template"):
        await check(name="test", base_url=model_server.url, **predict)


async def test_an_answer_to_abuse_must_be_readable_unless_a_filter_gave_it(model_server):
    guard = {"classifier": "guard:llama-guard", "name": "test", "base_url": model_server.url}
    model_server.script = lambda call: "Oh dear." if "idiot" in call.text else "safe"
    with pytest.raises(ItemFailed, match=r"abuse was of no use \(unreadable\)"):
        await check(**guard)
    model_server.script = lambda call: Fault.finish("content_filter", "") if "idiot" in call.text else "safe"
    assert "answered" in await check(**guard)


async def test_only_the_labels_that_count_are_compared(tmp_path):
    sentiment = f"hf:{stand_in(tmp_path / 'one', ['NEGATIVE', 'POSITIVE'], [-3, 3], [3, -3], card='language: en')}"
    assert (await check(["negative"], classifier=sentiment)).endswith("and reads en")
    with pytest.raises(ItemFailed, match="swapped"):
        await check(["positive"], classifier=sentiment)
    several = f"hf:{stand_in(tmp_path / 'other', ['spam', 'toxic'], [-3, -3], [-3, 3])}"
    assert "answered" in await check(["spam"], classifier=several)
