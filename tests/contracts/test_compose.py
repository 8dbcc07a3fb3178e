"""The compose file, as docker-compose reads it. Its services start as plain processes; tests/containers has more."""

import json
import re
import shutil
import signal
import subprocess

import pytest
import yaml

from ooc_stream.settings import WorkerSettings
from ooc_stream.settings.kafka import KafkaSettings
from tests.support.broker import Broker, lacking
from tests.support.deployment import STAGES, Deployment, fetch
from tests.support.moderation import Visitor
from tests.support.processes import ROOT, environment, free_port
from tests.support.services import TOKEN, judge_audit_and_show, start_container
from tests.support.tools import need, unavailable

DOCKER = ROOT / "docker"
WORKERS = (*STAGES, "auditor", "recorder")


def compose(folder=DOCKER, **variables):
    command = [need("docker-compose"), "--env-file", "/dev/null", "--profile", "*", "config", "--format", "json"]
    done = subprocess.run(command, cwd=folder, env=environment(variables), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def services(folder=DOCKER, **variables):
    return compose(folder, **variables)["services"]


def seconds(duration):
    return sum(int(count) * {"m": 60, "s": 1}[unit] for count, unit in re.findall(r"(\d+)([ms])", duration))


def test_ports_stay_on_loopback_and_workers_get_time_to_drain():
    found = services(OPENAI_API_KEY="key")
    assert {port["host_ip"] for service in found.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    for name in WORKERS:
        assert seconds(found[name]["stop_grace_period"]) > WorkerSettings().drain_timeout.total_seconds() + 10
        assert found[name]["restart"] == "unless-stopped"
    keyed = {name for name, service in found.items() if "OPENAI_API_KEY" in service.get("environment", {})}
    assert keyed == {*STAGES, "serve", "topics"} - {"vote"}


def test_secrets_and_tracing_reach_their_containers_and_models_have_a_disk():
    given = {"OOC_AUDIT__WEBHOOK_SECRET": "s", "AZURE_OPENAI_API_KEY": "a", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}
    found = services(**given)
    for name in (*WORKERS, "topics"):
        own, calls_models = found[name]["environment"], name not in ("vote", "auditor", "recorder")
        assert {key for key in given if own.get(key) == given[key]} == {
            k for k in given if calls_models or "AZURE" not in k
        }
        assert not own.get("OTEL_SERVICE_NAME")
        if calls_models:
            writable = tuple(each["target"] for each in found[name]["volumes"] if not each.get("read_only"))
            assert own["HF_HOME"].startswith(writable)


def test_prometheus_and_the_workers_get_the_same_token():
    project = compose(OOC_WORKER__METRICS_TOKEN="given")
    [scrape] = yaml.safe_load((DOCKER / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    [mounted] = project["services"]["prometheus"]["configs"]
    assert mounted.get("target", f"/{mounted['source']}") == scrape["authorization"]["credentials_file"]
    tokens = {project["services"][name]["environment"]["OOC_WORKER__METRICS_TOKEN"] for name in (*WORKERS, "serve")}
    assert tokens == {project["configs"][mounted["source"]]["content"]} == {"given"}


def test_limits_and_named_secrets_reach_only_the_containers_that_need_them(tmp_path):
    shutil.copy(DOCKER / "compose.yaml", tmp_path)
    (tmp_path / "console.env").write_text("OOC_CONSOLE__TOKENS__ANA=given\n")
    (tmp_path / "models.env").write_text("OWN_SERVER_KEY=given\n")
    found = services(tmp_path, OMP_NUM_THREADS="3", HF_HUB_OFFLINE="1", ACT_API_KEY="given")

    def having(name, value="given"):
        return {service for service, own in found.items() if own.get("environment", {}).get(name) == value}

    calling = {*STAGES, "serve", "topics"} - {"vote"}
    assert having("OWN_SERVER_KEY") == having("ACT_API_KEY") == having("HF_HUB_OFFLINE", "1") == calling
    assert having("OMP_NUM_THREADS", "3") >= calling
    assert having("OOC_CONSOLE__TOKENS__ANA") == {"console"}


@pytest.mark.parametrize(
    "command",
    [
        "promtool check config --syntax-only docker/prometheus/prometheus.yml",
        "promtool test rules tests/contracts/rules_test.yml",
        "amtool check-config docker/alertmanager.yml",
    ],
)
def test_the_monitoring_files_pass_their_own_tools(command):
    program, *arguments = command.split()
    done = subprocess.run([need(program), *arguments], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_services_judge_and_audit_items_from_their_own_commands_and_environments(
    processes, model_server, redis_url, tmp_path
):
    if reason := lacking():
        unavailable(reason)
    tokens = json.dumps({"Ana": TOKEN})
    secrets = {"OOC_CONSOLE__TOKENS": tokens, "OOC_SERVE__API_KEYS": TOKEN}
    found = services(OOC_MODEL__NAME="test", OOC_MODEL__BASE_URL=model_server.url, **secrets)
    ports = {port: free_port() for port in ("19092", "9092", "19093", "9093", "8080")}

    def on_loopback(value):
        value = value.replace("redis://valkey:6379", redis_url).replace("0.0.0.0", "127.0.0.1")
        address = r"(?:kafka|alertmanager|127\.0\.0\.1|(?<=//)):(19092|9092|19093|9093)\b"
        return re.sub(address, lambda match: f"127.0.0.1:{ports[match[1]]}", value)

    def start(name):
        own = {key: on_loopback(value) for key, value in found[name]["environment"].items() if value is not None}
        mounts = {each["target"]: tmp_path / each.get("source", name) for each in found[name]["volumes"]}
        own |= dict.fromkeys(("OOC_WORKER__PORT", "OOC_CONSOLE__PORT", "OOC_SERVE__PORT"), "0")
        own["OOC_SERVE__METRICS_PORT"] = str(ports["8080"])
        return start_container(processes, found[name]["command"], own, mounts, tmp_path)

    processes.spawn(
        shutil.which("alertmanager") or need("prometheus-alertmanager"),
        f"--config.file={DOCKER / 'alertmanager.yml'}",
        f"--storage.path={tmp_path / 'alerts'}",
        f"--web.listen-address=127.0.0.1:{ports['9093']}",
        "--cluster.listen-address=",
    )
    # Kafka's image turns KAFKA_NODE_ID into node.id in the same way.
    properties = {
        key.removeprefix("KAFKA_").lower().replace("_", "."): on_loopback(value)
        for key, value in found["kafka"]["environment"].items()
    }
    with (
        Broker(port=ports["9092"], properties=properties | {"log.dirs": tmp_path / "kafka"}) as broker,
        Deployment(processes, KafkaSettings(bootstrap_servers=broker.address), model_server.url) as host,
    ):
        assert start("topics").wait() == 0
        workers, api = {name: start(name) for name in WORKERS}, start("serve")
        workers["recorder"].wait_for("recording")
        judge_audit_and_show(host, workers["auditor"], console := start("console"))
        assert not console.events("recording"), "it does not share the recorder's record"

        [scrape] = yaml.safe_load((DOCKER / "prometheus/prometheus.yml").read_text())["scrape_configs"]
        [discovery] = scrape["dns_sd_configs"]
        assert discovery["names"] == [*WORKERS, "serve"]
        assert int(found["serve"]["environment"]["OOC_SERVE__METRICS_PORT"]) == discovery["port"]
        api.wait_for("started")
        served = Visitor(f"http://127.0.0.1:{ports['8080']}").get("/metrics").source
        for name, worker in workers.items():
            port = found[name]["environment"]["OOC_WORKER__PORT"]
            assert int(port) == discovery["port"]
            probe = found[name]["healthcheck"]["test"][-1]
            assert fetch(worker, re.search(rf"127\.0\.0\.1:{port}(/\w+)", probe)[1])
            served += fetch(worker, "/metrics")
        watched = set(re.findall(r"ooc_\w+", (DOCKER / "prometheus/rules.yml").read_text()))
        assert {name for name in watched if not re.search(rf"\b{name}\b", served)} == set()
        for worker in workers.values():
            worker.signal(signal.SIGTERM)
        assert {name: worker.wait() for name, worker in workers.items()} == dict.fromkeys(WORKERS, 0)
