"""A user's own function, in each shape that it may return, and when it misbehaves on one text."""

import asyncio
import gc
import pkgutil
import sys
import threading

import numpy as np
import pytest

from ooc_stream import Pipeline
from ooc_stream.errors import ItemFailed, SetupError
from ooc_stream.predictors.stage_models import StageModels
from ooc_stream.settings import Settings
from tests.support.deployment import Deployment
from tests.support.processes import PATIENCE

FRAGILE = "tests.models.test_functions:fragile"
THREADS = set()


def fragile(texts):
    THREADS.add(threading.current_thread())
    if "exit" in texts:
        sys.exit(0)
    if "wait" in texts:
        threading.Event().wait()
    while "spin" in texts:
        pass
    return [0.1] * len(texts)


@pytest.fixture
def decide(monkeypatch):
    async def decide(function, **attributes):
        vars(function).update(attributes)
        monkeypatch.setattr(sys.modules["__main__"], "classify", function, raising=False)
        async with Pipeline(stages={"predict": {"classifier": "__main__:classify"}}) as judge:
            return await judge.decide("What a day.")

    return decide


def ranked(**scores):
    return [{"label": label, "score": score} for label, score in scores.items()]


@pytest.mark.parametrize(
    ("returned", "categories"),
    [
        ([ranked(toxic=0.75, insult=0.5)], {"toxic": 0.75, "insult": 0.5}),
        ([ranked(LABEL_0=0.75, LABEL_1=0.25)], {"toxic": 0.25}),
        ([ranked(hate=0.33, offensive=0.33, normal=0.33)], {"hate": 0.33, "offensive": 0.33, "any_harm": 0.66}),
        ([{"insult": 0.5, "threat": 0.5}], {"insult": 0.5, "threat": 0.5}),
        ({"toxicity": [np.float32(0.25)], "muslim": [0.9]}, {"toxicity": 0.25}),
        (np.array([[0.75, 0.25]]), {"toxic": 0.25}),
        (np.array([[0.25]]), {"toxic": 0.25}),
    ],
)
async def test_a_function_may_return_what_its_library_does(decide, returned, categories):
    assert (await decide(lambda texts: returned)).categories == categories


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda texts: ranked(hate=0.46), "top_k=None"),
        (lambda texts: {"toxicity": 0.5}, "returned a dict"),
        (lambda texts: [], "returned a list"),
        (lambda texts: [1 / 0], "ZeroDivisionError at test_functions.py"),
    ],
)
async def test_a_function_that_gives_no_scores_is_told_why(decide, function, cause):
    with pytest.raises(SetupError, match=cause):
        await decide(function)


async def test_a_functions_version_is_in_its_name(decide):
    verdicts = [await decide(lambda texts: [0.1], version=version) for version in (1, 2, 1)]
    assert verdicts[0].models == verdicts[2].models != verdicts[1].models


async def test_a_hurried_caller_gets_the_cause_at_once_and_the_next_text_passes(capfd):
    settings = Settings.load(stages={"predict": {"classifier": FRAGILE}})
    async with StageModels(settings, hurried=True) as models, Pipeline(settings, models) as judge:
        with pytest.raises(ItemFailed, match="SystemExit at test_functions") as failure:
            await judge.decide("exit")
        assert "times while other calls passed" not in str(failure.value)
        assert (await judge.decide("Then this.")).action == "allow"
    assert "model_failed" in "".join(capfd.readouterr())


@pytest.mark.parametrize(("text", "cause"), [("exit", "SystemExit"), ("spin", "within 1 s")])
async def test_a_text_that_ends_or_hangs_the_function_fails_alone(text, cause):
    async with Pipeline(stages={"predict": {"classifier": FRAGILE, "timeout": "1s"}}) as judge:
        texts = [text, *(f"Muslims met {number}." for number in range(10))]
        failed, *others = await asyncio.gather(*map(judge.decide, texts), return_exceptions=True)
        others.append(await judge.decide("And later ones."))
    assert isinstance(failed, ItemFailed) and cause in str(failed)
    assert {verdict.prediction for verdict in others} == {"non-toxic"}


async def test_one_thread_runs_every_batch_and_ends_with_its_pipeline():
    # The classifier comes from another copy of this module than the one that pytest runs.
    (threads := pkgutil.resolve_name("tests.models.test_functions:THREADS")).clear()
    async with Pipeline(stages={"predict": {"classifier": FRAGILE}}) as judge:
        for number in range(3):
            await judge.decide(f"Text {number}.")
    [thread] = threads
    assert thread.is_alive()
    del judge
    await asyncio.sleep(0)
    gc.collect()
    thread.join(PATIENCE)
    assert not thread.is_alive()


def test_a_worker_dead_letters_a_text_that_hangs_and_still_obeys_sigterm(processes, kafka):
    stages = {"predict": {"classifier": FRAGILE, "timeout": "1s"}}
    with Deployment(processes, kafka, None, stages=stages) as deployed:
        del deployed.settings["model"]
        deployed.publish([{"id": text, "text": text} for text in ("wait", "Muslims met.")])
        worker = deployed.start()
        assert [verdict["id"] for verdict in deployed.verdicts(1)] == ["Muslims met."]
        assert "within 1 s" in str(deployed.wait_for("dead-letters", 1))
        worker.stop()
    assert worker.returncode == 0
