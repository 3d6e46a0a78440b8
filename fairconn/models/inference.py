"""Tests and corrections that prediction and fairness share."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

# A p or q up to this is significant.
ALPHA = 0.05
# A draw this close to the observed value differs from it by round-off alone.
_TIE = 1e-7
# Singular values and eigenvalues of matrices on a unit scale count as zero below this.
_RANK_TOLERANCE = 1e-8
# When the covariates leave less of the group indicator than this, they determine it.
_LEAST_CONTRAST = 1e-6
_LEAST_RESIDUAL_FREEDOM = 5
# The quantile of a two-sided test at 5%, and the power at which an effect counts as detectable.
_CRITICAL_QUANTILE = 0.975
_POWER = 0.8


def fdr(p: np.ndarray) -> np.ndarray:
    """Turn p-values into the q-values of Benjamini and Hochberg, which control the false discovery rate.

    With the m p-values in rising order, ``q_i = min over j >= i of (m p_j / j)``.

    Parameters
    ----------
    p : array of shape (n_tests,)
        NaN stays NaN, and does not count as a test.
    """
    p = np.asarray(p, float)
    tested = np.flatnonzero(~np.isnan(p))
    largest_first = tested[np.argsort(-p[tested], kind="stable")]
    ranks = np.arange(len(tested), 0, -1)
    q = np.full(len(p), np.nan)
    q[largest_first] = np.minimum.accumulate(p[largest_first] * len(tested) / ranks)
    return q


def draws_to_decide(n_tests: int) -> int:
    """Count the draws with which one test that no draw reaches has a q of under half of `ALPHA`, among so many."""
    return round(2 * n_tests / ALPHA)


def permutation_p(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Compute one-sided p-values, as ``(1 + draws at least as large) / (1 + draws)``.

    Parameters
    ----------
    observed : array of any shape
        The statistics.
    null : array of shape (..., n_draws)
        Their values under the null hypothesis. A difference of round-off counts as a tie.

    Returns
    -------
    array of the shape of `observed`
        NaN where the statistic is NaN, and everywhere if there are no draws.
    """
    n_draws = null.shape[-1]
    if n_draws == 0:
        return np.full(np.shape(observed), np.nan)
    n_reached = (null >= np.asarray(observed)[..., None] - _TIE).sum(axis=-1)
    return np.where(np.isnan(observed), np.nan, (1 + n_reached) / (1 + n_draws))


def two_sided_p(t: np.ndarray | float, freedom: float) -> np.ndarray:
    """Compute the two-sided p-value of Student's t with these degrees of freedom."""
    return 2 * special.stdtr(freedom, -np.abs(t))


def equal_sized_blocks(labels: np.ndarray) -> Iterator[np.ndarray]:
    """Gather the positions that share a label, so that all blocks of one size can be handled in one operation.

    Yields
    ------
    array of shape (n_blocks, size)
        One array for each size that occurs, with one row for each label of that size.
    """
    _, block_of, block_sizes = np.unique(labels, return_inverse=True, return_counts=True)
    by_block = np.argsort(block_of, kind="stable")
    sizes = block_sizes[block_of[by_block]]
    for size in np.unique(block_sizes):
        yield by_block[sizes == size].reshape(-1, size)


def family_inflation(differences: np.ndarray, focal_families: np.ndarray, reference_families: np.ndarray) -> np.ndarray:
    """Estimate by what factor relatives widen the standard error of a mean paired difference.

    Two pairs depend on each other through either of their members, so the variance is clustered two ways::

        inflation^2 = (V_focal + V_reference - V_both) / V_independent

    Each V adds up the centred differences within its clusters, and sums the squares of those totals.

    Parameters
    ----------
    differences : array of shape (n_pairs, n_variables)
        The focal member's values less the reference member's.
    focal_families, reference_families : arrays of shape (n_pairs,)
        Each member's family, as an integer from 0.

    Returns
    -------
    array of shape (n_variables,)
        At least 1, which is also the factor without any relatives.
    """
    centred = differences - differences.mean(axis=0)
    both_families = focal_families * (reference_families.max() + 1) + reference_families
    independent = (centred**2).sum(axis=0)
    clustered = (
        clustered_squares(centred, focal_families)
        + clustered_squares(centred, reference_families)
        - clustered_squares(centred, both_families)
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.sqrt(np.fmax(clustered / independent, 1))


def clustered_squares(values: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Add up the rows of each cluster, and sum the squares of these totals."""
    order = np.argsort(clusters, kind="stable")
    starts = np.flatnonzero(np.diff(clusters[order], prepend=-1))
    totals = np.add.reduceat(values[order], starts)
    return (totals**2).sum(axis=0)


def orthonormal_basis(columns: np.ndarray) -> np.ndarray:
    """Find an orthonormal (n_rows, rank) basis for some columns, whose rank does not depend on their units."""
    norms = np.linalg.norm(columns, axis=0)
    unit_columns = columns[:, norms > 0] / norms[norms > 0]
    vectors, singular_values, _ = np.linalg.svd(unit_columns, full_matrices=False)
    return vectors[:, singular_values > _RANK_TOLERANCE]


class Interval(NamedTuple):
    """The two ends of a confidence interval."""

    low: np.ndarray
    high: np.ndarray


class Effect(NamedTuple):
    """A group's regression coefficient, for each outcome.

    Attributes
    ----------
    estimate, error : arrays of shape (n_outcomes,)
        The coefficient and its standard error, in the outcome's units.
    freedom : int
        The degrees of freedom of its t test.
    """

    estimate: np.ndarray
    error: np.ndarray
    freedom: int

    @property
    def p(self) -> np.ndarray:
        """The two-sided p-value."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return two_sided_p(self.estimate / self.error, self.freedom)

    @property
    def interval(self) -> Interval:
        """The 95% confidence interval."""
        half_width = special.stdtrit(self.freedom, _CRITICAL_QUANTILE) * self.error
        return Interval(self.estimate - half_width, self.estimate + half_width)


def detectable_effect(error: np.ndarray, freedom: np.ndarray, n_tests: np.ndarray) -> np.ndarray:
    """Give the smallest effect that is found 80% of the time, if it is the only real one among so many tests.

    The false discovery rate then accepts it at a p of ``ALPHA / n_tests``.
    """
    return error * (special.stdtrit(freedom, 1 - ALPHA / 2 / n_tests) + special.stdtrit(freedom, _POWER))


class GroupDesign(NamedTuple):
    """A regression on a group's indicator and some covariates. Every row is multiplied by the root of its weight.

    Attributes
    ----------
    in_group : boolean array of shape (n_people,)
    root_weights : array of shape (n_people,)
    contrast : array of shape (n_people,)
        What the intercept and the covariates leave of the indicator.
    basis : array of shape (n_people, rank)
        An orthonormal basis of the whole design. Its last column is the contrast's direction.
    """

    in_group: np.ndarray
    root_weights: np.ndarray
    contrast: np.ndarray
    basis: np.ndarray

    @classmethod
    def of(cls, in_group: np.ndarray, covariates: np.ndarray, weights: np.ndarray | None = None) -> GroupDesign | None:
        """Build the design from (n_people, n_covariates) covariates, which have no intercept and may be collinear.

        Returns None where they determine the group, or leave under five residual degrees of freedom.
        """
        root_weights = np.ones(len(in_group)) if weights is None else np.sqrt(weights)
        varying = covariates[:, np.ptp(covariates, axis=0) > 0]
        centred = varying - varying.mean(axis=0)
        covariate_basis = orthonormal_basis(np.column_stack([root_weights, root_weights[:, None] * centred]))
        contrast = root_weights * in_group
        contrast -= covariate_basis @ (covariate_basis.T @ contrast)
        contrast_norm = np.linalg.norm(contrast)
        residual_freedom = len(in_group) - covariate_basis.shape[1] - 1
        if contrast_norm < _LEAST_CONTRAST or residual_freedom < _LEAST_RESIDUAL_FREEDOM:
            return None
        return cls(in_group, root_weights, contrast, np.column_stack([covariate_basis, contrast / contrast_norm]))

    def effect(self, outcomes: np.ndarray, families: np.ndarray) -> Effect:
        """Estimate the group's effect on each of (n_people, n_outcomes) outcomes, with errors that allow for relatives.

        Let c be the contrast, H the hat matrix of the whole design, and e = (I - H) y the residuals. Then::

            estimate = c'y / c'c
            error^2  = sum over families f of (c_f' (I - H_ff)^(-1/2) e_f)^2 / (c'c)^2

        This error is the cluster-robust CR2 estimator of Bell and McCaffrey (2002), with each family as a cluster.
        The degrees of freedom are the number of families in the smaller group, minus one.
        """
        weighted = self.root_weights[:, None] * outcomes
        residuals = weighted - self.basis @ (self.basis.T @ weighted)
        variance = _cr2_variance(self.contrast, self.basis, residuals, families)
        n_families = min(len(np.unique(families[self.in_group])), len(np.unique(families[~self.in_group])))
        contrast_squares = self.contrast @ self.contrast
        return Effect(
            estimate=self.contrast @ weighted / contrast_squares,
            error=np.sqrt(variance) / contrast_squares,
            freedom=n_families - 1,
        )


def group_effect(
    outcomes: np.ndarray,
    in_group: np.ndarray,
    covariates: np.ndarray,
    families: np.ndarray,
    weights: np.ndarray,
) -> Effect | None:
    """Regress each outcome on the group and the covariates, as `GroupDesign` describes; None where it cannot be."""
    design = GroupDesign.of(in_group, covariates, weights)
    return None if design is None else design.effect(outcomes, families)


def _cr2_variance(contrast: np.ndarray, basis: np.ndarray, residuals: np.ndarray, families: np.ndarray) -> np.ndarray:
    """Sum ``(c_f' (I - H_ff)^(-1/2) e_f)^2`` over the families, for each outcome, where H = basis basis'."""
    variance = np.zeros(residuals.shape[1])
    for members in equal_sized_blocks(families):
        rows = basis[members]  # (n_families, family_size, rank)
        family_size = members.shape[1]
        eigenvalues, eigenvectors = np.linalg.eigh(np.eye(family_size) - rows @ rows.mT)
        # A direction that the design fits exactly has no residual, so it is left out of the inverse.
        inverse_roots = np.where(eigenvalues > _RANK_TOLERANCE, eigenvalues.clip(_RANK_TOLERANCE) ** -0.5, 0)
        adjusted_contrast = eigenvectors @ (inverse_roots[..., None] * (eigenvectors.mT @ contrast[members, None]))
        family_scores = (adjusted_contrast * residuals[members]).sum(axis=1)  # (n_families, n_outcomes)
        variance += (family_scores**2).sum(axis=0)
    return variance
