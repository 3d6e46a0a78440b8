"""Optimal pairs on the logit of the propensity score, within sites, 0.2 of its SD and the target's caliper."""

import numpy as np

from fairconn.models.matching.base import Matched, Pool, assign
from fairconn.settings.group import Audit

_SCORE_CALIPER = 0.2


def match(pool: Pool, settings: Audit) -> Matched:
    from sklearn.linear_model import LogisticRegression

    # The target's square lets the score see groups that differ in spread.
    variables = np.column_stack([pool.numeric, pool.numeric[:, -1] ** 2, pool.categories])
    logit = LogisticRegression(C=100, solver="newton-cholesky").fit(variables, pool.focal).decision_function(variables)
    logit /= logit.std() or 1
    pairs = []
    for focal, reference in pool.sides(pool.sites):
        # The score alone leaves a skewed target's tail unbalanced, and the gap test then rejects too often.
        near = pool.within_caliper(focal, reference, settings.caliper)
        costs = np.where(near, np.abs(logit[focal, None] - logit[reference]), np.inf)
        pairs.append(assign(focal, reference, costs, _SCORE_CALIPER))
    # A pair shares a score, not its confounds, so its members are not exchangeable.
    return Matched.once(pool, pairs, swappable=False)
