"""Running a workflow, and turning its crashes into messages."""

import os
import re
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from traceback import format_exc, format_exception
from typing import Any

from nipype import Node, Workflow
from nipype.pipeline import plugins

from fairconn import errors
from fairconn.io.files import read_text
from fairconn.settings.common import Execution
from fairconn.study import resources
from fairconn.study.workers import worker_pool

# With reports on, array tasks would all write one graph file.
NODE_CONFIG = {"create_report": False, "remove_unnecessary_outputs": False}


@dataclass(frozen=True)
class Failure:
    node: str
    message: str
    exit_code: int


def run_workflow(
    workflow: Workflow, execution: Execution, on_node_end: Callable[[Node], None] = lambda node: None
) -> list[Failure]:
    """Run every node that can run, under `workflow.base_dir`, and return those that failed."""
    crashes = Path(workflow.base_dir) / "crashes"
    workflow.config["execution"] = {
        "crashdump_dir": str(crashes),
        "crashfile_format": "txt",
        **NODE_CONFIG,
        "poll_sleep_duration": 0.5 if execution.use_plugin else 0,
    }
    crashed: dict[str, Node] = {}
    raised = ""

    def watch(node: Node, status: str) -> None:
        if status == "exception":
            crashed[node.fullname] = node
        if status != "start":
            on_node_end(node)

    name, arguments = _choose_plugin(execution)
    arguments["status_callback"] = watch
    try:
        workflow.run(_PromptMultiProc(arguments) if name == "MultiProc" else name, plugin_args=arguments)
    except Exception:
        if not crashed:
            raise
        raised = format_exc()
    return [_explain(name, _traceback(node) or raised, crashes) for name, node in crashed.items()]


def _traceback(node: Node) -> str:
    """Parallel plugins leave it on the node, and the serial one in the node's result."""
    with suppress(Exception):  # a node that could not save its result has none
        return "".join(getattr(node, "_traceback", None) or node.result.runtime.traceback)
    return ""


def _choose_plugin(execution: Execution) -> tuple[str, dict[str, Any]]:
    cpus = resources.cpus(execution)
    limits = {"n_procs": cpus, "memory_gb": resources.memory_gb(execution), "raise_insufficient": False}
    if execution.use_plugin is None:
        return ("MultiProc" if cpus > 1 else "Linear"), limits
    import yaml

    try:
        content = yaml.safe_load(read_text(execution.use_plugin))
        name, arguments = str(content["plugin"]), dict(content.get("plugin_args") or {})
    except (yaml.YAMLError, TypeError, KeyError, ValueError) as error:
        raise errors.UsageError(
            f"{execution.use_plugin} must be YAML with `plugin: NAME` and, optionally, `plugin_args` ({error!r})."
        ) from None
    known = [found.removesuffix("Plugin") for found in dir(plugins) if found.endswith("Plugin")]
    if name not in known:
        raise errors.UsageError(f"{execution.use_plugin}: no plugin {name!r}. {errors.suggest(name, known)}")
    if name.endswith(("Graph", "DAGMan")):
        raise errors.UsageError(
            f"{execution.use_plugin}: {name} returns before its jobs end, so a failure would go unseen. Use the "
            "plugin that waits, such as SLURM."
        )
    os.environ.setdefault("LOGNAME", os.environ.get("USER", str(os.getuid())))  # the SLURM plugin reads it
    return name, limits | arguments


def _explain(node: str, traceback: str, crashes: Path) -> Failure:
    if ours := re.findall(r"fairconn\.errors\.(\w+Error): (.*)", traceback):
        return Failure(node, ours[-1][1], getattr(errors, ours[-1][0]).exit_code)
    if "BrokenProcessPool" in traceback or "MemoryError" in traceback:
        advice = "Give the job more memory, or lower --nprocs, and rerun."
        return Failure(node, f"A worker was killed, most likely for lack of memory. {advice}", 1)
    if system := re.findall(r"Error: \[Errno \d+\] (.*)", traceback):
        return Failure(node, f"{system[-1]}. Mend that and rerun; finished work is kept.", 74)
    return Failure(node, f"{traceback.strip().splitlines()[-1].strip()} (details in {crashes})", 1)


class _PromptMultiProc(plugins.MultiProcPlugin):
    """MultiProc that wakes when a node ends instead of polling, and that outlives a killed worker."""

    def __init__(self, plugin_args: dict[str, Any]) -> None:
        super().__init__(plugin_args)
        self._renew_pool()

    def _renew_pool(self) -> None:
        self.pool: ProcessPoolExecutor
        self.pool.shutdown(wait=False)
        self.pool = worker_pool(self.processors)

    def _async_callback(self, args: Any) -> None:
        """Results are read from the futures themselves, where a broken pool shows."""

    def _get_result(self, taskid: int) -> Any:
        future = self._task_obj[taskid]
        if not future.done():
            return None
        if error := future.exception():
            return {"result": None, "traceback": format_exception(error)}
        return future.result()

    def _submit_job(self, node: Node, updatehash: bool = False) -> int:
        try:
            return super()._submit_job(node, updatehash)
        except BrokenProcessPool:
            self._renew_pool()
            return super()._submit_job(node, updatehash)

    def _send_procs_to_workers(self, updatehash: bool = False, graph: Any = None) -> None:
        started = self.proc_done.sum()
        super()._send_procs_to_workers(updatehash, graph)
        if self.proc_done.sum() == started:
            wait(self._task_obj.values(), timeout=1, return_when=FIRST_COMPLETED)
