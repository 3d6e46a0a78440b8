"""The `fairconn` command. Nothing heavy is imported until the arguments are known to be good."""

import gc
import os
import sys
from collections.abc import Callable
from importlib import import_module

from fairconn.cli.parser import build_parser
from fairconn.errors import Failure, InputError, LevelError, MissingInputError, OutputError, UsageError, suggest
from fairconn.settings.levels import DECLARED, LEVELS, names_at
from fairconn.settings.study_file import read_study_file

_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def main(argv: list[str] | None = None) -> int:
    return run_command(lambda: _run(argv))


def run_command(command: Callable[[], int]) -> int:
    """Run a command's body, turning what a user can mend into one line and an exit code."""
    # Work is spread over processes. BLAS threads on top would overrun --nprocs and change the rounding.
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    try:
        return command()
    except (InputError, OSError, MemoryError) as error:
        failure = Failure.from_error(error)
    except KeyboardInterrupt:
        failure = Failure("Interrupted. Rerun the same command to resume.", 130)
    print(f"fairconn: error: {failure.message}", file=sys.stderr)
    return failure.exit_code


def _run(argv: list[str] | None) -> int:
    values = build_parser().values(argv)
    input_dir, output_dir = values.pop("input_dir").resolve(), values.pop("output_dir").resolve()
    level, study = values.pop("level"), values.pop("config", None)
    values.pop("notrack", None)
    if level not in LEVELS:
        raise LevelError(f"There is no analysis level {level!r}. {suggest(level, LEVELS)}")
    for name in sorted(set(values) - names_at(level)):
        raise UsageError(f"{DECLARED[name].flag} has no effect at the {level} level. Leave it out.")
    if not input_dir.is_dir():
        raise MissingInputError(f"INPUT {input_dir} is not a folder. Give the folder that holds the data.")
    values = (read_study_file(study, level) if study else {}) | values
    values = {name: DECLARED[name].convert(value) if name in DECLARED else value for name, value in values.items()}
    values.setdefault("work_dir", output_dir / ".work")
    for folder in (output_dir, values["work_dir"]):
        existing = next(parent for parent in (folder, *folder.parents) if parent.exists())
        if not (existing.is_dir() and os.access(existing, os.W_OK)):
            raise OutputError(f"Cannot create {folder}: {existing} is not a writable folder. Choose another.")
    # Imports make no garbage, yet the collector would walk them all: as they load, at each job, and at exit.
    gc.disable()
    command = import_module(f"fairconn.cli.{level}")
    import_module("pandas")  # Arrow loads it on first use; here that happens once, before the workers fork
    gc.freeze()
    gc.enable()
    return command.run(input_dir, output_dir, values)
