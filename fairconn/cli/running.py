"""Running a workflow in a terminal: a progress bar, and none of Nipype's log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from fairconn.errors import Failure
from fairconn.pipelines.engine import Workflow, run_workflow
from fairconn.settings.common import Execution

_QUIET_SECONDS = 20


@contextmanager
def progress_bar(description: str, total: int) -> Iterator[Callable[[], None]]:
    """Yield the function that counts a step. A terminal gets a bar, and a log gets a line now and then."""
    console = Console(stderr=True)
    bar = Progress(
        TextColumn("{task.description}"),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=console,
        auto_refresh=False,  # a thread that redraws the bar would not survive forking
        transient=True,
        disable=not console.is_terminal,
    )
    task = bar.add_task(description, total=total)
    last_line = time.monotonic()

    def count_step() -> None:
        nonlocal last_line
        bar.update(task, advance=1, refresh=True)
        if not console.is_terminal and time.monotonic() - last_line > _QUIET_SECONDS:
            last_line = time.monotonic()
            print(f"{description}: {bar.tasks[0].completed:.0f} of {total} steps", file=sys.stderr, flush=True)

    with bar:
        yield count_step


def run_with_progress(
    workflow: Workflow, execution: Execution, description: str, n_blocks: int = 0
) -> dict[str, Failure]:
    """Run a workflow, and return the failure of each node that failed, by the node's name."""
    for name in ("nipype", "nipype.workflow", "nipype.interface", "nipype.utils"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    steps = [name for name in workflow.list_node_names() if not name.endswith(("inputnode", "outputnode"))]
    with progress_bar(description, len(steps)) as count_step:
        return run_workflow(workflow, execution, count_step, n_blocks)
