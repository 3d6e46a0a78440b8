"""A cohort's edges, and the one Gram matrix that serves all its folds."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import DTypeLike

from fairconn.errors import InputError

_BLOCK_VALUES = 2**22


@dataclass(frozen=True)
class Features:
    """`edges` is (people, edges), edge by edge in memory, filled and centred on the cohort.

    `gram` is edges @ edges.T, and `person_means` is each row's mean. Either may be a memory map.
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
        """edges.T @ loadings, summed in double precision and bounded memory."""
        product = np.empty((self.edges.shape[1], loadings.shape[1]), dtype)
        for block in edge_blocks(sum(loadings.shape), len(product)):
            product[block] = self.edges[:, block].T.astype(float) @ loadings
        return product


def edge_blocks(n_people: int, n_edges: int) -> Iterator[slice]:
    step = max(2048, _BLOCK_VALUES // n_people)
    return (slice(start, start + step) for start in range(0, n_edges, step))


def prepare_features(
    values: np.ndarray, rows: np.ndarray | None = None, out: np.ndarray | None = None, threads: int = 1
) -> Features:
    """Fill each missing edge with the cohort's mean, centre, and form the Gram matrix.

    The folds centre again on their training rows. Centring here only protects precision.
    """
    rows = np.arange(len(values)) if rows is None else rows
    shape = len(rows), values.shape[1]
    edges = np.empty(shape, np.result_type(values.dtype, np.float32), order="F") if out is None else out
    edge_means, sums, gram = np.empty(shape[1]), np.zeros(len(rows)), np.zeros((len(rows), len(rows)))

    def prepare(block: slice) -> tuple[np.ndarray, np.ndarray]:
        part = values[rows, block].astype(float)
        missing = ~np.isfinite(part)
        part[missing] = 0
        edge_means[block] = part.sum(axis=0) / (len(rows) - missing.sum(axis=0)).clip(1)
        part -= edge_means[block]
        part[missing] = 0
        edges[:, block] = part
        return part.sum(axis=1), part @ part.T

    blocks = list(edge_blocks(*shape))
    with ThreadPoolExecutor(threads) as pool:
        # Summed in order, so that the result does not depend on the threads.
        for start in range(0, len(blocks), threads):
            for block_sums, product in pool.map(prepare, blocks[start : start + threads]):
                sums += block_sums
                gram += product
    if not gram.trace() > 0:
        raise InputError("Every person has the same edges. Check that each ID leads to that person's own data.")
    return Features(edges, edge_means, sums / shape[1], gram)


def copy_labels(features: Features) -> np.ndarray:
    """Codes that are equal for people whose connectomes are the same up to rounding."""
    norms = np.array(features.gram.diagonal())
    # With a handful of edges, strangers can be that close by chance.
    limit = (1e-4 if features.edges.shape[1] >= 20 else 1e-12) * np.median(norms)
    return np.array([np.argmax(norms + norms[i] - 2 * row <= limit) for i, row in enumerate(features.gram)])


def count_regions(n_edges: int) -> int:
    n_regions = round((1 + np.sqrt(1 + 8 * n_edges)) / 2)
    if n_regions * (n_regions - 1) != 2 * n_edges:
        raise InputError(f"{n_edges} values are not the upper triangle of a matrix. Give the edges row by row.")
    return n_regions


def edge_numbers(n_regions: int) -> np.ndarray:
    """The (regions, regions) position of each edge in the upper triangle, row by row; -1 on the diagonal."""
    numbers = np.full((n_regions, n_regions), -1)
    numbers[np.triu_indices(n_regions, 1)] = np.arange(n_regions * (n_regions - 1) // 2)
    return np.maximum(numbers, numbers.T)
