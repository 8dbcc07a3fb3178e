"""What `serve` answers reaches the topics by way of the ledger."""

import asyncio
import json
import time
from argparse import Namespace
from unittest.mock import AsyncMock
from urllib.parse import quote

from ooc_stream.cli import forget, tail
from ooc_stream.kafka.recorder.arrivals import arrival
from ooc_stream.kafka.recorder.service import RecorderService
from ooc_stream.policy.catalogue import load_tasks
from ooc_stream.records.database import Record, Unreachable
from ooc_stream.settings import Settings
from tests.serve.classifiers import CONTESTED, HARMLESS, INSULT
from tests.serve.conftest import ANALYZE, EVENTS, MODERATIONS, OUTCOMES, SUGGEST, VERDICTS, analysis, settings_with
from tests.support.deployment import Deployment
from tests.support.processes import eventually_async, free_port, variables

WAITING, FULL = "ooc_api_unrecorded_verdicts", 'ooc_api_lost_verdicts_total{cause="full"}'


async def start(processes, connect, kafka, **settings):
    own = settings_with("detoxify", record={"folder": processes.folder / "state"}, **settings)
    server = processes.start("serve", env=variables(kafka=kafka, **own))
    return server, connect((await asyncio.to_thread(server.wait_for, "started"))["url"])


async def test_verdicts_are_recorded_once_and_can_be_explained_and_forgotten(processes, connect, kafka, model_server):
    server, api = await start(processes, connect, kafka)
    private = "A private remark."
    await api.post(ANALYZE, analysis(private, doNotStore=True))
    await api.post(ANALYZE, analysis(private, do_not_store="true"))
    await api.post(VERDICTS, {"text": private, "label": "toxic", "doNotStore": True})
    await api.post(MODERATIONS, {"input": private, "doNotStore": True})
    item = {"id": "c1", "text": CONTESTED, "label": "non-toxic", "groups": {"religion": "muslim"}}
    given = (await api.post(VERDICTS, item)).body
    assert (await api.post(VERDICTS, item)).body == given
    same = [(await api.post(ANALYZE, analysis(INSULT))).headers["OOC-Id"] for _ in range(2)]
    batch = (await api.post(MODERATIONS, {"input": [HARMLESS, CONTESTED]})).body["results"]
    feedback = {"comment": {"text": HARMLESS}, "attributeScores": {"TOXICITY": {"summaryScore": {"value": 1}}}}
    suggested = (await api.post(SUGGEST, feedback)).headers["OOC-Id"]

    with Deployment(processes, kafka, model_server.url) as deployment:
        assert given in deployment.verdicts(6)
        labels = {(each["id"], each["label"], each["inferred"]) for each in deployment.wait_for("labels", 4)}
        assert labels == {("c1", "non-toxic", False), (suggested, "toxic", False), (batch[1]["ooc"]["id"], None, True)}
        assert {each["from_queue"] for each in deployment.read("labels") if each["id"] == suggested} == {"worst_first"}
        assert [(each["id"], each["action"]) for each in deployment.read("events")] == [(suggested, "remove")]
        assert json.loads(deployment.command("explain", "c1", "--json").stdout)["text"] == CONTESTED
        assert deployment.command("forget", "c1", "--wait", "60").returncode == 0
        await api.post(VERDICTS, {"id": "c1", "text": "An edit of what was forgotten."})
        ids = [verdict["id"] for verdict in deployment.verdicts(7)]
        assert server.stop() == 0
        assert sorted(ids) == sorted(["c1", "c1", *same, *(result["ooc"]["id"] for result in batch), suggested])
        assert len(deployment.read("verdicts")) == 7
        assert {trace["text"] for trace in deployment.read("traces")} >= {CONTESTED, INSULT, HARMLESS}
        assert private not in str(deployment.read("traces"))


async def test_a_sites_events_come_in_its_outcomes_go_out_and_a_person_outranks_the_model(
    serve, kafka, tmp_path, capfd, monkeypatch
):
    own = {"kafka": kafka.model_dump(exclude_unset=True), "record": {"folder": tmp_path}}
    api, item = await serve(**own), {"id": "a/{1} é", "text": HARMLESS}

    async def outcome(name, **wanted):
        async def found():
            body = (await api.get(OUTCOMES + quote(name, safe=""))).body
            return wanted.items() <= body.items() and body

        return await eventually_async(found, what=f"the outcome {wanted}")

    async def answer(server, **changes):
        body = (await server.post(VERDICTS, item | changes)).body
        return body["action"], body.get("basis"), body["verdict_id"]

    first = await api.post(VERDICTS, item)
    assert (first.headers["OOC-Checked"], (await api.get(OUTCOMES + "c1")).status) == ("false", 503)
    removal = {"id": item["id"], "kind": "decision", "action": "remove", "moderator": "Ana"}
    assert (await api.post(EVENTS, removal)).status == 202
    assert await answer(api) == (removed := ("remove", "decision", first.body["verdict_id"]))

    settings, stop = Settings.checked(settings_with("detoxify", **own), "test"), asyncio.Event()
    recording = asyncio.create_task(RecorderService(settings, load_tasks(settings).values()).run(stop))
    try:
        await outcome(item["id"], action="remove", by="person", verdict_id=first.body["verdict_id"])
        assert (await api.get(OUTCOMES + "unknown")).status == 404
        # This one has only the record to go by.
        other = await serve(**own, serve={"vote": False})
        assert await answer(other) == removed
        assert (await answer(other, text=HARMLESS + " Yes."))[:2] == ("review", "edit")
        await outcome(item["id"], action="review", basis="edit")

        comment = analysis(INSULT, clientToken="comment:7")
        asked = await api.post(ANALYZE, comment)
        await outcome("comment:7", id=asked.headers["OOC-Id"], action="remove", by="model")
        assert (await api.post(EVENTS, {"id": "comment:7", "kind": "appeal", "text": "A joke."})).status == 202
        await api.post(SUGGEST, comment | {"attributeScores": {"TOXICITY": {"summaryScore": {"value": 0}}}})
        await outcome("comment:7", id=asked.headers["OOC-Id"], action="allow", by="person")
        assert (await other.post(ANALYZE, comment)).values["TOXICITY"] < 0.5

        unseen = analysis(CONTESTED, clientToken="8", attributeScores={"TOXICITY": {"summaryScore": {"value": 1}}})
        await api.post(SUGGEST, unseen)
        await outcome("8", action="remove", by="person")
        for status, action in (("APPROVED", "allow"), ("DELETED", "remove")):  # As Coral sends them.
            await api.post(SUGGEST, unseen | {"attributeScores": {status: {"summaryScore": {"value": 1}}}})
            await outcome("8", action=action, by="person")
    finally:
        stop.set()
        await recording

    assert await forget.run(Namespace(ids=["comment:7"], wait=60), settings) == 0
    assert (await api.get(OUTCOMES + "comment:7")).status == 404
    await tail.run(Namespace(topic="events", count=None, new=False, follow=False), settings)
    assert "Ana" in (shown := capfd.readouterr().out) and "A joke." not in shown

    away = own | {"kafka": own["kafka"] | {"bootstrap_servers": f"127.0.0.1:{free_port()}"}}
    monkeypatch.setattr("ooc_stream.kafka.outbox._PARTING_SECONDS", 0)
    assert (await answer(await serve(**away, serve={"vote": False})))[:2] == ("remove", "decision")
    monkeypatch.setattr(Record, "read", AsyncMock(side_effect=Unreachable("the database is down")))
    assert [(await api.post(VERDICTS, body)).status for body in (item, {"text": HARMLESS})] == [503, 200]


async def test_answers_go_on_without_kafka_and_what_has_no_room_is_refused_and_counted(processes, connect):
    kafka = {"bootstrap_servers": f"127.0.0.1:{free_port()}"}
    server, api = await start(processes, connect, kafka, serve={"record_megabytes": 1})
    large = {"text": HARMLESS, "metadata": "x" * 300_000}
    assert [(await api.post(VERDICTS, large | {"id": n})).status for n in range(5)] == [200] * 3 + [503] * 2
    assert (await api.post(VERDICTS, large | {"doNotStore": True})).status == 200
    assert (await api.metric(WAITING), await api.metric(FULL), (await api.get("/readyz")).status) == (3, 2, 200)
    statuses = [(await api.post(EVENTS, {"id": 1, "kind": "report", "text": "x" * 10_000})).status for _ in range(20)]
    assert (statuses[0], statuses[-1]) == (202, 503)
    assert server.stop() == 0
    assert server.events("verdicts_lost") and server.events("verdicts_wait")
    assert "cannot connect to Kafka" in server.events("kafka_unusable")[0]["cause"]


async def test_what_was_answered_during_an_outage_outlasts_a_crash(
    processes, connect, own_broker, make_kafka, model_server
):
    server, api = await start(processes, connect, kafka := make_kafka(own_broker, partitions=1))
    server.wait_for("recording")
    own_broker.kill()
    given = [(await api.post(VERDICTS, {"id": n, "text": f"{CONTESTED} Aardvark."})).body for n in range(20)]
    assert {verdict["action"] for verdict in given} == {"review"}
    assert (await api.post(EVENTS, {"id": 1, "kind": "report"})).status == 202
    reported_by = time.time() + 0.001
    server.kill()
    server, api = await start(processes, connect, kafka)
    assert (await api.post(VERDICTS, {"id": 0, "text": f"{CONTESTED} Aardvark."})).body == given[0]
    own_broker.start()

    def is_erased():
        return not any(b"Aardvark" in file.read_bytes() for file in (processes.folder / "state").glob("serve-*"))

    assert {file.stat().st_mode & 0o777 for file in (processes.folder / "state").iterdir()} == {0o600}
    with Deployment(processes, kafka, model_server.url) as deployment:
        assert sorted(deployment.verdicts(20), key=lambda verdict: int(verdict["id"])) == given
        assert [each["kind"] for each in deployment.wait_for("events", 1)] == ["report"]
        assert arrival("events", deployment.records("events")[0], "", time.time()).at <= reported_by
    await eventually_async(is_erased)
