"""Optimal pairs on the logit of the propensity score, within sites and within 0.2 of its SD."""

import numpy as np

from fairconn.models.matching.base import Matched, Pool, assign
from fairconn.settings.group import Audit

_CALIPER = 0.2


def match(pool: Pool, settings: Audit) -> Matched:
    from sklearn.linear_model import LogisticRegression

    # The target's square lets the score see groups that differ in spread.
    variables = np.column_stack([pool.numeric, pool.numeric[:, -1] ** 2, pool.categories])
    logit = LogisticRegression(C=100, solver="newton-cholesky").fit(variables, pool.focal).decision_function(variables)
    logit /= logit.std() or 1
    pairs = (assign(f, r, np.abs(logit[f, None] - logit[r]), _CALIPER) for f, r in pool.sides(pool.sites))
    # A pair shares a score, not a target, so its members are not exchangeable.
    return Matched.once(pool, pairs, swappable=False)
