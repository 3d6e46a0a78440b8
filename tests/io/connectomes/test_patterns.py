"""Finding each participant's file from a path pattern."""

import numpy as np

from tests.io.connectomes.helpers import find, fisher_edges, load
from tests.io.helpers import refused

ABIDE_IDS = ["50003", "50142", "50273", "50952", "51478"]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()


def file_names(source):
    return {visit.participant: runs[0].path.name for visit, runs in source.files.items()}


def test_the_tables_ids_settle_where_an_id_ends(tmp_path):
    touch(tmp_path, "NYU_2_0051.npy", "NYU_2_0151.npy", "NYU_2_0999.npy")
    pattern = tmp_path / "*{participant}.npy"
    source = find(tmp_path, known=["51", "151"], connectomes=pattern)
    assert file_names(source) == {"51": "NYU_2_0051.npy", "151": "NYU_2_0151.npy"}
    assert source.unmatched_files == 1
    with refused("NYU_2_0051.npy could belong to"):
        find(tmp_path, connectomes=pattern)


def test_an_id_that_stands_twice_must_be_the_same(tmp_path):
    touch(tmp_path, "sub-01/1.npy", "sub-02/3.npy")
    assert file_names(find(tmp_path, connectomes=tmp_path / "{participant}/{participant}.npy")) == {"1": "1.npy"}


def test_abides_original_files_are_matched_to_their_people(data, tmp_path):
    series = np.load(data / "abide/timeseries_cc200.npz")
    pattern = data / "abide/original/*{participant}_rois_cc200.1D"
    edges, source = load(tmp_path, known=series.files, timeseries=pattern)

    assert [visit.participant for visit in source.files] == ABIDE_IDS
    with np.errstate(invalid="ignore", divide="ignore"):
        expected = [fisher_edges(series[participant].astype(float)) for participant in ABIDE_IDS]
    np.testing.assert_allclose(np.tanh(edges), np.tanh(expected), atol=0.007)


def test_two_files_of_one_participant_are_refused(data, tmp_path):
    with refused("Two files match participant 0050003"):
        find(tmp_path, known=ABIDE_IDS, timeseries=data / "abide/original/*_{participant}_rois_*.1D")
