"""The code of earlier releases, out of the git history."""

import subprocess

from tests.support.processes import ROOT
from tests.support.tools import need, need_module, unavailable

COMMITS = {"0.1.0": "9e87794", "0.2.0": "de1f7a0"}


def checkout(version, parent):
    """Returns a folder to put first on PYTHONPATH."""
    if version == "0.2.0":
        need_module("pycld2")
    (folder := parent / version).mkdir()
    archive = subprocess.run([need("git"), "archive", COMMITS[version], "ooc_stream"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        unavailable(f"this checkout lacks the commit {COMMITS[version]}")
    subprocess.run([need("tar"), "-x", "-C", folder], input=archive.stdout, check=True)
    return folder
