"""Helm, a real control plane on loopback, and pods that run as plain processes, since there is no kubelet."""

import json
import ssl
import subprocess
import urllib.request
from contextlib import suppress

import trustme
import yaml

from tests.support import services
from tests.support.moderation import Visitor
from tests.support.processes import ROOT, environment, free_port
from tests.support.tools import need

CHART = ROOT / "charts" / "ooc-stream"
FEWEST = {
    "image": {"repository": "registry.example/ooc-stream"},
    "config": {"kafka": {"bootstrap_servers": "kafka:9092"}},
    "secrets": {"shared": "shared", "console": "console"},
}
EVERYTHING = {
    "split": True,
    "secrets": {"serve": "serve", "models": "models", "tls": "tls"},
    "workloads": {"serve": {"enabled": True}},
    "monitoring": {"enabled": True},
    "autoscaling": {"enabled": True, "prometheus": "http://prometheus:9090"},
}

_IMAGE_HOME = "/var/lib/ooc-stream"


def helm(*arguments, values, kubeconfig="/dev/null"):
    command = [need("helm"), *map(str, arguments), "--values=-", f"--kubeconfig={kubeconfig}"]
    own = {name: value for name, value in environment().items() if not name.startswith("HELM_")}
    return subprocess.run(command, input=yaml.safe_dump(values), env=own, capture_output=True, text=True)


def rendered(values):
    """The objects of the release `ooc` in the namespace `moderation`, by kind and name."""
    done = helm("template", "ooc", CHART, "--namespace=moderation", values=values)
    assert done.returncode == 0, done.stderr
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(done.stdout)}


def workloads(objects):
    kinds = "Deployment", "StatefulSet"
    return {name.removeprefix("ooc-"): each for (kind, name), each in objects.items() if kind in kinds}


class ControlPlane:
    """etcd, the API server, and the controllers that make pods. No pod is ever scheduled."""

    def __init__(self, processes):
        folder, authority = processes.folder, trustme.CA()
        certificate = authority.issue_cert("127.0.0.1")
        certificate.cert_chain_pems[0].write_to_path(cert := folder / "server.pem")
        certificate.private_key_pem.write_to_path(key := folder / "key.pem")
        authority.cert_pem.write_to_path(ca := folder / "ca.pem")
        (users := folder / "users.csv").write_text(f"{services.TOKEN},admin,1,system:masters\n")
        store, peers, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
        self._url, self.kubeconfig = f"https://127.0.0.1:{port}", folder / "kubeconfig"
        trusting = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=ca))
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trusting)
        config = {
            "clusters": [{"name": "test", "cluster": {"server": self._url, "certificate-authority": str(ca)}}],
            "users": [{"name": "test", "user": {"token": services.TOKEN}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.kubeconfig.write_text(json.dumps(config))
        self.kubeconfig.chmod(0o600)
        processes.spawn(
            need("etcd"),
            f"--data-dir={folder / 'etcd'}",
            *(f"--{flag}-client-urls={store}" for flag in ("listen", "advertise")),
            *(f"--{flag}-peer-urls={peers}" for flag in ("listen", "initial-advertise")),
            f"--initial-cluster=default={peers}",
        )
        server = processes.spawn(
            need("kube-apiserver"),
            f"--etcd-servers={store}",
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
            *(f"--secure-port={port}", f"--tls-cert-file={cert}", f"--tls-private-key-file={key}"),
            *(f"--service-account-{flag}-file={key}" for flag in ("key", "signing-key")),
            f"--service-account-issuer={self._url}",
            "--service-cluster-ip-range=10.0.0.0/24",
            f"--token-auth-file={users}",
        )
        server.wait_until(self._is_ready, what="the API server")
        self.controllers = processes.spawn(
            need("kube-controller-manager"),
            f"--kubeconfig={self.kubeconfig}",
            "--controllers=serviceaccount,deployment,replicaset,statefulset",
            *("--secure-port=0", "--leader-elect=false"),
        )

    def send(self, path, body=None):
        """GET, or with a body POST."""
        headers = {"Authorization": f"Bearer {services.TOKEN}", "Content-Type": "application/json"}
        request = urllib.request.Request(self._url + path, body and json.dumps(body).encode(), headers)
        with self._opener.open(request, timeout=60) as reply:
            return reply.read().decode()

    def listed(self, namespace, kind):
        return json.loads(self.send(f"/api/v1/namespaces/{namespace}/{kind}"))["items"]

    def _is_ready(self):
        with suppress(OSError):
            return self.send("/readyz") == "ok"


class Pod:
    """One replica of a workload, with the arguments, variables, files and probes that a kubelet would give it.

    `sources` has the content of each Secret and ConfigMap. Only the ports and the folders' names are changed.
    """

    def __init__(self, processes, workload, sources):
        spec, self._processes, self._sources = workload["spec"]["template"]["spec"], processes, sources
        [self._container] = spec["containers"]
        self._ports = {str(each["containerPort"]): str(free_port()) for each in self._container["ports"]}
        folder = processes.folder / f"pod-{len(processes.started)}"
        self._mounts = {each["mountPath"]: folder / each["name"] for each in self._container["volumeMounts"]}
        for mounted in self._mounts.values():
            mounted.mkdir(parents=True)
        for volume in spec["volumes"]:
            source = volume.get("configMap", {}).get("name") or volume.get("secret", {}).get("secretName")
            for name, content in (sources[source] if source else {}).items():
                (folder / volume["name"] / name).write_text(services.relocated(content, self._mounts))
        self.disk = folder / "data"
        for container in spec.get("initContainers", []):
            assert (done := self._run(container)).wait() == 0, done.stderr
        self.process = self._run(self._container)

    def address(self, port):
        """Of a port, by its name. None if the pod has no such port."""
        numbers = (each["containerPort"] for each in self._container["ports"] if each["name"] == port)
        return next((f"127.0.0.1:{self._ports[str(number)]}" for number in numbers), None)

    def get(self, port, path, **headers):
        return Visitor(f"http://{self.address(port)}").get(path, **headers)

    def execute(self, *arguments):
        """As `kubectl exec` runs `ooc-stream ARGUMENTS`."""
        return self._run(self._container | {"args": arguments})

    def pass_probes(self):
        def passes(probe):
            with suppress(OSError):
                return self.get(**self._container[probe]["httpGet"]).status == 200

        self.process.wait_until(lambda: passes("startupProbe"), what="the startup probe")
        assert passes("livenessProbe")
        self.process.wait_until(lambda: passes("readinessProbe"), what="the readiness probe")

    def _run(self, container):
        # The rest of the image is read-only, and nothing can be made under /dev/null.
        variables = {"HOME": _IMAGE_HOME if _IMAGE_HOME in self._mounts else "/dev/null", "TMPDIR": "/tmp"}
        for source in container["envFrom"]:
            variables |= self._sources[source["secretRef"]["name"]]
        for each in container["env"]:
            secret = each.get("valueFrom", {}).get("secretKeyRef")
            value = self._sources[secret["name"]][secret["key"]] if secret else each["value"]
            variables[each["name"]] = self._ports[value] if each["name"].endswith("PORT") else value
        folder = self._mounts[container["workingDir"]]
        return services.start_container(self._processes, container["args"], variables, self._mounts, folder)
