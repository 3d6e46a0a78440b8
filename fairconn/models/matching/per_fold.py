"""Li et al.'s HCP scheme: a pair shares a test fold, and the pairs are drawn anew in each repeat.

The paper searches for folds that allow good pairs. Here the best pairs are found inside the folds that the
prediction already used, so nothing is refitted.
"""

import numpy as np

from fairconn.models.matching.base import Matched, Pool
from fairconn.models.matching.optimal import pair_within
from fairconn.settings.group import Audit


def match(pool: Pool, settings: Audit) -> Matched:
    folds, repeats = pool.folds(), []
    for labels in folds:
        strata = np.where(labels < 0, -1, labels * (pool.strata.max() + 1) + pool.strata)
        repeats.append(Matched.once(pool, pair_within(pool, strata, settings.max_cost, settings.caliper)))
    numbers = np.repeat(np.arange(len(repeats)) + 1, [len(repeat.pairs) for repeat in repeats])
    weights = sum(repeat.weights for repeat in repeats) / (folds >= 0).sum(axis=0).clip(1)
    # One person has several partners, so no swap can be held across the repeats.
    return Matched(np.vstack([repeat.pairs for repeat in repeats]), numbers, weights, swappable=False)
