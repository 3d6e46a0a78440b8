"""Coarsened exact matching: pairs share a tenth of the target and a third of each other quantity."""

import numpy as np

from fairconn.models.matching.base import Matched, Pool
from fairconn.models.matching.optimal import pair_within
from fairconn.settings.group import Audit

_TARGET_BINS = 10
_OTHER_BINS = 3
# No two people are this many SDs apart, so any pair within a bin is allowed.
_ANY_COST = 1e3


def match(pool: Pool, settings: Audit) -> Matched:
    """Pair the nearest people among those who share every bin, their categories and their site."""
    other_quantities = pool.numeric[:, :-1]
    bins = [_quantile_bins(values, _OTHER_BINS) for values in other_quantities.T]
    bins.append(_quantile_bins(pool.target, _TARGET_BINS))
    _, strata = np.unique(np.column_stack([pool.strata, *bins]), axis=0, return_inverse=True)
    pairings = pair_within(pool, strata.ravel(), max_cost=_ANY_COST, caliper=np.inf)
    # The outer bins are wide, so their members are not exchangeable.
    return Matched.once(pool, pairings, swappable=False)


def _quantile_bins(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Code each value by the bin between quantiles that it falls in."""
    cuts = np.quantile(values, np.arange(1, n_bins) / n_bins)
    # Searching from both sides makes a much-repeated value, which lies on a cut, a bin of its own.
    return np.searchsorted(cuts, values, "left") + np.searchsorted(cuts, values, "right")
