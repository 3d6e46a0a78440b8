"""Ridge's held-out errors for every penalty, without refitting.

With the confounds C as unpenalised covariates, the residuals of a held-out block V are::

    P_VV^-1 (P y)_V        P = R - R C (C' R C)^-1 C' R        R = (K + penalty I)^-1

The same shortcut on residualised y alone would leak: it scores nearly perfectly on noise. A factor in
R cancels, so the code uses penalty * R. It writes P = R - L L', where L has low rank.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from fairconn.models.inference import equal_sized_blocks, orthonormal_basis
from fairconn.models.prediction.fold import Fold
from fairconn.models.prediction.kernel import Kernel

# Blocks of up to this many people are solved together, by elimination.
_SMALL_BLOCK = 6
# A direction of the confounds lies wholly inside a block if the block holds this share of it.
_WHOLLY_INSIDE = 1 - 1e-8


class _Blocks(NamedTuple):
    """The held-out blocks of one size.

    A confound level that lies wholly inside a block makes P_VV singular. Adding the projector on its
    null space before inverting gives the pseudo-inverse's answer.

    Attributes
    ----------
    members : ndarray of int, of shape (n_blocks, size)
    null_projector : ndarray of shape (n_blocks, size, size)
    """

    members: np.ndarray
    null_projector: np.ndarray


@lru_cache(maxsize=1)  # every region of a fold has the same
def _covariates_and_blocks(fold: Fold) -> tuple[np.ndarray, list[_Blocks]]:
    """Return the orthonormal covariates C, and the inner blocks of each size."""
    covariates = fold.basis[: fold.n_train]
    if fold.weights is not None:
        covariates = orthonormal_basis(covariates * np.sqrt(fold.weights)[:, None])
    blocks = []
    for members in equal_sized_blocks(fold.tuning_labels):
        directions, singular_values, _ = np.linalg.svd(covariates[members], full_matrices=False)
        inside = np.where((singular_values**2 > _WHOLLY_INSIDE)[:, None], directions, 0)
        blocks.append(_Blocks(members, (inside @ inside.mT).astype(np.float32)))
    return covariates.astype(np.float32), blocks


def held_out_errors(kernel: Kernel, y: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Return the sums of squared held-out residuals, for targets scaled to unit variance.

    A missing value counts as the mean here, with the predictions scaled up to make good the loss,
    so that all targets share P. The fit itself leaves those people out exactly.

    Parameters
    ----------
    kernel : Kernel
    y : ndarray of shape (n_train, n_targets)
        Deconfounded targets. NaN is missing.
    penalties : ndarray of shape (n_penalties,)

    Returns
    -------
    ndarray of shape (n_penalties, n_targets)
        Infinite where a block could not be solved.
    """
    covariates, blocks = _covariates_and_blocks(kernel.view.fold)
    present = ~np.isnan(y)
    y = np.nan_to_num(y) * kernel.root_weights[:, None]
    y = (y / np.sqrt((y**2).mean(axis=0)).clip(1e-300)).astype(np.float32)
    shrinkage = kernel.shrinkage(penalties).astype(np.float32)
    low_rank, projected = _low_rank_and_projected(kernel, shrinkage, y, covariates)

    errors = np.zeros((len(penalties), y.shape[1]))
    share_present = present.mean(axis=0).astype(np.float32)
    for members, null_projector in blocks:
        size = members.shape[1]
        # The terms of P_VV that do not depend on the penalty.
        fixed_terms = null_projector
        if kernel.thin:
            fixed_terms = fixed_terms + np.eye(size, dtype=np.float32)
        solve = _small_residuals if size <= _SMALL_BLOCK else _large_residuals
        vectors = kernel.eigenvectors32[members]
        residuals = solve(vectors, shrinkage, fixed_terms, low_rank[:, members], projected[:, members])
        if not present.all():
            residuals = (residuals / share_present + y[members] * (1 - 1 / share_present)) * present[members]
        errors += np.einsum("pbmt,pbmt->pt", residuals, residuals)
    return np.nan_to_num(errors, nan=np.inf)


def _low_rank_and_projected(
    kernel: Kernel, shrinkage: np.ndarray, y: np.ndarray, covariates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return L = R C (C' R C)^-1/2 and P y, each of shape (n_penalties, n_train, its columns)."""
    n_components, n_penalties = shrinkage.shape
    n_train, n_targets = y.shape
    vectors = kernel.eigenvectors32

    # R [y C] for all the penalties, as one product.
    columns = np.hstack([y, covariates])
    spectra = shrinkage[:, :, None] * (vectors.T @ columns)[:, None]
    shrunk = vectors @ spectra.reshape(n_components, n_penalties * columns.shape[1])
    shrunk = shrunk.reshape(n_train, n_penalties, -1).transpose(1, 0, 2)
    if kernel.thin:
        shrunk = shrunk + columns
    shrunk_y, shrunk_covariates = np.split(shrunk, [n_targets], axis=2)

    eigenvalues, directions = np.linalg.eigh(covariates.T @ shrunk_covariates)
    whitening = directions / np.sqrt(eigenvalues.clip(1e-12))[:, None]
    low_rank = shrunk_covariates @ whitening
    projected = shrunk_y - low_rank @ (whitening.mT @ (covariates.T @ shrunk_y))
    return low_rank, projected


def _small_residuals(
    vectors: np.ndarray, shrinkage: np.ndarray, fixed_terms: np.ndarray, low_rank: np.ndarray, projected: np.ndarray
) -> np.ndarray:
    """Solve P_VV r = (P y)_V for families: all blocks and penalties at once, by elimination over the members.

    `vectors` has shape (n_blocks, size, n_components). `low_rank` and `projected` start with the axes
    (n_penalties, n_blocks, size), and `projected` is overwritten with the residuals.
    """
    n_blocks, size, n_components = vectors.shape
    n_penalties = shrinkage.shape[1]
    # Only the upper triangle of each block is completed, and only that is read.
    blocks = fixed_terms - np.einsum("pbik,pbjk->pbij", low_rank, low_rank)
    for i in range(size):
        products = (vectors[:, i, None] * vectors[:, i:]).reshape(n_blocks * (size - i), n_components)
        blocks[:, :, i, i:] += (products @ shrinkage).T.reshape(n_penalties, n_blocks, -1)

    with np.errstate(all="ignore"):
        for i in range(size):
            for j in range(i + 1, size):
                factor = blocks[:, :, i, j, None] / blocks[:, :, i, i, None]
                blocks[:, :, j, j:] -= factor * blocks[:, :, i, j:]
                projected[:, :, j] -= factor * projected[:, :, i]
        for i in reversed(range(size)):
            for j in range(i + 1, size):
                projected[:, :, i] -= blocks[:, :, i, j, None] * projected[:, :, j]
            projected[:, :, i] /= blocks[:, :, i, i, None]
    return projected


def _large_residuals(
    vectors: np.ndarray, shrinkage: np.ndarray, fixed_terms: np.ndarray, low_rank: np.ndarray, projected: np.ndarray
) -> np.ndarray:
    """Solve the same for sites and inner folds, with one Cholesky solve for each block and penalty."""
    root_shrinkages = np.sqrt(np.abs(shrinkage.T))
    sign = np.sign(shrinkage.sum())  # negative for a thin kernel
    for block, block_vectors in enumerate(vectors):
        for penalty, root_shrinkage in enumerate(root_shrinkages):
            scaled = block_vectors * root_shrinkage
            block_low_rank = low_rank[penalty, block]
            matrix = fixed_terms[block] + sign * (scaled @ scaled.T) - block_low_rank @ block_low_rank.T
            _, residuals, failed = lapack.sposv(matrix.T, projected[penalty, block], overwrite_a=True)
            projected[penalty, block] = np.nan if failed else residuals
    return projected
