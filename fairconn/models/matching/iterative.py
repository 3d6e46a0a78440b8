"""Li et al.'s ABCD scheme: within a site, assign, drop the costliest focal person, and repeat until it settles."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from fairconn.models.matching.base import Matched, Pairing, Pool, Stratum
from fairconn.settings.group import Audit

# The pruning has settled once a round lowers the mean cost by no more than this share.
_SETTLED = 0.05
# A mean cost below this is round-off, and cannot be lowered.
_NO_COST = 1e-10
# A level that everybody has, or nobody, is not divided by zero.
_LEAST_SD = 1e-9


def match(pool: Pool, settings: Audit) -> Matched:
    """Pair people within sites. Categories count towards the cost, and need not match exactly."""
    # Each category counts as one z-scored variable: two of its levels differ, so each carries half.
    levels = pool.categories / pool.categories.std(axis=0).clip(_LEAST_SD) / 2
    variables = np.column_stack([pool.numeric, levels])
    n_categories = pool.categories[0].sum()  # a person has one level of each
    n_variables = pool.numeric.shape[1] + n_categories
    pairings = []
    for site in pool.stratify(pool.sites):
        costs = cdist(variables[site.focal], variables[site.reference], "cityblock") / n_variables
        pairings.append(_assign_and_prune(site, costs, settings.max_cost))
    # Without a caliper, reference people lie nearer the middle than their partners, so swaps are not valid.
    return Matched.once(pool, pairings, swappable=False)


def _assign_and_prune(site: Stratum, costs: np.ndarray, max_cost: float) -> Pairing:
    """Prune until the mean of the (n_focal, n_reference) costs settles, and no pair is over `max_cost`.

    The paper returns the round before the last, which can keep a pair over `max_cost`. This does not.
    """
    rows = np.arange(len(costs))
    previous_mean = np.inf
    while True:
        assigned_rows, columns = linear_sum_assignment(costs[rows])
        rows = rows[assigned_rows]
        pair_costs = costs[rows, columns]
        mean_cost = pair_costs.mean()
        if len(rows) == 1 or mean_cost < _NO_COST:
            break
        settled = previous_mean / mean_cost - 1 <= _SETTLED
        if settled and pair_costs.max() <= max_cost:
            break
        rows = np.delete(rows, pair_costs.argmax())
        previous_mean = mean_cost
    kept = pair_costs <= max_cost
    return Pairing(site.focal[rows[kept]], site.reference[columns[kept]])
