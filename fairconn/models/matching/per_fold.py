"""Li et al.'s HCP scheme: a pair shares a test fold, and the pairs are drawn anew in each repeat.

The paper searches for folds that allow good pairs. Here the best pairs are found inside the folds that the
prediction already used, so nothing is refitted.
"""

import numpy as np

from fairconn.models.matching.base import NO_STRATUM, NOT_TESTED, Matched, Pairing, Pool
from fairconn.models.matching.optimal import pair_within
from fairconn.settings.group import Audit


def match(pool: Pool, settings: Audit) -> Matched:
    """Match optimally inside each test fold. A person's weight is the share of their repeats with a partner."""
    folds = pool.folds()
    tested = folds != NOT_TESTED
    n_strata = pool.strata.max() + 1
    pairings = []
    repeat_numbers = []
    times_matched = np.zeros(len(pool.focal))
    for repeat in range(len(folds)):
        strata = np.where(tested[repeat], folds[repeat] * n_strata + pool.strata, NO_STRATUM)
        matched = Matched.once(pool, pair_within(pool, strata, settings.max_cost, settings.caliper), swappable=True)
        pairings.append(matched.pairs)
        repeat_numbers.append(np.full(len(matched.pairs.focal), repeat + 1))
        times_matched += matched.weights
    return Matched(
        pairs=Pairing.join(pairings),
        repeat=np.concatenate(repeat_numbers),
        weights=times_matched / tested.sum(axis=0).clip(1),
        # One person has several partners, so no swap can be held across the repeats.
        swappable=False,
    )
