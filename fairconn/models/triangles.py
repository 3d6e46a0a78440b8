"""Vectors of edges, whose order the data must prove or the user must state.

Tools disagree on it. NumPy's `triu_indices` gives the upper triangle row by row. nilearn gives the lower triangle row
by row, with or without the diagonal. MATLAB, FSLNets and UK Biobank give the upper one column by column, which is that
same lower one. In the wrong order every edge lands on the wrong regions, and nothing else looks amiss.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairconn.errors import InputError
from fairconn.models.fisher import fisher_z
from fairconn.models.prediction.features import count_regions
from fairconn.settings.group import TRIANGLES

# Rounding and missing edges can take a true correlation matrix's smallest eigenvalue a little under 0.
_LOWEST_EIGENVALUE = -0.1
# With three regions, the two orders are the same.
_LEAST_REGIONS_TO_DIFFER = 4
_MOST_SAMPLED = 12
# With more regions than this, eigenvalues are slow, and a few people's are evidence enough.
_MANY_REGIONS = 200


@dataclass(frozen=True)
class Triangle:
    """How a vector holds a symmetric matrix: one of `TRIANGLES`, row by row, with or without the diagonal."""

    order: str
    n_regions: int
    has_diagonal: bool = False

    @cached_property
    def positions(self) -> np.ndarray:
        """Each cell's position in the vector, as a symmetric (n_regions, n_regions) matrix; -1 if it has none."""
        offset = 0 if self.has_diagonal else 1
        if self.order == "upper":
            cells = np.triu_indices(self.n_regions, offset)
        else:
            cells = np.tril_indices(self.n_regions, -offset)
        positions = np.full((self.n_regions, self.n_regions), -1)
        positions[cells] = np.arange(len(cells[0]))
        return np.maximum(positions, positions.T)

    @property
    def n_values(self) -> int:
        """The length of a vector."""
        return int(self.positions.max()) + 1

    def as_matrix(self, vector: np.ndarray) -> np.ndarray:
        """Unfold a vector. The diagonal is 0."""
        matrix = vector[self.positions]
        np.fill_diagonal(matrix, 0)
        return matrix

    def as_upper(self, vectors: np.ndarray) -> np.ndarray:
        """Put (n_people, n_values) vectors into our order: the upper triangle row by row, without the diagonal."""
        if self.order == "upper" and not self.has_diagonal:
            return vectors
        return vectors[:, self.positions[np.triu_indices(self.n_regions, 1)]]


def spread_sample(n_items: int) -> list[int]:
    """Choose the few people, from all over a cohort, on whom a layout is judged."""
    return np.linspace(0, n_items - 1, min(n_items, _MOST_SAMPLED)).round().astype(int).tolist()


def find_triangle(vectors: np.ndarray, stated: str | None, origin: str, *, are_correlations: bool) -> Triangle:
    """Find the order of some people's vectors.

    Parameters
    ----------
    vectors : array of shape (n_sampled, n_values)
    stated : {"upper", "lower"} or None
        What the user says. It is refused if the data prove the other.
    origin : str
        What the vectors are called in a message.
    are_correlations : bool
        True for r, and False for Fisher z.
    """
    n_regions = count_regions(vectors.shape[1])
    proved = _by_the_diagonal(vectors, n_regions - 1) or _by_the_eigenvalues(vectors, n_regions, are_correlations)
    if proved and stated and proved.order != stated:
        raise InputError(
            f"The values of {origin} show that they are the {proved.order} triangle, row by row, and not the {stated}. "
            "Leave out --triangle."
        )
    if proved:
        return proved
    if stated or n_regions < _LEAST_REGIONS_TO_DIFFER:
        return Triangle(stated or TRIANGLES[0], n_regions)
    raise InputError(
        f"The values of {origin} do not show in which order they hold the edges of {n_regions} regions. Give "
        "--triangle as 'upper' for the upper triangle row by row (NumPy's triu_indices), or as 'lower' for the lower "
        "one (nilearn; and MATLAB's, FSLNets' and UK Biobank's upper one, column by column). If they hold a diagonal "
        "that varies, save them without it."
    )


def _by_the_diagonal(vectors: np.ndarray, n_regions: int) -> Triangle | None:
    """Find the order in which one value stands wherever a diagonal would, and hardly anywhere else."""
    if n_regions < _LEAST_REGIONS_TO_DIFFER:
        return None
    # A region without signal, and the Fisher z of 1, are written in several ways.
    vectors = np.nan_to_num(vectors, posinf=0, neginf=0)
    for order in TRIANGLES:
        triangle = Triangle(order, n_regions, has_diagonal=True)
        diagonal = vectors[:, triangle.positions.diagonal()]
        value = diagonal.flat[np.abs(diagonal).argmax()]
        is_constant = (np.isclose(diagonal, value, rtol=1e-4) | (diagonal == 0)).all()
        if is_constant and (diagonal == value).mean() > 0.5 > (triangle.as_upper(vectors) == value).mean():
            return triangle
    return None


def _by_the_eigenvalues(vectors: np.ndarray, n_regions: int, are_correlations: bool) -> Triangle | None:
    """Find the only order in which most vectors are correlation matrices, which have no negative eigenvalue.

    Partial correlations can have one in the right order, and lose it when they are scrambled. But scrambling also
    evens out the eigenvalues. So the order must have the larger sum of their fourth powers too.
    """
    if n_regions > _MANY_REGIONS:
        vectors = vectors[::4]
    correlations = np.nan_to_num(vectors if are_correlations else np.tanh(vectors)).astype(np.float32)
    triangles = [Triangle(order, n_regions) for order in TRIANGLES]
    spectra = np.array([[np.linalg.eigvalsh(each.as_matrix(vector)) for vector in correlations] for each in triangles])
    # With ones on the diagonal, every eigenvalue would be larger by 1.
    is_possible = spectra[..., 0] + 1 > _LOWEST_EIGENVALUE  # (n_orders, n_sampled)
    fourth_powers = (spectra**4).sum(axis=2)
    for this, other in [(0, 1), (1, 0)]:
        favours_this = is_possible[this] & ~is_possible[other] & (fourth_powers[this] > fourth_powers[other])
        favours_other = is_possible[other] & ~is_possible[this]
        if favours_this.mean() >= 0.5 and not favours_other.any():
            return triangles[this]
    return None


def edges_of_matrices(matrices: np.ndarray) -> np.ndarray:
    """Turn (n_people, n_regions, n_regions) matrices into edges, in our order.

    Correlation matrices, which show themselves by ones on the diagonal, become Fisher z. Others keep their values.
    """
    rows, columns = np.triu_indices(matrices.shape[1], 1)
    edges = matrices[:, rows, columns].astype(np.result_type(matrices.dtype, np.float32), copy=False)
    for person, (matrix, upper) in enumerate(zip(matrices, edges, strict=True)):
        if not np.allclose(upper, matrix[columns, rows], atol=1e-3, equal_nan=True):
            raise InputError(f"The matrix in row {person} of X is not symmetric. Give each person's full matrix.")
    diagonals = np.nan_to_num(matrices.diagonal(axis1=1, axis2=2))
    is_one = np.isclose(diagonals, 1, atol=1e-3)
    if not (is_one.any() and (is_one | (diagonals == 0)).all()):
        return edges
    return fisher_z(edges)
