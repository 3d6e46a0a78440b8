"""Only the publishing step changes results, and only after the new ones exist."""

import errno
import shutil

from tests.helpers import run

COMPARE = ("--compare", "group", "B", "A")


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_job_that_fails_leaves_the_old_results(study, tmp_path, monkeypatch):
    folder, _ = study(*COMPARE, out=tmp_path)
    before = contents(folder)
    monkeypatch.setattr("fairconn.study.group.audit_stage.write_audit", None)

    _, printed = study("--compare", "sex", "F", "M", "--seed", 1, "--overwrite", out=tmp_path, code=1)

    assert "TypeError" in printed
    assert contents(folder) == before


def test_a_disk_that_fills_while_publishing_leaves_the_old_results(study, tmp_path, monkeypatch):
    folder, _ = study(*COMPARE, out=tmp_path)
    before = contents(folder)
    copy = shutil.copyfile

    def copy_until_full(source, destination):
        if source.name == "accuracy.tsv":
            raise OSError(errno.ENOSPC, "No space left on device")
        return copy(source, destination)

    monkeypatch.setattr(shutil, "copyfile", copy_until_full)
    _, printed = study("--seed", 1, "--overwrite", out=tmp_path, code=74)

    assert "No space left on device" in printed
    assert contents(folder) == before


def test_outdated_results_go_and_the_users_own_files_stay(study, tmp_path):
    folder, _ = study(*COMPARE, "--save-model", out=tmp_path)
    (folder / "my_notes.tsv").write_text("mine")
    study("--overwrite", out=tmp_path)
    assert set(contents(folder)) == {*contents(study()[0]), "my_notes.tsv"}


def test_a_job_never_replaces_its_own_input(study, tmp_path):
    folder, _ = study("--save-model", out=tmp_path)
    before = contents(folder)
    for flags in (["--apply-model", folder / "model.npz"], ["--predictions", folder / "predictions.tsv"]):
        assert "this job would replace" in study(*flags, "--overwrite", out=tmp_path, code=73)[1]
    assert contents(folder) == before


def test_quality_control_finds_moved_connectomes_and_prints_its_own_findings(study, dataset, tmp_path):
    source = shutil.copy(dataset / "connectomes.npz", tmp_path / "first.npz")
    folder, _ = study("--connectomes", source, out=tmp_path / "out")
    moved = shutil.move(source, tmp_path / "second.npz")

    printed = run(dataset, tmp_path / "out", "group", "--connectomes", moved)

    assert "160 of 160 people have a connectome" in printed
    assert "r =" not in printed
    assert (folder / "accuracy.tsv").exists()


def test_a_moved_analysis_is_redrawn_whole_without_its_atlas(study, dataset, tmp_path):
    atlas = shutil.copytree(dataset, tmp_path / "atlas") / "atlas-Simulated_dseg.nii.gz"
    folder, _ = study("--regionwise", "--atlas-file", atlas, out=tmp_path / "first")
    page = (folder / "report.html").read_text()
    assert page != (study("--regionwise")[0] / "report.html").read_text()
    shutil.move(tmp_path / "first", tmp_path / "moved")
    shutil.rmtree(atlas.parent)

    run(dataset, tmp_path / "moved", "group", "--reports-only")

    assert (tmp_path / "moved/group/main/report.html").read_text() == page


def test_no_report_is_drawn_from_an_edited_table(study, dataset, tmp_path):
    folder, _ = study(out=tmp_path)
    path = folder / "accuracy.tsv"
    path.write_text(path.read_text().replace("1", "2"))
    assert "gone or were edited: accuracy.tsv" in run(dataset, tmp_path, "group", "--reports-only", code=65)
