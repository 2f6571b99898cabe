"""CPU quotas and memory limits, in the files that Linux shows for them."""

import math

import pytest

from nearkin import cgroups
from nearkin.settings import Settings, usable_cores, usable_memory

V2 = "35 24 0:30 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n"
V1 = (
    "25 1 8:1 / /media/my\\040disk rw - ext4 /dev/sda1 rw\n"
    "36 30 0:31 {top} /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
    "37 30 0:32 {top} /sys/fs/cgroup/cpu,cpuacct rw master:4 - cgroup cgroup rw,cpu,cpuacct\n"
    "38 30 0:33 {top} /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
    "39 30 0:34 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
)
CASES = {
    "a container": ("0::/", V2, {"cpu.max": "150000 100000", "memory.max": "3000", "memory.high": "max"}, 1.5, 3000),
    "no limit": ("0::/user.slice", V2, {"user.slice/cpu.max": "max 100000"}, math.inf, math.inf),
    "a unit, in a slice that is tighter": (
        "0::/work.slice/nearkin.service",
        V2,
        {
            "work.slice/cpu.max": "50000 100000",
            "work.slice/memory.max": "9000",
            "work.slice/nearkin.service/cpu.max": "400000 100000",
            "work.slice/nearkin.service/memory.max": "5000",
            "work.slice/nearkin.service/memory.high": "4000",
            "work.slice/other.service/memory.max": "1",
        },
        0.5,
        4000,
    ),
    "a unit, version 1": (
        "5:cpuset:/\n4:cpu,cpuacct:/a/b\n3:memory:/c/d\n0::/a/b",
        V1.format(top="/"),
        {
            "cpu,cpuacct/cpu.cfs_quota_us": "-1",
            "cpu,cpuacct/cpu.cfs_period_us": "100000",
            "cpu,cpuacct/a/b/cpu.cfs_quota_us": "100000",
            "cpu,cpuacct/a/b/cpu.cfs_period_us": "50000",
            "memory/c/memory.limit_in_bytes": "7000",
            "memory/c/d/memory.limit_in_bytes": "9223372036854771712",
        },
        2,
        7000,
    ),
    "a group inside a container, version 1": (
        "4:cpu,cpuacct:/docker/1f\n3:memory:/docker/1f/inner",
        V1.format(top="/docker/1f"),
        {
            "cpu,cpuacct/cpu.cfs_quota_us": "300000",
            "cpu,cpuacct/cpu.cfs_period_us": "100000",
            "memory/inner/memory.limit_in_bytes": "6000",
        },
        3,
        6000,
    ),
}


@pytest.mark.parametrize(("groups", "mounts", "limits", "cores", "memory"), CASES.values(), ids=CASES)
def test_the_tightest_limit_counts(tmp_path, groups, mounts, limits, cores, memory):
    files = {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    for name, text in (files | {"proc/self/cgroup": groups, "proc/self/mountinfo": mounts.strip()}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert (cgroups.cpu_quota(tmp_path), cgroups.memory_limit(tmp_path)) == (cores, memory)


def test_other_systems_have_no_limit(tmp_path):
    assert cgroups.cpu_quota(tmp_path) == cgroups.memory_limit(tmp_path) == math.inf


def test_threads_and_budgets_follow_the_limits(monkeypatch, request):
    monkeypatch.setattr(cgroups, "cpu_quota", lambda: 0.3)
    monkeypatch.setattr(cgroups, "memory_limit", lambda: 400 << 20)
    for function in (usable_cores, usable_memory):
        function.cache_clear()
        request.addfinalizer(function.cache_clear)
    assert (usable_cores(), Settings().max_job_bytes, Settings().index_bytes) == (1, 300 << 20, 200 << 20)
