"""The image, built as docker/Dockerfile says but on a base that needs no registry."""

import os
import shutil
import ssl
import subprocess

import pytest

from tests.contracts.test_compose import services
from tests.support.containers import LIMITS, PODMAN
from tests.support.processes import ROOT

collect_ignore = ["test_containers.py"]
"""The build takes minutes, so these run only when they are named, as by `make test-containers`."""

BASE, IMAGE = "localhost/ooc-stream-test-base", "localhost/ooc-stream-test"


def run(*command):
    done = subprocess.run(list(map(str, command)), cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout.strip()


@pytest.fixture(scope="session")
def base(tmp_path_factory):
    """Debian with Python. It is kept for the next run."""
    tools = "podman", "runc", "catatonit", "buildah", "debootstrap", "docker-compose"
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        pytest.skip(f"{missing[0]} is not installed")
    if os.geteuid():
        pytest.skip("debootstrap needs root")
    if (trial := subprocess.run([*PODMAN, "info"], capture_output=True, text=True)).returncode:
        pytest.skip(f"podman does not work here: {trial.stderr}")
    if subprocess.run([*PODMAN, "image", "exists", BASE]).returncode:
        root = tmp_path_factory.mktemp("base")
        run("debootstrap", "--variant=minbase", "--include=python3,python3-venv,ca-certificates", "bookworm", root)
        root.chmod(0o755)
        container = run("buildah", "from", "scratch")
        run("buildah", "add", container, root, "/")
        run("buildah", "commit", "--rm", container, BASE)
        shutil.rmtree(root)
    command = [*PODMAN, "run", "--rm", "--network=none", *LIMITS, BASE, "/bin/true"]
    if (trial := subprocess.run(command, capture_output=True, text=True)).returncode:
        pytest.skip(f"podman cannot run a container here: {trial.stderr}")
    return BASE


@pytest.fixture(scope="session")
def image(base):
    """`CONTAINER_IMAGE` names one that is built already."""
    if built := os.environ.get("CONTAINER_IMAGE"):
        return built
    build = services()["topics"]["build"]
    assert build["context"] == str(ROOT)
    hub = {name: value for name, value in os.environ.items() if name.startswith(("HF_HUB_", "HF_ENDPOINT"))}
    arguments = [f"--build-arg={name}={value}" for name, value in (build["args"] | hub | {"BASE": base}).items()]
    # pip then trusts whom this machine trusts. The file does not enter the image.
    trust = f"--volume={ssl.get_default_verify_paths().cafile}:/etc/ssl/certs/ca-certificates.crt:ro"
    run("buildah", "bud", "--isolation=chroot", *LIMITS, *arguments, trust, "-f", build["dockerfile"], "-t", IMAGE, ".")
    return IMAGE
