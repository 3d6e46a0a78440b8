"""The CPUs and memory of a job."""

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
