"""The CPUs and memory of a job."""

import pytest

from fairconn.settings.common import Execution
from fairconn.study import resources


def test_they_default_to_slurms_allocation(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "512")
    assert resources.cpus(Execution()) == 1
    assert resources.memory_gb(Execution()) == 0.5


def test_the_users_limits_win(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "512")
    assert resources.cpus(Execution(nprocs=3)) == 3
    assert resources.memory_gb(Execution(mem="8G")) == 8
    assert resources.memory_gb(Execution(mem="2048")) == 2


@pytest.mark.parametrize(
    "limits",
    [{"cpu.max": ["150000 100000"]}, {"cpu.cfs_quota_us": ["150000", "-1"], "cpu.cfs_period_us": ["100000"] * 2}],
)
def test_a_containers_quota_counts_in_both_versions_of_control_groups(monkeypatch, limits):
    monkeypatch.setattr(resources.os, "process_cpu_count", lambda: 64)
    monkeypatch.setattr(resources, "_read_control_groups", lambda name: limits.get(name, []))
    assert resources.cpus(Execution()) == 1
