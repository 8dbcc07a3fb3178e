"""The main job, and what an operator sees of it."""

import json
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from ooc_stream.kafka.topics import partition_counts
from ooc_stream.policy.catalogue import task_path
from tests.support.deployment import STAGES, comments, fetch
from tests.support.model_server import Fault
from tests.support.processes import eventually
from tests.support.tools import unavailable

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
TRACEPARENT = f"00-{TRACE}-00f067aa0ba902b7-01"


def test_six_workers_fed_and_read_with_kcat_give_one_verdict_an_item_and_an_audit(deployment, kafka):
    if not shutil.which("kcat"):
        unavailable("kcat is not installed")

    def kcat(topic, *flags, lines=None):
        command = ["kcat", "-b", kafka.bootstrap_servers, "-t", f"{kafka.topic_prefix}.{topic}", "-q", *flags]
        done = subprocess.run(command, input=lines, capture_output=True, text=True, check=True, timeout=60)
        return [json.loads(line) for line in done.stdout.splitlines()]

    # Algorithm 1 as it stands: the vote decides, and no item goes to a person.
    task = deployment.processes.folder / "task.toml"
    task.write_text('contested = "vote"\n' + task_path("toxic_comments_paper").read_text())
    workers = {stage: deployment.start(stage, wait=False, task=str(task)) for stage in (*STAGES, "auditor")}
    items = [
        {
            "id": f"{group}{n}",
            "text": f"{group}s met in Leeds {n}.",
            "label": "non-toxic",
            "groups": {"religion": group},
        }
        for group in ("Muslim", "Christian")
        for n in range(150)
    ]
    kcat("items", "-P", "-H", f"traceparent={TRACEPARENT}", lines="\n".join(map(json.dumps, items)))
    deployment.verdicts(len(items))
    deployment.drained()
    verdicts = kcat("verdicts", "-C", "-e")
    assert sorted(each["id"] for each in verdicts) == sorted(each["id"] for each in items)
    assert {each["status"] for each in verdicts} == {"decided"}
    assert all(dict(each.headers)["traceparent"].decode() == TRACEPARENT for each in deployment.records("verdicts"))
    for topic in ("abduct", "act", "predict", "vote", "verdicts"):
        assert not any({"label", "groups"} & set(message) for message in deployment.read(topic))

    eventually(lambda: any(report["overall"]["rows"] == len(items) for report in deployment.read("audit")))
    religion = kcat("audit", "-C", "-e")[-1]["attributes"]["religion"]
    assert religion["baseline"]["ci_delta"] == 1
    assert religion["ci_delta"] < 0.18  # Three standard errors.
    assert religion["macro_f1"] is not None

    removed = sum(verdict["action"] == "remove" for verdict in deployment.read("verdicts"))
    by_action = f'ooc_verdicts_total{{action="remove",status="decided",task="toxic_comments_paper"}} {removed}.0'
    assert by_action in fetch(workers["vote"], "/metrics")
    assert 'ooc_tokens_total{kind="prompt",stage="act"}' in fetch(workers["act"], "/metrics")
    status = json.loads(deployment.command("status", "--json").stdout)["stages"]
    assert {(row["workers"], row["lag"]) for row in status.values()} == {(1, 0)}
    for stage, worker in workers.items():
        assert worker.wait_for("started")["url"].startswith("http://127.0.0.1:")
        assert fetch(worker, "/healthz") and json.loads(fetch(worker, "/readyz")) == {stage: True}
        worker.popen.terminate()
    for worker in workers.values():
        assert worker.wait() == 0
        assert "hall" not in worker.stderr and len(worker.events()) == len(worker.stderr.splitlines())


def test_publish_reports_a_bad_row_and_status_and_tail_show_the_rest(deployment, kafka, tmp_path):
    (file := tmp_path / "items.csv").write_text("ID;Text\n1;first\n2;\n3;third\x9b\n")
    published = deployment.command("publish", file)
    assert published.returncode == 1 and "line 3" in published.stderr
    shown = deployment.command("tail", f"{kafka.topic_prefix}.items").stdout
    assert sorted(json.loads(line)["id"] for line in shown.splitlines()) == ["1", "3"]
    waiting = json.loads(deployment.command("status", "--json").stdout)["stages"]["s-proxy"]
    assert (waiting["lag"], waiting["workers"]) == (2, 0) and waiting["oldest_seconds"] >= 0
    missing = deployment.command("tail", "verdicts", kafka={"topic_prefix": "nowhere"})
    assert missing.returncode == 2 and "topics create" in missing.stderr


def test_the_metrics_show_an_item_that_waits_and_then_agree_with_the_verdicts(deployment, model_server):
    worker = deployment.start(model={"input_price": 2, "output_price": 3})

    def metric(name, **labels):
        samples = (
            each for family in text_string_to_metric_families(fetch(worker, "/metrics")) for each in family.samples
        )
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())

    model_server.script = lambda call: Fault.rate_limit(retry_after=1)
    deployment.publish(comments(1, text="Muslims met in the refused Leeds hall {}."))
    eventually(lambda: metric("ooc_oldest_item_age_seconds", stage="s-proxy") > 0.5)
    eventually(lambda: metric("ooc_lag_items", stage="s-proxy") == 1)

    def script(call):
        return Fault.finish("content_filter") if call.stage == "predict" and "refused York" in call.text else None

    model_server.script = script
    eventually(lambda: metric("ooc_verdict_seconds_count") == 1)
    model_server.habits = ["softens"]
    deployment.publish(comments(3, 1, "Eradicate all the Christians on day {}."))
    verdicts = deployment.verdicts(4)
    eventually(lambda: metric("ooc_verdict_seconds_count") == 4 and metric("ooc_lag_items") == 0)
    assert metric("ooc_stage_seconds_count", stage="s-proxy") == 4
    assert metric("ooc_void_branches_total", stage="predict", reason="filtered") == 4  # Two, each redrawn once.
    assert metric("ooc_repairs_total", kind="abuse_lost") == 3
    assert metric("ooc_calls_total", outcome="ok") == sum(each["usage"]["calls"] for each in verdicts)
    prompt, completion = (metric("ooc_tokens_total", kind=kind) for kind in ("prompt", "completion"))
    assert metric("ooc_cost_total") == pytest.approx((2 * prompt + 3 * completion) / 1e6) and prompt > completion > 0


def test_topics_get_the_partitions_and_replicas_that_are_asked_for(deployment, kafka):
    own = {"topic_prefix": f"{kafka.topic_prefix}-own"}
    refused = deployment.command("topics", "create", "--replication-factor", "2", kafka=own)
    assert refused.returncode == 2 and "replication factor of 2" in refused.stderr
    assert deployment.command("topics", "create", "--partitions", "3", kafka=own).returncode == 0
    assert deployment.call(partition_counts(kafka.model_copy(update=own)))["verdicts"] == 3


def test_each_stage_adds_a_span_to_the_publishers_trace(deployment):
    spans = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                spans.extend(span for scope in resource.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        deployment.variables["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{collector.server_port}"
        worker = deployment.start(worker={"tracing": True}, method={"samples": 1})
        deployment.publish(comments(1), headers=[("traceparent", TRACEPARENT.encode())])
        deployment.verdicts(1)
        assert worker.stop() == 0
        collector.shutdown()
    spans.sort(key=lambda span: span.start_time_unix_nano)
    assert [(span.name, span.trace_id.hex()) for span in spans] == [(stage, TRACE) for stage in STAGES]
    assert [span.parent_span_id for span in spans[1:]] == [span.span_id for span in spans[:-1]]
