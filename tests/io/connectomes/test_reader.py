"""Reading a cohort's files in one orientation and one order of regions."""

import numpy as np
import pandas as pd
import pytest

from fairconn.io.connectomes.reader import Reader
from tests import scans
from tests.io.connectomes.helpers import NAMES, SERIES, assert_edges_of, fisher_edges, load
from tests.io.helpers import refused

TABLE = pd.DataFrame(SERIES[0], columns=NAMES)


def save_transposed(path, all_series):
    np.savez(path, **{str(number): series.T for number, series in enumerate(all_series)})
    return path


def test_scans_of_different_lengths_show_which_axis_is_time(tmp_path):
    path = save_transposed(tmp_path / "cohort.npz", SERIES)
    assert_edges_of(load(tmp_path, timeseries=path).edges, SERIES)


def test_scans_of_one_length_need_the_layout(tmp_path):
    shortened = [series[:30] for series in SERIES]
    path = save_transposed(tmp_path / "cohort.npz", shortened)
    with refused("--timeseries-layout"):
        load(tmp_path, timeseries=path)
    assert_edges_of(load(tmp_path, timeseries=path, timeseries_layout="regions-by-frames").edges, shortened)


@pytest.mark.parametrize("n_lost", [[1], [6], [1, 2, 1, 1, 2, 1]], ids=str)
def test_lost_parcels_never_transpose_a_cohort(tmp_path, n_lost):
    all_series = list(np.random.default_rng(0).standard_normal((20, 60, 24)))
    for person, count in enumerate(n_lost, start=7):
        all_series[person] = all_series[person][:, count:]
    path = tmp_path / "cohort.npz"
    np.savez(path, **{str(number): series for number, series in enumerate(all_series)})

    with refused("--timeseries-layout"):
        load(tmp_path, timeseries=path)
    with refused(rf"\(7\) has {24 - n_lost[0]} unnamed regions"):
        load(tmp_path, timeseries=path, timeseries_layout="frames-by-regions")


TIMES = 0.72 * np.arange(30)


@pytest.mark.parametrize(
    ("table", "header"),
    [
        pytest.param(TABLE.assign(time=TIMES)[["time", *NAMES]], True, id="time first"),
        pytest.param(TABLE.assign(time=TIMES), True, id="time last"),
        pytest.param(TABLE.set_axis([8, 3, 5, 1, 2], axis=1).rename_axis("frame").reset_index(), True, id="labels"),
        pytest.param(TABLE.reset_index(), False, id="no header"),
    ],
)
def test_a_column_of_times_is_no_region(tmp_path, table, header):
    table.to_csv(tmp_path / "1.csv", index=False, header=header)
    loaded = load(tmp_path, timeseries=tmp_path / "{participant}.csv", timeseries_layout="frames-by-regions")
    assert_edges_of(loaded.edges, SERIES[:1])


def test_a_row_of_labels_in_an_array_is_no_frame(tmp_path):
    series = np.random.default_rng(0).standard_normal((30, 12))
    np.save(tmp_path / "1.npy", np.vstack([np.arange(1, 13), series]))
    loaded = load(tmp_path, timeseries=tmp_path / "{participant}.npy", timeseries_layout="frames-by-regions")
    assert_edges_of(loaded.edges, [series])


def test_series_give_the_kind_of_connectivity_that_is_asked_for(tmp_path):
    path = save_transposed(tmp_path / "cohort.npz", SERIES)
    edges = load(tmp_path, timeseries=path, kind="partial").edges

    # FSLNets' ridge partial correlation
    covariance = np.cov(SERIES[0].T)
    precision = np.linalg.inv(covariance / np.sqrt(np.mean(np.diag(covariance) ** 2)) + 0.1 * np.eye(5))
    partial = -precision / np.sqrt(np.outer(np.diag(precision), np.diag(precision)))
    np.testing.assert_allclose(edges[0], np.arctanh(partial[np.triu_indices(5, 1)]), atol=1e-6)


def test_regions_align_by_name(tmp_path):
    scans.save_table(tmp_path / "1.tsv", TABLE)
    scans.save_table(tmp_path / "2.tsv", TABLE[NAMES[::-1]])
    assert_edges_of(load(tmp_path, timeseries=tmp_path / "{participant}.tsv").edges, [SERIES[0], SERIES[0]])


@pytest.mark.parametrize(
    ("other", "message"),
    [(TABLE.rename(columns={"c": "x"}), "2.tsv lacks the regions c"), (TABLE[NAMES[:4]], "2.tsv has 4 named regions")],
)
def test_a_mixture_of_atlases_is_refused(tmp_path, other, message):
    scans.save_table(tmp_path / "1.tsv", TABLE)
    scans.save_table(tmp_path / "2.tsv", other)
    with refused(message):
        load(tmp_path, timeseries=tmp_path / "{participant}.tsv")


def test_workers_keep_each_person_in_place_beside_the_participants_table(tmp_path):
    all_series = np.random.default_rng(0).standard_normal((100, 30, 5))
    for number, series in enumerate(all_series):
        scans.save_table(tmp_path / f"sub-{number}.tsv", pd.DataFrame(series, columns=NAMES))
    (tmp_path / "participants.tsv").write_text("participant_id\tage\nsub-0\t30\n")
    pattern = tmp_path / "{participant}.tsv"
    assert_edges_of(load(tmp_path, timeseries=pattern).edges, all_series)

    (tmp_path / "sub-70.tsv").write_text("a\tb\n")
    with refused("sub-70"):
        load(tmp_path, timeseries=pattern)
    assert len(list((tmp_path / "cache").iterdir())) == 1


def test_files_are_read_once_until_one_changes(tmp_path, monkeypatch):
    for number, series in enumerate(SERIES):
        np.save(tmp_path / f"{number}.npy", series)
    pattern = tmp_path / "{participant}.npy"
    files_read = []
    real_edges = Reader.edges

    def counted_edges(reader, file):
        files_read.append(file)
        return real_edges(reader, file)

    monkeypatch.setattr(Reader, "edges", counted_edges)
    load(tmp_path, timeseries=pattern)
    load(tmp_path, timeseries=pattern)
    assert len(files_read) == 3

    np.save(tmp_path / "0.npy", SERIES[1][:30])
    np.testing.assert_allclose(load(tmp_path, timeseries=pattern).edges[0], fisher_edges(SERIES[1][:30]), atol=1e-6)
    assert len(list((tmp_path / "cache").iterdir())) == 1
