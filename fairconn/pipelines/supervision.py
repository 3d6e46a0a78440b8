"""Ending a local run promptly when a worker is lost or the user interrupts, neither of which Nipype notices."""

import logging
import multiprocessing
import os
import signal
from functools import cache

from fairconn.study.workers import end_with_parent

_POOL_LOG = logging.getLogger("concurrent.futures")
_REPEAT_SECONDS = 0.5


class WorkerLost(BaseException):
    """A worker gave no result. It is not an Exception, so that it passes the handlers of Nipype's polling loop."""

    def __init__(self, cause: BaseException) -> None:
        self.cause = cause


class Supervision:
    """A context around one run of a workflow, after which no worker of that run is left.

    MultiProc waits for ever on a worker that is killed, or that cannot save its result. It meets the exception in a
    future's callback, where `concurrent.futures` logs and ignores it. The log record carries the exception itself, so
    we take it from there. It arrives in the pool's thread, and a signal raises it in the main one as `WorkerLost`.

    Nipype also treats Ctrl-C inside a node as that node's failure, and goes on. `check` raises it again.
    """

    def __init__(self) -> None:
        self._process = os.getpid()
        self._is_running = False
        self._stop: BaseException | None = None

    def __enter__(self) -> None:
        """Start to watch."""
        _end_forked_workers_with_us()
        self._earlier_children = set(multiprocessing.active_children())
        self._earlier_handlers = {signal.SIGALRM: signal.signal(signal.SIGALRM, self._on_lost_worker)}
        if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # a shell's background job ignores Ctrl-C
            self._earlier_handlers[signal.SIGINT] = signal.signal(signal.SIGINT, self._on_interrupt)
        # The filter stays after the run, since a broken pool goes on logging for a moment. The next run replaces it.
        _POOL_LOG.filters = [self._take_record]
        _POOL_LOG.disabled = False  # `logging.config` disables every logger that it is not told about
        self._is_running = True

    def __exit__(self, *error: object) -> None:
        """Stop the workers that Nipype leaves behind when a run ends early."""
        self._is_running = False
        signal.setitimer(signal.ITIMER_REAL, 0)
        for worker in set(multiprocessing.active_children()) - self._earlier_children:
            worker.kill()
            worker.join()
        for number, handler in self._earlier_handlers.items():
            signal.signal(number, handler)

    def check(self) -> None:
        """Raise again whatever should have ended the run."""
        if self._stop is not None:
            raise self._stop

    def _take_record(self, record: logging.LogRecord) -> bool:
        cause = record.exc_info[1] if record.exc_info else None
        if cause is not None and self._is_running and self._stop is None:
            self._stop = WorkerLost(cause)
            signal.raise_signal(signal.SIGALRM)
        return False

    def _on_lost_worker(self, number: int, frame: object) -> None:
        if self._is_running and isinstance(self._stop, WorkerLost):
            # Python ignores an exception that is raised inside a finaliser, so the signal repeats until the run ends.
            signal.setitimer(signal.ITIMER_REAL, _REPEAT_SECONDS)
            self.check()

    def _on_interrupt(self, number: int, frame: object) -> None:
        # Ctrl-C reaches the forked workers too. They wait to be stopped, rather than each print a traceback.
        if os.getpid() == self._process:
            self._stop = KeyboardInterrupt()
            self.check()


@cache
def _end_forked_workers_with_us() -> None:
    """Give MultiProc's workers an initializer, which it has no argument for, as they are forked."""
    os.register_at_fork(after_in_child=end_with_parent)
