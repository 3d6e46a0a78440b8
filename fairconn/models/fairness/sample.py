"""The people on whom one gap is measured."""

from dataclasses import dataclass

import numpy as np

from fairconn.models.matching.base import Matched
from fairconn.models.moments import Moments


@dataclass(frozen=True)
class Sample:
    """The two groups' people who have one target, and which of them were matched.

    Attributes
    ----------
    rows : array of shape (n_sample,)
        Their row numbers among all the people.
    focal : boolean array of shape (n_sample,)
        True in the focal group, and False in the reference group.
    covariates : array of shape (n_sample, n_covariates)
        The matching variables other than the target, with a column for each level of a category.
    other_confounds : array of shape (n_sample, n_terms)
        The confounds that are not matched on. The tests adjust for them all the same.
    families : array of shape (n_sample,)
    matched : Matched
        The pairs, as positions in this sample, and each person's weight.
    costs : array
        The mean absolute difference within each of those pairs, in SDs.
    """

    rows: np.ndarray
    focal: np.ndarray
    covariates: np.ndarray
    other_confounds: np.ndarray
    families: np.ndarray
    matched: Matched
    costs: np.ndarray

    @property
    def reference(self) -> np.ndarray:
        """Who is in the reference group."""
        return ~self.focal

    @property
    def kept(self) -> np.ndarray:
        """Who was matched at least once."""
        return self.matched.weights > 0

    @property
    def n_pairs(self) -> int:
        """The number of pairs in a repeat, or the smaller group's size for a method that makes no pairs."""
        weights = self.matched.weights
        return round(min(weights[self.focal].sum(), weights[self.reference].sum()))

    def pooled_mean(self, moments: Moments) -> Moments:
        """Average the sample's moments over the matched people of both groups."""
        return moments.mean(self.matched.weights)

    def focal_mean(self, moments: Moments) -> Moments:
        """Average the sample's moments over the matched people of the focal group."""
        return moments.mean(np.where(self.focal, self.matched.weights, 0))

    def reference_mean(self, moments: Moments) -> Moments:
        """Average the sample's moments over the matched people of the reference group."""
        return moments.mean(np.where(self.focal, 0, self.matched.weights))
