"""Coarsened exact matching: pairs share a tenth of the target and a third of each other quantity."""

import numpy as np

from fairconn.models.matching.base import Matched, Pool
from fairconn.models.matching.optimal import pair_within
from fairconn.settings.group import Audit

_ANY_DISTANCE = 1e3


def match(pool: Pool, settings: Audit) -> Matched:
    counts = [3] * (pool.numeric.shape[1] - 1) + [10]
    bins = [
        # Both sides, so that a much-repeated value is a bin of its own.
        sum(
            np.searchsorted(np.quantile(values, np.arange(1, count) / count), values, side)
            for side in ("left", "right")
        )
        for values, count in zip(pool.numeric.T, counts, strict=True)
    ]
    strata = np.unique(np.column_stack([pool.strata, *bins]), axis=0, return_inverse=True)[1].ravel()
    # The outer bins are wide, so their members are not exchangeable.
    return Matched.once(pool, pair_within(pool, strata, _ANY_DISTANCE, np.inf), swappable=False)
