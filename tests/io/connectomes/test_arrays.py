"""One person's array, in each format that other tools write."""

import time
import zipfile

import nibabel as nb
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from fairconn.io.connectomes.arrays import read_array
from tests.io.connectomes.helpers import NAMES, SERIES, assert_edges_of, load
from tests.io.helpers import keeping_size_and_time, refused


def save_cifti(path, values):
    vertices = [nb.cifti2.BrainModelAxis.from_surface([vertex], 5, "CortexLeft") for vertex in range(len(NAMES))]
    parcels = nb.cifti2.ParcelsAxis.from_brain_models(list(zip(NAMES, vertices, strict=True)))
    rows = parcels if "pconn" in path.name else nb.cifti2.SeriesAxis(0, 1, len(values))
    nb.Cifti2Image(values, (rows, parcels)).to_filename(path)


def save_european(path, values):
    pd.DataFrame(values).to_csv(path, sep=";", decimal=",", index=False, header=False, lineterminator="\r\n")


WRITERS = {
    "named.tsv": lambda path, values: pd.DataFrame(values, columns=NAMES).to_csv(path, sep="\t", index=False),
    "indexed.csv": lambda path, values: pd.DataFrame(values, columns=NAMES).to_csv(path),
    "pandas.csv": lambda path, values: pd.DataFrame(values).to_csv(path),
    "european.csv": save_european,
    "bare.csv": lambda path, values: np.savetxt(path, values, delimiter=", "),
    "padded.txt": lambda path, values: np.savetxt(path, values, "%14.9f"),
    "afni.1D": lambda path, values: np.savetxt(path, values, header="made by a tool"),
    "array.npy": np.save,
    "matlab.mat": lambda path, values: savemat(path, {"data": values, "TR": 2.0}),
    "hcp.ptseries.nii": save_cifti,
}


@pytest.mark.parametrize("ending", WRITERS)
def test_time_series_in_every_format(tmp_path, ending):
    for number, series in enumerate(SERIES, start=1):
        WRITERS[ending](tmp_path / f"sub-0{number}_{ending}", series)
    assert_edges_of(load(tmp_path, timeseries=tmp_path / f"{{participant}}_{ending}").edges, SERIES)


@pytest.mark.parametrize("ending", WRITERS)
def test_matrices_in_every_format(tmp_path, ending):
    write = WRITERS[ending]
    ending = ending.replace("ptseries", "pconn")
    for number, series in enumerate(SERIES, start=1):
        write(tmp_path / f"sub-0{number}_{ending}", np.corrcoef(series.T))
    assert_edges_of(load(tmp_path, connectomes=tmp_path / f"{{participant}}_{ending}").edges, SERIES)


def test_an_archive_that_is_rewritten_is_read_again(tmp_path):
    path = tmp_path / "cohort.npz"
    np.savez(path, person=np.full(3, 0.1))
    assert list(read_array(path, "person").values) == [0.1] * 3

    time.sleep(0.02)  # a file system's clock may tick only every 10 ms
    with keeping_size_and_time(path):
        np.savez(path, person=np.full(3, 0.2))
    assert list(read_array(path, "person").values) == [0.2] * 3


def test_an_archive_that_is_replaced_is_read_again(tmp_path):
    path = tmp_path / "cohort.npz"
    np.savez(path, person=np.full(3, 0.1))
    np.savez(tmp_path / "new.npz", person=np.full(3, 0.2))
    assert list(read_array(path, "person").values) == [0.1] * 3

    with keeping_size_and_time(path):
        (tmp_path / "new.npz").replace(path)
    assert list(read_array(path, "person").values) == [0.2] * 3


def test_a_member_that_an_archive_has_lost_is_named(tmp_path):
    np.savez(tmp_path / "cohort.npz", person=np.zeros(3))
    with refused(r"cohort.npz \(other\) cannot be read .* no array of that name"):
        read_array(tmp_path / "cohort.npz", "other")


class Trap:
    """Fails the test if it is ever unpickled."""

    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


def test_pickles_are_refused(tmp_path, study):
    np.savez(tmp_path / "pickled.npz", description=np.array([Trap()]))
    np.save(tmp_path / "1.npy", np.array([Trap()]))
    for name in ("pickled.npz", "{participant}.npy"):
        with refused("cannot be read as an array"):
            load(tmp_path, connectomes=tmp_path / name)

    _, printed = study("--apply-model", tmp_path / "pickled.npz", code=65)
    assert "not a fairconn model" in printed


def test_a_header_that_claims_more_than_the_file_holds_is_refused(tmp_path):
    with (tmp_path / "1.npy").open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**7)})
    with zipfile.ZipFile(tmp_path / "absurd.npz", "w") as archive:
        archive.write(tmp_path / "1.npy", "1.npy")
    for name in ("absurd.npz", "{participant}.npy"):
        with refused("cannot be read as an array"):
            load(tmp_path, connectomes=tmp_path / name)
