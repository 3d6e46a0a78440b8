"""Runs whose data cannot be used, or cannot be a brain's."""

import numpy as np
import pytest

from fairconn.connectome.plausibility import judge_edges
from fairconn.pipelines.participant import init_participant_wf
from tests import scans
from tests.helpers import matrix, one, read_tsv
from tests.scans import LABELS, make_run, save_run


def without_table(bold, confounds):
    return bold, None


def with_an_empty_column(bold, confounds):
    return bold, confounds.assign(csf=np.nan)


def with_a_gap_in_the_motion(bold, confounds):
    return bold, confounds.assign(rot_x=confounds["rot_x"].mask(confounds.index == 70))


def aborted(bold, confounds):
    return bold[..., :2], confounds[:2]


def one_frame(bold, confounds):
    return bold[..., :1], confounds[:1]


def blank(bold, confounds):
    return np.zeros_like(bold), confounds


def mostly_outside_the_atlas(bold, confounds):
    return bold * (LABELS <= 3)[..., None], confounds


def with_one_artefact_everywhere(bold, confounds):
    wave = 200 * np.sin(np.arange(bold.shape[-1]) / 3, dtype=np.float32)
    return bold + (LABELS > 0)[..., None] * wave, confounds


FAULTS = [
    (without_table, "has no confounds table"),
    (with_an_empty_column, "Column 'csf'"),
    (with_a_gap_in_the_motion, "Column 'rot_x'"),
    (aborted, "may have been aborted"),
    (one_frame, "may have been aborted"),
    (blank, "No parcel is covered"),
    (mostly_outside_the_atlas, "5 of 8 parcels are not covered"),
    (with_one_artefact_everywhere, "one artefact dominates"),
]


@pytest.mark.parametrize(("damage", "reason"), FAULTS)
def test_a_faulty_run_is_excluded_and_the_others_go_on(root, process, damage, reason):
    for participant in ("01", "02"):
        for run in (1, 3):
            save_run(root, *make_run(run), f"sub-{participant}_task-rest_run-{run}")
    save_run(root, *damage(*make_run(2)), "sub-02_task-rest_run-2")

    out, printed = process()

    assert reason in printed
    assert reason in read_tsv(one(out, "sub-02*run-2*_qc.tsv"))["reason"].item()
    assert matrix(out / "sub-02").equals(matrix(out / "sub-01"))
    clean, damaged = (read_tsv(one(out, f"sub-{label}*desc-mean_qc.tsv")).iloc[0] for label in ("01", "02"))
    assert (damaged["runs"], damaged["runs_kept"]) == (3, 2)
    assert damaged[["seconds_kept", "mean_fd"]].equals(clean[["seconds_kept", "mean_fd"]])


def test_the_workflow_excludes_the_same_runs(root, process, tmp_path):
    save_run(root, *make_run(), "sub-01_task-rest_run-1")
    for run, damage in enumerate([without_table, with_an_empty_column, aborted, blank], start=2):
        save_run(root, *damage(*make_run(run)), f"sub-01_task-rest_run-{run}")
    out, _ = process()

    workflow = init_participant_wf(root, tmp_path / "embedded", atlases=str(scans.save_atlas(tmp_path / "atlas")))
    workflow.base_dir = tmp_path / "work"
    workflow.run()

    assert matrix(tmp_path / "embedded").equals(matrix(out))
    for run in range(1, 6):
        assert (
            one(tmp_path / "embedded", f"*run-{run}*_qc.tsv").read_text() == one(out, f"*run-{run}*_qc.tsv").read_text()
        )


def test_a_fault_of_every_run_is_an_error(root, process):
    for run in (1, 2):
        save_run(root, *make_run(run), f"sub-01_task-rest_run-{run}")

    out, printed = process("--extra-regressors", "pulse", code=65)

    assert "no numeric column 'pulse'" in printed
    assert not list(out.glob("sub-01/func/*"))


def test_one_acquisition_under_two_names_is_refused(root, process):
    for scan in ("sub-01_task-rest_run-1", "sub-01_task-rest_dir-AP_run-2"):
        save_run(root, *make_run(), scan)

    assert "hold the same data" in process(code=65)[1]


@pytest.mark.parametrize("noise", [0.1, 0.2, 0.26, 1])
def test_the_mean_edge_is_that_of_the_matrix(noise):
    rng = np.random.default_rng(0)
    series = rng.standard_normal((300, 1)) + noise * rng.standard_normal((300, 12))
    mean_r = np.corrcoef(series.T)[np.triu_indices(12, 1)].mean()

    reason = judge_edges(np.column_stack([series, np.full(300, np.nan), np.zeros(300)]))

    assert (f"{mean_r:.2f}" in reason) == (mean_r > 0.95)


def test_one_acquisition_that_was_preprocessed_twice_is_refused(root, process):
    for seed, config_hash in enumerate(["0f306a2f", "0ef9c88a"]):
        save_run(root, *make_run(seed), f"sub-01_hash-{config_hash}_task-rest")

    assert "are named as one run" in process(code=65)[1]
