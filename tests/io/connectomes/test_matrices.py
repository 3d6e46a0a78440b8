"""Ready-made matrices and their triangles."""

import numpy as np
import pytest
from nilearn.connectome import sym_matrix_to_vec

from fairconn.connectome.correlation import connectivity
from fairconn.models.triangles import Triangle, find_triangle
from tests.io.connectomes.helpers import SERIES, assert_edges_of, load
from tests.io.helpers import refused

CORRELATIONS = np.corrcoef(SERIES[0].T)


def load_one(tmp_path, values, **settings):
    np.savez(tmp_path / "cohort.npz", person=values)
    return load(tmp_path, connectomes=tmp_path / "cohort.npz", **settings).edges


@pytest.mark.parametrize("values", [np.triu(CORRELATIONS), np.tril(CORRELATIONS)], ids=["upper half", "lower half"])
def test_one_triangle_is_enough(tmp_path, values):
    assert_edges_of(load_one(tmp_path, values), SERIES[:1])


UPPER = np.triu_indices(20, 1)
LOWER = np.tril_indices(20, -1)
VECTORS = {
    "NumPy's upper": lambda r: r[UPPER],
    "upper with its diagonal": lambda r: r[np.triu_indices(20)],
    "nilearn's": sym_matrix_to_vec,
    "nilearn's without its diagonal": lambda r: sym_matrix_to_vec(r, discard_diagonal=True),
    "MATLAB's": lambda r: r.ravel("F")[np.triu(np.ones((20, 20), bool), 1).ravel("F")],
}


def load_all(tmp_path, vectors, **settings):
    np.savez(tmp_path / "cohort.npz", **{str(number): vector for number, vector in enumerate(vectors)})
    return load(tmp_path, connectomes=tmp_path / "cohort.npz", **settings).edges


@pytest.fixture(scope="module")
def matrices(cohort):
    return cohort.matrices()[:20]


@pytest.mark.parametrize("form", VECTORS)
@pytest.mark.parametrize("values", ["r", "z"])
def test_correlations_prove_their_order_and_their_diagonal(tmp_path, matrices, form, values):
    with np.errstate(divide="ignore"):
        given = matrices if values == "r" else np.arctanh(np.where(np.eye(20), 1, matrices))
    edges = load_all(tmp_path, map(VECTORS[form], given), matrix_values=values)
    np.testing.assert_allclose(edges, np.arctanh(matrices[:, *UPPER]), atol=1e-5)


def test_an_order_that_the_values_contradict_is_refused(tmp_path, matrices):
    with refused("show that they are the lower triangle"):
        load_all(tmp_path, matrices[:, *LOWER], triangle="upper")


def test_uk_biobanks_scaled_z_values_need_their_order_stated(tmp_path, matrices):
    netmats = 10.6 * np.arctanh(matrices[:, *LOWER])
    with refused("--matrix-values z"):
        load_all(tmp_path, netmats)
    with refused("Give --triangle"):
        load_all(tmp_path, netmats, matrix_values="z")
    edges = load_all(tmp_path, netmats, matrix_values="z", triangle="lower")
    np.testing.assert_allclose(edges, 10.6 * np.arctanh(matrices[:, *UPPER]), rtol=1e-5)


@pytest.mark.parametrize("n_regions", [6, 12, 40, 100])
@pytest.mark.parametrize("kind", ["pearson", "partial", "thresholded"])
def test_real_connectomes_never_prove_the_wrong_order(data, n_regions, kind):
    with np.load(data / "abide/timeseries_cc200.npz") as stored:
        all_series = [stored[name][:, ::2][:, :n_regions].astype(float) for name in stored.files[:240:10]]
    real = np.array([connectivity(series, kind.replace("thresholded", "pearson")) for series in all_series])
    if kind == "thresholded":
        real[real < 0.5] = 0

    for order, cells in {"upper": np.triu_indices(n_regions, 1), "lower": np.tril_indices(n_regions, -1)}.items():
        for sampled in np.split(real[:, *cells], 2):
            # This raises if the values are taken to prove the other order.
            assert find_triangle(sampled, order, "ABIDE", are_correlations=True) == Triangle(order, n_regions)


def test_a_vector_of_another_length_is_named(tmp_path, matrices):
    vectors = list(matrices[:, *UPPER])
    vectors[5] = matrices[5][np.triu_indices(20)]
    with refused(r"\(5\) is a vector of 210 values"):
        load_all(tmp_path, vectors)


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
