"""Running a workflow with one of Nipype's own plugins, and learning which nodes failed."""

import os
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from nipype import Node, Workflow
from nipype.pipeline import plugins
lazy import yaml

from fairconn.errors import Failure, UsageError, suggest
from fairconn.interfaces.base import FAILURE_FILE
from fairconn.io.environment import environment_variable
from fairconn.io.files import read_json, read_text, write_text
from fairconn.pipelines.supervision import Supervision, WorkerLost
from fairconn.settings.common import Execution
from fairconn.study import resources
from fairconn.study.work import private_folder, scratch_folder
from fairconn.study.workers import CAN_FORK

# Each poll of a cluster asks its scheduler about every waiting job.
_CLUSTER_POLL_SECONDS = 10
_LOCAL_PLUGINS = ("Linear", "MultiProc", "LegacyMultiProc")
_SHORT_JOB_POLL_SECONDS = 0.012
_LONG_JOB_POLL_SECONDS = 0.05
# Each poll looks at every node, so a large workflow is polled less often.
_POLL_SECONDS_PER_NODE = 5e-5
_QUIET_CONFIG = "[logging]\nworkflow_level = CRITICAL\ninterface_level = CRITICAL\nutils_level = CRITICAL\n"


class Plugin(NamedTuple):
    """One of Nipype's execution plugins, by name, with its `plugin_args`."""

    name: str
    arguments: dict[str, Any]


def choose_plugin(execution: Execution) -> Plugin:
    """Choose the plugin that the user's file names, or else the one that suits this job's CPUs."""
    cpus = resources.cpus(execution)
    limits: dict[str, Any] = {"n_procs": cpus, "memory_gb": resources.memory_gb(execution), "raise_insufficient": False}
    if CAN_FORK:
        limits["mp_context"] = "fork"
    if execution.use_plugin is None:
        return Plugin("MultiProc" if cpus > 1 else "Linear", limits)
    plugin = _read_plugin_file(execution.use_plugin)
    return Plugin(plugin.name, limits | plugin.arguments)


def _read_plugin_file(path: Path) -> Plugin:
    try:
        content = yaml.safe_load(read_text(path))
        plugin = Plugin(str(content["plugin"]), dict(content.get("plugin_args") or {}))
    except (yaml.YAMLError, TypeError, KeyError, ValueError) as error:
        raise UsageError(
            f"{path} must be YAML with `plugin: NAME` and, optionally, `plugin_args` ({error!r})."
        ) from None

    known = [name.removesuffix("Plugin") for name in dir(plugins) if name.endswith("Plugin")]
    if plugin.name not in known:
        raise UsageError(f"{path}: no plugin {plugin.name!r}. {suggest(plugin.name, known)}")
    if plugin.name.endswith(("Graph", "DAGMan")):
        raise UsageError(
            f"{path}: {plugin.name} returns before its jobs end, so a failure would go unseen. Use the plugin that "
            "waits, such as SLURM."
        )
    return plugin


def run_workflow(
    workflow: Workflow, execution: Execution, on_node_end: Callable[[], None], n_blocks: int = 0
) -> dict[str, Failure]:
    """Run every node that can run, in a new scratch folder, so that nothing comes from Nipype's cache.

    If a worker is killed, the nodes that were running fail, and those that had not started never run.
    `n_blocks` counts the blocks of fits in the workflow, which tells how long it will take.

    Returns
    -------
    dict
        The failure of each node that failed, by the node's name.
    """
    assert execution.work_dir is not None
    plugin = choose_plugin(execution)
    crash_dir = private_folder(execution.work_dir) / "crashes"
    supervision = Supervision()
    watcher = _Watcher(crash_dir, supervision, on_node_end)
    workflow.config["execution"] = {
        "crashdump_dir": str(crash_dir),
        "crashfile_format": "txt",
        "create_report": False,
        "remove_unnecessary_outputs": False,
        "poll_sleep_duration": _poll_seconds(workflow, plugin, n_blocks),
    }
    os.environ.setdefault("LOGNAME", os.environ.get("USER", str(os.getuid())))  # the SLURM plugin reads it
    with scratch_folder(execution.work_dir) as scratch:
        workflow.base_dir = str(scratch)
        try:
            with supervision, _quiet_workers(scratch):
                workflow.run(plugin.name, plugin_args=plugin.arguments | {"status_callback": watcher})
        except WorkerLost as lost:
            watcher.fail_running_nodes(lost.cause)
        except BrokenExecutor as error:
            watcher.fail_running_nodes(error)
        except Exception:
            if not watcher.failures:
                raise
    return watcher.failures


def _quiet_workers(scratch: Path) -> AbstractContextManager[None]:
    """Silence Nipype's log in workers that start afresh, as on macOS. They read its settings from a folder."""
    write_text(scratch / "nipype.cfg", _QUIET_CONFIG)
    return environment_variable("NIPYPE_CONFIG_DIR", os.environ.get("NIPYPE_CONFIG_DIR", str(scratch)))


def _poll_seconds(workflow: Workflow, plugin: Plugin, n_blocks: int) -> float:
    if plugin.name not in _LOCAL_PLUGINS:
        return _CLUSTER_POLL_SECONDS
    # Each poll takes a millisecond of CPU from the workers, and each node waits half an interval to start.
    # Their sum is least at an interval that grows with the square root of the work.
    for_work = min(_SHORT_JOB_POLL_SECONDS * max(n_blocks, 1) ** 0.5, _LONG_JOB_POLL_SECONDS)
    return max(for_work, _POLL_SECONDS_PER_NODE * len(workflow.list_node_names()))


class _Watcher:
    """Nipype's `status_callback`: it follows which nodes are running, and reads why one failed."""

    def __init__(self, crash_dir: Path, supervision: Supervision, on_node_end: Callable[[], None]) -> None:
        self.crash_dir = crash_dir
        self.supervision = supervision
        self.on_node_end = on_node_end
        self.running: set[str] = set()
        self.failures: dict[str, Failure] = {}

    def __call__(self, node: Node, status: str) -> None:
        self.supervision.check()
        if status == "start":
            self.running.add(node.name)
            return
        self.running.discard(node.name)
        if status == "exception":
            self.failures[node.name] = self._read_failure(node)
        self.on_node_end()

    def _read_failure(self, node: Node) -> Failure:
        path = Path(node.output_dir()) / FAILURE_FILE
        if not path.exists():
            return Failure(
                "The job ended without a result. It may have been killed for lack of memory or time, or its work "
                f"folder may be full or gone. Run again; details are in {self.crash_dir}.",
                1,
            )
        failure = Failure(**read_json(path))
        if failure.exit_code == 1:
            return Failure(f"{failure.message} (details in {self.crash_dir})", 1)
        return failure

    def fail_running_nodes(self, cause: BaseException) -> None:
        if not self.running:
            raise cause
        for name in sorted(self.running):
            self.failures[name] = Failure.from_error(cause)
