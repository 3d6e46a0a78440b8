"""Failures come back as data under Nipype's own plugins, and no run waits for ever."""

import logging
import os
import shutil
import signal
import sys
import time
from contextlib import suppress

import pytest

from fairconn.cli.main import run_command
from fairconn.errors import MissingInputError
from fairconn.interfaces.base import Step, VersionedInputSpec
from fairconn.pipelines import engine
from fairconn.pipelines.engine import run_workflow
from fairconn.pipelines.supervision import Supervision, WorkerLost
from fairconn.settings.common import Execution
from tests.helpers import EXAMPLE, fairconn

from nipype import Node, Workflow  # isort: skip
from nipype.interfaces.base import traits  # isort: skip


class _ActInputSpec(VersionedInputSpec):
    action = traits.Str()


class Act(Step):
    input_spec = _ActInputSpec

    def run_step(self, folder):
        if self.inputs.action == "refuse":
            raise MissingInputError("Give --phenotypes.\nIn two lines.")
        if self.inputs.action == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.inputs.action == "purge":
            shutil.rmtree(folder.parent)
        return {}


def failures_of(actions, work_dir, nprocs):
    workflow = Workflow("test")
    workflow.add_nodes([Node(Act(action=action), action) for action in actions])
    return run_workflow(workflow, Execution(nprocs=nprocs, work_dir=work_dir), lambda: None)


@pytest.mark.parametrize("nprocs", [1, 2])
def test_a_refusal_keeps_its_message_and_code(tmp_path, nprocs):
    failures = failures_of(["succeed", "refuse"], tmp_path, nprocs)
    assert list(failures) == ["refuse"]
    assert failures["refuse"].message == "Give --phenotypes.\nIn two lines."
    assert failures["refuse"].exit_code == 66


def test_a_killed_worker_ends_the_run(tmp_path):
    assert "lack of memory" in failures_of(["die"], tmp_path, 2)["die"].message


@pytest.mark.parametrize("nprocs", [1, 2])
def test_a_work_folder_that_is_deleted_under_a_node_ends_the_run(tmp_path, nprocs):
    assert "again" in failures_of(["purge"], tmp_path, nprocs)["purge"].message


def test_a_lost_worker_is_noticed_after_a_library_has_disabled_the_loggers(tmp_path, monkeypatch):
    monkeypatch.setattr(logging.getLogger("concurrent.futures"), "disabled", True)
    assert "lack of memory" in failures_of(["die"], tmp_path, 2)["die"].message


def test_a_lost_worker_is_raised_again_if_it_was_ignored():
    """Python ignores an exception that a signal raises inside a finaliser."""
    with pytest.raises(WorkerLost), Supervision():
        with suppress(WorkerLost):
            logging.getLogger("concurrent.futures").error("lost", exc_info=OSError())
            time.sleep(0.1)
        time.sleep(3)


@pytest.mark.slow
def test_workers_that_start_afresh_print_no_log(tmp_path, participant_flags):
    (tmp_path / "plugin.yml").write_text("plugin: MultiProc\nplugin_args: {mp_context: spawn, n_procs: 1}\n")
    flags = "--participant-label", "001", "--use-plugin", tmp_path / "plugin.yml"

    printed = fairconn(EXAMPLE, tmp_path / "out", *participant_flags, *flags)

    assert "1 of 1 participants done" in printed
    assert "nipype" not in printed


def test_a_clusters_scheduler_is_seldom_asked():
    assert engine._poll_seconds(Workflow("test"), engine.Plugin("SLURM", {}), 0) >= 10
    assert engine._poll_seconds(Workflow("test"), engine.Plugin("MultiProc", {}), 0) < 0.1


def test_windows_is_told_what_to_do(monkeypatch, capsys):
    monkeypatch.setattr(sys, "platform", "win32")
    assert run_command(lambda: 0) == 64
    assert "WSL" in capsys.readouterr().err
