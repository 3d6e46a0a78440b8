"""The participant level's numbers against oracles, libraries and naive formulas."""

import nibabel as nb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nipype.algorithms.confounds import compute_dvars
from scipy import ndimage

from fairconn.connectome import motion
from fairconn.connectome.censoring import censor_frames
from fairconn.connectome.correlation import connectivity
from fairconn.connectome.denoising import Denoiser
from fairconn.connectome.smoothing import surface_kernel
from fairconn.settings.participant import Censoring, Denoising
from tests import naive, scans
from tests.helpers import matrix, one, read_tsv
from tests.scans import MOTION

SIGNALS = [*MOTION, "global_signal", "white_matter", "csf"]


@pytest.mark.parametrize("copies", [1, 60])
def test_denoising_reproduces_xcpd(data, copies):
    oracle = np.load(data / "oracles" / "xcpd_denoise.npz")
    denoiser = Denoiser(oracle["confounds"], oracle["keep"], float(oracle["repetition_time"]))
    cleaned = denoiser(np.tile(oracle["signals"], copies))[:, :12]
    np.testing.assert_allclose(cleaned, oracle["denoised"][oracle["keep"]], atol=1e-6)


def test_parcellating_first_equals_a_voxelwise_pipeline(root, process):
    bold, confounds = scans.make_run()
    scans.save_run(root, bold, confounds)
    out, _ = process("--write-dense")
    keep, inside = naive.kept_frames(confounds["rmsd"], confounds["dvars"]), scans.LABELS > 0
    voxels = np.zeros((*inside.shape, keep.sum()))
    voxels[inside] = naive.joint_denoise(
        bold[inside].T.astype(float), naive.with_differences(confounds[SIGNALS].to_numpy()), keep, 2
    ).T
    np.testing.assert_allclose(read_tsv(one(out, "*_timeseries.tsv")), scans.parcel_means(voxels), atol=1e-6)
    np.testing.assert_allclose(matrix(out), np.corrcoef(scans.parcel_means(voxels).T), atol=1e-6)
    np.testing.assert_allclose(nb.load(one(out, "*denoised_bold.nii.gz")).get_fdata(), voxels, atol=1e-4)


def test_li_abcd_preset(root, process):
    bold, confounds = scans.make_run(n_frames=375, spikes=(0, 50, 120, 124, 373))
    scans.save_run(root, bold, confounds, sidecar=0.8, header=0.8)
    out, _ = process("--preset", "li-abcd")
    keep = naive.kept_frames(confounds["rmsd"], confounds["dvars"])
    left = naive.regress(scans.parcel_means(bold), naive.with_differences(confounds[SIGNALS].to_numpy()), keep)
    expected = np.array([naive.brick_wall(naive.lomb_scargle(series, keep, 0.8), 0.8)[keep] for series in left.T])
    np.testing.assert_allclose(read_tsv(one(out, "*_timeseries.tsv")), expected.T, atol=1e-6)
    confounds.loc[50, "rmsd"] = 5.0
    scans.save_run(root, bold, confounds, sidecar=0.8, header=0.8)
    assert "FD reaches 5.00 mm" in process("--preset", "li-abcd")[1]


@pytest.mark.parametrize("preset", ["li-hcp", "wu-minimal", "wu-fix", "wu-fix-gsr"])
def test_hcp_presets(root, process, tmp_path, preset):
    raw, _ = scans.save_hcp_run(root, endings=["_Atlas"], seed=1)
    cleaned, confounds = scans.save_hcp_run(root)
    out, _ = process("--preset", preset, "--atlases", scans.save_dlabel(tmp_path), "--space", "fsLR")
    values, labels = (raw if preset == "wu-minimal" else cleaned).astype(float), scans.grayordinates()[1]
    series, keep = scans.parcel_means(values, labels), np.ones(300, bool)
    if preset == "li-hcp":
        dvars = np.r_[0, np.sqrt((np.diff(values) ** 2).mean(axis=0)) * 1000 / np.median(values)]
        keep = naive.kept_frames(confounds["rmsd"], dvars, 0.2, 75)
        assert not keep.all()
    if preset in ("li-hcp", "wu-fix-gsr"):
        series = naive.regress(series, naive.with_differences(values[labels > 0].mean(axis=0)[:, None]), keep)
    np.testing.assert_allclose(matrix(out), np.corrcoef(series[keep].T), atol=1e-6)


def test_wu_wmcsf_preset_takes_tissue_means_from_the_volume(root, process):
    _, confounds = scans.save_hcp_run(root)
    bold = scans.make_run(n_frames=300)[0] + np.random.default_rng(0).normal(900, 5, (*scans.LABELS.shape, 300)).astype(
        np.float32
    )
    segmentation = np.zeros(scans.LABELS.shape, np.int16)
    segmentation[0, 0, :2], segmentation[-1, -1, :2] = 3001, 4
    scans.save_volume(root / "100307/MNINonLinear/ROIs/wmparc.2.nii.gz", segmentation)
    scans.save_volume(root / "100307/MNINonLinear/Results/rfMRI_REST1_LR/rfMRI_REST1_LR_hp2000_clean.nii.gz", bold)
    out, _ = process("--preset", "wu-fix-wmcsf")
    twelve = naive.with_differences(confounds[MOTION].to_numpy())
    design = np.hstack([twelve, twelve**2, naive.with_differences(scans.parcel_means(bold, segmentation))])
    expected = naive.regress(scans.parcel_means(bold), design, np.ones(300, bool))
    np.testing.assert_allclose(matrix(out), np.corrcoef(expected.T), atol=1e-6)


def test_fd_agrees_with_fsl_and_fmriprep(data):
    table = read_tsv(one(data / "motion", "*motion_timeseries.tsv"))
    parameters = table[MOTION].to_numpy()
    np.testing.assert_allclose(motion.power_fd(parameters)[1:], table["framewise_displacement"][1:], atol=1e-6)
    feat = (
        np.loadtxt(one(data / "motion", "*.par"))[:, [3, 4, 5, 0, 1, 2]],
        np.loadtxt(one(data / "motion", "*rel.rms")),
    )
    for own, theirs in ((parameters, table["rmsd"][1:]), feat):
        # The parameters lack the centre of rotation, so the agreement cannot be exact.
        assert np.corrcoef(motion.jenkinson_fd(own)[1:], theirs)[0, 1] > 0.99
        assert motion.jenkinson_fd(own)[1:].mean() == pytest.approx(np.mean(theirs), rel=0.05)
    turned = np.array([[0, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0.01, 0], [3, 4, 0, 0, 0.01, 0]])
    np.testing.assert_allclose(motion.jenkinson_fd(turned), [0, 80 * np.sqrt(4 * (1 - np.cos(0.01)) / 5), 5])


@pytest.mark.parametrize(("kind", "position"), [("scaled", 1), ("standardized", 0)])
def test_dvars_of_a_real_volume_is_nipypes(data, root, process, kind, position):
    source, segmentation = (nb.load(one(data / "bold", pattern)) for pattern in ("*volreg.nii.gz", "*parc.nii.gz"))
    path = scans.save_run(root, source.get_fdata(dtype=np.float32), None, affine=source.affine)
    mask = scans.save_volume(
        path.with_name(path.name.replace("preproc_bold", "brain_mask")),
        (segmentation.get_fdata() > 0).astype(np.uint8),
        source.affine,
    )
    out, _ = process(
        "--atlases",
        segmentation.get_filename(),
        "--fd-thresh",
        0,
        "-p",
        "none",
        "--dvars-type",
        kind,
        "--dvars-thresh",
        9,
    )
    expected = compute_dvars(str(path), str(mask), remove_zerovariance=True)[position]
    np.testing.assert_allclose(read_tsv(one(out, "*_motion.tsv"))["dvars"][1:], expected, rtol=0.005)


@given(st.lists(st.sampled_from([0.1] * 12 + [0.3, 0.31]), min_size=1, max_size=60), st.integers(0, 59))
def test_mask_follows_the_rules(fd, spike):
    dvars = np.where(np.arange(len(fd)) == spike, 51, 50)
    assert (~censor_frames(np.array(fd), dvars, Censoring())["denoising"] == naive.kept_frames(fd, dvars)).all()


@pytest.mark.parametrize("flags", [[], ["--preset", "li-abcd"], ["--kinds", "partial"]])
@pytest.mark.parametrize("garbage", [1e6, np.nan])
def test_garbage_in_censored_frames_changes_no_edge(root, process, flags, garbage):
    bold, confounds = scans.make_run(spikes=(1, 80, 197))
    bold[tuple(np.argwhere(scans.LABELS == 3)[1:].T)] = 0
    scans.save_run(root, bold, confounds)
    clean = matrix(process(*flags)[0])
    bold[..., ~naive.kept_frames(confounds["rmsd"], confounds["dvars"])] = garbage
    scans.save_run(root, bold, confounds)
    np.testing.assert_allclose(matrix(process(*flags)[0]), clean, atol=1e-6)
    assert clean.iloc[2].isna().all() and clean.iloc[0].notna().sum() == 7


def test_a_voxel_with_a_gap_is_left_out_of_every_frame(root, process):
    bold, confounds = scans.make_run()
    voxel = tuple(np.argwhere(scans.LABELS == 2)[0])
    bold[voxel][77] = np.nan
    scans.save_run(root, bold, confounds)
    patchy = matrix(process()[0])
    bold[voxel] = 7
    scans.save_run(root, bold, confounds)
    np.testing.assert_allclose(patchy, matrix(process()[0]), atol=1e-6)


def test_regression_alone_is_least_squares_with_an_intercept():
    rng, keep = np.random.default_rng(0), np.arange(80) % 9 > 0
    regressors, signals = 900 + rng.standard_normal((80, 3)), 1000 + rng.standard_normal((80, 2))
    cleaned = Denoiser(regressors, keep, 2, Denoising(detrend=False, disable_bandpass_filter=True))(signals)
    np.testing.assert_allclose(cleaned, naive.residualise(signals, regressors, keep)[keep], atol=1e-9)


def test_ridge_partial_correlation():
    series = np.random.default_rng(0).standard_normal((90, 6)) * np.arange(1, 7)
    covariance = np.cov(series.T)
    precision = np.linalg.inv(covariance / np.sqrt(np.mean(np.diag(covariance) ** 2)) + 0.1 * np.eye(6))
    expected = 2 * np.eye(6) - precision / np.sqrt(np.outer(np.diag(precision), np.diag(precision)))
    np.testing.assert_allclose(connectivity(series, "partial"), expected)


def test_volume_smoothing_is_a_gaussian_within_the_mask(root, process):
    scans.save_run(root, *scans.make_run(), affine=np.diag([2.0, 3, 4, 1]))
    atlas = scans.save_atlas(root.parent, affine=np.diag([2.0, 3, 4, 1]))
    plain, smooth = (
        nb.load(one(process("--atlases", atlas, "--write-dense", *more)[0], "*denoised*.gz")).get_fdata()[..., 5]
        for more in ([], ["--smoothing", 6])
    )
    blurred, inside = (
        ndimage.gaussian_filter(v, 6 / 2.35482 / np.array([2, 3, 4]), mode="constant")
        for v in (plain, (plain != 0) * 1.0)
    )
    np.testing.assert_allclose(smooth, (plain != 0) * blurred / inside, atol=1e-4)


def test_surface_smoothing_has_the_asked_width_and_stays_on_its_sheet():
    index = np.arange(31 * 31).reshape(31, 31)
    sheet = np.column_stack([index.ravel() // 31, index.ravel() % 31, 0 * index.ravel()]).astype(float)
    corners = [index[:-1, :-1], index[1:, :-1], index[:-1, 1:], index[1:, 1:]]
    triangles = np.vstack([np.column_stack([corners[i].ravel() for i in trio]) for trio in ((0, 1, 2), (1, 3, 2))])
    weights = surface_kernel(
        np.vstack([sheet, sheet + np.eye(3)[2]]), np.vstack([triangles, triangles + index.size]), 6
    )[[index[15, 15]]].toarray()[0]
    assert not weights[index.size :].any()
    assert 2.355 * np.sqrt(np.average((sheet[:, 0] - 15) ** 2, weights=weights[: index.size])) == pytest.approx(
        6, rel=0.08
    )


@pytest.mark.parametrize("encoding", ["B64GZ", "B64BIN", "ASCII"])
def test_gifti_cifti_and_their_dense_outputs_agree(root, process, tmp_path, encoding):
    labels = scans.grayordinates()[1]
    values, confounds = scans.make_run(labels=labels)
    func, atlas = root / "sub-01/func", scans.save_dlabel(tmp_path)
    scans.save_table(func / "sub-01_task-rest_desc-confounds_timeseries.tsv", pd.DataFrame(confounds))
    scans.save_dtseries(func / "sub-01_task-rest_space-fsLR_den-91k_bold.dtseries.nii", values, 2)
    for side, half in zip("LR", np.split(values[: 2 * scans.MESH], 2), strict=True):
        scans.save_gifti(func / f"sub-01_task-rest_hemi-{side}_space-fsLR_bold.func.gii", half, encoding)
    flags = "--atlases", atlas, "--space", "fsLR", "--write-dense", "--repetition-time", 2, "--file-format"
    cifti, gifti = (process(*flags, name)[0] for name in ("cifti", "gifti"))
    np.testing.assert_allclose(matrix(cifti), matrix(gifti), atol=1e-5)
    dense = nb.load(one(cifti, "*denoised_bold.dtseries.nii")).get_fdata().T
    np.testing.assert_allclose(scans.parcel_means(dense, labels), read_tsv(one(cifti, "*_timeseries.tsv")), atol=1e-4)
    np.testing.assert_allclose(
        nb.load(one(gifti, "*hemi-R*.func.gii")).agg_data(), dense[scans.MESH : 2 * scans.MESH], atol=1e-3
    )
