"""Reads the limits that Linux's control groups put on this process, as containers and systemd units set them.

joblib and the standard library look at the root group at most, and so miss a unit's limits.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

ROOT = Path("/")


def cpu_quota(root: Path = ROOT) -> float:
    """Gives the quota in cores, or infinity."""
    quotas = [math.inf]
    for group in _groups("cpu", root):
        match _numbers(group / "cpu.max") or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us"):
            case [quota, period] if quota > 0:
                quotas.append(quota / period)
    return min(quotas)


def memory_limit(root: Path = ROOT) -> float:
    """Gives the limit in bytes, or infinity. Past `memory.high` a process is not killed, but it crawls."""
    names = ("memory.max", "memory.high", "memory.limit_in_bytes")
    limits = (limit for group in _groups("memory", root) for name in names for limit in _numbers(group / name))
    return min(limits, default=math.inf)


def _groups(controller: str, root: Path) -> Iterator[Path]:
    """Yields the folders of this process's group and of those above it, in both versions of the interface."""
    own = {}
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in _text(root / "proc/self/mountinfo").splitlines():
        _, _, _, top, mount_point, *_, kind, _, options = line.split(" ")
        if kind in own and (kind == "cgroup2" or controller in options.split(",")):
            # A container has only a part of the tree mounted, from `top` down.
            below = own[kind].relative_to(top) if own[kind].is_relative_to(top) else PurePosixPath()
            yield from (root / mount_point.lstrip("/") / path for path in (below, *below.parents))


def _numbers(*files: Path) -> list[int]:
    """Leaves out the word `max`, which stands for no limit."""
    return [int(word) for file in files for word in _text(file).split() if word != "max"]


def _text(file: Path) -> str:
    with suppress(OSError):
        return file.read_text("utf-8", "surrogateescape")
    return ""
