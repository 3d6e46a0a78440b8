"""Running a workflow in a terminal: a progress bar, and none of Nipype's log."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from fairconn.pipelines.engine import Failure, Workflow, run_workflow
from fairconn.settings.common import Execution


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar that is drawn only when it is updated with `refresh=True`: a thread would not survive forking."""
    console = Console(stderr=True)
    with Progress(
        *Progress.get_default_columns()[:2],
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=console,
        auto_refresh=False,
        transient=True,
        disable=not console.is_terminal,
    ) as progress:
        yield progress


def run_with_progress(workflow: Workflow, execution: Execution, description: str) -> list[Failure]:
    for name in ("nipype", "nipype.workflow", "nipype.interface", "nipype.utils"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    workflow.base_dir = workflow.base_dir or str(execution.work_dir)
    steps = sum(not name.endswith(("inputnode", "outputnode")) for name in workflow.list_node_names())
    with progress_bar() as progress:
        task = progress.add_task(description, total=steps)
        return run_workflow(workflow, execution, lambda node: progress.update(task, advance=1, refresh=True))
