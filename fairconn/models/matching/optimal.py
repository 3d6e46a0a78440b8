"""One assignment over both groups: exact on categories and sites, with a caliper on the target."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

from fairconn.models.matching.base import Matched, Pool, assign
from fairconn.settings.group import Audit


def pair_within(pool: Pool, strata: np.ndarray, max_cost: float, caliper: float) -> Iterator[np.ndarray]:
    for focal, reference in pool.sides(strata):
        costs = cdist(pool.numeric[focal], pool.numeric[reference], "cityblock") / pool.numeric.shape[1]
        costs[~pool.within_caliper(focal, reference, caliper)] = np.inf
        yield assign(focal, reference, costs, max_cost)


def match(pool: Pool, settings: Audit) -> Matched:
    return Matched.once(pool, pair_within(pool, pool.strata, settings.max_cost, settings.caliper))
