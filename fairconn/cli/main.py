"""The `fairconn` command. Nothing heavy is imported until the arguments are known to be good."""

import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fairconn.cli.parser import build_parser
from fairconn.errors import Failure, InputError, LevelError, MissingInputError, OutputError, UsageError, suggest
from fairconn.settings.levels import DECLARED, LEVELS, names_at
from fairconn.settings.study_file import read_study_file

_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_INTERRUPTED = Failure("Interrupted. Rerun the same command to resume.", 130)


def main(argv: list[str] | None = None) -> int:
    """Run `fairconn`, and return its exit code."""
    return run_command(lambda: _run(argv))


def run_command(command: Callable[[], int]) -> int:
    """Run a command's body, turning what a user can mend into one line and an exit code."""
    # Work is spread over processes. BLAS threads on top would overrun --nprocs and change the rounding.
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    try:
        if sys.platform == "win32":
            raise UsageError("fairconn runs on Linux and macOS. On Windows, install it inside WSL.")
        return command()
    except (InputError, OSError, MemoryError) as error:
        failure = Failure.from_error(error)
    except KeyboardInterrupt:
        failure = _INTERRUPTED
    print(f"fairconn: error: {failure.message}", file=sys.stderr)
    return failure.exit_code


def _run(argv: list[str] | None) -> int:
    typed = build_parser().values(argv)
    input_dir = typed.pop("input_dir").resolve()
    output_dir = typed.pop("output_dir").resolve()
    level = typed.pop("level")
    study_file = typed.pop("config", None)
    typed.pop("notrack", None)
    typed.pop("omp_nthreads", None)
    _check_level(level, typed)
    if not input_dir.is_dir():
        raise MissingInputError(f"INPUT {input_dir} is not a folder. Give the folder that holds the data.")

    values = read_study_file(study_file, level) if study_file else {}
    for name, value in typed.items():
        values[name] = DECLARED[name].convert(value)
    values.setdefault("work_dir", output_dir / ".work")
    _check_writable(output_dir)
    _check_writable(values["work_dir"])

    if level == "participant":
        with _importing():
            from fairconn.cli import participant
        return participant.run(input_dir, output_dir, values)
    with _importing():
        from fairconn.cli import group
    return group.run(input_dir, output_dir, values, typed)


def _check_level(level: str, typed: dict[str, Any]) -> None:
    if level not in LEVELS:
        raise LevelError(f"There is no analysis level {level!r}. {suggest(level, LEVELS)}")
    of_other_level = sorted(set(typed) - names_at(level))
    if of_other_level:
        raise UsageError(f"{DECLARED[of_other_level[0]].flag} has no effect at the {level} level. Leave it out.")


def _check_writable(folder: Path) -> None:
    existing = next(parent for parent in (folder, *folder.parents) if parent.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise OutputError(f"Cannot create {folder}: {existing} is not a writable folder. Choose another.")


@contextmanager
def _importing() -> Iterator[None]:
    """Import with the garbage collector off, and keep what was imported from it.

    Imports make no garbage, yet the collector would walk them all: as they load, at each job, and at exit.
    """
    gc.disable()
    yield
    import pandas  # noqa: F401  (Arrow loads it on first use; here that happens once, before the workers fork)

    gc.freeze()
    gc.enable()
