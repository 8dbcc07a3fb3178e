"""A compose file's services as podman containers. They share this machine's network, and use only its loopback."""

import json
import subprocess
import uuid
from collections import defaultdict

from tests.support.processes import free_port

PODMAN = ("podman", "--runtime=runc")
LIMITS = ("--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096")
"""Podman's own are higher than a sandbox may grant."""


class Containers:
    def __init__(self, services, image, processes, addresses):
        """`addresses` says where on loopback each of the other services is."""
        self._services, self._image, self._processes = services, image, processes
        self._addresses = addresses | {"0.0.0.0": "127.0.0.1"}
        self._project, self._made, self._volumes = f"ooc-{uuid.uuid4().hex[:8]}", [], set()
        self._ports = defaultdict(free_port)
        self.running = {}
        """By service, the process that shows its container's output and ends with it."""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._made:
            podman("rm", "--force", "--volumes", "--time=0", *self._made)
        if self._volumes:
            podman("volume", "rm", "--force", *self._volumes)

    def up(self, name, *options, command=None, network="host"):
        self._made.append(container := self.name(name))
        flags = self._flags(name, network)
        podman(
            "create",
            f"--name={container}",
            *flags,
            *options,
            self._image,
            *(command or self._services[name]["command"]),
        )
        return self.start(name)

    def run(self, name, *command):
        """As `docker compose run`. Gives its output."""
        return podman("run", "--rm", *self._flags(name, "host"), self._image, *command)

    def _flags(self, name, network):
        service = self._services[name]
        # Podman, unlike Docker, would add places to write and pass this machine's proxy on.
        flags = [f"--network={network}", "--read-only-tmpfs=false", "--http-proxy=false", "--pull=never", *LIMITS]
        flags += [f"--{key.replace('_', '-')}" for key in ("read_only", "init") if service.get(key)]
        for key in "tmpfs", "cap_drop", "security_opt":
            flags += [f"--{key.replace('_', '-')}={value.removesuffix(':true')}" for value in service.get(key, [])]
        flags += [f"--volume={self._volume(each)}" for each in service["volumes"]]
        for key, value in service["environment"].items():
            if value is not None:
                flags.append(f"--env={key}={self._ports[name, value] if key.endswith('PORT') else self._here(value)}")
        return flags

    def start(self, name):
        """Again, with the volumes that it had."""
        self.running[name] = self._processes.spawn(*PODMAN, "start", "--attach", self.name(name))
        return self.running[name]

    def kill(self, name):
        podman("kill", "--signal=KILL", self.name(name))
        assert self.running[name].wait() == 137

    def stop(self, name):
        """Returns its exit status."""
        podman("stop", "--time=60", self.name(name))
        return self.running[name].wait()

    def is_healthy(self, name):
        _, *test = self._services[name]["healthcheck"]["test"]
        command = [word.replace(":8080/", f":{self._ports[name, '8080']}/") for word in test]
        return not subprocess.run([*PODMAN, "exec", self.name(name), *command], capture_output=True).returncode

    def pid(self, name):
        return json.loads(podman("inspect", self.name(name)))[0]["State"]["Pid"]

    def name(self, service):
        return f"{self._project}-{service}"

    def _here(self, value):
        for theirs, ours in self._addresses.items():
            value = value.replace(theirs, ours)
        return value

    def _volume(self, volume):
        if not (source := volume.get("source")):
            return volume["target"]
        if volume["type"] == "volume":
            self._volumes.add(source := f"{self._project}-{source}")
        return f"{source}:{volume['target']}{':ro' if volume.get('read_only') else ''}"


def podman(*arguments):
    done = subprocess.run([*PODMAN, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
