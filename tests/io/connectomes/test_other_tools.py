"""The derivatives of XCP-D and giga_connectome. Their files are simulated from their documented names."""

import json

import numpy as np
import pandas as pd
import pytest

from tests import scans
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
