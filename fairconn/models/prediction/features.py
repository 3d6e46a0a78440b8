"""A cohort's edges, and the one Gram matrix that serves all its folds."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import DTypeLike

from fairconn.errors import InputError

# Edges are copied to double precision a block at a time. A block has about this many values, or this many edges.
_BLOCK_VALUES = 2**22
_LEAST_BLOCK_EDGES = 2048

# Two connectomes are copies if their squared distance is under this share of a typical squared length.
_COPY_DISTANCE = 1e-4
# With a handful of edges, strangers can be that close by chance, so only exact copies count.
_HANDFUL_OF_EDGES = 20
_EXACT_COPY_DISTANCE = 1e-12


@dataclass(frozen=True)
class Features:
    """A cohort's edges, made ready for the folds by `prepare_features`.

    Attributes
    ----------
    edges : ndarray of shape (n_people, n_edges)
        Filled and centred on the cohort, and laid out edge by edge in memory. It may be a memory map.
    edge_means : ndarray of shape (n_edges,)
        The cohort's means, which were taken off.
    person_means : ndarray of shape (n_people,)
        The mean of each row of `edges`.
    gram : ndarray of shape (n_people, n_people)
        ``edges @ edges.T``. It may be a memory map.
    recent_sums : dict
        The cache of `View.sums_of_squares`.
    """

    edges: np.ndarray
    edge_means: np.ndarray
    person_means: np.ndarray
    gram: np.ndarray
    recent_sums: dict[tuple, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @property
    def n_edges(self) -> int:
        """The number of edges."""
        return self.edges.shape[1]

    def project(self, loadings: np.ndarray, dtype: DTypeLike = float) -> np.ndarray:
        """Return ``edges.T @ loadings``, summed in double precision and bounded memory.

        `loadings` has shape (n_people, k), and the result has shape (n_edges, k) and the given `dtype`.
        """
        n_people, n_columns = loadings.shape
        product = np.empty((self.n_edges, n_columns), dtype)
        for block in edge_blocks(n_people + n_columns, self.n_edges):
            product[block] = self.edges[:, block].T.astype(float) @ loadings
        return product


def edge_blocks(values_per_edge: int, n_edges: int) -> Iterator[slice]:
    """Yield slices that divide the edges into blocks which are small enough to copy."""
    size = max(_LEAST_BLOCK_EDGES, _BLOCK_VALUES // values_per_edge)
    for start in range(0, n_edges, size):
        yield slice(start, start + size)


def prepare_features(
    values: np.ndarray, rows: np.ndarray | None = None, out: np.ndarray | None = None, threads: int = 1
) -> Features:
    """Fill each missing edge with the cohort's mean, centre the edges, and form the Gram matrix.

    The folds centre again on their training rows. Centring here only protects precision.

    Parameters
    ----------
    values : ndarray of shape (n_connectomes, n_edges)
        Anything that is not finite is missing. It is not changed.
    rows : ndarray of int, of shape (n_people,), optional
        The cohort's people among the rows of `values`. By default, all of them.
    out : ndarray of shape (n_people, n_edges), optional
        Where to write the edges, such as a memory map in Fortran order.
    threads : int, default 1
        How many blocks of edges to work on at once. The result does not depend on it.
    """
    if rows is None:
        rows = np.arange(len(values))
    n_people = len(rows)
    n_edges = values.shape[1]
    if out is None:
        out = np.empty((n_people, n_edges), np.result_type(values.dtype, np.float32), order="F")
    edges = out
    edge_means = np.empty(n_edges)

    def prepare_block(block: slice) -> tuple[np.ndarray, np.ndarray]:
        """Store one block, and return its terms of each person's sum and of the Gram matrix."""
        centred = values[rows, block].astype(float)
        edge_means[block] = _fill_and_centre(centred)
        edges[:, block] = centred
        return centred.sum(axis=1), centred @ centred.T

    person_sums = np.zeros(n_people)
    gram = np.zeros((n_people, n_people))
    blocks = list(edge_blocks(n_people, n_edges))
    with ThreadPoolExecutor(threads) as pool:
        # Summed in order, so that the result does not depend on the threads.
        for start in range(0, len(blocks), threads):
            for block_sums, block_gram in pool.map(prepare_block, blocks[start : start + threads]):
                person_sums += block_sums
                gram += block_gram
    if not gram.trace() > 0:
        raise InputError("Every person has the same edges. Check that each ID leads to that person's own data.")
    return Features(edges, edge_means, person_sums / n_edges, gram)


def _fill_and_centre(edges: np.ndarray) -> np.ndarray:
    """Centre each column in place, set its missing values to 0, and return the means."""
    missing = ~np.isfinite(edges)
    edges[missing] = 0
    n_present = len(edges) - missing.sum(axis=0)
    means = edges.sum(axis=0) / n_present.clip(1)
    edges -= means
    edges[missing] = 0
    return means


def copy_labels(features: Features) -> np.ndarray:
    """Return, for each person, the first row whose connectome is the same as theirs up to rounding.

    The squared distances come from the Gram matrix: |a - b|^2 = |a|^2 + |b|^2 - 2 a.b.
    """
    squared_lengths = np.array(features.gram.diagonal())
    share = _COPY_DISTANCE if features.n_edges >= _HANDFUL_OF_EDGES else _EXACT_COPY_DISTANCE
    limit = share * np.median(squared_lengths)
    labels = np.empty(len(squared_lengths), int)
    for person, products in enumerate(features.gram):
        squared_distances = squared_lengths + squared_lengths[person] - 2 * products
        labels[person] = np.argmax(squared_distances <= limit)
    return labels


def count_regions(n_edges: int) -> int:
    """Return the number of regions n for which n (n - 1) / 2 is `n_edges`, or refuse if there is none."""
    n_regions = round((1 + np.sqrt(1 + 8 * n_edges)) / 2)
    if n_regions * (n_regions - 1) != 2 * n_edges:
        raise InputError(f"{n_edges} values are not the upper triangle of a matrix. Give the edges row by row.")
    return n_regions


def edge_numbers(n_regions: int) -> np.ndarray:
    """Return the symmetric matrix of each edge's position in the upper triangle, row by row; -1 on the diagonal."""
    numbers = np.full((n_regions, n_regions), -1)
    numbers[np.triu_indices(n_regions, 1)] = np.arange(n_regions * (n_regions - 1) // 2)
    return np.maximum(numbers, numbers.T)
