"""How many threads a model gets on a host with 64 cores."""

import os

import pytest

from ooc_stream.clients import cores


@pytest.fixture(autouse=True)
def _large_host(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    monkeypatch.setenv("OMP_NUM_THREADS", "")
    monkeypatch.delenv("OMP_NUM_THREADS")


@pytest.mark.parametrize(
    ("group", "files", "count"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/pod/own", {"pod/cpu.max": "350000 100000", "pod/own/cpu.max": "max 100000"}, 3),
        ("4:cpu,cpuacct:/docker/1", {"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ("4:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_threads_follow_the_quota_unless_they_are_set(tmp_path, monkeypatch, group, files, count):
    for name, content in (
        {f"sys/fs/cgroup/{name}": files[name] for name in files} | {"proc/self/cgroup": group}
    ).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert cores.threads(tmp_path) == count
    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    assert cores.threads(tmp_path) == 5


@pytest.mark.parametrize(("quotas", "told"), [([2.0], "2"), ([], None)])
def test_other_libraries_are_told_only_of_a_quota(monkeypatch, quotas, told):
    monkeypatch.setattr(cores, "_quotas", lambda root: quotas)
    cores.keep_libraries_to_quota()
    assert os.environ.get("OMP_NUM_THREADS") == told
