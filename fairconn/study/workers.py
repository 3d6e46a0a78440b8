"""Worker processes that end with their parent."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")

# A forked worker imports nothing again, not even a caller's unguarded script.
_FORKS = sys.platform == "linux"


def worker_pool(count: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, multiprocessing.get_context("fork" if _FORKS else None), _end_with_parent)


def spread_over(cpus: int, function: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    """The results in order: from forked workers where this process may have them, or else from this process."""
    if min(cpus, len(jobs)) < 2 or not _FORKS or multiprocessing.current_process().daemon:
        yield from map(function, jobs)
        return
    with worker_pool(min(cpus, len(jobs))) as pool:
        yield from pool.map(function, jobs)


def _end_with_parent() -> None:
    """A worker that outlived a killed command would write into the folders of its rerun."""
    parent = multiprocessing.parent_process()

    def watch() -> None:
        if parent:
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
