"""Denoising, against XCP-D and against naive formulas."""

import nibabel as nb
import numpy as np
import pytest

from fairconn.connectome.denoising import Denoiser
from fairconn.settings.participant import Denoising
from tests import naive, scans
from tests.helpers import matrix, one, read_tsv

SIGNALS = [*scans.MOTION, "global_signal", "white_matter", "csf"]


# With many series, the cleaning is done by one matrix.
@pytest.mark.parametrize("copies", [1, 60])
def test_denoising_reproduces_xcpd(data, copies):
    oracle = np.load(data / "oracles" / "xcpd_denoise.npz")
    denoiser = Denoiser(oracle["confounds"], oracle["keep"], float(oracle["repetition_time"]))

    cleaned = denoiser(np.tile(oracle["signals"], copies))

    np.testing.assert_allclose(cleaned[:, :12], oracle["denoised"][oracle["keep"]], atol=1e-6)


def test_regression_alone_is_least_squares_with_an_intercept():
    rng = np.random.default_rng(0)
    keep = np.arange(80) % 9 > 0
    regressors = 900 + rng.standard_normal((80, 3))
    signals = 1000 + rng.standard_normal((80, 2))

    cleaned = Denoiser(regressors, keep, 2, Denoising(detrend=False, disable_bandpass_filter=True))(signals)

    np.testing.assert_allclose(cleaned, naive.residualise(signals, regressors, keep)[keep], atol=1e-9)


def test_parcellating_first_equals_a_voxelwise_pipeline(root, process):
    bold, confounds = scans.make_run()
    scans.save_run(root, bold, confounds)
    keep = naive.kept_frames(confounds["rmsd"], confounds["dvars"])
    inside = scans.LABELS > 0
    regressors = naive.with_differences(confounds[SIGNALS].to_numpy())
    voxels = np.zeros((*inside.shape, keep.sum()))
    voxels[inside] = naive.joint_denoise(bold[inside].T.astype(float), regressors, keep, 2).T
    series = scans.parcel_means(voxels)

    out, _ = process("--write-dense")

    np.testing.assert_allclose(read_tsv(one(out, "*_timeseries.tsv")), series, atol=1e-6)
    np.testing.assert_allclose(matrix(out), np.corrcoef(series.T), atol=1e-6)
    np.testing.assert_allclose(nb.load(one(out, "*denoised_bold.nii.gz")).get_fdata(), voxels, atol=1e-4)


def test_li_abcd_preset_regresses_fills_and_then_filters(root, process):
    bold, confounds = scans.make_run(n_frames=375, spikes=(0, 50, 120, 124, 373))
    scans.save_run(root, bold, confounds, sidecar=0.8, header=0.8)
    keep = naive.kept_frames(confounds["rmsd"], confounds["dvars"])
    regressors = naive.with_differences(confounds[SIGNALS].to_numpy())
    expected = []
    for residual in naive.regress(scans.parcel_means(bold), regressors, keep).T:
        filled = naive.lomb_scargle(residual, keep, 0.8)
        expected.append(naive.brick_wall(filled, 0.8)[keep])

    out, _ = process("--preset", "li-abcd")

    np.testing.assert_allclose(read_tsv(one(out, "*_timeseries.tsv")), np.transpose(expected), atol=1e-6)


def test_li_abcd_preset_excludes_a_run_with_a_large_movement(root, process):
    bold, confounds = scans.make_run(n_frames=375, spikes=(0, 50, 120, 124, 373))
    confounds.loc[50, "rmsd"] = 5.0
    scans.save_run(root, bold, confounds, sidecar=0.8, header=0.8)

    _, printed = process("--preset", "li-abcd")

    assert "FD reaches 5.00 mm" in printed


@pytest.mark.parametrize("preset", ["li-hcp", "wu-minimal", "wu-fix", "wu-fix-gsr"])
def test_hcp_presets(root, process, tmp_path, preset):
    raw, _ = scans.save_hcp_run(root, endings=["_Atlas"], seed=1)
    cleaned, confounds = scans.save_hcp_run(root)
    values = (raw if preset == "wu-minimal" else cleaned).astype(float)
    _, labels = scans.grayordinates()
    series = scans.parcel_means(values, labels)
    keep = np.ones(300, bool)
    if preset == "li-hcp":
        dvars = np.sqrt((np.diff(values) ** 2).mean(axis=0)) * 1000 / np.median(values)
        keep = naive.kept_frames(confounds["rmsd"], [0, *dvars], 0.2, 75)
        assert not keep.all()
    if preset in ("li-hcp", "wu-fix-gsr"):
        cortical_signal = values[labels > 0].mean(axis=0)
        series = naive.regress(series, naive.with_differences(cortical_signal[:, None]), keep)

    out, _ = process("--preset", preset, "--atlases", scans.save_dlabel(tmp_path), "--space", "fsLR")

    np.testing.assert_allclose(matrix(out), np.corrcoef(series[keep].T), atol=1e-6)


def test_wu_wmcsf_preset_takes_tissue_means_from_the_volume(root, process):
    _, confounds = scans.save_hcp_run(root)
    bold, _ = scans.make_run(n_frames=300)
    bold = bold + np.random.default_rng(0).normal(900, 5, bold.shape).astype(np.float32)
    segmentation = np.zeros(scans.LABELS.shape, np.int16)
    segmentation[0, 0, :2] = 3001  # white matter
    segmentation[-1, -1, :2] = 4  # a ventricle
    scans.save_volume(root / "100307/MNINonLinear/ROIs/wmparc.2.nii.gz", segmentation)
    scans.save_volume(root / "100307/MNINonLinear/Results/rfMRI_REST1_LR/rfMRI_REST1_LR_hp2000_clean.nii.gz", bold)
    motion = naive.with_differences(confounds[scans.MOTION].to_numpy())
    tissues = naive.with_differences(scans.parcel_means(bold, segmentation))
    expected = naive.regress(scans.parcel_means(bold), np.hstack([motion, motion**2, tissues]), np.ones(300, bool))

    out, _ = process("--preset", "wu-fix-wmcsf")

    np.testing.assert_allclose(matrix(out), np.corrcoef(expected.T), atol=1e-6)
