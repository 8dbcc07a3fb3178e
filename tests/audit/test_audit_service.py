"""The auditor's own process, on real Kafka."""

import asyncio
import json
import threading
import urllib.request
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiokafka.admin import NewPartitions
from standardwebhooks import Webhook

from ooc_stream.audit.live.store import Store
from ooc_stream.kafka import clients, topics
from tests.audit.streams import rows, split, verdict
from tests.support.deployment import Deployment, fetch
from tests.support.processes import eventually, free_port, listening
from tests.support.tools import need

UNFAIR, FAIR = {"a": 0.8, "b": 0.1}, {"a": 0.05, "b": 0.05}


class Receiver(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.status, self.tries, self.accepted = f"http://127.0.0.1:{self.server_port}", 200, 0, []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def got(self, path):
        return [(headers, body) for own, headers, body in self.accepted if own == path]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["Content-Length"])), self.server.status
        self.server.tries += 1
        if status == 200:
            self.server.accepted.append((self.path, self.headers, body))
        self.send_response(status)
        self.end_headers()

    def do_CONNECT(self):
        self.server.accepted.append((self.path, self.headers, b""))
        self.send_error(502)

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
        server.shutdown()


class Site(Deployment):
    def __init__(self, processes, kafka, **audit):
        usual = {"store": str(processes.folder / "stores"), "report_interval": "0.2s", "window": 100_000}
        super().__init__(processes, kafka, None, audit=usual | audit)

    def send(self, content):
        spelt = [
            row | {name: row[name].replace("ok", "non-toxic") for name in ("prediction", "label")} for row in content
        ]
        verdicts, labels = zip(*(split(row, task="toxic_comments") for row in spelt), strict=True)
        self.publish(labels, "labels", None)
        self.publish(verdicts, "verdicts", None)

    def report(self, wanted):
        """The newest report, once it is as wanted."""
        return eventually(lambda: [each for each in self.read("audit")[-1:] if wanted(each)], what="a report")[0]

    def counted(self, count):
        return self.report(lambda report: report["overall"]["rows"] == count)

    def stores(self):
        return sorted((self.processes.folder / "stores").iterdir())

    def on_disk(self):
        return b"".join(path.read_bytes() for path in self.stores())


def test_alerts_reach_every_receiver_once_through_a_kill_an_outage_and_a_rebuild(processes, kafka, receiver):
    port, config = free_port(), processes.folder / "alertmanager.yml"
    config.write_text("route: {receiver: none}\nreceivers: [{name: none}]\n")
    options = (
        f"--web.listen-address=127.0.0.1:{port}",
        f"--storage.path={processes.folder}",
        "--cluster.listen-address=",
    )
    manager = processes.spawn(need("prometheus-alertmanager"), f"--config.file={config}", *options)
    manager.wait_until(lambda: listening(port))

    def managed(part="labels"):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{port}/api/v2/alerts") as reply:
            return [alert[part] for alert in json.load(reply)]

    urls = {"webhook_urls": [f"{receiver.url}/hook"], "slack_urls": [f"{receiver.url}/T0KEN"]}
    urls |= {"alertmanager_urls": [f"http://127.0.0.1:{port}"], "webhook_secret": "s3cret"}
    receiver.status, name = 503, "<!channel> a"
    with Site(processes, kafka, **urls) as site:
        site.settings["console"] = {"url": "https://moderation.example/"}
        worker = site.start("auditor")
        site.publish([b"not json, PRIVATE"], "labels")
        site.send(rows(400, {name: 0.8, "b": 0.1}))
        [fired] = site.wait_for("alerts", 1)
        assert (fired["kind"], fired["state"], fired["group"]) == ("gap", "firing", name)
        assert site.counted(400)["attributes"]["religion"]["ci_delta"] > 0.5
        assert [(each["alertname"], each["group"]) for each in eventually(managed)] == [("OocGap", name)]
        assert 'ooc_audit_alerts_firing{kind="gap",task="toxic_comments"} 1.0' in fetch(worker, "/metrics")
        assert 'ooc_audit_ci_delta{attribute="race"' not in fetch(worker, "/metrics")
        assert "about “&lt;!channel&gt; a” are flagged" in (page := fetch(worker, "/")) and "refresh" not in page
        link = f"https://moderation.example/alerts/{fired['alert_id']}"
        assert f'href="{link}"' in page and managed("generatorURL") == [link]

        standby = site.start("auditor")
        standby.wait_for("standing by")
        worker.wait_for("undelivered")
        site.send(rows(2000, {name: 0.45, "b": 0.45}, start=400))
        worker.kill()
        assert site.counted(2400)["counts"] == {"unreadable": 1}
        assert [each["state"] for each in site.wait_for("alerts", 2)] == ["firing", "resolved"]
        eventually(lambda: not managed())

        receiver.status = 200
        eventually(lambda: len(receiver.accepted) == 4)
        assert [json.loads(body) for _, body in receiver.got("/hook")] == site.read("alerts")
        for headers, body in receiver.got("/hook"):
            assert Webhook(b"s3cret").verify(body, dict(headers)) == json.loads(body)
        slack, linked = (each["text"]["text"] for each in json.loads(receiver.got("/T0KEN")[0][1])["blocks"])
        assert slack.startswith("Harmless comments about") and linked == f"<{link}|See the comments>"
        assert "&lt;!channel&gt; a" in slack and "<" not in slack

        forgotten = fired["examples"][0]
        assert site.command("forget", forgotten, "--wait", "0").returncode == 1  # No vote worker confirms it.
        site.counted(2399)
        eventually(lambda: f'"{forgotten}"'.encode() not in site.on_disk())
        assert standby.stop() == 0
        assert not any(secret in worker.stderr + standby.stderr for secret in ("PRIVATE", "T0KEN", "s3cret"))

        # As if it had been killed after Kafka took the alerts, and before the store knew.
        with closing(Store(site.stores()[0])) as store:
            state = json.loads(store.state("audit"))
            state["delivered"]["topic"] = 0
            store.commit({"audit": json.dumps(state).encode()})
        again = site.start("auditor")
        again.wait_for("alert", state="resolved")
        assert (again.stop(), len(site.read("alerts"))) == (0, 2)
        before = site.counted(2399)

        for path in site.stores():
            path.unlink()
        rebuilt = site.start("auditor")
        after = site.report(lambda report: report["at"] > before["at"] and report["overall"] == before["overall"])
        eventually(lambda: "\nooc_audit_read_to" in fetch(rebuilt, "/metrics"))
        assert rebuilt.stop() == 0
        assert after["attributes"]["religion"]["ci_delta"] == before["attributes"]["religion"]["ci_delta"]
        assert (len(site.read("alerts")), len(receiver.accepted)) == (2, 4)
        assert f'"{forgotten}"'.encode() not in site.on_disk()


def test_an_incumbent_is_audited_with_no_stage_running_and_a_shadow_reads_the_labels_it_follows(
    processes, broker, kafka, make_kafka
):
    content = rows(300, UNFAIR)
    items = [
        {"id": row["id"], "text": f"PRIVATE {row['id']}", "incumbent": row["prediction"] == "toxic"} for row in content
    ]
    labels = [{"id": row["id"], "label": 0, "groups": row["groups"]} for row in content]
    with Site(processes, kafka) as main, Site(processes, make_kafka(broker, shadow_of=kafka.topic_prefix)) as shadow:
        main.publish([*items, {"id": "item-0", "forget": True}], "items", None)
        main.publish(labels, "labels", None)
        for site in main, shadow:
            site.start("auditor", wait=False)
        for site in main, shadow:
            report = site.report(lambda report: (report["incumbent"] or {}).get("rows") == 299)
            assert report["attributes"]["religion"]["incumbent"]["ci_delta"] > 0.5
            assert [(each["kind"], each["predictor"]) for each in site.wait_for("alerts", 1)] == [("gap", "incumbent")]
        assert len([path for path in main.stores() if path.suffix == ".sqlite"]) == 2
        assert b"PRIVATE" not in main.on_disk()


def test_a_standard_secret_verifies_and_alerts_go_through_the_proxy(processes, kafka, receiver):
    secret, behind = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", f"127.0.0.1:{free_port()}"
    urls = [f"{receiver.url}/hook", f"https://{behind}/hook"]
    with Site(processes, kafka, webhook_urls=urls, webhook_secret=secret) as site:
        site.variables = {"HTTPS_PROXY": receiver.url, "https_proxy": receiver.url, "no_proxy": "", "NO_PROXY": ""}
        site.send(rows(400, UNFAIR))
        site.start("auditor")
        [(headers, body)] = eventually(lambda: receiver.got("/hook"))
        assert Webhook(secret).verify(body, dict(headers))["kind"] == "gap"
        eventually(lambda: receiver.got(behind))


def test_compare_skips_junk_and_takes_another_systems_minimal_verdicts(processes, broker, kafka, make_kafka):
    with Site(processes, kafka) as ours, Site(processes, make_kafka(broker)) as theirs:
        ours.send(content := rows(80, {"a": 0, "b": 0}))
        contested = {
            "action": "review",
            "reason": "contested",
            "task": "toxic_comments",
            "flagged_categories": ["hate"],
        }
        ours.publish([b"PRIVATE", verdict("new", None, **contested), {"id": "new", "label": 0}], "verdicts")
        minimal = [
            {"id": row["id"], "status": "decided", "prediction": "non-toxic"} for row in [*content, {"id": "new"}]
        ]
        minimal[-1] |= {"action": "allow", "flagged_categories": []}
        theirs.publish([*minimal, {"id": "new", "status": "decided", "prediction": "PRIVATE"}], "verdicts")
        done = ours.command("compare", theirs.kafka.topic_prefix, "--json", "--fail-unless-passed")
        found = json.loads(done.stdout)
        assert (found["both"], found["agree"], found["skipped"]) == (81, 80, 3)
        assert [(each["theirs"], each["ours"]) for each in found["changes"]] == [("non-toxic", "review")]
        assert [report["overall"]["rows"] for report in found["audits"].values()] == [80, 80]
        assert (done.returncode, found["trial"]["result"]) == (0, "pass")
        assert found["categories"] == {"hate": {"both": 0, "only_ours": 1, "only_theirs": 0}}
        assert (found["actions"]["review"]["only_ours"], found["actions"]["allow"]["only_theirs"]) == (1, 1)
        assert "private" not in done.stderr.lower()


def test_recreated_topics_and_added_partitions_are_read_and_not_mixed_with_the_old(processes, kafka):
    async def widen():
        async with clients.admin(kafka) as admin:
            count = (await topics.partition_counts(kafka))["labels"]
            await admin.create_partitions({topics.topic(kafka, "labels"): NewPartitions(count + 1)})
            while (await topics.partition_counts(kafka))["labels"] == count:
                await asyncio.sleep(0.05)
            return count

    async def recreate():
        async with clients.admin(kafka) as admin:
            names = [topics.topic(kafka, name) for name in ("labels", "verdicts")]
            await admin.delete_topics(names)
            made = set()
            while len(made) < len(names):
                made.update((await topics.create(admin, kafka))[0])
                await asyncio.sleep(0.05)

    with Site(processes, kafka) as site:
        site.send(rows(60, FAIR))
        worker = site.start("auditor")
        site.counted(60)
        assert worker.stop() == 0
        site.call(recreate())
        site.send(rows(500, FAIR, start=60))
        site.start("auditor")
        assert site.counted(500)["counts"] == {}

        site.publish([verdict("late", task="toxic_comments")], "verdicts")
        site.publish([{"id": "late", "label": "toxic"}], "labels", site.call(widen()))
        site.counted(501)
        site.call(recreate())
        site.send(rows(900, FAIR, start=1000))
        assert site.counted(900)["counts"] == {}


def test_it_lives_through_a_broker_restart_and_exits_when_the_broker_stays_away(processes, own_broker, make_kafka):
    with Site(processes, make_kafka(own_broker)) as site:
        patient = site.start("auditor")
        other = {"audit": {"store": str(processes.folder / "other")}, "worker": {"stuck_timeout": "3s"}}
        hasty = site.start("auditor", **other)
        site.send(rows(100, FAIR))
        eventually(lambda: all("\nooc_audit_read_to" in fetch(each, "/metrics") for each in (patient, hasty)))
        own_broker.kill()
        assert hasty.wait() == 2 and "has made no progress" in hasty.stderr
        own_broker.start()
        site.send(rows(100, FAIR, start=100))
        site.counted(200)
        assert patient.running
