"""How many threads a model may keep busy. Left to themselves, the runtimes count the host's cores."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def threads(root: Path = Path("/")) -> int:
    """`OMP_NUM_THREADS`, or else the cores that the process may use, within its container's CPU limit."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()).isdecimal() and int(asked):
        return int(asked)
    if sys.platform != "linux":
        return os.cpu_count() or 1
    # Rounded down, since the kernel pauses every thread once they have used up the quota.
    return max(1, math.floor(min([len(os.sched_getaffinity(0)), *_quotas(root)])))


def keep_libraries_to_quota() -> None:
    """For NumPy, and for whatever a user's function imports. They read the variable once, as they are imported."""
    if sys.platform == "linux" and (allowed := threads()) < len(os.sched_getaffinity(0)):
        os.environ.setdefault("OMP_NUM_THREADS", str(allowed))


def _quotas(root: Path) -> Iterator[float]:
    """In cores, of the process's control group and of each above it, in either version of that interface."""
    groups = [Path()]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                own = Path(path.lstrip("/"))
                groups += [own, *own.parents]
    top = root / "sys/fs/cgroup"
    for group in groups:
        older = [top / "cpu" / group / f"cpu.cfs_{name}_us" for name in ("quota", "period")]
        for files in ([top / group / "cpu.max"], older):
            # No limit is spelt "max" or -1.
            with suppress(OSError, ValueError):
                quota, period = map(int, " ".join(file.read_text() for file in files).split())
                if quota > 0:
                    yield quota / period
