"""Deadlines, clients that leave, overload and stopping."""

import asyncio
import gc
import json
from collections import Counter, deque
from urllib.parse import urlsplit

import pytest

from ooc_stream.messages import Envelope, Item
from ooc_stream.predictors.batches import Batches
from ooc_stream.predictors.turns import Haste, haste
from ooc_stream.web.api import watchdog
from ooc_stream.web.api.admission import Admission
from tests.serve import classifiers
from tests.serve.classifiers import CONTESTED, HARMLESS
from tests.serve.conftest import ANALYZE, BODIES, MODERATIONS, VERDICTS, settings_with
from tests.support.model_faults import Fault
from tests.support.processes import eventually_async, listening, variables

INSIDE = 'ooc_api_texts{kind="inside"}'


async def until(api, metric, value):
    async def reached():
        return await api.metric(metric) == value

    await eventually_async(reached, what=f"{metric} to be {value}")


def held():
    gc.collect()
    return sum(type(each) in (Item, Envelope) for each in gc.get_objects())


async def test_a_missed_deadline_leaves_the_text_to_a_person_and_is_never_milder(serve, monkeypatch):
    monkeypatch.setattr(watchdog, "_LEAST_SECONDS", 600)
    api = await serve("gated", serve={"deadline": "2s"})
    # The classifier scores these texts, and then waits at the ones with another group.
    for text, action in (("Muslims are idiots, just wait.", "remove"), ("Muslims can wait.", "review")):
        ours, openai, perspective = replies = await asyncio.gather(*(api.ask(path, text) for path in BODIES))
        assert [(each.headers["OOC-Action"], each.headers["OOC-Unprotected"]) for each in replies] == [
            (action, "true")
        ] * 3
        assert [ours.body[name] for name in ("status", "prediction", "reason")] == ["needs_review", None, "deadline"]
        assert openai.body["results"][0]["flagged"] and perspective.values["TOXICITY"] > 0.8
        classifiers.gate.set()
        assert "OOC-Unprotected" not in (await api.post(VERDICTS, {"text": text})).headers
        classifiers.gate.clear()


async def test_a_comment_with_no_score_by_corals_deadline_is_held_however_long_it_is(serve, monkeypatch):
    monkeypatch.setattr(watchdog, "_LEAST_SECONDS", 600)
    api = await serve("gated", serve={"deadline": "100ms"})
    long = await api.ask(ANALYZE, "Please wait. " * 7000)
    assert (long.status, long.headers["OOC-Action"], long.values) == (200, "review", {"TOXICITY": 0.85})
    item = {"id": "c1", "text": "This must wait."}
    assert (await api.post(VERDICTS, item)).body["action"] == "review"
    assert (await api.ask(MODERATIONS, "So must this wait.")).body["results"][0]["flagged"]
    classifiers.gate.set()

    async def is_judged():
        return (await api.post(VERDICTS, item)).body["action"] == "allow"

    await eventually_async(is_judged)


@pytest.mark.parametrize(("classifier", "cause"), [("gated", "has not answered"), ("breakable", "raised RuntimeError")])
async def test_a_stuck_predictor_gives_502_and_is_not_ready_until_it_answers(
    serve, monkeypatch, capfd, classifier, cause
):
    monkeypatch.setattr(watchdog, "_LEAST_SECONDS", 0.1 if classifier == "gated" else 600)
    monkeypatch.setattr(watchdog, "_PAUSE_SECONDS", 0.05)
    api = await serve(classifier, serve={"deadline": "100ms" if classifier == "gated" else "60s"})

    async def ready_is(status):
        return (await api.get("/readyz")).status == status

    await api.ask(VERDICTS, "Just wait, and it will break.")
    await eventually_async(lambda: ready_is(503))
    assert [(await api.ask(path, HARMLESS)).status for path in BODIES] == [502] * 3
    logged = [json.loads(line) for line in capfd.readouterr().err.splitlines() if "predictor_stuck" in line]
    assert cause in logged[0]["cause"]
    classifiers.gate.set()
    await eventually_async(lambda: ready_is(200))


async def test_the_largest_batches_leave_room_for_short_texts_and_both_are_protected(serve):
    api = await serve("gated")
    texts = [f"Please wait, {number}." for number in range(128)]
    batches = [asyncio.create_task(api.post(MODERATIONS, {"input": texts})) for _ in range(3)]
    await eventually_async(lambda: any(each.done() for each in batches))
    short = [asyncio.create_task(api.ask(VERDICTS, f"{CONTESTED} {number}")) for number in range(40)]
    await until(api, INSIDE, 256 + 40)
    classifiers.gate.set()
    replies = await asyncio.gather(*batches, *short)
    assert sorted(reply.status for reply in replies[:3]) == [200, 200, 429]
    assert {reply.status for reply in replies[3:]} == {200}
    assert not any("OOC-Unprotected" in reply.headers for reply in replies)
    # The short texts came last, and did not wait for the batches to end.
    assert classifiers.seen.index(f"{CONTESTED} 39") < classifiers.seen.index(texts[-1])


async def test_a_batch_has_a_deadline_for_each_of_its_texts(serve):
    api = await serve("gated", serve={"deadline": "500ms"})
    batch = asyncio.create_task(api.post(MODERATIONS, {"input": [f"Please wait, {n}." for n in range(128)]}))
    await until(api, INSIDE, 128)
    assert "OOC-Unprotected" in (await api.ask(VERDICTS, HARMLESS)).headers
    classifiers.gate.set()
    assert (await batch).headers["OOC-Action"] == "allow"


def test_a_client_that_fills_the_server_does_not_shut_out_another():
    admission = Admission(8, 1)
    while admission.has_room("greedy", 1, 0):
        admission.enter("greedy", 1, 0)
    while admission.has_room("modest", 1, 0):
        admission.enter("modest", 1, 0)
    assert admission.inside == 8 + 7
    assert not admission.has_room("greedy", 1, 0)


async def test_a_failure_is_an_error_for_the_whole_batch_and_the_next_request_is_served(serve):
    api = await serve()
    reply = await api.post(MODERATIONS, {"input": [HARMLESS, "This will explode."]})
    assert (reply.status, reply.body["error"]["type"]) == (502, "server_error")
    assert (await api.ask(MODERATIONS, HARMLESS)).status == 200
    assert await api.metric(INSIDE) == 0
    assert (await api.get("/readyz")).status == 200


@pytest.mark.parametrize("remote", ["moderations", None])
async def test_a_wrong_key_for_the_model_passes_nothing_and_the_log_names_it(serve, model_server, capfd, remote):
    model_server.script = lambda call: Fault.bad_key()
    own = {"stages": {"predict": {"classifier": remote}}, "serve": {"deadline": None}} if remote else {}
    api = await serve(None, model={"name": None if remote else "test", "base_url": model_server.url}, **own)
    logged = ""
    while "401" not in logged:
        reply = await api.ask(VERDICTS, HARMLESS)
        assert reply.status in (502, 503) or reply.body["action"] == "review"
        logged += "".join(json.loads(line).get("cause", "") for line in capfd.readouterr().err.splitlines())


async def test_a_client_that_leaves_costs_no_further_call(serve):
    api = await serve("gated")
    classifiers.seen.clear()
    first = asyncio.create_task(api.ask(VERDICTS, "Christians wait."))
    await eventually_async(lambda: "Christians wait." in classifiers.seen)
    queued = asyncio.create_task(api.post(MODERATIONS, {"input": ["One.", "Two."]}))
    await until(api, INSIDE, 3)
    first.cancel(), queued.cancel()
    await until(api, INSIDE, 0)
    classifiers.gate.set()
    await api.ask(VERDICTS, "Muslims met.")
    assert [text for text in classifiers.seen if "met" not in text] == ["Christians wait."]


async def test_a_short_request_overtakes_the_bulky_work_that_waits_for_a_classifier():
    async def score(text, kind):
        haste.set(Haste(0, 1, bulky=kind == "bulky"))
        await batches.result(text)

    batches = Batches(classifiers.gated, "test", 60, "", lambda texts: [[place] for place in range(len(texts))])
    classifiers.seen.clear(), classifiers.gate.clear()
    async with asyncio.TaskGroup() as scoring:
        for text in ("wait", "second", "third"):
            scoring.create_task(score(text, "bulky"))
        await eventually_async(lambda: classifiers.seen)
        scoring.create_task(score("short", "short"))
        await asyncio.sleep(0)
        classifiers.gate.set()
    assert classifiers.seen == ["wait", "short", "second", "third"]


async def test_a_full_server_refuses_at_once_and_then_recovers(serve):
    api = await serve("gated", serve={"max_in_flight": 4})
    before = held()
    asked = [asyncio.create_task(api.ask(ANALYZE, f"Please wait, {number}.")) for number in range(40)]
    await eventually_async(lambda: sum(each.done() for each in asked) == 36)
    assert (await api.get("/readyz")).status == 200
    classifiers.gate.set()
    replies = await asyncio.gather(*asked)
    assert Counter(reply.status for reply in replies) == {200: 4, 429: 36}
    refused = next(reply for reply in replies if reply.status == 429)
    assert (refused.body["error"]["status"], refused.headers["Retry-After"]) == ("RESOURCE_EXHAUSTED", "1")
    assert (await api.ask(ANALYZE, HARMLESS)).status == 200
    assert held() <= before + 4  # A stage keeps the last record that it fetched.


@pytest.mark.parametrize("capacity", [20, 100, 2000])
def test_at_ten_times_its_capacity_it_still_answers_nearly_as_many_in_time(capacity):
    """One queue on a made-up clock. With a fixed limit, a slow model would work only on texts about to expire."""
    admission, queue, counts, work = Admission(256, deadline := 0.65), deque(), Counter(), 0.0
    for step in range(10 * capacity * 20):
        now = step / (10 * capacity)
        while queue and now - queue[0].entered_at > deadline:
            admission.leave(queue.popleft(), 0, True, now)
            counts["late"], work = counts["late"] + (now > 2), 0.0
        if queue and (work := work + 0.1) > 0.99:
            admission.leave(queue.popleft(), 1, False, now)
            counts["answered"], work = counts["answered"] + (now > 2), 0.0
        if admission.has_room("one", 1, now):
            queue.append(admission.enter("one", 1, now))
    assert counts["answered"] > 0.85 * capacity * 18
    assert counts["late"] < 0.15 * counts["answered"]
    assert admission.has_room("one", 256 - admission.inside, now + 2)


async def test_sigterm_closes_the_port_and_lets_an_open_request_finish(processes, connect):
    own = settings_with("slow", worker={"cache_megabytes": 0})
    server = processes.start("serve", env=variables(**own))
    api = connect((await asyncio.to_thread(server.wait_for, "started"))["url"])
    asked = asyncio.create_task(api.post(MODERATIONS, {"input": [HARMLESS] * 100}))

    async def has_begun():
        return asked.done() or await api.metric(INSIDE)

    await eventually_async(has_begun)
    server.popen.terminate()
    assert len((await asked).body["results"]) == 100
    assert await asyncio.to_thread(server.wait) == 0
    assert not listening(urlsplit(api.url).port)


async def test_the_usual_deadline_with_a_classifier_is_inside_corals(serve, capfd):
    await serve(serve={"deadline": None})
    [started] = [json.loads(line) for line in capfd.readouterr().err.splitlines() if '"started"' in line]
    assert started["deadline"] < 0.8
