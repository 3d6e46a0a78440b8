"""Ready-made matrices and their triangles."""

import numpy as np
import pytest

from tests.io.connectomes.helpers import SERIES, assert_edges_of, load
from tests.io.helpers import refused

CORRELATIONS = np.corrcoef(SERIES[0].T)


def load_one(tmp_path, values, **settings):
    np.savez(tmp_path / "cohort.npz", person=values)
    return load(tmp_path, connectomes=tmp_path / "cohort.npz", **settings).edges


@pytest.mark.parametrize(
    "values",
    [np.triu(CORRELATIONS), np.tril(CORRELATIONS), CORRELATIONS[np.triu_indices(5, 1)]],
    ids=["upper half", "lower half", "vector"],
)
def test_one_triangle_is_enough(tmp_path, values):
    assert_edges_of(load_one(tmp_path, values), SERIES[:1])


def test_abides_triangles_are_read(data, tmp_path):
    edges = load(tmp_path, connectomes=data / "abide/connectivity_ho111_triu.npz").edges
    assert edges.shape == (871, 111 * 110 // 2)


def test_a_region_of_zeros_is_missing(tmp_path):
    matrix = CORRELATIONS.copy()
    matrix[0, :] = 0
    matrix[:, 0] = 0
    (edges,) = load_one(tmp_path, matrix)
    assert list(np.flatnonzero(np.isnan(edges))) == [0, 1, 2, 3]


def test_fisher_z_needs_its_flag(tmp_path):
    matrix = 1.5 - 1.5 * np.eye(4)
    with refused("--matrix-values z"):
        load_one(tmp_path, matrix)
    assert (load_one(tmp_path, matrix, matrix_values="z") == 1.5).all()


def test_a_square_that_is_not_symmetric_is_refused(tmp_path):
    with refused("is not symmetric"):
        load_one(tmp_path, SERIES[0][:5])
