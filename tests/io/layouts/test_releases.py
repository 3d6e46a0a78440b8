"""The layouts as their projects release them, through the command."""

import numpy as np
import pytest

from tests import scans
from tests.helpers import every, matrix, one, read_tsv
from tests.scans import LABELS, make_run

ABCD_STEM = "sub-A1/ses-baselineYear1Arm1/func/sub-A1_ses-baselineYear1Arm1_task-rest_run-1"
# The pipeline turns each space of HCP's aligned columns into a tab, so the rows are ragged.
ABCD_HEADER = "X\tY\tZ\tRotX\tRotY\tRotZ\tXDt\tYDt\tZDt\tRotXDt\tRotYDt\tRotZDt\n"
# FreeSurfer's white matter under a gyrus in the first parcel, and a ventricle in the second.
WMPARC = np.select([LABELS == 1, LABELS == 2], [3024, 4]).astype(np.int16)


@pytest.fixture
def surface_atlas(tmp_path):
    return "--atlases", scans.save_dlabel(tmp_path), "--space", "fsLR"


def save_abcd_run(root, motion_ending="_motion.tsv"):
    values, confounds = make_run(labels=scans.grayordinates()[1], n_frames=383)
    scans.save_dtseries(root / f"{ABCD_STEM}_bold_timeseries.dtseries.nii", values, 0.8)
    degrees = confounds[scans.MOTION].to_numpy() * np.repeat([1, 180 / np.pi], 3)
    rows = ["".join(f"{value:10.6f} " for value in [*row, *row]) + "\n" for row in degrees]
    (root / f"{ABCD_STEM}{motion_ending}").write_text(ABCD_HEADER + "".join(rows).replace(" ", "\t"))
    return confounds


def test_li_abcd_runs_on_the_released_abcd_layout(root, process, surface_atlas):
    confounds = save_abcd_run(root)
    printed = process(*surface_atlas, "--preset", "li-abcd", code=65)[1]
    assert "*_space-MNI_bold.nii.gz" in printed
    assert "desc-wmparc_dseg.nii.gz" in printed

    volume, _ = make_run(1, n_frames=383)
    scans.save_volume(root / f"{ABCD_STEM}_space-MNI_bold.nii.gz", volume, repetition_time=0.8)
    anat = root / "sub-A1/ses-baselineYear1Arm1/anat"
    scans.save_volume(anat / "sub-A1_ses-baselineYear1Arm1_T1w_space-MNI_desc-wmparc_dseg.nii.gz", WMPARC)
    out, _ = process(*surface_atlas, "--preset", "li-abcd")

    design = read_tsv(one(out, "*_design.tsv"))
    np.testing.assert_allclose(design[["white_matter", "csf"]], scans.parcel_means(volume)[:, :2])
    np.testing.assert_allclose(design[scans.MOTION], confounds[scans.MOTION], atol=1e-6)
    assert matrix(out).shape == (8, 8)


@pytest.mark.parametrize(("ending", "is_notched_by_us"), [("_motion.tsv", True), ("_desc-filtered_motion.tsv", False)])
def test_motion_is_notched_once(root, process, surface_atlas, ending, is_notched_by_us):
    confounds = save_abcd_run(root, ending)

    out, printed = process(*surface_atlas, "-p", "24P", "--band-stop-min", 18.6, "--band-stop-max", 25.8)

    is_unchanged = np.allclose(read_tsv(one(out, "*_motion.tsv"))["trans_x"], confounds["trans_x"], atol=1e-6)
    assert is_unchanged != is_notched_by_us
    assert ("notched out already" in printed) != is_notched_by_us


def test_hcps_fix_download_names_what_it_lacks_for_tissue_signals(root, process, surface_atlas):
    scans.save_hcp_run(root)
    folder = root / "100307/MNINonLinear/Results/rfMRI_REST1_LR"
    volume, _ = make_run(1, n_frames=300)
    scans.save_volume(folder / "rfMRI_REST1_LR_hp2000_clean.nii.gz", volume, repetition_time=0.72)
    for tissue in ("WM", "CSF"):
        np.savetxt(folder / f"rfMRI_REST1_LR_{tissue}.txt", np.arange(300))
    assert "ROIs/wmparc.2.nii.gz" in process(*surface_atlas, "--preset", "wu-fix-wmcsf", code=65)[1]

    scans.save_volume(root / "100307/MNINonLinear/ROIs/wmparc.2.nii.gz", WMPARC)
    design = read_tsv(one(process(*surface_atlas, "--preset", "wu-fix-wmcsf")[0], "*_design.tsv"))
    np.testing.assert_allclose(design[["white_matter", "csf"]], scans.parcel_means(volume)[:, :2])


@pytest.mark.parametrize(
    ("folder", "run", "ending", "variant", "stem"),
    [
        ("100307", "tfMRI_WM_LR", "_hp0_clean_rclean_tclean", "2025", "sub-100307_task-WM_"),
        ("HCA6002236_V1_MR", "rfMRI_REST1_AP", "_hp0_clean", "fix", "sub-HCA6002236_ses-V1_task-rest_"),
        ("BANDA001_MR", "rfMRI_REST1_AP", "_hp0_clean", "fix", "sub-BANDA001_task-rest_"),
    ],
)
def test_later_hcp_releases(root, process, surface_atlas, folder, run, ending, variant, stem):
    values, _ = scans.save_hcp_run(root, folder, run, [f"_Atlas_MSMAll{ending}"])
    scans.save_hcp_run(root, folder, run, ["_Atlas_MSMAll"], seed=1)

    out, _ = process(*surface_atlas, "--preset", "wu-fix", "--hcp-variant", variant, "--hcp-registration", "MSMAll")

    assert one(out, "*desc-mean_relmat.tsv").name.startswith(stem)
    series = scans.parcel_means(values, scans.grayordinates()[1])
    np.testing.assert_allclose(matrix(out), np.corrcoef(series.T), atol=1e-5)


def test_a_visits_folder_is_no_label(root, process, surface_atlas):
    scans.save_hcp_run(root, "HCA6002236_V1_MR")
    assert "--session-label V1" in process(*surface_atlas, "--participant-label", "HCA6002236_V1_MR", code=65)[1]


@pytest.mark.parametrize("other_part", ["phase", "imag"])
def test_surface_files_without_part_mag_are_of_the_same_run(root, process, surface_atlas, other_part):
    values, confounds = make_run(labels=scans.grayordinates()[1])
    scans.save_run(root, make_run(1)[0], confounds, "sub-01_task-rest_part-mag")
    scans.save_run(root, make_run(2)[0], confounds, f"sub-01_task-rest_part-{other_part}")
    scans.save_dtseries(root / "sub-01/func/sub-01_task-rest_space-fsLR_den-91k_bold.dtseries.nii", values, 2)

    for flags in (surface_atlas, ()):
        out, printed = process(*flags)
        assert "1 of 1 runs kept" in printed
        np.testing.assert_allclose(read_tsv(one(out, "*_design.tsv"))["csf"], confounds["csf"])


@pytest.mark.parametrize("atlas_name", ["Toy_FSLMNI152_2mm.nii.gz", "atlas-Toy_space-MNI_dseg.nii.gz"])
def test_an_adult_atlas_is_not_laid_on_infants_unasked(root, process, tmp_path, atlas_name):
    atlas = scans.save_volume(tmp_path / atlas_name, LABELS)
    smaller = np.diag([0.9, 0.9, 0.9, 1]) @ scans.AFFINE
    scans.save_run(root, *make_run(), space="space-MNIInfant_cohort-1", affine=smaller)

    assert "say so with --space" in process("--atlases", atlas, code=65)[1]
    assert every(process("--atlases", atlas, "--space", "MNIInfant")[0], "*desc-mean_relmat.tsv")
