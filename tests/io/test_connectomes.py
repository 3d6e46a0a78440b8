"""Connectomes from other tools. The XCP-D and giga_connectome files are simulated from their documented names."""

import json
import zipfile

import nibabel as nb
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from fairconn.errors import InputError
from fairconn.io.connectomes import Finder
from fairconn.io.connectomes.reader import Reader
from fairconn.settings.common import Selection
from fairconn.settings.group import Sources
from fairconn.study.group.edges import load_edges
from tests import scans
from tests.helpers import read_tsv, run

NAMES = ["a", "b", "c", "d", "e"]
SERIES = [np.random.default_rng(n).standard_normal((n, 5)) for n in (30, 40, 50)]


def z(series):
    return np.arctanh(np.corrcoef(series.T)[np.triu_indices(series.shape[1], 1)])


def load(folder, known=(), selection=None, **settings):
    source = Finder(folder, folder / "out", selection or Selection(), known).find(Sources(**settings))
    return np.load(load_edges(source, folder / "cache", cpus=2)), source


def save_cifti(path, values):
    models = [(name, nb.cifti2.BrainModelAxis.from_surface([i], 5, "CortexLeft")) for i, name in enumerate(NAMES)]
    parcels = nb.cifti2.ParcelsAxis.from_brain_models(models)
    nb.Cifti2Image(
        values, (parcels if "pconn" in path.name else nb.cifti2.SeriesAxis(0, 1, len(values)), parcels)
    ).to_filename(path)


WRITERS = {
    "named.tsv": lambda path, values: pd.DataFrame(values, columns=NAMES).to_csv(path, sep="\t", index=False),
    "indexed.csv": lambda path, values: pd.DataFrame(values, columns=NAMES).to_csv(path),
    "pandas.csv": lambda path, values: pd.DataFrame(values).to_csv(path),
    "european.csv": lambda path, values: pd.DataFrame(values).to_csv(
        path, sep=";", decimal=",", index=False, header=False, lineterminator="\r\n"
    ),
    "bare.csv": lambda path, values: np.savetxt(path, values, delimiter=", "),
    "padded.txt": lambda path, values: np.savetxt(path, values, "%14.9f"),
    "afni.1D": lambda path, values: np.savetxt(path, values, header="made by a tool"),
    "array.npy": np.save,
    "matlab.mat": lambda path, values: savemat(path, {"data": values, "TR": 2.0}),
    "hcp.ptseries.nii": save_cifti,
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("flag", ["timeseries", "connectomes"])
def test_every_format(tmp_path, name, flag):
    ending = name.replace("ptseries", "pconn") if flag == "connectomes" else name
    for number, series in enumerate(SERIES, 1):
        WRITERS[name](tmp_path / f"sub-0{number}_{ending}", series if flag == "timeseries" else np.corrcoef(series.T))
    np.testing.assert_allclose(
        load(tmp_path, **{flag: tmp_path / f"{{participant}}_{ending}"})[0], list(map(z, SERIES)), atol=1e-6
    )


def test_abides_original_files_and_triangles(data, tmp_path):
    abide = data / "abide"
    series = np.load(abide / "timeseries_cc200.npz")
    edges, source = load(tmp_path, series.files, timeseries=abide / "original/*{participant}_rois_cc200.1D")
    assert [visit.participant for visit in source.files] == ["50003", "50142", "50273", "50952", "51478"]
    with np.errstate(invalid="ignore", divide="ignore"):
        np.testing.assert_allclose(
            np.tanh(edges),
            [np.tanh(z(series[visit.participant].astype(float))) for visit in source.files],
            atol=0.007,
        )
    assert load(tmp_path, connectomes=abide / "connectivity_ho111_triu.npz")[0].shape == (871, 6105)
    with pytest.raises(InputError, match="Two files match participant 0050003"):
        load(tmp_path, series.files, timeseries=abide / "original/*_{participant}_rois_*.1D")


def test_orientation_is_inferred_only_when_the_cohort_proves_it(tmp_path):
    np.savez(tmp_path / "proved.npz", **{str(i): series.T for i, series in enumerate(SERIES)})
    np.testing.assert_allclose(load(tmp_path, timeseries=tmp_path / "proved.npz")[0], list(map(z, SERIES)), atol=1e-6)
    np.savez(tmp_path / "open.npz", **{str(i): series[:30].T for i, series in enumerate(SERIES)})
    with pytest.raises(InputError, match="--timeseries-layout"):
        load(tmp_path, timeseries=tmp_path / "open.npz")
    edges = load(tmp_path, timeseries=tmp_path / "open.npz", timeseries_layout="regions-by-frames")[0]
    np.testing.assert_allclose(edges[2], z(SERIES[2][:30]), atol=1e-6)
    assert not np.allclose(
        load(tmp_path, timeseries=tmp_path / "proved.npz", kind="partial")[0][0], edges[0], atol=0.01
    )


def test_regions_align_by_name_and_mixtures_are_refused(tmp_path):
    table, pattern = pd.DataFrame(SERIES[0], columns=NAMES), tmp_path / "{participant}.tsv"
    scans.save_table(tmp_path / "1.tsv", table)
    scans.save_table(tmp_path / "2.tsv", table[NAMES[::-1]])
    np.testing.assert_allclose(load(tmp_path, timeseries=pattern)[0], [z(SERIES[0])] * 2, atol=1e-6)
    for other, words in (
        (table.rename(columns={"c": "x"}), "2.tsv lacks the regions c"),
        (table[NAMES[:4]], "2.tsv has 4 named regions"),
    ):
        scans.save_table(tmp_path / "2.tsv", other)
        with pytest.raises(InputError, match=words):
            load(tmp_path, timeseries=pattern)


def test_fisher_z_needs_its_flag(tmp_path):
    np.savez(tmp_path / "z.npz", a=1.5 - 1.5 * np.eye(4))
    with pytest.raises(InputError, match="--matrix-values z"):
        load(tmp_path, connectomes=tmp_path / "z.npz")
    assert (load(tmp_path, connectomes=tmp_path / "z.npz", matrix_values="z")[0] == 1.5).all()


def test_workers_keep_each_person_in_place_beside_the_participants_table(tmp_path):
    series = np.random.default_rng(0).standard_normal((100, 30, 5))
    for number, own in enumerate(series):
        scans.save_table(tmp_path / f"sub-{number}.tsv", pd.DataFrame(own, columns=NAMES))
    (tmp_path / "participants.tsv").write_text("participant_id\tage\nsub-0\t30\n")
    pattern = tmp_path / "{participant}.tsv"
    np.testing.assert_allclose(load(tmp_path, timeseries=pattern)[0], list(map(z, series)), atol=1e-6)
    (tmp_path / "sub-70.tsv").write_text("a\tb\n")
    with pytest.raises(InputError, match="sub-70"):
        load(tmp_path, timeseries=pattern)
    assert len(list((tmp_path / "cache").iterdir())) == 1


def test_files_are_read_once_until_one_changes(tmp_path, monkeypatch):
    for number, series in enumerate(SERIES):
        np.save(tmp_path / f"{number}.npy", series)
    read, edges = [], Reader.edges
    monkeypatch.setattr(Reader, "edges", lambda self, file: read.append(file) or edges(self, file))
    for _ in range(2):
        load(tmp_path, timeseries=tmp_path / "{participant}.npy")
    assert len(read) == 3
    np.save(tmp_path / "0.npy", SERIES[1])
    np.testing.assert_allclose(load(tmp_path, timeseries=tmp_path / "{participant}.npy")[0][0], z(SERIES[1]), atol=1e-6)
    assert len(list((tmp_path / "cache").iterdir())) == 1


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


def test_pickles_and_absurd_headers_are_refused(tmp_path, study):
    np.savez(tmp_path / "pickled.npz", description=np.array([Trap()]))
    np.save(tmp_path / "1_pickled.npy", np.array([Trap()]))
    with (tmp_path / "1_absurd.npy").open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**7)})
    with zipfile.ZipFile(tmp_path / "absurd.npz", "w") as archive:
        archive.write(tmp_path / "1_absurd.npy", "1.npy")
    for name in ("pickled.npz", "absurd.npz", "{participant}_pickled.npy", "{participant}_absurd.npy"):
        with pytest.raises(InputError, match="cannot be read as an array"):
            load(tmp_path, connectomes=tmp_path / name)
    assert "not a fairconn model" in study("--apply-model", tmp_path / "pickled.npz", code=65)[1]


XCPD = [
    "atlas-4S_measure-pearsoncorrelation_conmat",
    "seg-4S_stat-pearsoncorrelation_relmat",
    "atlas-4S_den-91k_stat-pearsoncorrelation_relmat",
]


@pytest.mark.parametrize("ending", XCPD)
def test_xcpd_matrices_count_each_run_once(tmp_path, ending):
    subset = ending.replace("correlation_", "correlation_desc-26volumes_")
    for name, series in zip(
        (
            f"dir-LR_run-1_space-fsLR_{ending}",
            f"dir-RL_run-1_space-fsLR_{ending}",
            f"space-fsLR_{ending}",
            f"dir-LR_run-1_space-fsLR_{subset}",
        ),
        [*SERIES, SERIES[2]],
        strict=True,
    ):
        table = pd.DataFrame(np.corrcoef(series.T), pd.Index(NAMES, name="Node"), NAMES)
        table.loc["e"] = table["e"] = np.nan
        scans.save_table(tmp_path / f"sub-01/ses-1/func/sub-01_ses-1_task-rest_{name}.tsv", table.reset_index())
    for direction, motion in (("LR", 0.1), ("RL", 0.3)):
        scans.save_table(
            tmp_path / f"sub-01/ses-1/func/sub-01_ses-1_task-rest_dir-{direction}_run-1_space-fsLR_desc-linc_qc.tsv",
            {"mean_fd": [motion]},
        )
    edges, source = load(tmp_path)
    np.testing.assert_allclose(
        edges[0],
        np.where(np.triu_indices(5, 1)[1] == 4, np.nan, (z(SERIES[0]) + z(SERIES[1])) / 2),
        atol=1e-6,
    )
    assert source.quality["mean_fd"].item() == pytest.approx(0.2)


@pytest.mark.parametrize("column", ["framewise_displacement", "denoising"])
def test_xcpd_series_are_censored_by_their_mask(tmp_path, column):
    flags = (np.arange(50) % 7 == 0).astype(int)
    for participant, series in (("interpolated", SERIES[2]), ("censored", SERIES[2][flags == 0])):
        stem = tmp_path / f"sub-{participant}/func/sub-{participant}_task-rest"
        scans.save_table(
            stem.with_name(f"{stem.name}_space-fsLR_seg-4S_stat-mean_timeseries.tsv"),
            pd.DataFrame(series, columns=NAMES),
        )
        scans.save_table(
            stem.with_name(f"{stem.name}_outliers.tsv"),
            {"framewise_displacement": 0 * flags} | {column: flags},
        )
    np.testing.assert_allclose(load(tmp_path)[0], [z(SERIES[2][flags == 0])] * 2, atol=1e-6)


@pytest.mark.parametrize(
    "style",
    [
        "seg-Schaefer2018{}Parcels7Networks_meas-PearsonCorrelation_desc-denoise",
        "atlas-Schaefer20187Networks_meas-PearsonCorrelation_desc-{}Parcels7Networks",
    ],
)
def test_giga_connectome(tmp_path, style):
    for size in (5, 6):
        for strategy, series in (("Simple", SERIES[0]), ("Scrubbing.2+gsr", SERIES[1])):
            scans.save_table(
                tmp_path / f"sub-1/func/sub-1_task-rest_{style.format(size)}{strategy}_relmat.tsv",
                np.corrcoef(series.T) - 0.3 * np.eye(5),
            )
    (tmp_path / "sub-1/func/sub-1_task-rest_desc-denoiseScrubbing.2+gsr_timeseries.json").write_text(
        json.dumps({"MeanFramewiseDisplacement": 0.2})
    )
    atlas = "Schaefer2018{}Parcels7Networks" if style.startswith("seg") else "Schaefer20187Networks{}Parcels7Networks"
    with pytest.raises(InputError, match="Choose with --strategy"):
        load(tmp_path)
    edges, source = load(tmp_path, strategy="scrubbing.2+gsr", atlas=atlas.format(5))
    np.testing.assert_allclose(edges[0], z(SERIES[1]), atol=1e-6)
    assert style.startswith("atlas") or source.quality["mean_fd"].item() == 0.2
    with pytest.raises(InputError, match="has 5 regions; its atlas has 6"):
        load(tmp_path, strategy="simple", atlas=atlas.format(6))


def test_sessions_share_a_fold_unless_one_is_chosen(study, cohort, tmp_path):
    root, rows = tmp_path / "xcpd", []
    for number, (session, event) in enumerate((("00A", "baseline_year_1_arm_1"), ("02A", "2_year_follow_up_y_arm_1"))):
        rows.append(cohort.people[:80].assign(eventname=event, signal=cohort.people["signal"] + 1000 * number))
        for person, values in zip(cohort.people["participant_id"][:80], cohort.matrices(seed=number), strict=False):
            name = (
                f"{person}/ses-{session}/func/{person}_ses-{session}_task-rest_seg-A_stat-pearsoncorrelation_relmat.tsv"
            )
            scans.save_table(root / name, pd.DataFrame(values, columns=cohort.regions))
    scans.save_table(root / "participants.tsv", pd.concat(rows))
    folder, _ = study("--compare", "group", "B", "A", root=root)
    table = read_tsv(folder / "predictions.tsv").query("target == 'signal'")
    assert table.groupby("participant_id")["fold"].agg(["size", "nunique"]).eq([2, 1]).all(axis=None)
    assert table.groupby("session")["observed"].mean().diff().iloc[1] == pytest.approx(1000)
    assert read_tsv(folder / "fairness.tsv")["p"].notna().all()
    assert list(read_tsv(study("--session-label", "baselineYear1Arm1", root=root)[0] / "accuracy.tsv")["n"]) == [80, 80]


def test_cohort_qc_finds_motion_and_an_outlier(dataset, cohort, tmp_path):
    matrices = cohort.matrices()
    matrices[7] = np.corrcoef(np.random.default_rng(0).standard_normal((20, 300)))
    np.savez(tmp_path / "all.npz", **dict(zip(cohort.people["participant_id"], matrices, strict=True)))
    run(
        dataset,
        tmp_path / "out",
        "group",
        "--connectomes",
        tmp_path / "all.npz",
        "--motion-column",
        "motion",
        "--atlas-file",
        dataset / "atlas-Simulated_dseg.nii.gz",
    )
    folder, edges = tmp_path / "out/group/main", np.arctanh(matrices[:, *np.triu_indices(20, 1)])
    summary = read_tsv(folder / "qc_strategies.tsv")
    assert summary["median_abs_qcfc"].item() == pytest.approx(
        np.median(np.abs(np.corrcoef(cohort.people["motion"], edges.T)[0, 1:])), abs=1e-5
    )
    assert list(read_tsv(folder / "qc_people.tsv").query("outlying")["participant_id"]) == ["sub-008"]
    assert summary["distance_dependence"].notna().all() and "sub-008" not in (folder / "report.html").read_text()
