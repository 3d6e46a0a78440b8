"""Worker processes that end with their parent."""

import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor

# A forked worker imports nothing again, not even a caller's unguarded script.
CAN_FORK = sys.platform == "linux"
_CHECK_SECONDS = 0.05


def spread_over[Job, Result](cpus: int, function: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    """Call a function on each job, and yield the results in order.

    The calls run in up to `cpus` forked workers where this process may have them, and otherwise in this process.
    """
    n_workers = min(cpus, len(jobs))
    if n_workers < 2 or not CAN_FORK or multiprocessing.current_process().daemon:
        yield from map(function, jobs)
        return
    with ProcessPoolExecutor(n_workers, multiprocessing.get_context("fork"), end_with_parent) as pool:
        yield from pool.map(function, jobs)


def end_with_parent() -> None:
    """Make this process end soon after its parent does.

    A worker that outlived a killed command would write into the folders of its rerun.
    """
    threading.Thread(target=_exit_when_orphaned, args=(os.getppid(),), daemon=True).start()


def _exit_when_orphaned(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_CHECK_SECONDS)
    os._exit(1)
