"""What goes wrong for users of similar tools."""

import json
import os
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairconn.connectome import motion
from fairconn.connectome.correlation import connectivity
from fairconn.connectome.denoising import Denoiser
from fairconn.io.entities import build_name, parse_name
from fairconn.reports import participant as participant_report
from fairconn.settings.participant import Denoising
from tests import naive, scans
from tests.helpers import every, fairconn, matrix, one, read_tsv
from tests.scans import LABELS, make_run, save_run


def test_memory_does_not_grow_with_the_frames(root, process):
    labels, peaks = LABELS.repeat(12, 0).repeat(12, 1).repeat(12, 2), []
    atlas = scans.save_atlas(root.parent, labels)
    for n_frames in (20, 20, 200):
        save_run(root, np.random.default_rng(0).integers(900, 999, (*labels.shape, n_frames), np.int16), None)
        tracemalloc.start()
        process("--atlases", atlas, "--preset", "wu-fix")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1] and peaks[2] < labels.size * 200 * 4 / 2


def test_a_failed_figure_loses_no_result_and_can_be_redrawn(root, tmp_path, monkeypatch):
    from fairconn.cli.main import main

    save_run(root, *make_run())
    command = [
        str(root),
        str(tmp_path / "out"),
        "participant",
        "--atlases",
        str(scans.save_atlas(tmp_path)),
        "--nprocs",
        "1",
    ]
    monkeypatch.setattr(participant_report.svg, "draw", lambda *plots: 1 / 0)
    assert main(command) == 0
    assert "could not be drawn" in (tmp_path / "out/sub-01.html").read_text() and matrix(tmp_path / "out").shape == (
        8,
        8,
    )
    fairconn(*command, "--reports-only")
    assert "<svg" in (tmp_path / "out/sub-01.html").read_text()


def test_work_folder_is_small_and_not_linked_to(root, process, tmp_path):
    for run in range(4):
        save_run(root, *make_run(run), f"sub-01_task-rest_run-{run}")
    out, _ = process("-w", tmp_path / "work")
    scratch = [path for path in (tmp_path / "work").rglob("*") if path.is_file()]
    assert len(scratch) < 4 * 40 and not any(".nii" in path.name for path in scratch) and not (out / ".work").exists()
    assert all(not path.is_symlink() and path.stat().st_nlink == 1 for path in every(out, "*.*") if path.is_file())


def test_an_empty_placeholder_atlas_is_reported_before_any_work(root, process):
    save_run(root, *make_run())
    placeholder = Path(
        os.environ["TEMPLATEFLOW_HOME"],
        "tpl-MNI152NLin6Asym/tpl-MNI152NLin6Asym_res-02_atlas-Schaefer2018_desc-400Parcels17Networks_dseg.nii.gz",
    )
    placeholder.parent.mkdir(parents=True)
    placeholder.touch()
    out, printed = process("--atlases", "Schaefer400x17+Sub19", code=66)
    assert "fairconn-fetch" in printed and placeholder.name in printed and not out.exists()


def test_one_participant_is_found_without_listing_the_others(root, process):
    save_run(root, *make_run())
    for number in range(50):
        (root / f"sub-x{number}/func").mkdir(parents=True)
    import sys

    listed, watching = [], [True]
    sys.addaudithook(
        lambda event, arguments: watching and event in ("os.scandir", "os.listdir") and listed.append(str(arguments[0]))
    )
    process("--participant_label", "sub-01")
    watching.clear()
    assert (
        str(root / "sub-01/func") in listed and str(root) not in listed and not any("sub-x" in path for path in listed)
    )


def test_a_gap_after_the_first_row_is_named(root, process):
    bold, confounds = make_run()
    confounds.loc[49, "csf"] = np.nan
    save_run(root, bold, confounds)
    printed = process(code=65)[1]
    assert all(part in printed for part in ("'csf'", "confounds_timeseries.tsv", "row 50"))


def test_dummy_scans_are_trimmed_per_run(root, process):
    bold, confounds = make_run()
    flags = {f"non_steady_state_outlier{i:02}": (np.arange(200) == i).astype(int) for i in range(3)}
    save_run(root, bold[..., 3:], confounds[3:], "sub-01_task-rest_run-2")
    bold[..., :3] *= 3
    save_run(root, bold, confounds.assign(**flags), "sub-01_task-rest_run-1")
    out, _ = process()
    np.testing.assert_allclose(matrix(out, "*run-1*relmat.tsv"), matrix(out, "*run-2*relmat.tsv"), atol=1e-6)
    assert [read_tsv(path)["dummy_scans"].item() for path in every(out, "*run-?_*qc.tsv")] == [3, 0]


def test_echoes_are_not_runs(root, process):
    bold, confounds = make_run()
    for echo in "123":
        save_run(root, bold, None, f"sub-01_task-rest_echo-{echo}", space="")
    scans.save_table(root / "sub-01/func/sub-01_task-rest_desc-confounds_timeseries.tsv", confounds)
    assert "only single echoes" in process(code=65)[1]
    save_run(root, bold, None, "sub-01_task-rest_echo-1")
    assert "1 of 1 runs kept" in process()[1]


def test_sessions_are_pooled_only_on_request(root, process):
    (root / "sub-01/ses-0/anat").mkdir(parents=True)
    for session in (1, 2):
        save_run(root, *make_run(session), f"sub-01_ses-{session}_task-rest")
    apart = [read_tsv(path, index_col=0) for path in every(process()[0], "*desc-mean_relmat.tsv")]
    np.testing.assert_allclose(matrix(process("--session-id", "ses-2")[0]), apart[1])
    pooled = matrix(process("--combine-sessions")[0]).iloc[0, 1]
    assert pooled == pytest.approx(np.tanh(np.mean([np.arctanh(own.iloc[0, 1]) for own in apart])), abs=1e-6)


def test_cohorts_resolutions_padding_and_filters(root, process, tmp_path):
    for run, space in (("01", "res-1"), ("01", "res-2"), ("2", "res-2")):
        save_run(root, *make_run(), f"sub-01_task-rest_run-{run}", f"space-MNIPediatricAsym_cohort-2_{space}")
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


def test_the_table_fixes_size_and_order_of_parcels(root, process):
    save_run(root, *make_run())
    atlas = scans.save_atlas(root.parent, np.where(np.isin(LABELS, [1, 5]), LABELS, 0), codes=[5, 2, 1])
    r = matrix(process("--atlases", atlas)[0])
    assert list(r.index) == ["Toy5", "Toy2", "Toy1"] and r["Toy2"].isna().all()
    assert r.loc["Toy1", "Toy5"] == pytest.approx(matrix(process()[0]).loc["Toy1", "Toy5"])


def test_partial_coverage(root, process):
    labels = np.arange(40).reshape(2, 4, 5) // 10 + 1
    bold, confounds = make_run(labels=labels)
    bold.reshape(40, -1)[[*range(4), *range(10, 16)]] = 0
    # The field of view cuts six voxels off the fourth parcel's sixteen.
    atlas = scans.save_atlas(
        root.parent,
        np.concatenate([labels, 4 * (np.arange(20) < 6).reshape(1, 4, 5)]).astype(np.int16),
        codes=range(1, 5),
    )
    save_run(root, bold, confounds)
    out, _ = process("--atlases", atlas, "--preset", "wu-fix")
    np.testing.assert_allclose(read_tsv(one(out, "*coverage_bold.tsv"))["coverage"], [0.6, 0.4, 1, 10 / 16])
    series = read_tsv(one(out, "*_timeseries.tsv"))
    np.testing.assert_allclose(series["Toy1"], bold.reshape(40, -1)[4:10].mean(axis=0, dtype=float))
    assert series["Toy2"].isna().all() and read_tsv(one(out, "*Asym_qc.tsv"))["parcels_missing"].item() == 1


@pytest.mark.parametrize("limit", [10, 0])
def test_too_few_frames_for_the_model(root, process, limit):
    save_run(root, *make_run(n_frames=30, spikes=()))
    out, printed = process("-p", "36P", "--min-time", 0, "--min-dof", limit, "--disable-bandpass-filter")
    assert "degrees of freedom left by 30 kept frames and 36 regressors" in printed and not every(out, "*relmat.tsv")


def test_degrees_of_freedom():
    regressors, keep = np.random.default_rng(0).standard_normal((300, 18)), np.arange(300) % 10 > 0
    assert Denoiser(regressors, keep, 2).degrees_of_freedom == pytest.approx(2 * 0.071 * 2 * 270 - 18)
    assert Denoiser(regressors, keep, 2, Denoising(denoise_order="sequential")).degrees_of_freedom == pytest.approx(
        (270 - 20) * 0.284
    )


def test_a_bad_run_is_a_recorded_result(root, process):
    save_run(root, *make_run(), "sub-01_task-rest_run-1")
    save_run(root, *make_run(spikes=range(2, 180, 4)), "sub-01_task-rest_run-2")
    out, printed = process()
    np.testing.assert_allclose(matrix(out), matrix(out, "*run-1*relmat.tsv"))
    assert "% of frames censored" in printed and json.loads(one(out, "*run-2*outliers.json").read_text())["Excluded"]
    out, printed = process("--min-time", 400)
    assert "384 s kept" in printed and not every(out, "*desc-mean_relmat.tsv")


def test_filtering_does_not_undo_regression():
    rng, keep = np.random.default_rng(0), np.ones(200, bool)
    regressors = rng.standard_normal((200, 36))
    cleaned = Denoiser(regressors, keep, 2)(rng.standard_normal((200, 5)) + regressors[:, :5])
    filtered = Denoiser(regressors[:, :0], keep, 2)(regressors)
    assert np.abs(cleaned.T @ filtered).max() < 1e-9 < np.abs(cleaned).max()


def test_repetition_time_comes_from_the_sidecar_and_is_never_guessed(root, process):
    path = save_run(root, *make_run())
    right = matrix(process()[0])
    save_run(root, *make_run(), header=1.0)
    out, printed = process()
    assert "sidecar's 2 s was used" in printed and matrix(out).equals(right)
    path.with_name(path.name.replace(".nii.gz", ".json")).unlink()
    save_run(root, *make_run(), sidecar=None)
    assert matrix(process()[0]).equals(right)
    save_run(root, *make_run(), sidecar=None, header=0.0)
    assert "--repetition-time" in process(code=65)[1]


@pytest.mark.parametrize(("seconds", "band"), [(0.8, "0.250-0.350"), (2.0, "0.150-0.250")])
def test_respiratory_notch(root, process, seconds, band):
    bold, confounds = make_run(n_frames=400, spikes=())
    confounds[scans.MOTION] *= 0.01
    confounds["trans_y"] += 0.4 * np.sin(2 * np.pi * 0.3 * seconds * np.arange(400))
    save_run(root, bold, confounds.drop(columns="rmsd"), sidecar=seconds, header=seconds)
    assert "0 of 1 runs kept" in process()[1]
    out, printed = process("--band-stop-min", 15, "--band-stop-max", 21)
    assert band in printed and read_tsv(one(out, "*_motion.tsv"))["framewise_displacement"][20:-20].max() < 0.05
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
    assert frames["neighbour"] == [9, 11, 12, 16, 18, 19, 39, 41, 42] and len(frames["denoising"]) == 15


def test_dvars_does_not_depend_on_the_scale(root, process):
    bold, confounds = make_run()
    found = []
    for scale in (1, 10):
        save_run(root, bold * scale, confounds.drop(columns="dvars"))
        found.append(read_tsv(one(process()[0], "*_motion.tsv"))["dvars"])
    np.testing.assert_allclose(*found, rtol=1e-4)
    assert (
        "flags nearly every frame" in process("--dvars-thresh", 1.5)[1]
        and "flags nothing" in process("--dvars-thresh", 5000)[1]
    )
    save_run(root, bold - bold.mean(axis=-1, keepdims=True), confounds.drop(columns="dvars"))
    assert "demeaned" in process(code=65)[1]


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
    assert (
        list(read_tsv(one(out, "*_design.tsv")))[12:] == [*names[:5], *names[7:], "cosine00", "cosine01"]
        and "Only 3 of 5 CSF" in printed
    )


def test_strategies_and_atlases_share_one_read_and_keep_their_names(root, process, monkeypatch):
    from fairconn.io.images import nifti

    save_run(root, *make_run())
    first, second = (
        scans.save_atlas(root.parent / "a", name="A"),
        scans.save_atlas(root.parent / "b", LABELS.clip(0, 4), name="B", codes=range(1, 5)),
    )
    alone, opened, real_open = matrix(process("--atlases", second, "-p", "24P")[0]), [], nifti.igzip.open
    monkeypatch.setattr(
        nifti.igzip,
        "open",
        lambda path, *more, **options: opened.append(path.name) or real_open(path, *more, **options),
    )
    out, _ = process("--atlases", second, first, "-p", "18P", "24P")
    assert sum("preproc" in name for name in opened) == 1 and len(every(out, "*desc-mean*_relmat.tsv")) == 4
    assert matrix(out, "*atlas-B*desc-mean24P_relmat.tsv").equals(alone)


def test_runs_weigh_equally_whatever_their_scale(root, process):
    for direction, seed, scale in (("LR", 1, 1), ("RL", 2, 10)):
        bold, confounds = make_run(seed)
        save_run(root, bold * scale, confounds, f"sub-01_task-rest_dir-{direction}")
    out, _ = process("--atlases", scans.save_volume(root.parent / "numbered.nii.gz", LABELS))
    runs = [np.arctanh(read_tsv(path, index_col=0).iloc[0, 1:]) for path in every(out, "*dir-*relmat.tsv")]
    np.testing.assert_allclose(matrix(out).iloc[0, 1:], np.tanh(sum(runs) / 2), atol=1e-6)
    sidecar = one(out, "*desc-mean_relmat.json")
    assert "dir-" not in sidecar.name and len(json.loads(sidecar.read_text())["Sources"]) == 2


def test_correlation_is_plain_pearson():
    rng = np.random.default_rng(0)
    series = rng.standard_normal((150, 100)) + 0.6 * rng.standard_normal((150, 1))
    np.testing.assert_allclose(connectivity(series), np.corrcoef(series.T), atol=1e-12)


def test_hcp_variants_are_never_mixed(root, process, tmp_path):
    flags = "--atlases", scans.save_dlabel(tmp_path), "--space", "fsLR", "-p", "gsr", "--min-time", 0
    scans.save_hcp_run(root, "1", endings=["_Atlas_MSMAll_hp2000_clean"])
    scans.save_hcp_run(root, "2", endings=["_Atlas_MSMAll_hp2000_clean_rclean_tclean"])
    scans.save_hcp_run(root, "2", "rfMRI_REST", endings=["_Atlas_MSMAll_hp2000_clean_rclean_tclean"])
    assert "never mixed" in process(*flags, code=65)[1]
    printed = process(*flags, "--participant-label", "2")[1]
    assert "1 of 1 runs kept" in printed and "Temporal ICA" in printed
    scans.save_hcp_run(root, "1", endings=["_Atlas_MSMAll", "_Atlas"], seed=3)
    assert "--hcp-variant" in process(*flags, "--participant-label", "1", code=65)[1]
    out, _ = process(*flags, "--participant-label", "1", "--hcp-variant", "minimal", "--hcp-registration", "MSMSulc")
    assert json.loads(one(out, "*outliers.json").read_text())["Sources"][0].endswith("LR_Atlas.dtseries.nii")


def test_both_abcd_layouts_give_one_result(root, process, tmp_path):
    labels, name = scans.grayordinates()[1], "ses-1_task-rest_run-1"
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
    assert "already denoised" in printed and matrix(out / "sub-01").equals(matrix(out / "sub-02"))
    np.testing.assert_allclose(read_tsv(one(out / "sub-02", "*_design.tsv"))["rot_y"], confounds["rot_y"], atol=1e-12)
    volume = make_run(1)[0]
    scans.save_volume(tree / f"Results/{name}/{name}.nii.gz", volume)
    for tissue, code in (("wm", 1), ("vent", 2)):
        scans.save_volume(tree / f"{tissue}_2mm_01_mask_eroded.nii.gz", (code == LABELS).astype(np.uint8))
    design = read_tsv(one(process(*flags, "--participant-label", "01")[0], "*_design.tsv"))
    np.testing.assert_allclose(design[["white_matter", "csf"]], scans.parcel_means(volume)[:, :2])


LABEL = st.text("abcXYZ019+.", min_size=1, max_size=8)


@given(st.dictionaries(st.sampled_from(["sub", "ses", "task", "run", "space", "meas", "desc"]), LABEL, min_size=1))
def test_names_round_trip(entities):
    assert parse_name(build_name(entities, "bold", ".dtseries.nii")) == (entities, "bold", ".dtseries.nii")


@given(st.text(max_size=40))
def test_any_name_is_parsed_or_passed_over(name):
    parsed = parse_name(name)
    assert parsed is None or name.endswith(parsed.suffix + parsed.extension)


def test_naive_mask_keeps_a_stretch_of_exactly_five():
    assert naive.kept_frames([0] * 6 + [1] + [0] * 6, [0] * 13).tolist() == [True] * 5 + [False] * 8
