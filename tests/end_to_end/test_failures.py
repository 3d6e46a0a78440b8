"""Each failure is really caused, and nothing is lost or mixed."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import nibabel as nb
import pytest

from fairconn.io.analysis import AnalysisFolder
from fairconn.io.files import sweep_partials
from fairconn.study.group.publish import lock_analysis
from tests.helpers import BIN, EXAMPLE, every, fairconn, one, run

pytestmark = pytest.mark.slow

STUDY = "group --targets signal gap --confounds age --regionwise --repeats 2"
GROUP = [*STUDY.split(), "--phenotypes", EXAMPLE / "participants.tsv", "--compare", "group", "B", "A"]


def tables(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in every(folder, "*.tsv")}


def start(*arguments, **options):
    return subprocess.Popen(
        [BIN / "fairconn", *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


def children(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


@pytest.fixture
def few(tmp_path):
    """A copy of three participants."""
    for name in ("sub-001", "sub-002", "sub-003"):
        shutil.copytree(EXAMPLE / name, tmp_path / "in" / name)
    return tmp_path / "in"


def test_a_kill_leaves_whole_files_and_the_rerun_resumes(tmp_path, processed, participant_flags):
    expected = tables(processed)
    for written in (1, 10, 30):
        process = start(EXAMPLE, tmp_path, *participant_flags, "--nprocs", 2)
        wait_for(lambda: len(list(tmp_path.glob("sub-*/func"))) >= written)  # noqa: B023
        process.kill()
        process.communicate(timeout=30)  # returns only once the workers have gone too
        assert tables(tmp_path).items() < expected.items()
    assert "already were" in fairconn(EXAMPLE, tmp_path, *participant_flags)
    assert tables(tmp_path) == expected and not every(tmp_path, "*.partial")


def test_a_killed_group_level_resumes_to_the_same_numbers(tmp_path, processed):
    flags = *GROUP, "--nprocs", 2
    fairconn(processed, tmp_path / "whole", *flags)
    for sign in ("study.json", "fit-0-0-of-1.npz", "predictions.tsv"):
        process = start(processed, tmp_path / "killed", *flags)
        wait_for(lambda: any(sign in names for _, _, names in os.walk(tmp_path / "killed")))  # noqa: B023
        process.kill()
        process.communicate(timeout=30)
        assert tables(tmp_path / "killed").items() <= tables(tmp_path / "whole").items()
    fairconn(processed, tmp_path / "killed", *flags)
    assert tables(tmp_path / "killed") == tables(tmp_path / "whole") and not every(tmp_path, "*.partial")


def test_two_commands_on_one_analysis_take_turns(tmp_path, processed):
    flags = *STUDY.split(), "--phenotypes", EXAMPLE / "participants.tsv", "--nprocs", 1
    with lock_analysis(AnalysisFolder(tmp_path / "group/main")):
        first = start(processed, tmp_path, *flags, "--compare", "group", "B", "A")
        second = start(processed, tmp_path, *flags, "--compare", "sex", "F", "M")
        for process in (first, second):
            assert "Waiting for another command that is working on the analysis 'main'" in process.stdout.readline()
        assert not (tmp_path / "group").exists()

    printed = [process.communicate(timeout=120)[0] for process in (first, second)]

    assert (first.returncode, second.returncode) == (0, 0), printed
    assert ["group: B vs A" in text for text in printed] == [True, False]
    assert ["sex: F vs M" in text for text in printed] == [False, True]
    assert sum("reused" in text for text in printed) == 1


def test_a_work_folder_that_is_deleted_during_a_command_costs_only_time(tmp_path, processed):
    flags = *GROUP, "--nprocs", 2
    fairconn(processed, tmp_path / "whole", *flags)
    process = start(processed, tmp_path / "purged", *flags)
    wait_for(lambda: any("likeness.npz" in names for _, _, names in os.walk(tmp_path / "purged")))
    shutil.rmtree(tmp_path / "purged/.work", ignore_errors=True)
    printed = process.communicate(timeout=120)[0]
    assert "Traceback" not in printed
    assert process.returncode == 0 or "again" in printed

    fairconn(processed, tmp_path / "purged", *flags)
    assert tables(tmp_path / "purged") == tables(tmp_path / "whole")


@pytest.mark.parametrize("nprocs", [1, 2])
def test_ctrl_c_stops_the_whole_command_quietly(tmp_path, participant_flags, nprocs):
    def as_in_a_terminal():
        os.setpgrp()
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    process = start(EXAMPLE, tmp_path, *participant_flags, "--nprocs", nprocs, preexec_fn=as_in_a_terminal)
    wait_for(lambda: list(tmp_path.glob("sub-*/func")))
    os.killpg(process.pid, signal.SIGINT)
    printed = process.communicate(timeout=60)[0]

    assert process.returncode == 130
    assert printed == "fairconn: error: Interrupted. Rerun the same command to resume.\n"
    assert len(list(tmp_path.glob("sub-*.html"))) < 80


def test_a_killed_worker_names_memory_and_the_others_go_on(tmp_path, participant_flags):
    process = start(EXAMPLE, tmp_path, *participant_flags, "--nprocs", 2)
    wait_for(lambda: list(tmp_path.glob("sub-*/func")))
    os.kill(int(children(process)[0]), signal.SIGKILL)
    printed = process.communicate(timeout=120)[0]
    assert process.returncode == 1 and "lack of memory" in printed and len(list(tmp_path.glob("sub-*.html"))) >= 78


@pytest.mark.parametrize(("level", "limit"), [("participant", 40_000), ("group", 60_000)])
def test_a_full_disk_leaves_no_partial_output(few, tmp_path, processed, participant_flags, level, limit):
    root = few if level == "participant" else processed
    flags = participant_flags if level == "participant" else GROUP
    fairconn(root, tmp_path / "whole", *flags)
    printed = fairconn(
        root,
        tmp_path / "out",
        *flags,
        code=74,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert "File too large" in printed and tables(tmp_path / "out").items() < tables(tmp_path / "whole").items()
    assert not every(tmp_path, "*.partial")
    fairconn(root, tmp_path / "out", *flags)
    assert tables(tmp_path / "out") == tables(tmp_path / "whole")


@pytest.mark.parametrize("damage", ["truncated", "corrupt", "absurd"])
def test_one_bad_image_does_not_stop_the_others(few, tmp_path, participant_flags, damage):
    run(few, tmp_path / "out", *participant_flags)
    path = one(few / "sub-002", "*.nii.gz")
    content = path.read_bytes()
    header = nb.load(path).header
    if damage == "absurd":
        header.set_data_shape((30000, 30000, 30000, 30000))
        with nb.openers.Opener(path, "wb") as stream:
            header.write_to(stream)
    else:
        path.write_bytes(content[:9000] if damage == "truncated" else content[:9000] + bytes(50) + content[9050:])
    printed = fairconn(few, tmp_path / "out", *participant_flags, code=65)
    assert path.name in printed and "2 of 3 participants done" in printed
    assert [found.name[:7] for found in every(tmp_path / "out", "*desc-mean_relmat.tsv")] == ["sub-001", "sub-003"]


def test_other_settings_never_mix_or_overwrite_silently(few, tmp_path, participant_flags, monkeypatch):
    out = tmp_path / "out"
    run(few, out, *participant_flags)
    before = tables(out)
    assert (
        "fd_thresh was 0.3 and is now 0.2" in run(few, out, *participant_flags, "-f", 0.2, code=73)
        and tables(out) == before
    )
    run(few, out, *participant_flags, "-f", 0.2, "--overwrite", "--participant-label", "001")
    assert "different settings" in run(few, out, "group", code=65)
    run(few, out, *participant_flags, "-f", 0.2)
    run(few, tmp_path / "fresh", *participant_flags, "-f", 0.2)
    assert tables(out) == tables(tmp_path / "fresh") != before
    shutil.copy(one(few / "sub-002", "*.nii.gz"), one(few / "sub-001", "*.nii.gz"))
    assert "Replacing the results of 1 participant" in run(few, out, *participant_flags, "-f", 0.2) and tables(
        out
    ) != tables(tmp_path / "fresh")
    monkeypatch.setattr("fairconn.study.participant.plan.__version__", "99")
    assert "version was" in run(few, out, *participant_flags, "-f", 0.2, code=73)


def test_twenty_array_tasks_share_an_output(tmp_path, processed, participant_flags):
    tasks = [
        start(EXAMPLE, tmp_path, *participant_flags, "--participant-label", f"{number:03}", "--nprocs", 1)
        for number in range(1, 21)
    ]
    printed = [task.communicate()[0] for task in tasks]
    assert not any(task.returncode for task in tasks), printed
    assert tables(tmp_path).items() <= tables(processed).items() and len(list(tmp_path.glob("sub-*.html"))) == 20
    assert json.loads((tmp_path / "dataset_description.json").read_text())["GeneratedBy"][0]["Name"] == "fairconn"


def test_input_is_never_written_to(few, participant_flags):
    def listing():
        return {path: path.stat().st_mtime_ns for path in few.rglob("*") if "derivatives" not in path.parts}

    before = listing()
    run(few, few / "derivatives/fairconn", *participant_flags)
    run(few, few / "derivatives/fairconn", "group")
    assert "never written to" in run(few, few, *participant_flags, code=73) and listing() == before


def test_one_cpu_means_one_cpu(tmp_path, processed):
    start_time = time.monotonic()
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    process = start(processed, tmp_path, *GROUP, "--nprocs", 1, env=os.environ | {"OPENBLAS_NUM_THREADS": "8"})
    wait_for(lambda: any("study.json" in names for _, _, names in os.walk(tmp_path)))
    assert not children(process) and process.wait() == 0
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before.ru_utime < 1.05 * (
        time.monotonic() - start_time
    )
    script = (
        "import threadpoolctl; from fairconn.cli.main import run_command; run_command(lambda: __import__('numpy')); "
        "print(threadpoolctl.threadpool_info()[0]['num_threads'])"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"OPENBLAS_NUM_THREADS": "8"})
        == b"1\n"
    )


def test_the_partial_of_a_dead_worker_is_swept_before_it_is_reaped(tmp_path):
    script = (
        "import os, sys; from pathlib import Path; from fairconn.io.files import atomic\n"
        "with atomic(Path(sys.argv[1])) as partial: partial.touch(); input(); os._exit(1)"
    )
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / "a.tsv"], stdin=subprocess.PIPE) as worker:
        partials = wait_for(lambda: list(tmp_path.glob(".*.partial")))
        sweep_partials(partials)
        assert partials[0].exists()
        os.write(worker.stdin.fileno(), b"\n")
        os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOWAIT)
        sweep_partials(partials)
        assert not partials[0].exists()
