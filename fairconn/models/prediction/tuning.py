"""Ridge's held-out errors for every penalty, without refitting.

With the confounds C as unpenalised covariates, the residuals of a held-out block V are P_VV^-1 (P y)_V,
where P = R - R C (C' R C)^-1 C' R and R = (K + p I)^-1. The same shortcut on residualised y alone would
leak: it scores nearly perfectly on noise.
"""

from functools import lru_cache

import numpy as np
from scipy.linalg import lapack

from fairconn.models.inference import equal_sized_blocks, orthonormal_basis
from fairconn.models.prediction.fold import Fold
from fairconn.models.prediction.kernel import Kernel

_SMALL_BLOCK = 6


@lru_cache(maxsize=1)
def _blocks(fold: Fold) -> tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
    """The covariates, and the inner blocks by size, each with the projector on P_VV's null space.

    A confound level that lies wholly inside a block makes P_VV singular. Adding that projector before
    inverting gives the pseudo-inverse's answer.
    """
    covariates = fold.basis[: fold.n_train]
    if fold.weights is not None:
        covariates = orthonormal_basis(covariates * np.sqrt(fold.weights)[:, None])
    blocks = []
    for members in equal_sized_blocks(fold.tuning_labels):
        left, strengths, _ = np.linalg.svd(covariates[members], full_matrices=False)
        inside = left * (strengths**2 > 1 - 1e-8)[:, None]
        blocks.append((members, (inside @ inside.mT).astype(np.float32)))
    return covariates.astype(np.float32), blocks


def held_out_errors(kernel: Kernel, y: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """(penalties, targets) sums of squared held-out residuals, for targets scaled to unit variance.

    A missing value counts as the mean here, with the predictions scaled up to make good the loss,
    so that all targets share P. The fit itself leaves those people out exactly.
    """
    covariates, blocks = _blocks(kernel.view.fold)
    present = ~np.isnan(y)
    y = np.nan_to_num(y) * kernel.root_weights[:, None]
    y = (y / np.sqrt((y**2).mean(axis=0)).clip(1e-300)).astype(np.float32)
    vectors, shrinkage = kernel.quick_vectors, kernel.shrinkage(penalties).astype(np.float32)
    both = np.hstack([y, covariates])
    spectra = shrinkage[:, :, None] * (vectors.T @ both)[:, None]
    damped = vectors @ spectra.reshape(len(spectra), -1 if len(spectra) else len(penalties) * both.shape[1])
    damped = damped.reshape(len(y), len(penalties), -1).transpose(1, 0, 2)
    damped_y, damped_covariates = np.split(damped + both if kernel.thin else damped, [y.shape[1]], axis=2)
    strengths, directions = np.linalg.eigh(covariates.T @ damped_covariates)
    whitening = directions / np.sqrt(strengths.clip(1e-12))[:, None]
    low_rank = damped_covariates @ whitening
    projected = damped_y - low_rank @ (whitening.mT @ (covariates.T @ damped_y))

    errors, share = np.zeros((len(penalties), y.shape[1])), present.mean(axis=0).astype(np.float32)
    for members, null_space in blocks:
        solve = _small_residuals if members.shape[1] <= _SMALL_BLOCK else _large_residuals
        base = null_space + kernel.thin * np.eye(members.shape[1], dtype=np.float32)
        residuals = solve(vectors[members], shrinkage, base, low_rank[:, members], projected[:, members])
        if not present.all():
            residuals = (residuals / share + y[members] * (1 - 1 / share)) * present[members]
        errors += np.einsum("pbmt,pbmt->pt", residuals, residuals)
    return np.nan_to_num(errors, nan=np.inf)


def _small_residuals(
    vectors: np.ndarray, shrinkage: np.ndarray, base: np.ndarray, low_rank: np.ndarray, projected: np.ndarray
) -> np.ndarray:
    """Families: all blocks and penalties at once, by elimination over their few members."""
    size = vectors.shape[1]
    blocks = base - np.einsum("pbik,pbjk->pbij", low_rank, low_rank)
    for i in range(size):
        row = np.moveaxis((vectors[:, i, None] * vectors[:, i:]).reshape(-1, len(shrinkage)) @ shrinkage, 1, 0)
        blocks[:, :, i, i:] += row.reshape(len(row), len(vectors), -1)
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
    vectors: np.ndarray, shrinkage: np.ndarray, base: np.ndarray, low_rank: np.ndarray, projected: np.ndarray
) -> np.ndarray:
    """Sites and inner folds: one Cholesky solve for each block and penalty."""
    roots, sign = np.sqrt(np.abs(shrinkage.T)), np.sign(shrinkage.sum())
    for block, rows in enumerate(vectors):
        for penalty, root in enumerate(roots):
            scaled, shared = rows * root, low_rank[penalty, block]
            matrix = base[block] + sign * (scaled @ scaled.T) - shared @ shared.T
            _, residuals, failed = lapack.sposv(matrix.T, projected[penalty, block], overwrite_a=True)
            projected[penalty, block] = np.nan if failed else residuals
    return projected
