"""Parcel means and DVARS, against Nipype and across file formats."""

import nibabel as nb
import numpy as np
import pandas as pd
import pytest
from nipype.algorithms.confounds import compute_dvars

from tests import scans
from tests.helpers import matrix, one, read_tsv


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["scaled", "standardized"])
def test_dvars_of_a_real_volume_is_nipypes(data, root, process, kind):
    source = nb.load(one(data / "bold", "*volreg.nii.gz"))
    segmentation = nb.load(one(data / "bold", "*parc.nii.gz"))
    bold_file = scans.save_run(root, source.get_fdata(dtype=np.float32), None, affine=source.affine)
    mask_file = bold_file.with_name(bold_file.name.replace("preproc_bold", "brain_mask"))
    scans.save_volume(mask_file, (segmentation.get_fdata() > 0).astype(np.uint8), source.affine)
    standardized, scaled, _ = compute_dvars(str(bold_file), str(mask_file), remove_zerovariance=True)
    without_motion = ["--fd-thresh", 0, "-p", "none"]

    out, _ = process(
        "--atlases", segmentation.get_filename(), *without_motion, "--dvars-type", kind, "--dvars-thresh", 9
    )

    dvars = read_tsv(one(out, "*_motion.tsv"))["dvars"]
    np.testing.assert_allclose(dvars[1:], scaled if kind == "scaled" else standardized, rtol=0.005)


def test_a_voxel_with_a_gap_is_left_out_of_every_frame(root, process):
    bold, confounds = scans.make_run()
    voxel = tuple(np.argwhere(scans.LABELS == 2)[0])
    bold[voxel][77] = np.nan
    scans.save_run(root, bold, confounds)
    with_gap, _ = process()

    bold[voxel] = 7  # a constant voxel is left out too
    scans.save_run(root, bold, confounds)
    without_voxel, _ = process()

    np.testing.assert_allclose(matrix(with_gap), matrix(without_voxel), atol=1e-6)


@pytest.mark.parametrize("lost", [np.s_[..., 50], np.s_[: len(scans.LABELS) // 2, ..., 50]], ids=["all", "half"])
def test_a_frame_that_has_lost_its_signal_is_missing(root, process, lost):
    bold, confounds = scans.make_run()
    bold[lost] = 0
    scans.save_run(root, bold, confounds)
    with_zeros, _ = process()

    bold[..., 50] = np.nan
    scans.save_run(root, bold, confounds)
    with_gap, _ = process()

    assert read_tsv(one(with_zeros, "*_outliers.tsv"))["missing_data"].sum() == 1
    np.testing.assert_allclose(matrix(with_zeros), matrix(with_gap), atol=1e-4)


@pytest.mark.parametrize("encoding", ["B64GZ", "B64BIN", "ASCII"])
def test_gifti_cifti_and_their_dense_outputs_agree(root, process, tmp_path, encoding):
    _, labels = scans.grayordinates()
    values, confounds = scans.make_run(labels=labels)
    left = slice(0, scans.MESH)
    right = slice(scans.MESH, 2 * scans.MESH)
    func = root / "sub-01/func"
    scans.save_table(func / "sub-01_task-rest_desc-confounds_timeseries.tsv", pd.DataFrame(confounds))
    scans.save_dtseries(func / "sub-01_task-rest_space-fsLR_den-91k_bold.dtseries.nii", values, 2)
    scans.save_gifti(func / "sub-01_task-rest_hemi-L_space-fsLR_bold.func.gii", values[left], encoding)
    scans.save_gifti(func / "sub-01_task-rest_hemi-R_space-fsLR_bold.func.gii", values[right], encoding)
    flags = ["--atlases", scans.save_dlabel(tmp_path), "--space", "fsLR", "--write-dense", "--repetition-time", 2]

    cifti, _ = process(*flags, "--file-format", "cifti")
    gifti, _ = process(*flags, "--file-format", "gifti")

    np.testing.assert_allclose(matrix(cifti), matrix(gifti), atol=1e-5)
    dense = nb.load(one(cifti, "*denoised_bold.dtseries.nii")).get_fdata().T
    np.testing.assert_allclose(scans.parcel_means(dense, labels), read_tsv(one(cifti, "*_timeseries.tsv")), atol=1e-4)
    np.testing.assert_allclose(nb.load(one(gifti, "*hemi-R*.func.gii")).agg_data(), dense[right], atol=1e-3)
