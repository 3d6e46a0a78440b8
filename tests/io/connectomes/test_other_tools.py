"""The derivatives of XCP-D and giga_connectome. Their files are simulated from their documented names."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fairconn.io.connectomes.reader import Reader
from fairconn.io.model_file import load_model, save_model
from tests import scans
from tests.helpers import run
from tests.io.connectomes.helpers import NAMES, SERIES, assert_edges_of, fisher_edges, load
from tests.io.helpers import refused

XCPD_ENDINGS = [
    "atlas-4S_measure-pearsoncorrelation_conmat",
    "seg-4S_stat-pearsoncorrelation_relmat",
    "atlas-4S_den-91k_stat-pearsoncorrelation_relmat",
]


def xcpd_matrix(series):
    """The table that XCP-D writes, with the last region not covered."""
    table = pd.DataFrame(np.corrcoef(series.T), index=pd.Index(NAMES, name="Node"), columns=NAMES)
    table.loc["e"] = np.nan
    table["e"] = np.nan
    return table.reset_index()


@pytest.mark.parametrize("ending", XCPD_ENDINGS)
def test_xcpd_matrices_count_each_run_once(tmp_path, ending):
    stem = "sub-01/ses-1/func/sub-01_ses-1_task-rest"
    subset_ending = ending.replace("correlation_", "correlation_desc-26volumes_")
    series_by_name = {
        f"dir-LR_run-1_space-fsLR_{ending}": SERIES[0],
        f"dir-RL_run-1_space-fsLR_{ending}": SERIES[1],
        f"space-fsLR_{ending}": SERIES[2],  # the runs combined
        f"dir-LR_run-1_space-fsLR_{subset_ending}": SERIES[2],
    }
    for name, series in series_by_name.items():
        scans.save_table(tmp_path / f"{stem}_{name}.tsv", xcpd_matrix(series))
    for direction, mean_fd in {"LR": 0.1, "RL": 0.3}.items():
        scans.save_table(tmp_path / f"{stem}_dir-{direction}_run-1_space-fsLR_desc-linc_qc.tsv", {"mean_fd": [mean_fd]})

    edges, source = load(tmp_path)
    expected = (fisher_edges(SERIES[0]) + fisher_edges(SERIES[1])) / 2
    _, second_regions = np.triu_indices(5, 1)
    expected[second_regions == 4] = np.nan
    np.testing.assert_allclose(edges[0], expected, atol=1e-6)
    assert source.quality["mean_fd"].item() == pytest.approx(0.2)


@pytest.mark.parametrize("column", ["framewise_displacement", "denoising"])
def test_xcpd_series_are_censored_by_their_mask(tmp_path, column):
    is_outlier = np.arange(50) % 7 == 0
    kept = SERIES[2][~is_outlier]
    mask = {"framewise_displacement": np.zeros(50, int)}
    mask[column] = is_outlier.astype(int)
    for participant, series in {"interpolated": SERIES[2], "censored": kept}.items():
        stem = f"sub-{participant}/func/sub-{participant}_task-rest"
        table = pd.DataFrame(series, columns=NAMES)
        scans.save_table(tmp_path / f"{stem}_space-fsLR_seg-4S_stat-mean_timeseries.tsv", table)
        scans.save_table(tmp_path / f"{stem}_outliers.tsv", mask)
    assert_edges_of(load(tmp_path).edges, [kept, kept])


@pytest.mark.parametrize(
    ("entities", "atlas"),
    [
        (
            "seg-Schaefer2018{size}Parcels7Networks_meas-PearsonCorrelation_desc-denoise{strategy}",
            "Schaefer2018{size}Parcels7Networks",
        ),
        (
            "atlas-Schaefer20187Networks_meas-PearsonCorrelation_desc-{size}Parcels7Networks{strategy}",
            "Schaefer20187Networks{size}Parcels7Networks",
        ),
    ],
    ids=["from 0.6", "before 0.6"],
)
def test_giga_connectome(tmp_path, entities, atlas):
    stem = "sub-1/func/sub-1_task-rest"
    for size in (5, 6):  # the matrices of the larger atlas have lost a region
        for strategy, series in {"Simple": SERIES[0], "Scrubbing.2+gsr": SERIES[1]}.items():
            name = f"{stem}_{entities.format(size=size, strategy=strategy)}_relmat.tsv"
            scans.save_table(tmp_path / name, np.corrcoef(series.T) - 0.3 * np.eye(5))
    sidecar = tmp_path / f"{stem}_desc-denoiseScrubbing.2+gsr_timeseries.json"
    sidecar.write_text(json.dumps({"MeanFramewiseDisplacement": 0.2}))

    with refused("Choose with --strategy"):
        load(tmp_path)
    edges, source = load(tmp_path, strategy="scrubbing.2+gsr", atlas=atlas.format(size=5))
    assert_edges_of(edges, [SERIES[1]])
    if entities.startswith("seg"):
        assert source.quality["mean_fd"].item() == 0.2
    with refused("has 5 regions; its atlas has 6"):
        load(tmp_path, strategy="simple", atlas=atlas.format(size=6))


def save_xcpd_run(root, participant, series, *, config_hash="", as_matrix=False, qc=True):
    """Write a run whose every seventh frame is flagged. With a hash, XCP-D ends each column's name with it."""
    ending = f"_hash-{config_hash}" if config_hash else ""
    stem = root / f"sub-{participant}/func/sub-{participant}{ending}_task-rest"

    def save(name, table):
        table = pd.DataFrame(table).rename(columns=lambda column: column if column == "Node" else column + ending)
        scans.save_table(stem.with_name(f"{stem.name}_{name}.tsv"), table)

    is_outlier = np.arange(len(series)) % 7 == 0
    save("outliers", {"framewise_displacement": is_outlier.astype(int)})
    save("motion", {"framewise_displacement": np.where(is_outlier, 0.5, 0.1)})
    if as_matrix:
        table = pd.DataFrame(np.corrcoef(series[~is_outlier].T), columns=NAMES)
        table.insert(0, "Node", [name + ending for name in NAMES])
        save("space-fsLR_seg-4S_stat-pearsoncorrelation_relmat", table)
    else:
        save("space-fsLR_seg-4S_stat-mean_timeseries", pd.DataFrame(series, columns=NAMES))
    mean_fd = np.where(is_outlier, 0.5, 0.1).mean()
    if qc:
        save("space-fsLR_desc-linc_qc", {"mean_fd": [mean_fd], "mean_dvars_initial": [1.1]})
    return series[~is_outlier], mean_fd


@pytest.mark.parametrize("qc", [True, False])
@pytest.mark.parametrize("as_matrix", [True, False])
def test_xcpds_hashed_columns(tmp_path, as_matrix, qc):
    kept, mean_fd = save_xcpd_run(
        tmp_path, "01", SERIES[2], config_hash="0f306a2f+0ef9c88a", as_matrix=as_matrix, qc=qc
    )

    edges, source = load(tmp_path)

    assert_edges_of(edges, [kept])
    assert Reader(source).regions == NAMES
    assert source.quality["mean_fd"].item() == pytest.approx(mean_fd)


def test_two_hashes_are_two_strategies_and_never_mixed(tmp_path):
    save_xcpd_run(tmp_path, "01", SERIES[0], config_hash="aaaa+bbbb")
    kept, _ = save_xcpd_run(tmp_path, "01", SERIES[1], config_hash="aaaa+cccc")

    with refused("Choose with --strategy"):
        load(tmp_path)
    assert_edges_of(load(tmp_path, strategy="aaaa+cccc").edges, [kept])


def test_motion_that_was_not_recorded_is_missing(tmp_path):
    for participant in ("01", "02"):
        save_xcpd_run(tmp_path, participant, SERIES[0], qc=False)
    scans.save_table(tmp_path / "sub-02/func/sub-02_task-rest_motion.tsv", {"trans_x": np.zeros(30)})

    assert load(tmp_path).source.quality["mean_fd"].isna().tolist() == [False, True]


def test_a_connectome_whose_edges_are_all_near_1_is_refused(tmp_path):
    save_xcpd_run(tmp_path, "01", SERIES[0])
    save_xcpd_run(tmp_path, "02", SERIES[1] + 100 * (np.arange(40) == 3)[:, None])

    with refused("sub-02.* cannot be a brain's"):
        load(tmp_path)


def test_xcpds_motion_is_not_taken_for_a_saved_models_other_measure(root, tmp_path):
    rng = np.random.default_rng(0)
    ids = [f"{number:02}" for number in range(40)]
    for number, participant in enumerate(ids):
        save_xcpd_run(root, participant, rng.standard_normal((30 + number, 5)))
    scans.save_table(root / "participants.tsv", {"participant_id": ids, "age": rng.normal(30, 5, 40)})
    study = "--targets", "age", "--confounds", "mean_fd", "--repeats", 1, "--permutations", 0, "--save-model"
    assert "mean_fd is Power's FD" in run(root, tmp_path / "first", "group", *study)

    model, regions, _ = load_model(tmp_path / "first/group/main/model.npz")
    assert model.measure_types["mean_fd"] == "power"
    path = save_model(tmp_path / "model.npz", replace(model, measure_types={"mean_fd": "jenkinson"}), regions)
    assert "mean_fd is Jenkinson's FD" in run(root, tmp_path / "second", "group", "--apply-model", path, code=65)
