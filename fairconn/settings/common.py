"""Settings that both levels share."""

import re
from dataclasses import dataclass
from pathlib import Path

from fairconn.errors import UsageError
from fairconn.settings.declare import Settings, setting

_GIGABYTES_PER_UNIT = {"K": 2**-20, "M": 2**-10, "G": 1, "T": 2**10}
_MEMORY_SIZE = re.compile(r"(?P<number>\d+(?:\.\d+)?) *(?P<unit>[KMGT]?)I?B?")


@dataclass(frozen=True)
class Selection(Settings):
    """Which participants, sessions, tasks and space to read."""

    title = "Which data"

    participant_label: tuple[str, ...] = setting(
        (), "Only these participants, with or without `sub-`.", "LABEL", aliases=["--subject-label"]
    )
    session_label: tuple[str, ...] = setting(
        (), "Only these sessions, with or without `ses-`.", "LABEL", aliases=["--session-id"]
    )
    task_id: tuple[str, ...] = setting((), "Only these tasks.", "TASK", aliases=["-t"])
    space: str | None = setting(None, "The space to read, where the data are in several.", "SPACE")


@dataclass(frozen=True)
class Execution(Settings):
    """Where and with what resources a command runs. None of these changes a number."""

    title = "Running"

    nprocs: int | None = setting(
        None,
        "CPUs to use, BLAS threads included. By default, the job's allocation.",
        "N",
        aliases=["--nthreads", "--n-cpus"],
        low=1,
    )
    mem: str | None = setting(
        None,
        "Memory to stay within, such as 8G; a bare number is MB. By default, the job's allocation.",
        "SIZE",
        aliases=["--mem-mb"],
    )
    work_dir: Path | None = setting(None, "The work folder. By default, `OUTPUT/.work`.", "DIR", aliases=["-w"])
    use_plugin: Path | None = setting(
        None,
        "A YAML file with a Nipype `plugin` and its `plugin_args`, such as SLURM's.",
        "FILE",
        aliases=["--nipype-plugin-file"],
    )
    overwrite: bool = setting(False, "Make the results again, even where they were made with other settings or inputs.")
    reports_only: bool = setting(False, "Redraw the reports from the results in OUTPUT.")

    def check(self) -> None:
        """Refuse a memory size that cannot be read."""
        if self.mem is not None:
            gigabytes(self.mem)


def gigabytes(size: str) -> float:
    """Read a memory size such as ``8G``, ``1.5 GiB`` or ``8000``, in GB of 2^30 bytes. A bare number is MB."""
    match = _MEMORY_SIZE.fullmatch(size.upper())
    if match is None or float(match["number"]) == 0:
        raise UsageError(f"--mem takes a size such as 8G or 8000 (MB); found {size!r}.")
    unit = match["unit"] or "M"
    return float(match["number"]) * _GIGABYTES_PER_UNIT[unit]
