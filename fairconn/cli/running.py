"""Running a workflow in a terminal: a progress bar, and none of Nipype's log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from fairconn.pipelines.engine import Failure, Workflow, run_workflow
from fairconn.settings.common import Execution

_QUIET_SECONDS = 20


@contextmanager
def progress_bar(description: str, total: int) -> Iterator[Callable[[], None]]:
    """Yields the function that counts a step. A terminal gets a bar, and a log gets a line now and then."""
    console, last_line = Console(stderr=True), time.monotonic()
    columns = *Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn()
    # A thread that redraws the bar would not survive forking.
    with Progress(
        *columns, console=console, auto_refresh=False, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(description, total=total)

        def step() -> None:
            nonlocal last_line
            bar.update(task, advance=1, refresh=True)
            if not console.is_terminal and time.monotonic() - last_line > _QUIET_SECONDS:
                last_line = time.monotonic()
                print(f"{description}: {bar.tasks[0].completed:.0f} of {total} steps", file=sys.stderr, flush=True)

        yield step


def run_with_progress(workflow: Workflow, execution: Execution, description: str) -> list[Failure]:
    for name in ("nipype", "nipype.workflow", "nipype.interface", "nipype.utils"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    workflow.base_dir = workflow.base_dir or str(execution.work_dir)
    steps = sum(not name.endswith(("inputnode", "outputnode")) for name in workflow.list_node_names())
    with progress_bar(description, steps) as step:
        return run_workflow(workflow, execution, lambda node: step())
