"""Locks that let one command at a time change a participant's or an analysis's results."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def hold_lock(output_dir: Path, name: str, what: str) -> Iterator[None]:
    """Hold a lock on a part of OUTPUT, waiting first for any other command that holds it.

    The locks lie in OUTPUT, since two commands may have different work folders. The system releases a lock when its
    process ends, so a killed command leaves none behind. A process that holds a lock may take it again.

    Parameters
    ----------
    output_dir : Path
        OUTPUT.
    name : str
        The lock's file name, such as ``sub-01``.
    what : str
        What is locked, for the line that says why the command waits.
    """
    folder = output_dir / ".locks"
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / f"{name}.lock", is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print(f"Waiting for another command that is working on {what}.", file=sys.stderr, flush=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
