"""A user's own function, when it misbehaves on one text."""

import asyncio
import gc
import pkgutil
import sys
import threading

import pytest

from ooc_stream import Pipeline
from ooc_stream.errors import ItemFailed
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
