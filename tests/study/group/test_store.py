"""An unfinished study goes on where it stopped, whatever part of its folder is left."""

import numpy as np
import pytest

from fairconn.errors import OutputError
from fairconn.models.study import Study

FLAGS = ("--permutations", 19, "--regionwise", "--compare", "group", "B", "A", "--mitigation")


def tables(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.tsv")}


def work_files(out):
    return sorted(path for path in (out / ".work").rglob("*") if path.is_file() and "crashes" not in path.parts)


@pytest.fixture
def stopped(study, tmp_path, monkeypatch):
    """An OUTPUT whose command stopped just before it would have published."""

    def stop(*arguments):
        raise OutputError("Stopped.")

    with monkeypatch.context() as patch:
        patch.setattr("fairconn.interfaces.group.plan.publish", stop)
        study(*FLAGS, out=tmp_path / "stopped", code=73)
    return tmp_path / "stopped"


def test_finished_blocks_are_not_fitted_again(study, stopped, monkeypatch):
    expected = tables(study(*FLAGS)[0])
    monkeypatch.setattr(Study, "predict_block", None)
    monkeypatch.setattr(Study, "predict_region_block", None)
    monkeypatch.setattr("fairconn.study.group.audit_stage.retrain_block", None)
    assert tables(study(*FLAGS, out=stopped)[0]) == expected


def test_overwrite_fits_them_again(study, stopped):
    for path in stopped.glob(".work/**/fit-*.npz"):
        path.write_bytes(b"damaged")
    assert tables(study(*FLAGS, "--overwrite", out=stopped)[0]) == tables(study(*FLAGS)[0])


@pytest.mark.parametrize("seed", range(3))
def test_a_partly_deleted_work_folder_is_rebuilt(study, stopped, seed):
    files = work_files(stopped)
    assert len(files) > 10
    for number in np.random.default_rng(seed).permutation(len(files))[: len(files) // 2]:
        files[number].unlink()
    assert tables(study(*FLAGS, out=stopped)[0]) == tables(study(*FLAGS)[0])


def test_the_work_folder_holds_no_pickle(stopped):
    files = work_files(stopped)
    assert {path.suffix for path in files} == {".json", ".npy", ".npz"}
    for path in files:
        if path.suffix == ".npz":
            with np.load(path, allow_pickle=False) as arrays:
                assert all(array.dtype != object for array in arrays.values())


def test_no_phenotype_stays_once_the_study_is_published(study, stopped):
    study(*FLAGS, out=stopped)
    assert [path.name for path in work_files(stopped)] == ["edges.json", "edges.npy"]
