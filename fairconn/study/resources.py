"""The CPUs and memory that this job was given, which on a cluster are not the host's."""

import os
from pathlib import Path

from fairconn.settings.common import Execution, gigabytes


def cpus(execution: Execution) -> int:
    if execution.nprocs:
        return execution.nprocs
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    if allocated := os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE"):
        limits.append(int(allocated))
    for quota, period in (text.split() for text in _control_groups("cpu.max")):
        if quota.isdigit():
            limits.append(max(1, int(quota) // int(period)))
    return min(limits)


def memory_gb(execution: Execution) -> float:
    if execution.mem:
        return gigabytes(execution.mem)
    limits = [0.9 * os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30]
    # SLURM counts in MB, and writes 0 for "all of the node".
    limits.append(int(os.environ.get("SLURM_MEM_PER_NODE", 0)) / 1024)
    limits.append(int(os.environ.get("SLURM_MEM_PER_CPU", 0)) * cpus(Execution()) / 1024)
    texts = _control_groups("memory.max") + _control_groups("memory.limit_in_bytes")
    limits += [int(text) / 2**30 for text in texts if text.isdigit()]
    return min(limit for limit in limits if limit)


def _control_groups(name: str) -> list[str]:
    """A limit's text in each control group that holds this process, and in their parents."""
    membership = Path("/proc/self/cgroup")
    texts = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controller, group = line.split(":", 2)
        for folder in (Path(group), *Path(group).parents):
            limit = Path("/sys/fs/cgroup", controller, *folder.parts[1:], name)
            if os.access(limit, os.R_OK):
                texts.append(limit.read_text().strip())
    return texts
