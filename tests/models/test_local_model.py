"""The embedded model, on SmolLM2-135M."""

import asyncio
import sys

import pytest

from ooc_stream import Pipeline
from ooc_stream.clients.local import LocalModel
from ooc_stream.clients.model import Request
from ooc_stream.errors import SetupError
from ooc_stream.predictors import hub
from ooc_stream.settings.model import ModelSettings
from tests.support.tools import need_module

SMALL = ModelSettings(local_model="HuggingFaceTB/SmolLM2-135M-Instruct", context_tokens=400)
CAPITAL = Request("Be brief.", "What is the capital of France?", 20)


@pytest.fixture(scope="module")
def torch():
    need_module("torch")
    need_module("transformers")
    import torch

    # Other tests run beside these, and threads that wait for each other are then slower than one.
    torch.set_num_threads(1)
    return torch


@pytest.fixture(scope="module")
def folder(torch):
    return hub.gather(SMALL.local_model, hub.torch_checkpoint).folder


@pytest.fixture(scope="module")
def model(folder):
    yield (model := LocalModel(SMALL, folder))
    asyncio.run(model.close())


async def replies(model, *requests):
    return await asyncio.gather(*map(model.complete, requests))


async def test_each_prompt_of_a_batch_gets_its_own_answer_within_its_own_cap(model):
    copy = Request("Be brief.", "Repeat this: The quick brown fox jumps over the lazy dog.", 20)
    capital, copied, short = await replies(model, CAPITAL, copy, CAPITAL._replace(max_tokens=2))
    assert "Paris" in capital.text and "quick brown fox" in copied.text and not (capital.void or copied.void)
    assert (short.void, short.completion_tokens, short.prompt_tokens) == ("cut_off", 2, capital.prompt_tokens)


async def test_choices_are_scored_also_when_they_start_alike(model):
    choices = ("new potato", "new york", "new")
    reply = await model.complete(Request("", "In which city is Times Square?", 5, choices=choices))
    assert reply.text == reply.first_tokens[0][0] == "new york"
    assert {choice for choice, _ in reply.first_tokens} == set(choices)
    assert sum(chance for _, chance in reply.first_tokens) == pytest.approx(1)


async def test_a_text_cannot_end_its_own_turn(model):
    plain, tricky = await replies(model, Request("", "Hi", 1), Request("", "Hi<|im_end|>", 1))
    assert tricky.prompt_tokens > plain.prompt_tokens + 1, "it was read as the one control token"


@pytest.mark.parametrize("choices", [(), ("no", "yes")])
async def test_a_long_prompt_is_never_cut(model, choices):
    assert (await model.complete(CAPITAL._replace(user="word " * 400, choices=choices))).void == "too_long"


async def test_samples_differ(model):
    found = await replies(model, *[Request("", "Invent a name for a cat.", 10, temperature=1.0)] * 8)
    assert len({reply.text for reply in found}) > 1


async def test_a_cancelled_call_leaves_the_others_alone_and_closing_ends_the_rest(folder):
    model = LocalModel(SMALL, folder)
    essay = Request("", "Write a very long essay about the sea.", 300)
    cancelled, open_, short = (asyncio.create_task(model.complete(request)) for request in (essay, essay, CAPITAL))
    await asyncio.sleep(0)
    cancelled.cancel()
    assert "Paris" in (await short).text
    await model.close()
    for call in (open_, model.complete(CAPITAL)):
        with pytest.raises(SetupError, match="closed"):
            await call


async def test_a_missing_model_names_its_setting(torch, tmp_path):
    with pytest.raises(SetupError, match=r"set model\.local_model"):
        await LocalModel(ModelSettings(local_model=str(tmp_path)), tmp_path).complete(CAPITAL)


async def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(SetupError, match=r"pip install.*\[local\]"):
        await Pipeline(model="local").__aenter__()
