"""One assignment over both groups: exact on categories and sites, with a caliper on the target."""

import numpy as np
from scipy.spatial.distance import cdist

from fairconn.models.matching.base import Matched, Pairing, Pool, assign
from fairconn.settings.group import Audit


def match(pool: Pool, settings: Audit) -> Matched:
    """Make the pairs of least total cost among people who share their categories and their site."""
    pairings = pair_within(pool, pool.strata, settings.max_cost, settings.caliper)
    return Matched.once(pool, pairings, swappable=True)


def pair_within(pool: Pool, strata: np.ndarray, max_cost: float, caliper: float) -> list[Pairing]:
    """Pair people optimally inside each stratum. A pair's cost is the mean absolute difference of its z-scores.

    Parameters
    ----------
    pool : Pool
    strata : array of shape (n_people,)
        Partners share a code.
    max_cost : float
        The largest cost of a pair, in SDs.
    caliper : float
        The largest difference in the target within a pair, in SDs.
    """
    n_quantities = pool.numeric.shape[1]
    pairings = []
    for stratum in pool.stratify(strata):
        costs = cdist(pool.numeric[stratum.focal], pool.numeric[stratum.reference], "cityblock") / n_quantities
        costs[~pool.within_caliper(stratum, caliper)] = np.inf
        pairings.append(assign(stratum, costs, max_cost))
    return pairings
