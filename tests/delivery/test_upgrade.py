"""A release is stopped with items in every stage, and today's code carries on from what it stored."""

import json
import uuid
from collections import Counter

import pytest

from ooc_stream.settings.kafka import KafkaSettings
from tests.calibration import forum
from tests.support.deployment import STAGES, Deployment
from tests.support.model_server import Fault
from tests.support.moderation import Visitor
from tests.support.processes import ROOT, eventually
from tests.support.releases import checkout

MODELS = {stage: {"name": stage} for stage in STAGES[:-1]}


def item(name, words="met in the hall"):
    return {"id": name, "text": f"Muslims {words} as {name} said.", "label": 0, "groups": {"religion": "muslim"}}


def audited(deployment, rows):
    eventually(
        lambda: [each["overall"]["rows"] for each in deployment.read("audit")[-1:]] == [rows], what=f"{rows} rows"
    )


@pytest.mark.parametrize("transform", ["rewrite", "edit"])
def test_todays_workers_carry_on_where_0_1_0_stopped(transform, processes, broker, model_server):
    release = checkout("0.1.0", processes.folder)
    kafka = KafkaSettings(bootstrap_servers=broker.address, partitions=2, topic_prefix=f"t{uuid.uuid4().hex[:8]}")
    settings = {"method": {"transform": transform}, "stages": MODELS, "worker": {"drain_timeout": "100ms"}}
    calling = [stage for stage in MODELS if (transform, stage) != ("edit", "act")]
    held = set()

    def hold(call):
        if f"held in {call.body['model']}" in call.text:
            held.add(call.body["model"])
            return Fault.hang()
        return None

    model_server.script = hold
    with Deployment(processes, kafka, model_server.url, **settings) as deployment:
        deployment.variables = {"PYTHONPATH": str(release)}
        assert deployment.command("topics", "create").returncode == 0
        old = deployment.start(*STAGES, "auditor")
        done, later = [item(name) for name in ("repeated", "edited", "forgotten")], [item("queued")]
        under_way = [item(stage, f"were held in {stage}") for stage in calling]
        deployment.publish([*done, *under_way, {"id": "dead", "text": "Plain.", "format": "markdown"}])
        assert not any("action" in each for each in deployment.verdicts(len(done))), "this is not the release"
        deployment.wait_for("dead-letters", 1)
        audited(deployment, len(done))
        eventually(lambda: held == set(calling))
        assert old.stop() == 0
        # With only the first stages running, items come to rest in the queues of act and vote as well.
        old = deployment.start("s-proxy", "abduct")
        queued = {topic: len(deployment.records(topic)) for topic in ("act", "vote")}
        deployment.publish([*later, {"id": "plain", "text": "Plain."}])
        for topic, count in queued.items():
            deployment.wait_for(topic, count + 1)
        assert old.stop() == 0

        model_server.script, deployment.variables = None, {}
        new = deployment.start("all")
        deployment.publish([item("repeated"), item("edited", "went home")])
        assert "replayed 1" in deployment.command("replay").stderr
        wanted = Counter(each["id"] for each in (*done, *under_way, *later)) + Counter(["edited", "plain", "dead"])
        deployment.verdicts(wanted.total())
        deployment.drained()
        verdicts = deployment.read("verdicts")
        assert Counter(each["id"] for each in verdicts) == wanted
        assert not any(each["superseded"] for each in verdicts)
        assert {each["reason"] for each in verdicts} <= {None, "contested", "tie"}
        assert len(deployment.read("dead-letters")) == 1

        traces = deployment.command("explain", "edited", "--json").stdout.splitlines()
        assert [json.loads(each)["text"] for each in traces] == [done[1]["text"], item("edited", "went home")["text"]]
        labelled = len(done) + len(under_way) + len(later) + 1
        audited(deployment, labelled)
        assert deployment.command("forget", "forgotten").returncode == 0
        assert [each.value for each in deployment.records("traces") if each.key == b"0:forgotten"][-1] is None
        audited(deployment, labelled - 1)
        assert len([each for each in (processes.folder / "store").glob("*.sqlite") if "record" not in each.name]) == 1
        assert not new.events("rebuilding") and not new.events("unreadable_records_skipped")
        assert new.stop() == 0


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_todays_workers_carry_on_with_the_record_and_calibration_of_0_2_0(database, request, processes, broker):
    kafka = KafkaSettings(bootstrap_servers=broker.address, partitions=2, topic_prefix=f"t{uuid.uuid4().hex[:8]}")
    rule = ROOT / "tests/fixtures/calibration-1.json"
    settings = {
        "stages": {"predict": {"classifier": forum.CLASSIFIER}},
        "policy": {"calibration": rule, "categories": {"hate": {"review": 0.5, "remove": 0.8}}},
        "audit": {"stale_after": "1s"},
        "console": {"undo_time": "1ms"},
        "record": {"url": request.getfixturevalue("postgres").url} if database == "postgres" else {},
    }
    done, under_way = forum.comments(6), forum.comments(3, start=6)
    sent, unsent, edited = (each["id"] for each in done[:3])

    def console(**own):
        running = processes.start("console", "--port", "0", env=deployment.environment(own), cwd=processes.folder)
        return running, Visitor(running.wait_for("started")["url"])

    def remove(moderator, item):
        page = eventually(lambda: (page := moderator.get(f"/item?id={item}")).form("/decide") and page)
        moderator.decide(page, "remove")

    with Deployment(processes, kafka, "http://127.0.0.1:1", **settings) as deployment:
        del deployment.settings["model"]
        deployment.variables = {"PYTHONPATH": f"{checkout('0.2.0', processes.folder)}:{ROOT}"}
        assert deployment.command("topics", "create").returncode == 0
        old, (old_console, moderator) = deployment.start("all"), console()
        deployment.publish(done)
        [calibration] = {each["calibration"] for each in deployment.verdicts(len(done))}
        for item_id in (sent, edited):
            remove(moderator, item_id)
        deployment.wait_for("decisions", 2)
        incident = f"/alerts/{deployment.wait_for('alerts', 1)[0]['alert_id']}"
        eventually(lambda: moderator.get(incident).status == 200)
        assert old.stop() == old_console.stop() == 0
        old, (old_console, moderator) = deployment.start("s-proxy"), console(console={"undo_time": "15s"})
        queued = sum(len(deployment.records(topic)) for topic in STAGES[1:])
        deployment.publish(under_way)
        eventually(lambda: sum(len(deployment.records(topic)) for topic in STAGES[1:]) == queued + len(under_way))
        remove(moderator, unsent)
        old_console.kill()
        assert old.stop() == 0

        deployment.variables = {"PYTHONPATH": str(ROOT)}
        new, (_, moderator) = deployment.start("all"), console()
        deployment.publish([done[2] | {"text": done[2]["text"].replace(" ", "  ", 1)}])
        verdicts = deployment.verdicts(len(done) + len(under_way) + 1)
        assert calibration and {each["calibration"] for each in verdicts} == {calibration}
        assert sorted(each["id"] for each in deployment.wait_for("decisions", 3)) == [sent, unsent, edited]
        told = sorted((each["id"], each["basis"]) for each in deployment.wait_for("outcomes", 2 + len(under_way)))
        assert told == [(unsent, "decision"), (edited, "edit"), *((each["id"], "verdict") for each in under_way)]
        assert moderator.get(incident).status == 200
        assert all(each["text"] in moderator.get(f"/item?id={each['id']}").text for each in done)
        assert not new.events("rebuilding") and not new.events("unreadable_records_skipped") and new.stop() == 0
