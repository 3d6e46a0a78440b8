"""Tests and corrections that prediction and fairness share."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special


def fdr(p: np.ndarray) -> np.ndarray:
    """Benjamini-Hochberg q-values. NaN stays NaN and does not count as a test."""
    p = np.asarray(p, float)
    tested = np.flatnonzero(~np.isnan(p))
    order = tested[np.argsort(-p[tested], kind="stable")]
    q = np.full(len(p), np.nan)
    q[order] = np.minimum.accumulate(p[order] * len(order) / np.arange(len(order), 0, -1))
    return q


def permutation_p(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """(1 + draws at least as large) / (1 + draws), with the draws on the last axis. Round-off counts as a tie."""
    if not null.shape[-1]:
        return np.full(np.shape(observed), np.nan)
    reached = (null >= np.asarray(observed)[..., None] - 1e-7).sum(axis=-1)
    return np.where(np.isnan(observed), np.nan, (1 + reached) / (1 + null.shape[-1]))


def two_sided_p(t: np.ndarray | float, freedom: float) -> np.ndarray:
    return 2 * special.stdtr(freedom, -np.abs(t))


def equal_sized_blocks(labels: np.ndarray) -> Iterator[np.ndarray]:
    """The positions that share a label, as one (blocks, size) array for each size."""
    _, inverse, counts = np.unique(labels, return_inverse=True, return_counts=True)
    order = np.argsort(inverse, kind="stable")
    for size in np.unique(counts):
        yield order[counts[inverse[order]] == size].reshape(-1, size)


def family_inflation(differences: np.ndarray, families: np.ndarray) -> np.ndarray:
    """How much relatives widen the SD of the mean of (pairs, k) differences; 1 without any.

    `families` is (pairs, 2), for the pairs' two members. Pairs depend on each other through either.
    """
    centred = differences - differences.mean(axis=0)
    independent, clustered = (centred**2).sum(axis=0), []
    for labels in (*families.T, families[:, 0] * (families.max() + 1) + families[:, 1]):
        order = np.argsort(labels, kind="stable")
        starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
        clustered.append((np.add.reduceat(centred[order], starts) ** 2).sum(axis=0))
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.sqrt(np.fmax((clustered[0] + clustered[1] - clustered[2]) / independent, 1))


def orthonormal_basis(columns: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(columns, axis=0)
    left, strengths, _ = np.linalg.svd(columns[:, norms > 0] / norms[norms > 0], full_matrices=False)
    return left[:, strengths > 1e-8]


class Effect(NamedTuple):
    """A group's coefficient, for each outcome."""

    estimate: np.ndarray
    error: np.ndarray
    freedom: int

    @property
    def p(self) -> np.ndarray:
        with np.errstate(invalid="ignore", divide="ignore"):
            return two_sided_p(self.estimate / self.error, self.freedom)

    @property
    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        half = special.stdtrit(self.freedom, 0.975) * self.error
        return self.estimate - half, self.estimate + half

    @property
    def detectable(self) -> np.ndarray:
        """The smallest effect that this sample finds 80% of the time, at 5%."""
        return special.stdtrit(self.freedom, np.array([0.975, 0.8])).sum() * self.error


def group_effect(
    outcomes: np.ndarray,
    in_group: np.ndarray,
    covariates: np.ndarray,
    families: np.ndarray,
    weights: np.ndarray,
) -> Effect | None:
    """Regress (people, outcomes) on the group and the covariates, with CR2 errors (Bell and McCaffrey 2002).

    The degrees of freedom are one less than the smaller group's families. None where the covariates
    determine the group, or leave under five residual degrees of freedom.
    """
    root = np.sqrt(weights)[:, None]
    others = orthonormal_basis(np.column_stack([root, root * (covariates - covariates.mean(axis=0))]))
    contrast = root[:, 0] * in_group
    contrast -= others @ (others.T @ contrast)
    length = np.linalg.norm(contrast)
    if length < 1e-6 or len(outcomes) - others.shape[1] <= 5:
        return None
    basis, scaled = np.column_stack([others, contrast / length]), root * outcomes
    residuals = scaled - basis @ (basis.T @ scaled)
    variance = np.zeros(outcomes.shape[1])
    for members in equal_sized_blocks(families):
        rows = basis[members]
        remaining, directions = np.linalg.eigh(np.eye(members.shape[1]) - rows @ rows.mT)
        inflation = np.where(remaining > 1e-8, remaining.clip(1e-8) ** -0.5, 0)
        adjusted = directions @ (inflation[..., None] * (directions.mT @ contrast[members, None]))
        variance += ((adjusted * residuals[members]).sum(axis=1) ** 2).sum(axis=0)
    freedom = min(len(np.unique(families[side])) for side in (in_group, ~in_group)) - 1
    return Effect(contrast @ scaled / length**2, np.sqrt(variance) / length**2, freedom)
