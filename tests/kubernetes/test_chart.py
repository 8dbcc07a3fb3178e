"""What the chart renders, and whether a real control plane makes its pods."""

import re
import tomllib

import pytest
import yaml

from ooc_stream.settings import Settings, WorkerSettings, merged
from tests.support.deployment import STAGES
from tests.support.kubernetes import CHART, EVERYTHING, FEWEST, ControlPlane, helm, rendered, workloads
from tests.support.processes import ROOT, Processes

SPLIT = merged(FEWEST, EVERYTHING)


def pods(values):
    return {name: each["spec"]["template"] for name, each in workloads(rendered(values)).items()}


def refusal(values):
    done = helm("template", "ooc", CHART, values=values)
    assert done.returncode and not done.stdout
    return done.stderr


@pytest.mark.parametrize("values", [{}, FEWEST, SPLIT], ids=["no values", "small", "split"])
def test_lint_passes(values):
    done = helm("lint", "--strict", CHART, values=values)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_chart_has_the_version_of_the_package():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert pods(FEWEST)["main"]["spec"]["containers"][0]["image"] == f"registry.example/ooc-stream:{version}"


def test_the_values_in_the_manual_install():
    values = {}
    for block in re.findall(r"^```yaml\n(.*?)^```", (ROOT / "docs/kubernetes.md").read_text(), re.S | re.M):
        values = merged(values, yaml.safe_load(block))
    assert set(pods(values)) == {"main", "console"}


def test_every_missing_value_is_named_at_once():
    named = re.findall(r"^Set (\S+) to", refusal({"workloads": {"serve": {"enabled": True}}}), re.M)
    assert named == ["image.repository", "config.kafka.bootstrap_servers"] + [
        f"secrets.{name}" for name in ("shared", "console", "serve")
    ]


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"workloads": {"main": {"replicas": 2}}}, "two auditors"),
        ({"defaults": {"replicas": 2}}, "two auditors"),
        ({"autoscaling": EVERYTHING["autoscaling"]}, "set split"),
        ({"splitt": True}, "splitt"),
        ({"workloads": {"predict": {"replica": 3}}}, "replica"),
    ],
)
def test_a_slip_is_refused(wrong, said):
    assert said in refusal(merged(FEWEST, wrong))


def test_no_secret_setting_can_go_into_the_config_map():
    secret = {
        table: {key: "hunter2" for key, field in section.annotation.model_fields.items() if "Secret" in str(field)}
        for table, section in Settings.model_fields.items()
        if hasattr(section.annotation, "model_fields")
    }
    said = refusal(merged(FEWEST, {"config": secret}))
    wanted = {f"OOC_{table}__{key}".upper() for table, keys in secret.items() for key in keys}
    assert set(re.findall(r"to a Secret, as (\w+)", said)) == wanted > {"OOC_CONSOLE__TOKENS"}
    assert "hunter2" not in said


def test_settings_and_files_arrive_unchanged_and_a_change_replaces_every_pod():
    odd = 'Zoë said "{{ no }}" \\ <b> \N{GRINNING FACE}\n# = ['
    model = {"extra_body": {"top_k": 40, "top_p": 0.9, "stop": [odd], odd: [{"on": False}]}}
    config = merged(FEWEST["config"], {"model": model, "audit": {"items_per_false_alarm": 20_000_000}})
    files = {"task.toml": f"\N{BYTE ORDER MARK}  {odd}\r\n\r\n"}
    data = rendered(merged(FEWEST, {"config": config, "files": files}))["ConfigMap", "ooc-config"]["data"]
    read = tomllib.loads(data.pop("ooc.toml"))
    assert (read, data) == (config, files) and repr(read["model"]["extra_body"]["top_k"]) == "40"
    before = pods(SPLIT)
    for change in {"config": config}, {"files": files}:
        assert all(pod != before[name] for name, pod in pods(merged(SPLIT, change)).items())


def test_scaling_serve_changes_nothing_else():
    before, after = rendered(SPLIT), rendered(merged(SPLIT, {"workloads": {"serve": {"replicas": 5}}}))
    before["StatefulSet", "ooc-serve"]["spec"]["replicas"] = 5
    assert after == before


def test_each_workload_has_its_disk_its_time_to_drain_and_only_its_own_secrets():
    found, having = workloads(objects := rendered(SPLIT)), {}
    assert {name for name, each in found.items() if "volumeClaimTemplates" in each["spec"]} == {"main", "vote", "serve"}
    for name, each in found.items():
        pod = each["spec"]["template"]["spec"]
        assert pod["terminationGracePeriodSeconds"] >= WorkerSettings().drain_timeout.total_seconds() + 30
        assert pod["enableServiceLinks"] is False and set(pod["containers"][0]["resources"]["limits"]) >= {"memory"}
        assert ("replicas" in each["spec"]) != (("ScaledObject", f"ooc-{name}") in objects)
        for source in pod["containers"][0]["envFrom"]:
            having.setdefault(source["secretRef"]["name"], set()).add(name)
    calling = {*STAGES, "serve"} - {"vote"}
    assert having == {"shared": set(found), "console": {"console"}, "serve": {"serve"}, "models": calling}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("cluster")) as processes:
        plane = ControlPlane(processes)
        # These stand in for the operators' own definitions, and take any fields.
        for group, version, kind in (
            ("keda.sh", "v1alpha1", "ScaledObject"),
            ("monitoring.coreos.com", "v1", "PodMonitor"),
        ):
            schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
            spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": f"{kind.lower()}s"}}
            spec["versions"] = [{"name": version, "served": True, "storage": True, "schema": schema}]
            definition = {"metadata": {"name": f"{kind.lower()}s.{group}"}, "spec": spec}
            plane.send("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
            plane.controllers.wait_until(lambda group=group: f'"{group}"' in plane.send("/apis"))
        yield plane


class Release:
    """In a namespace of its own, which enforces the restricted level."""

    def __init__(self, cluster, namespace, name):
        self._cluster, self._namespace, self._name = cluster, namespace, name
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        cluster.send("/api/v1/namespaces", {"metadata": {"name": namespace, "labels": labels}})
        cluster.controllers.wait_until(lambda: self.listed("serviceaccounts"))

    def listed(self, kind):
        return self._cluster.listed(self._namespace, kind)

    def install(self, values, pods):
        """Gives the controllers' complaints, once there are any or the pods are all there."""
        command = "upgrade", "--install", self._name, CHART, f"--namespace={self._namespace}"
        done = helm(*command, values=values, kubeconfig=self._cluster.kubeconfig)
        assert done.returncode == 0, done.stderr

        def complaints():
            said = (each["message"] for each in self.listed("events") if each["reason"] == "FailedCreate")
            return [each for each in said if re.search("forbidden|is invalid", each)]

        def made():
            return {each["metadata"]["labels"]["app.kubernetes.io/component"] for each in self.listed("pods")}

        self._cluster.controllers.wait_until(lambda: complaints() or made() == pods)
        return complaints()


@pytest.mark.parametrize("name", ["ooc", "9.a-name-that-is-as-long-as-helm-allows-it-to-be-here", "a" * 43])
def test_both_forms_make_their_pods_under_the_restricted_level(cluster, name):
    release = Release(cluster, f"length-{len(name)}", name)
    assert release.install(FEWEST, {"main", "console"}) == []
    [store] = release.listed("persistentvolumeclaims")
    assert release.install(SPLIT, {"main", "console", "serve", *STAGES}) == []

    def auditors():
        return [each["spec"] for each in release.listed("pods") if each["spec"]["containers"][0]["name"] == "main"]

    cluster.controllers.wait_until(lambda: any("auditor" in each["containers"][0]["args"] for each in auditors()))
    [auditor] = auditors()
    assert {"name": "data", "persistentVolumeClaim": {"claimName": store["metadata"]["name"]}} in auditor["volumes"]


def test_the_restricted_level_does_refuse_a_pod_that_may_be_root(cluster):
    values = merged(FEWEST, {"workloads": {"main": {"pod": {"securityContext": {"runAsNonRoot": False}}}}})
    complaints = Release(cluster, "unsafe", "ooc").install(values, {"main", "console"})
    assert complaints and all('violates PodSecurity "restricted' in each for each in complaints)
