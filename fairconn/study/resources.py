"""The CPUs and memory that this job was given, which on a cluster are not the host's."""

import os
from pathlib import Path

lazy import psutil

from fairconn.settings.common import Execution, gigabytes

_GB = 2**30
_USABLE_SHARE_OF_HOST = 0.9


def cpus(execution: Execution) -> int:
    """Count the CPUs to use: those that the user gives, or else the fewest that any limit allows."""
    if execution.nprocs:
        return execution.nprocs
    limits = [os.process_cpu_count() or 1]
    allocated = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE")
    if allocated:
        limits.append(int(allocated))
    for text in _read_control_groups("cpu.max"):
        quota, period = text.split()
        if quota.isdigit():  # it is "max" where there is no limit
            limits.append(max(1, int(quota) // int(period)))
    # Version 1 of the control groups has the two in files of their own, and -1 for no limit.
    for quota, period in zip(*map(_read_control_groups, ["cpu.cfs_quota_us", "cpu.cfs_period_us"]), strict=True):
        if quota.isdigit():
            limits.append(max(1, int(quota) // int(period)))
    return min(limits)


def memory_gb(execution: Execution) -> float:
    """Give the memory to stay within: what the user gives, or else the least that any limit allows."""
    if execution.mem:
        return gigabytes(execution.mem)
    host_gb = psutil.virtual_memory().total / _GB
    limits = [_USABLE_SHARE_OF_HOST * host_gb]
    # SLURM counts in MB, and writes 0 for "all of the node".
    limits.append(int(os.environ.get("SLURM_MEM_PER_NODE", 0)) / 1024)
    limits.append(int(os.environ.get("SLURM_MEM_PER_CPU", 0)) * cpus(Execution()) / 1024)
    for text in _read_control_groups("memory.max") + _read_control_groups("memory.limit_in_bytes"):
        if text.isdigit():
            limits.append(int(text) / _GB)
    return min(limit for limit in limits if limit)


def _read_control_groups(name: str) -> list[str]:
    """Read a limit's text in each control group that holds this process, and in their parents."""
    membership = Path("/proc/self/cgroup")
    if not membership.exists():
        return []
    texts = []
    for line in membership.read_text().splitlines():
        _, controller, group = line.split(":", 2)
        for folder in (Path(group), *Path(group).parents):
            limit = Path("/sys/fs/cgroup", controller, *folder.parts[1:], name)
            if os.access(limit, os.R_OK):
                texts.append(limit.read_text().strip())
    return texts
