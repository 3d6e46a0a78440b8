"""Li et al.'s ABCD scheme: within a site, assign, drop the costliest focal person, and repeat until it settles."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from fairconn.models.matching.base import Matched, Pool
from fairconn.settings.group import Audit

_SETTLED = 0.05


def match(pool: Pool, settings: Audit) -> Matched:
    # Each category counts as one z-scored variable: two of its levels differ, so each carries half.
    levels = pool.categories / pool.categories.std(axis=0).clip(1e-9) / 2
    variables = np.column_stack([pool.numeric, levels])
    n_variables = pool.numeric.shape[1] + pool.categories[0].sum()
    pairs = []
    for focal, reference in pool.sides(pool.sites):
        first, second = _prune(
            cdist(variables[focal], variables[reference], "cityblock") / n_variables, settings.max_cost
        )
        pairs.append(np.column_stack([focal[first], reference[second]]))
    # Without a caliper, reference people lie nearer the middle than their partners, so swaps are not valid.
    return Matched.once(pool, pairs, swappable=False)


def _prune(costs: np.ndarray, ceiling: float) -> tuple[np.ndarray, np.ndarray]:
    """The paper returns the round before the last, which can keep a pair over the ceiling. This does not."""
    rows, previous = np.arange(len(costs)), np.inf
    while True:
        assigned, columns = linear_sum_assignment(costs[rows])
        rows = rows[assigned]
        found = costs[rows, columns]
        if (
            len(rows) == 1
            or found.mean() < 1e-10
            or (previous / found.mean() - 1 <= _SETTLED and found.max() <= ceiling)
        ):
            break
        rows, previous = np.delete(rows, found.argmax()), found.mean()
    return rows[found <= ceiling], columns[found <= ceiling]
