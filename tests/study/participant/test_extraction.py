"""What the one pass over an image gives."""

import json
import tracemalloc

import nibabel as nb
import numpy as np
import pytest

from fairconn.io.images import nifti
from tests import scans
from tests.helpers import every, matrix, one, read_tsv
from tests.scans import LABELS, make_run, save_run


@pytest.mark.slow
def test_memory_does_not_grow_with_the_frames(root, process):
    labels = LABELS.repeat(12, 0).repeat(12, 1).repeat(12, 2)
    peaks = []
    atlas = scans.save_atlas(root.parent, labels)
    for n_frames in (20, 20, 200):
        save_run(root, np.random.default_rng(0).integers(900, 999, (*labels.shape, n_frames), np.int16), None)
        tracemalloc.start()
        process("--atlases", atlas, "--preset", "wu-fix")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]
    assert peaks[2] < labels.size * 200 * 4 / 2


def test_the_table_fixes_size_and_order_of_parcels(root, process):
    save_run(root, *make_run())
    atlas = scans.save_atlas(root.parent, np.where(np.isin(LABELS, [1, 5]), LABELS, 0), codes=[5, 2, 1])
    r = matrix(process("--atlases", atlas)[0])
    assert list(r.index) == ["Toy5", "Toy2", "Toy1"]
    assert r["Toy2"].isna().all()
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
    assert series["Toy2"].isna().all()
    assert read_tsv(one(out, "*Asym_qc.tsv"))["parcels_missing"].item() == 1


def test_repetition_time_comes_from_the_sidecar_and_is_never_guessed(root, process):
    path = save_run(root, *make_run())
    right = matrix(process()[0])
    save_run(root, *make_run(), header=1.0)
    out, printed = process()
    assert "sidecar's 2 s was used" in printed
    assert matrix(out).equals(right)
    path.with_name(path.name.replace(".nii.gz", ".json")).unlink()
    save_run(root, *make_run(), sidecar=None)
    assert matrix(process()[0]).equals(right)
    save_run(root, *make_run(), sidecar=None, header=0.0)
    assert "--repetition-time" in process(code=65)[1]


def test_dvars_does_not_depend_on_the_scale(root, process):
    bold, confounds = make_run()
    traces = []
    for scale in (1, 10):
        save_run(root, bold * scale, confounds.drop(columns="dvars"))
        traces.append(read_tsv(one(process()[0], "*_motion.tsv"))["dvars"])
    np.testing.assert_allclose(*traces, rtol=1e-4)
    assert "flags nearly every frame" in process("--dvars-thresh", 1.5)[1]
    assert "flags nothing" in process("--dvars-thresh", 5000)[1]
    save_run(root, bold - bold.mean(axis=-1, keepdims=True), confounds.drop(columns="dvars"))
    assert "demeaned" in process(code=65)[1]


def test_strategies_and_atlases_share_one_read_and_keep_their_names(root, process, monkeypatch):
    save_run(root, *make_run())
    first = scans.save_atlas(root.parent / "a", name="A")
    second = scans.save_atlas(root.parent / "b", LABELS.clip(0, 4), name="B", codes=range(1, 5))
    alone = matrix(process("--atlases", second, "-p", "24P")[0])
    opened = []
    real_open = nifti.igzip.open
    monkeypatch.setattr(
        nifti.igzip,
        "open",
        lambda path, *more, **options: opened.append(path.name) or real_open(path, *more, **options),
    )
    out, _ = process("--atlases", second, first, "-p", "18P", "24P")
    assert sum("preproc" in name for name in opened) == 1
    assert len(every(out, "*desc-mean*_relmat.tsv")) == 4
    assert matrix(out, "*atlas-B*desc-mean24P_relmat.tsv").equals(alone)


def test_the_cortical_signal_does_not_depend_on_the_atlases(root, process, tmp_path):
    labels = scans.grayordinates()[1][: 2 * scans.MESH]
    values, confounds = make_run(labels=labels)
    scans.save_table(root / "sub-01/func/sub-01_task-rest_desc-confounds_timeseries.tsv", confounds)
    for side, hemisphere in zip("LR", np.split(values, 2), strict=True):
        scans.save_gifti(root / f"sub-01/func/sub-01_task-rest_hemi-{side}_space-toy_bold.func.gii", hemisphere)
    colours = np.array([[1, 1, 1, 0], [2, 2, 2, 0], [3, 3, 3, 0]])
    for name, codes in (("small", np.repeat([1, 2, 0, 0], 15)), ("whole", np.repeat([1, 2], 30))):
        for side in ("lh", "rh"):
            nb.freesurfer.write_annot(tmp_path / f"{side}.{name}.annot", codes, colours, ["unknown", "a", "b"])

    for names in (["small", "whole"], ["whole"]):
        files = [tmp_path / f"lh.{name}.annot" for name in names]
        out, _ = process("--atlases", *files, "--space", "toy", "-p", "cortical_gsr", "--repetition-time", 2)
        signal = read_tsv(one(out, "*_design.tsv"))["cortical_signal"]
        np.testing.assert_allclose(signal, values.mean(axis=0, dtype=float))


@pytest.mark.parametrize(
    "sidecar",
    [
        "task-rest_bold.json",
        "task-rest_acq-fast_bold.json",
        "sub-01/sub-01_task-rest_bold.json",
        "sub-01/ses-1/sub-01_ses-1_task-rest_bold.json",
        "sub-01/ses-1/func/sub-01_ses-1_task-rest_run-1_bold.json",
    ],
)
def test_the_repetition_time_is_inherited_as_in_bids(root, process, sidecar):
    save_run(root, *make_run(), "sub-01_ses-1_task-rest_acq-fast_run-1", sidecar=None, header=1.0)
    for other in ("bold.json", "task-other_bold.json", "task-rest_acq-slow_bold.json"):
        (root / other).write_text('{"RepetitionTime": 3}')
    (root / sidecar).write_text('{"RepetitionTime": 2}')

    assert json.loads(one(process()[0], "*_outliers.json").read_text())["RepetitionTime"] == 2
