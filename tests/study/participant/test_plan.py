"""Which runs, images and atlases are taken, in each layout."""

import json
import os
import sys
from pathlib import Path

import numpy as np

from tests import scans
from tests.helpers import every, matrix, one, read_tsv
from tests.scans import LABELS, make_run, save_run


def test_an_empty_placeholder_atlas_is_reported_before_any_work(root, process):
    save_run(root, *make_run())
    placeholder = Path(
        os.environ["TEMPLATEFLOW_HOME"],
        "tpl-MNI152NLin6Asym/tpl-MNI152NLin6Asym_res-02_atlas-Schaefer2018_desc-400Parcels17Networks_dseg.nii.gz",
    )
    placeholder.parent.mkdir(parents=True)
    placeholder.touch()
    out, printed = process("--atlases", "Schaefer400x17+Sub19", code=66)
    assert "fairconn-fetch" in printed
    assert placeholder.name in printed
    assert not out.exists()


def test_one_participant_is_found_without_listing_the_others(root, process):
    save_run(root, *make_run())
    for number in range(50):
        (root / f"sub-x{number}/func").mkdir(parents=True)
    listed = []
    watching = [True]
    sys.addaudithook(
        lambda event, arguments: watching and event in ("os.scandir", "os.listdir") and listed.append(str(arguments[0]))
    )
    process("--participant_label", "sub-01")
    watching.clear()
    assert str(root / "sub-01/func") in listed
    assert str(root) not in listed
    assert not any("sub-x" in path for path in listed)


def test_echoes_are_not_runs(root, process):
    bold, confounds = make_run()
    for echo in "123":
        save_run(root, bold, None, f"sub-01_task-rest_echo-{echo}", space="")
    scans.save_table(root / "sub-01/func/sub-01_task-rest_desc-confounds_timeseries.tsv", confounds)
    assert "only single echoes" in process(code=65)[1]
    save_run(root, bold, None, "sub-01_task-rest_echo-1")
    assert "1 of 1 runs kept" in process()[1]


def test_cohorts_resolutions_padding_and_filters(root, process, tmp_path):
    for run, space in (("01", "res-1"), ("01", "res-2"), ("2", "res-2")):
        save_run(root, *make_run(int(run)), f"sub-01_task-rest_run-{run}", f"space-MNIPediatricAsym_cohort-2_{space}")
    save_run(root, *make_run(), "sub-01_task-other", "space-MNIPediatricAsym_cohort-2_res-2")
    names = [path.name.partition("_atlas")[0] for path in every(process("-t", "rest")[0], "*_timeseries.tsv")]
    assert names == [f"sub-01_task-rest_run-{run}_space-MNIPediatricAsym_cohort-2" for run in ("01", "2")]
    (tmp_path / "filter.json").write_text(json.dumps({"bold": {"run": 1, "resolution": "01", "datatype": "func"}}))
    assert "_res-1_" in one(process("--bids-filter-file", tmp_path / "filter.json")[0], "*_timeseries.tsv").name
    assert "matches none" in process("--task-id", "absent", code=18)[1]
    save_run(root, *make_run(), "sub-01_task-rest_run-02", "space-MNIPediatricAsym_cohort-2_res-2")
    assert "named as one run" in process(code=65)[1]


def test_an_atlas_is_not_laid_on_another_space(root, process, tmp_path):
    save_run(root, *make_run())
    atlas = scans.save_volume(tmp_path / "space-MNI152NLin2009cAsym_dseg.nii.gz", LABELS)
    assert "--space" in process("--atlases", atlas, code=65)[1]
    process("--atlases", atlas, "--space", "MNI152NLin6Asym")


def test_hcp_variants_are_never_mixed(root, process, tmp_path):
    flags = "--atlases", scans.save_dlabel(tmp_path), "--space", "fsLR", "-p", "gsr", "--min-time", 0
    scans.save_hcp_run(root, "1", endings=["_Atlas_MSMAll_hp2000_clean"])
    scans.save_hcp_run(root, "2", endings=["_Atlas_MSMAll_hp2000_clean_rclean_tclean"])
    scans.save_hcp_run(root, "2", "rfMRI_REST", endings=["_Atlas_MSMAll_hp2000_clean_rclean_tclean"])
    assert "never mixed" in process(*flags, code=65)[1]
    printed = process(*flags, "--participant-label", "2")[1]
    assert "1 of 1 runs kept" in printed
    assert "Temporal ICA" in printed
    scans.save_hcp_run(root, "1", endings=["_Atlas_MSMAll", "_Atlas"], seed=3)
    assert "--hcp-variant" in process(*flags, "--participant-label", "1", code=65)[1]
    out, _ = process(*flags, "--participant-label", "1", "--hcp-variant", "minimal", "--hcp-registration", "MSMSulc")
    assert json.loads(one(out, "*outliers.json").read_text())["Sources"][0].endswith("LR_Atlas.dtseries.nii")


def test_both_abcd_layouts_give_one_result(root, process, tmp_path):
    labels = scans.grayordinates()[1]
    name = "ses-1_task-rest_run-1"
    values, confounds = make_run(labels=labels)
    degrees = confounds[scans.MOTION].to_numpy() * np.repeat([1, 180 / np.pi], 3)
    flags = "--atlases", scans.save_dlabel(tmp_path), "--space", "fsLR"
    tree = root / "sub-01/ses-1/files/MNINonLinear"
    scans.save_dtseries(tree / f"Results/{name}/{name}_Atlas.dtseries.nii", values, 2)
    np.savetxt(tree / f"Results/{name}/Movement_Regressors.txt", np.hstack([degrees, degrees]))
    scans.save_dtseries(root / f"sub-02/ses-1/func/sub-02_{name}_bold_timeseries.dtseries.nii", values, 2)
    header = "trans_x_mm trans_y_mm trans_z_mm rot_x_degrees rot_y_degrees rot_z_degrees"
    np.savetxt(
        root / f"sub-02/ses-1/func/sub-02_{name}_desc-includingFD_motion.tsv",
        degrees,
        header=header,
        comments="",
    )
    scans.save_dtseries(
        root / "sub-03/ses-1/func/sub-03_ses-1_task-rest_bold_desc-filtered_timeseries.dtseries.nii", values
    )
    out, printed = process(*flags, "-p", "24P", code=65)
    assert "already denoised" in printed
    assert matrix(out / "sub-01").equals(matrix(out / "sub-02"))
    np.testing.assert_allclose(read_tsv(one(out / "sub-02", "*_design.tsv"))["rot_y"], confounds["rot_y"], atol=1e-12)
    volume = make_run(1)[0]
    scans.save_volume(tree / f"Results/{name}/{name}.nii.gz", volume)
    for tissue, code in (("wm", 1), ("vent", 2)):
        scans.save_volume(tree / f"{tissue}_2mm_01_mask_eroded.nii.gz", (code == LABELS).astype(np.uint8))
    design = read_tsv(one(process(*flags, "--participant-label", "01")[0], "*_design.tsv"))
    np.testing.assert_allclose(design[["white_matter", "csf"]], scans.parcel_means(volume)[:, :2])
