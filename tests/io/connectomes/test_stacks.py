"""One file with everybody's connectomes, and CONN's files, through the command."""

import numpy as np
import pytest
from nilearn.connectome import sym_matrix_to_vec
from scipy.io import savemat

from tests import scans
from tests.helpers import read_tsv

ORDER = np.random.default_rng(0).permutation(160)


def save_as_conn(path, matrices):
    """The targets are in another order than the sources, and there is one more of them."""
    names = np.array([f"atlas.R{number}" for number in range(21)], object)
    z = np.arctanh(np.where(np.eye(20), np.nan, matrices).T.astype(float))
    z = np.concatenate([z, np.zeros((20, 1, *z.shape[2:]))], axis=1)[:, ::-1]
    savemat(path, {"Z": z, "names": names[:20], "names2": names[::-1], "SE": np.ones((2, 21)), "DOF": 100.0})


STACKS = {
    "people first.npy": np.save,
    "nilearn.npy": lambda path, matrices: np.save(path, sym_matrix_to_vec(matrices)),
    "cpm.mat": lambda path, matrices: savemat(path, {"all_mats": matrices.T, "TR": 2.0}),
    "vectors in columns.mat": lambda path, matrices: savemat(path, {"x": matrices[:, *np.tril_indices(20, -1)].T}),
    "conn.mat": save_as_conn,
}


@pytest.fixture
def shuffled_table(cohort, tmp_path):
    return "--phenotypes", scans.save_table(tmp_path / "people.tsv", cohort.people.iloc[ORDER])


def assert_same_patterns(folder, expected):
    found, right = (read_tsv(each / "region_patterns.tsv")["haufe"] for each in (folder, expected))
    np.testing.assert_allclose(found, right, atol=1e-6)


@pytest.mark.parametrize("name", STACKS)
def test_a_stack_follows_the_tables_rows(study, cohort, shuffled_table, tmp_path, name):
    STACKS[name](tmp_path / name, cohort.matrices()[ORDER])
    values = "z" if name == "conn.mat" else "r"

    folder, printed = study(*shuffled_table, "--connectomes", tmp_path / name, "--matrix-values", values)

    assert_same_patterns(folder, study()[0])
    assert "taken to be in the order of people.tsv" in printed


def test_a_stack_of_another_length_than_the_table_is_refused(study, cohort, tmp_path):
    np.save(tmp_path / "all.npy", cohort.matrices()[:150])
    _, printed = study("--connectomes", tmp_path / "all.npy", code=65)
    assert "has the shape (150, 20, 20)" in printed
    assert "has 160 rows" in printed


@pytest.mark.parametrize("form", ["conn", "vector"])
def test_each_persons_matlab_file(study, cohort, tmp_path, form):
    for label, matrix in zip(cohort.people["participant_id"], cohort.matrices(), strict=True):
        if form == "conn":
            save_as_conn(tmp_path / f"{label}.mat", matrix)
        else:
            savemat(tmp_path / f"{label}.mat", {"z": np.arctanh(matrix[np.tril_indices(20, -1)]), "TR": 2.0})
    files = "--connectomes", tmp_path / "{participant}.mat"

    if form == "conn":
        assert "is CONN's, and so holds Fisher z" in study(*files, code=65)[1]
    assert_same_patterns(study(*files, "--matrix-values", "z")[0], study()[0])
