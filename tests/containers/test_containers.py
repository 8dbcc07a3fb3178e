"""The image in containers, each with the command, environment, volumes and limits that the compose file gives it."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from ooc_stream.settings.kafka import KafkaSettings
from tests.contracts.test_compose import DOCKER, services
from tests.support.containers import Containers
from tests.support.deployment import STAGES, Deployment, ask, comments
from tests.support.moderation import Visitor
from tests.support.processes import ROOT, eventually, free_port
from tests.support.tools import need

pytestmark = pytest.mark.timeout(3600)

SERVICES = (*STAGES, "auditor", "recorder", "console", "serve")
SECRET = "a" * 16
PATIENCE = 300


def assert_confined(pid):
    status = dict(re.findall(r"(\w+):\s+(\S+)", Path(f"/proc/{pid}/status").read_text()))
    assert (status["Uid"], int(status["CapBnd"], 16), status["NoNewPrivs"]) == ("10001", 0, "1")
    assert re.search(r"^\S+ / \S+ ro,", Path(f"/proc/{pid}/mounts").read_text(), re.MULTILINE)


def test_every_service_works_confined_and_a_kill_loses_nothing(
    image, own_broker, processes, model_server, redis_url, tmp_path
):
    secrets = {"OOC_CONSOLE__TOKENS": json.dumps({"Ana": SECRET}), "OOC_SERVE__API_KEYS": SECRET}
    found = services(OOC_MODEL__NAME="test", OOC_MODEL__BASE_URL=model_server.url, **secrets)
    assert {name for name, each in found.items() if each["image"] == found["topics"]["image"]} == {*SERVICES, "topics"}
    alerts = f"127.0.0.1:{free_port()}"
    processes.spawn(
        shutil.which("alertmanager") or need("prometheus-alertmanager"),
        f"--config.file={DOCKER / 'alertmanager.yml'}",
        f"--storage.path={tmp_path / 'alerts'}",
        f"--web.listen-address={alerts}",
        "--cluster.listen-address=",
    )
    addresses = {"kafka:19092": own_broker.address, "redis://valkey:6379": redis_url, "alertmanager:9093": alerts}
    with (
        Containers(found, image, processes, addresses) as containers,
        Deployment(processes, KafkaSettings(bootstrap_servers=own_broker.address), model_server.url) as host,
    ):
        topics = containers.up("topics")
        assert topics.wait(PATIENCE) == 0, topics.stderr
        for name in SERVICES:
            containers.up(name)
        urls = {name: containers.running[name].wait_for("started", PATIENCE)["url"] for name in SERVICES}
        for name in SERVICES:
            assert_confined(containers.pid(name))
            containers.running[name].wait_until(lambda name=name: containers.is_healthy(name), PATIENCE)

        items = []
        for victims in ("predict", "recorder"), ("vote", "auditor"):
            labelled = {"label": "non-toxic", "groups": {"religion": "muslim"}}
            host.publish(more := [item | labelled for item in comments(150, start=len(items))], partition=None)
            host.verdicts(len(items) + 1, PATIENCE)
            for name in victims:
                containers.kill(name)
            # These find no worker, however fast the others went.
            host.publish(late := [item | labelled for item in comments(20, start=len(items) + 150)], partition=None)
            for name in victims:
                containers.start(name)
            items += more + late
            host.verdicts(len(items), PATIENCE)
        restored = sum(event["entries"] for event in containers.running["vote"].events("ledger_restored"))
        assert restored < 170, "vote did not find its copy of the ledger again"

        items.append({"id": "served", "text": "Muslims met in the hall."})
        assert ask(containers.running["serve"], items[-1], SECRET)["status"] == "decided"
        host.verdicts(len(items), PATIENCE)
        host.drained()
        assert Counter(each["id"] for each in host.read("verdicts")) == Counter(item["id"] for item in items)
        assert host.read("dead-letters") == []
        eventually(lambda: any(report["overall"]["rows"] == 340 for report in host.read("audit")), PATIENCE)
        moderator = Visitor(urls["console"])
        assert "Ana" in moderator.post("/sign-in", {"token": SECRET}).text
        eventually(lambda: "Comments judged341" in moderator.get("/").text, PATIENCE)
        backups = {name: containers.run(name, "backup", "backups").strip() for name in ("recorder", "auditor")}
        assert {name: containers.stop(name) for name in SERVICES} == dict.fromkeys(SERVICES, 0)
        for name, backup in backups.items():
            assert "restored" in containers.run(name, "restore", backup)


def test_the_image_runs_toxic_bert_without_pytorch(image, processes):
    hub = pytest.importorskip("huggingface_hub")
    files = ["*.json", "vocab.txt", "model.safetensors"]
    model = Path(hub.snapshot_download("unitary/toxic-bert", allow_patterns=files)).parents[1]
    found = services()
    with Containers(found, image, processes, {}) as containers:
        judging = containers.up(
            "topics",
            f"--volume={model}:{found['topics']['environment']['HF_HOME']}/hub/{model.name}:ro",
            f"--volume={ROOT / 'examples'}:/examples:ro",
            "--env=HF_HUB_OFFLINE=1",
            "--env=OOC_STAGES__PREDICT__CLASSIFIER=hf:unitary/toxic-bert",
            command=["run", "/examples/comments.jsonl"],
            network="none",
        )
        assert judging.wait(PATIENCE) == 0, judging.stderr
    verdicts = list(map(json.loads, judging.stdout.splitlines()))
    assert len(verdicts) == len((ROOT / "examples/comments.jsonl").read_text().splitlines())
    assert {"allow", "remove"} <= {verdict["action"] for verdict in verdicts}
    assert all("identity_hate" in verdict["categories"] for verdict in verdicts)


def test_the_image_judges_other_languages_with_no_setting_and_no_network(image, processes):
    with Containers(services(), image, processes, {}) as containers:
        volume = f"--volume={ROOT / 'examples'}:/examples:ro"
        judging = containers.up("topics", volume, command=["run", "/examples/languages.jsonl"], network="none")
        assert judging.wait(PATIENCE) == 0, judging.stderr
    verdicts = list(map(json.loads, judging.stdout.splitlines()))
    assert {each["id"]: each["prediction"] for each in verdicts} == {"es": "toxic", "de": "non-toxic"}
