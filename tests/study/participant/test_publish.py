"""Results never outlive their inputs, and those that still hold are neither redone nor lost."""

import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from fairconn.cli.main import main
from fairconn.errors import InputError
from fairconn.reports import svg
from fairconn.settings.recipe import ParticipantSettings
from fairconn.study.locks import hold_lock
from fairconn.study.participant.cohort import plan_cohort
from fairconn.study.participant.process import process_participant
from tests import scans
from tests.helpers import BIN, ROOT, every, matrix, one, read_tsv, run
from tests.study.participant.small_study import SmallStudy, results, times


@pytest.fixture
def small(tmp_path):
    return SmallStudy(tmp_path)


@pytest.fixture
def two_tasks(tmp_path):
    return SmallStudy(tmp_path, people=["01"], scan_names=["task-rest_run-1", "task-rest_run-2", "task-movie"])


def test_an_edited_atlas_is_never_mixed_with_its_old_version(small):
    small.process()
    small.edit_atlas_a()
    assert "atlas-A: content was" in small.process(code=73)

    small.process("--overwrite", "--participant-label", "01")
    with pytest.raises(InputError, match=r"sub-01, sub-02 .* different versions of the atlas A"):
        small.source()
    with pytest.raises(InputError, match="has changed since sub-02 was processed"):
        small.source(participant_label=["02"])

    small.process()
    assert results(small.out) == small.fresh()
    assert small.people_used() == ["sub-01", "sub-02"]


def test_an_excluded_person_is_excluded_for_every_atlas(small):
    both = ("--atlases", small.atlas_a, small.atlas_b)
    small.process(*both)
    small.make_restless("sub-01_task-rest_run-1")
    small.make_restless("sub-01_task-rest_run-2")

    assert "Removed sub-01_task-rest" in small.process("--participant-label", "01")
    assert not every(small.out / "sub-01", "*relmat*")
    assert small.people_used("B") == ["sub-02"]


def test_the_group_level_uses_no_mean_that_its_qc_excludes(small):
    small.process()
    path = one(small.out / "sub-01", "*desc-mean_qc.tsv")
    path.write_text(path.read_text().replace("true", "false"))
    assert small.people_used() == ["sub-02"]


def test_atlases_and_kinds_can_be_added_and_one_can_be_replaced(small):
    small.process()
    small.process("--atlases", small.atlas_b, "--kinds", "partial")
    of_atlas_b = {name: content for name, content in results(small.out).items() if "atlas-B" in name}
    assert len(every(small.out, "*desc-mean_relmat.tsv")) == 4

    small.edit_atlas_a()
    small.process("--overwrite")
    assert results(small.out) == small.fresh() | of_atlas_b


def test_a_run_that_is_removed_from_input_leaves_output(small):
    small.process("--write-dense")
    small.remove_scan("sub-01_task-rest_run-2")
    assert "(1 already were)" in small.process("--write-dense")
    assert results(small.out) == small.fresh("--write-dense")


def test_a_run_that_is_added_joins_the_mean(small):
    small.process()
    small.save_scan("sub-01_task-rest_run-3")
    small.process()
    assert read_tsv(one(small.out / "sub-01", "*desc-mean_qc.tsv"))["runs_kept"].item() == 3


@pytest.mark.parametrize("flags", [(), ("--task-id", "movie")])
def test_a_task_that_is_removed_from_input_leaves_output(tmp_path, flags):
    small = SmallStudy(tmp_path, scan_names=["task-rest", "task-movie"])
    small.process()
    small.remove_scan("sub-01_task-movie")
    assert "Removed sub-01_task-movie" in small.process(*flags)
    assert results(small.out) == small.fresh()


@pytest.mark.parametrize("length", [100, 3000], ids=["header", "frames"])
def test_a_participant_who_fails_keeps_only_what_holds(two_tasks, length):
    two_tasks.process()
    movie = {name: content for name, content in results(two_tasks.out).items() if "task-movie" in name}
    image = two_tasks.image("sub-01_task-rest_run-2")
    image.write_bytes(image.read_bytes()[:length])

    assert image.name in two_tasks.process(code=65)
    assert {name: content for name, content in results(two_tasks.out).items() if "task-" in name} == movie
    assert "task-rest" not in (two_tasks.out / "sub-01.html").read_text()


def test_people_whose_whole_input_is_gone_stay_and_are_counted(small):
    small.process()
    before = results(small.out)
    shutil.rmtree(small.root / "sub-02")
    assert "1 participants have no images left in INPUT: sub-02" in small.process()
    assert "no images left" in small.process("--participant-label", "02", code=66)
    assert results(small.out) == before


def test_a_narrower_selection_touches_nothing_that_holds(two_tasks):
    two_tasks.process()
    before = times(two_tasks.out)
    assert "(1 already were)" in two_tasks.process("--task-id", "rest")
    assert times(two_tasks.out) == before

    two_tasks.save_scan("sub-01_task-rest_run-1")
    two_tasks.process("--task-id", "rest")
    assert results(two_tasks.out) == two_tasks.fresh()


def test_an_outdated_result_goes_though_it_is_not_selected(two_tasks):
    two_tasks.process()
    two_tasks.make_restless("sub-01_task-movie")
    two_tasks.process("--task-id", "rest")
    assert results(two_tasks.out) == two_tasks.fresh("--task-id", "rest")


def test_sessions_can_pass_through_input_one_at_a_time(tmp_path):
    small = SmallStudy(tmp_path, people=["01"], scan_names=["ses-1_task-rest"])
    small.process("--session-label", "1")
    small.remove_scan("sub-01_ses-1")
    small.save_scan("sub-01_ses-2_task-rest")
    small.process("--session-label", "2")
    assert len(every(small.out, "*desc-mean_relmat.tsv")) == 2


def test_a_mean_over_sessions_is_not_silently_narrowed(tmp_path):
    small = SmallStudy(tmp_path, people=["01"], scan_names=["ses-1_task-rest", "ses-2_task-rest"])
    small.process("--combine-sessions")
    assert "run_filters" in small.process("--combine-sessions", "--session-label", "1", code=73)


def test_confounds_count_by_their_content(small):
    small.process()
    before = results(small.out)
    small.confounds("sub-02_task-rest_run-1").touch()
    small.edit_confounds_unseen("sub-01_task-rest_run-1")
    assert "(1 already were)" in small.process()
    assert results(small.out) == small.fresh() != before


def test_overwrite_redoes_the_selected_participants_alone(small):
    small.process()
    before = times(small.out)
    small.process("--overwrite", "--participant-label", "01")
    rewritten = {path for path, time in times(small.out).items() if time != before[path]}
    assert rewritten >= set(every(small.out / "sub-01", "*.tsv"))
    assert not any("sub-02" in path.name for path in rewritten)


def test_a_copied_output_and_a_moved_input_are_reused(small):
    small.process("--write-dense")
    small.copy_output()
    small.root = small.root.rename(small.folder / "moved")
    small.atlas_a = shutil.copytree(small.atlas_a.parent, small.folder / "atlases") / small.atlas_a.name
    before = times(small.out)
    assert "(2 already were)" in small.process("--write-dense")
    assert times(small.out) == before


@pytest.mark.parametrize(
    "pattern",
    [
        "sub-01/func/*desc-mean_relmat.tsv",
        "sub-01/func/*desc-mean_qc.tsv",
        "sub-01/log/sub-*.json",
        "sub-01/figures/*run-1*frames.svg",
        "sub-01.html",
        "sourcedata/atlases/*/*.nii.gz",
    ],
)
@pytest.mark.parametrize("damage", ["delete", "edit"])
def test_a_deleted_or_edited_file_is_restored(small, pattern, damage):
    small.process()
    before = results(small.out)
    (path,) = small.out.glob(pattern)
    if damage == "delete":
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[::-1])
    small.process()
    assert results(small.out) == before


def test_results_without_a_record_go_and_a_users_own_files_stay(small):
    small.process("--atlases", small.atlas_a, small.atlas_b)
    shutil.rmtree(small.out / "sub-01/log")
    users_file = small.out / "sub-01/func/sub-01_task-rest_desc-mine_timeseries.tsv"
    users_file.touch()
    small.process()
    assert not every(small.out / "sub-01", "*atlas-B*")
    assert users_file.exists()


def test_a_manifest_cannot_have_files_beyond_its_folder_deleted(small):
    small.process()
    outside = small.out / "notes.txt"
    outside.touch()
    path = one(small.out / "sub-01/log", "sub-*.json")
    manifest = json.loads(path.read_text())
    manifest["parts"]["runs"]["files"] |= {"../notes.txt": "0", str(outside): "0"}
    path.write_text(json.dumps(manifest))
    small.process("--overwrite")
    assert outside.exists()


@pytest.mark.parametrize("stop_at", ["mean_relmat.tsv", "mean_relmat.json", "run-2_space-MNI152NLin6Asym_qc.tsv"])
def test_a_half_published_mean_is_not_used(small, monkeypatch, stop_at):
    small.process()
    small.save_scan("sub-01_task-rest_run-1")
    real_replace = Path.replace

    def replace_until_interrupted(partial, target):
        if target.parent == small.out / "sub-01/func" and target.name.endswith(stop_at):
            raise KeyboardInterrupt
        return real_replace(partial, target)

    cohort = plan_cohort(small.root, small.out, ParticipantSettings.from_values({"atlases": small.atlas_a}))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace_until_interrupted)
        process_participant(cohort.plans[0], small.folder)
    assert small.people_used() == ["sub-02"]
    small.process()
    assert results(small.out) == small.fresh()


def test_old_results_stay_until_the_new_ones_exist(small, monkeypatch):
    small.process()
    before = results(small.out)

    def run_out_of_space(source, target):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(shutil, "copyfile", run_out_of_space)
    assert "No space left" in small.process("--overwrite", code=74)
    assert results(small.out) == before


@pytest.mark.slow
def test_a_second_command_waits_for_the_participant_and_reuses_the_results(small):
    command = [BIN / "fairconn", small.root, small.out, "participant", "--atlases", small.atlas_a, "--nprocs", "1"]
    with hold_lock(small.out, "sub-01", "sub-01"):
        second = subprocess.Popen(
            [*command, "--participant-label", "01"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert "Waiting for another command that is working on sub-01" in second.stdout.readline()
        small.process("--participant-label", "01")
        before = times(small.out)
    assert "(1 already were)" in second.communicate(timeout=60)[0]
    assert second.returncode == 0
    assert times(small.out) == before


def test_the_work_folder_is_left_empty_and_is_not_linked_to(small):
    work_dir = small.folder / "work"
    small.process("-w", work_dir, "--write-dense")
    assert not [path for path in work_dir.rglob("*") if path.is_file()]
    assert not (small.out / ".work").exists()
    for path in every(small.out, "sub-*.*"):
        assert not path.is_symlink()
        assert path.stat().st_nlink == 1


@pytest.mark.parametrize("flags", [(), ("--reports-only",)])
def test_a_failed_figure_loses_no_result_and_is_drawn_again(small, monkeypatch, capsys, flags):
    command = [str(small.root), str(small.out), "participant", "--atlases", str(small.atlas_a), "--nprocs", "1"]
    with monkeypatch.context() as patch:
        patch.setattr(svg, "draw", lambda *plots: 1 / 0)
        assert main(command) == 70
        assert "2 of 2 participants done" in capsys.readouterr().out
        before = times(small.out / "sub-01/func")
        assert main([*command, *flags]) == 70
    assert "could not be drawn" in (small.out / "sub-01.html").read_text()
    assert matrix(small.out / "sub-01").shape == (8, 8)

    small.process(*flags)
    assert results(small.out) == small.fresh()
    assert times(small.out / "sub-01/func") == before


def test_results_of_release_0_1_0_are_replaced_whole(tmp_path):
    with tarfile.open(ROOT / "tests/stored/output-format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    scans.save_run(tmp_path / "in", *scans.make_run(), "sub-001_task-rest")
    command = (tmp_path / "in", tmp_path / "out", "participant", "--atlases", scans.save_atlas(tmp_path))
    assert "version was '0.1.0'" in run(*command, code=73)
    assert "25 participants have no images left" in run(*command, "--overwrite")
    assert not every(tmp_path / "out/sub-001", "*Simulated*")
    assert len(every(tmp_path / "out/sub-001/log", "*.json")) == 2  # a manifest, and the record of the report
