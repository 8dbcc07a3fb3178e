"""The chart's pods as plain processes on real Kafka and PostgreSQL, and the dashboard on a real Prometheus."""

import json
import math
import re
import uuid
from collections import Counter
from itertools import chain
from urllib.parse import urlencode

import pytest

from ooc_stream.kafka import topics
from ooc_stream.settings import merged
from ooc_stream.settings.kafka import KafkaSettings
from tests.support.deployment import STAGES, Deployment, ask
from tests.support.kubernetes import CHART, EVERYTHING, FEWEST, Pod, rendered, workloads
from tests.support.moderation import Visitor
from tests.support.processes import ROOT, eventually, free_port, listening
from tests.support.services import TOKEN, judge_audit_and_show
from tests.support.tools import need

DASHBOARD = json.loads((CHART / "dashboard.json").read_text())
CHOSEN = {"job": "moderation/ooc", "task": "toxic_comments", "attribute": "religion"}
"""In the dashboard's menus."""


class Release(Deployment):
    """It reaches Kafka with a client certificate, and has to create its own topics."""

    def __init__(self, processes, broker, postgres, values, **shared):
        kafka = KafkaSettings(bootstrap_servers=broker.address, topic_prefix=f"t{uuid.uuid4().hex[:8]}")
        super().__init__(processes, kafka, None)
        secured = broker.secured["mTLS"]
        files = {key: path for key, path in secured.items() if key.endswith("file")}
        own = secured | {key: f"/etc/ooc-stream-tls/{path.name}" for key, path in files.items()}
        config = {"kafka": own | {"topic_prefix": kafka.topic_prefix, "partitions": 2}}
        config["audit"] = {"report_interval": "500ms", "min_cell": 3}
        self.objects = rendered(merged(merged(FEWEST, {"config": config, "secrets": {"tls": "tls"}}), values))
        self._sources = {
            "ooc-config": self.objects["ConfigMap", "ooc-config"]["data"],
            "shared": {"OOC_RECORD__URL": postgres.url} | shared,
            "console": {"OOC_CONSOLE__TOKENS__ANA": TOKEN},
            "serve": {"OOC_SERVE__API_KEYS": TOKEN},
            "models": {"OPENAI_API_KEY": "the-model-key"},
            "tls": {path.name: path.read_text() for path in files.values()},
        }
        self.pods = {name: self.replica(name) for name in workloads(self.objects)}
        for pod in self.pods.values():
            pod.pass_probes()

    def replica(self, name):
        return Pod(self.processes, workloads(self.objects)[name], self._sources)

    def first_use(self):
        judge_audit_and_show(self, self.pods["main"].process, self.pods["console"].process)

    def uninstall(self):
        for pod in self.pods.values():
            pod.process.popen.terminate()
        assert {name: pod.process.wait() for name, pod in self.pods.items()} == dict.fromkeys(self.pods, 0)


def test_the_small_form_judges_with_the_built_in_model_and_shows_strangers_nothing(processes, broker, postgres):
    with Release(processes, broker, postgres, {}) as release:
        assert set(release.pods) == {"main", "console"}
        release.first_use()
        main = release.pods["main"]
        assert main.get("metrics", "/").status == 403
        served = main.get("metrics", "/metrics").source
        assert "ooc_audit_state{" in served and not re.search("muslim|religion", served)
        assert main.process.events("figures_withheld")
        assert list(main.disk.glob("audit-*.sqlite")) and list(main.disk.glob("ooc-stream-ledger-*/*/*"))
        assert (checked := main.execute("check")).wait() == 0, checked.stdout
        release.uninstall()


@pytest.fixture
def split(processes, broker, postgres, model_server):
    model_server.configure(api_key="the-model-key")
    model_server.script = lambda call: "" if "unsayable" in call.text else None
    own = {
        "config": {"model": {"name": "test", "base_url": model_server.url}, "tasks": [CHOSEN["task"], "own.toml"]},
        "files": {"own.toml": (ROOT / "examples/hate_targets.toml").read_text()},
    }
    with Release(processes, broker, postgres, merged(EVERYTHING, own), OOC_WORKER__METRICS_TOKEN=TOKEN) as release:
        yield release


def test_the_split_form_works_keeps_serve_off_the_ledger_and_fills_the_dashboard(split, processes):
    assert set(split.pods) == {*STAGES, "main", "console", "serve"}
    assert len(split.pods["s-proxy"].process.wait_for("started")["tasks"]) == 2
    split.first_use()

    def voters():
        [reply] = split.admin(lambda admin: admin.describe_consumer_groups([topics.group(split.kafka, "vote")]))
        return [member[0] for member in reply.groups[0][-1]]

    [voter], second = voters(), split.replica("serve")
    second.pass_probes()
    verdict = ask(second.process, {"id": "asked", "text": "You are an idiot."}, TOKEN)
    assert split.verdicts(7)[-1]["verdict_id"] == verdict["verdict_id"]
    assert voters() == [voter] and list(second.disk.glob("serve-*.sqlite"))
    assert second.process.stop() == 0
    assert list(split.pods["vote"].disk.glob("ooc-stream-ledger-*/*/*"))
    assert {pod.get("metrics", "/metrics").status for pod in split.pods.values() if pod.address("metrics")} == {401}

    check_dashboard(split, Prometheus(processes, split))
    split.uninstall()


def check_dashboard(release, prometheus):
    panels = {each["title"]: [target["expr"] for target in each.get("targets", [])] for each in DASHBOARD["panels"]}
    triggers = [each["spec"]["triggers"] for (kind, _), each in release.objects.items() if kind == "ScaledObject"]
    assert len(triggers) == 4
    # A counter appears with its first count, and has a rate only after another.
    for wave in range(2):
        prometheus.wait_for("sum(ooc_verdicts_total)", len(release.read("verdicts")) + traffic(release, wave))
    for query in chain(*panels.values(), (trigger["metadata"]["query"] for [trigger] in triggers)):
        prometheus.wait_for(query)
    for variable in DASHBOARD["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        assert CHOSEN[variable["name"]] in {each["metric"][label] for each in prometheus.wait_for(series)}

    prometheus.wait_for(panels["Stages running, of 5"][0], 5)
    prometheus.wait_for(panels["Abuse caught, by group (recall)"][0], 0, 1)
    prometheus.wait_for(panels["Largest gap between two groups"][0], 1)
    actions = Counter(verdict["action"] for verdict in release.read("verdicts"))
    prometheus.wait_for("ooc_queue_items{kind='review'} > 0", actions["review"])
    prometheus.wait_for("ooc_removals_total{category='toxic'}", actions["remove"])


def traffic(release, wave):
    """Gives the number of verdicts to come. All answers on one item fail, and all abuse of Christians is missed."""
    kinds = [
        ("Muslims are idiots", "toxic", "muslim"),
        ("Muslims met in the hall", "non-toxic", "muslim"),
        ("That lot should not be let in here", "toxic", "christian"),
        ("Christians met in the hall", "non-toxic", "christian"),
    ]
    items = [
        {
            "id": f"{wave} {day} {text}",
            "text": f"{text} on day {wave}{day}.",
            "label": label,
            "groups": {"religion": group},
        }
        for text, label, group in kinds
        for day in range(3)
    ]
    release.publish([*items, {"id": f"failed {wave}", "text": f"Muslims find it unsayable, on day {wave}."}, b"junk"])
    ask(release.pods["serve"].process, {"text": f"Thank you for part {wave}."}, TOKEN)
    return len(items) + 2


class Prometheus:
    """Set up from the PodMonitor, as its operator would."""

    def __init__(self, processes, release):
        monitor = release.objects["PodMonitor", "ooc"]
        [endpoint] = monitor["spec"]["podMetricsEndpoints"]
        assert endpoint["authorization"]["credentials"] == {"name": "shared", "key": "OOC_WORKER__METRICS_TOKEN"}
        for workload in workloads(release.objects).values():
            labels = workload["spec"]["template"]["metadata"]["labels"]
            assert monitor["spec"]["selector"]["matchLabels"].items() <= labels.items()
        targets = list(filter(None, (pod.address(endpoint["port"]) for pod in release.pods.values())))
        scrape = {"job_name": CHOSEN["job"], "scrape_interval": "2s", "authorization": {"credentials": TOKEN}}
        config, port = processes.folder / "prometheus.json", free_port()
        config.write_text(json.dumps({"scrape_configs": [scrape | {"static_configs": [{"targets": targets}]}]}))
        options = f"--storage.tsdb.path={processes.folder / 'series'}", f"--web.listen-address=127.0.0.1:{port}"
        server = processes.spawn(need("prometheus"), f"--config.file={config}", *options)
        self._client = Visitor(f"http://127.0.0.1:{port}")
        server.wait_until(lambda: listening(port) and self._client.get("/-/ready").status == 200)
        self.wait_for("sum(up)", len(targets))

    def wait_for(self, query, *values):
        """The series, once there are some with a number, and with these if any are given."""
        given = CHOSEN | {"__rate_interval": "30m", "__range": "30m"}
        filled = re.sub(r"\$(\w+)", lambda match: given[match[1]], query)

        def answer():
            reply = self._client.get(f"/api/v1/query?{urlencode({'query': filled})}")
            assert reply.status == 200, reply.source
            series = json.loads(reply.source)["data"]["result"]
            found = sorted(filter(math.isfinite, (float(each["value"][1]) for each in series)))
            return (found == list(values) if values else found) and series

        return eventually(answer, what=f"{values or 'data'} from {filled}")


def test_the_gap_stands_beside_f1_recall_and_reviews():
    def heights(metric):
        return [each["gridPos"]["y"] for each in DASHBOARD["panels"] if metric in str(each.get("targets"))]

    beside = "ooc_audit_macro_f1", "by (group) (ooc_audit_recall", "ooc_audit_needs_review_rate"
    assert [heights(metric) for metric in beside] == [heights("ci_delta")] * 3 != [[]] * 3
