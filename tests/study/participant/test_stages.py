"""Censoring, denoising and connectivity, as a user meets them."""

import json

import numpy as np
import pytest

from fairconn.connectome import motion
from fairconn.connectome.correlation import connectivity
from fairconn.connectome.denoising import Denoiser
from fairconn.settings.participant import Denoising
from tests import naive, scans
from tests.helpers import every, matrix, one, read_tsv
from tests.scans import make_run, save_run


def test_a_gap_after_the_first_row_is_named(root, process):
    bold, confounds = make_run()
    confounds.loc[49, "csf"] = np.nan
    save_run(root, bold, confounds)
    printed = process(code=65)[1]
    assert all(part in printed for part in ("'csf'", "confounds_timeseries.tsv", "row 50"))


def test_dummy_scans_are_trimmed_per_run(root, process):
    bold, confounds = make_run()
    flags = {f"non_steady_state_outlier{i:02}": (np.arange(200) == i).astype(int) for i in range(3)}
    save_run(root, bold[..., 3:], confounds[3:], "sub-01_task-other_run-2")
    bold[..., :3] *= 3
    save_run(root, bold, confounds.assign(**flags), "sub-01_task-rest_run-1")
    out, _ = process()
    np.testing.assert_allclose(matrix(out, "*run-1*relmat.tsv"), matrix(out, "*run-2*relmat.tsv"), atol=1e-6)
    assert [read_tsv(path)["dummy_scans"].item() for path in every(out, "*run-?_*qc.tsv")] == [0, 3]


@pytest.mark.parametrize("limit", [10, 0])
def test_too_few_frames_for_the_model(root, process, limit):
    save_run(root, *make_run(n_frames=30, spikes=()))
    out, printed = process("-p", "36P", "--min-time", 0, "--min-dof", limit, "--disable-bandpass-filter")
    assert "degrees of freedom left by 30 kept frames and 36 regressors" in printed
    assert not every(out, "*relmat.tsv")


def test_degrees_of_freedom():
    regressors = np.random.default_rng(0).standard_normal((300, 18))
    keep = np.arange(300) % 10 > 0
    assert Denoiser(regressors, keep, 2).degrees_of_freedom == pytest.approx(2 * 0.071 * 2 * 270 - 18)
    assert Denoiser(regressors, keep, 2, Denoising(denoise_order="sequential")).degrees_of_freedom == pytest.approx(
        (270 - 20) * 0.284
    )


def test_filtering_does_not_undo_regression():
    rng = np.random.default_rng(0)
    keep = np.ones(200, bool)
    regressors = rng.standard_normal((200, 36))
    cleaned = Denoiser(regressors, keep, 2)(rng.standard_normal((200, 5)) + regressors[:, :5])
    filtered = Denoiser(regressors[:, :0], keep, 2)(regressors)
    assert np.abs(cleaned.T @ filtered).max() < 1e-9 < np.abs(cleaned).max()


@pytest.mark.parametrize(("seconds", "band"), [(0.8, "0.250-0.350"), (2.0, "0.150-0.250")])
def test_respiratory_notch(root, process, seconds, band):
    bold, confounds = make_run(n_frames=400, spikes=())
    confounds[scans.MOTION] *= 0.01
    confounds["trans_y"] += 0.4 * np.sin(2 * np.pi * 0.3 * seconds * np.arange(400))
    save_run(root, bold, confounds.drop(columns="rmsd"), sidecar=seconds, header=seconds)
    assert "0 of 1 runs kept" in process()[1]
    out, printed = process("--band-stop-min", 15, "--band-stop-max", 21)
    assert band in printed
    assert read_tsv(one(out, "*_motion.tsv"))["framewise_displacement"][20:-20].max() < 0.05
    assert read_tsv(one(out, "*_design.tsv"))["trans_y"][20:-20].std() < 0.03
    assert motion.aliased_band(0.4, 0.45, 2) == pytest.approx((0.05, 0.1))


def test_the_mask_has_a_column_for_each_reason(root, process):
    bold, confounds = make_run(spikes=(10, 17))
    confounds.loc[40, "dvars"] = 80
    save_run(root, bold, confounds)
    mask = read_tsv(one(process()[0], "*_outliers.tsv"))
    frames = {name: list(np.flatnonzero(column)) for name, column in mask.items()}
    assert (frames["framewise_displacement"], frames["dvars"], frames["short_segment"]) == (
        [10, 17],
        [40],
        [13, 14, 15],
    )
    assert frames["neighbour"] == [9, 11, 12, 16, 18, 19, 39, 41, 42]
    assert len(frames["denoising"]) == 15


def test_acompcor_shortfall_in_an_old_table(root, process):
    bold, confounds = make_run()
    names = [f"a_comp_cor_{number:02}" for number in range(97, 107)]
    confounds[[*names, "cosine00", "cosine01"]] = np.random.default_rng(0).standard_normal((200, 12))
    table = save_run(root, bold, None).with_name("sub-01_task-rest_desc-confounds_regressors.tsv")
    scans.save_table(table, confounds[sorted(confounds)])
    table.with_suffix(".json").write_text(
        json.dumps({name: {"Mask": "WM" if i < 7 else "CSF"} for i, name in enumerate(names)})
    )
    out, printed = process("-p", "acompcor")
    assert list(read_tsv(one(out, "*_design.tsv")))[12:] == [*names[:5], *names[7:], "cosine00", "cosine01"]
    assert "Only 3 of 5 CSF" in printed


def test_correlation_is_plain_pearson():
    rng = np.random.default_rng(0)
    series = rng.standard_normal((150, 100)) + 0.6 * rng.standard_normal((150, 1))
    np.testing.assert_allclose(connectivity(series), np.corrcoef(series.T), atol=1e-12)


def test_naive_mask_keeps_a_stretch_of_exactly_five():
    assert naive.kept_frames([0] * 6 + [1] + [0] * 6, [0] * 13).tolist() == [True] * 5 + [False] * 8
