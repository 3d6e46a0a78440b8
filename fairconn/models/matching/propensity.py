"""Optimal pairs on the logit of the propensity score, within sites, 0.2 of its SD and the target's caliper."""

import numpy as np
lazy from sklearn.linear_model import LogisticRegression

from fairconn.models.matching.base import Matched, Pool, assign
from fairconn.settings.group import Audit

# The largest difference within a pair, in SDs of the logit.
_SCORE_CALIPER = 0.2
# The penalty is slight, and keeps the fit finite when the variables separate the groups.
_PENALTY = 0.01


def match(pool: Pool, settings: Audit) -> Matched:
    """Pair people of one site who are about equally likely to belong to the focal group."""
    logit = _standardised_logit(pool)
    pairings = []
    for site in pool.stratify(pool.sites):
        # The score alone leaves a skewed target's tail unbalanced, and the gap test then rejects too often.
        near = pool.within_caliper(site, settings.caliper)
        costs = np.where(near, np.abs(logit[site.focal, None] - logit[site.reference]), np.inf)
        pairings.append(assign(site, costs, _SCORE_CALIPER))
    # A pair shares a score, not its confounds, so its members are not exchangeable.
    return Matched.once(pool, pairings, swappable=False)


def _standardised_logit(pool: Pool) -> np.ndarray:
    """Fit each person's log odds of being in the focal group, and divide by their SD."""
    # The target's square lets the score see groups that differ in spread.
    variables = np.column_stack([pool.numeric, pool.target**2, pool.categories])
    regression = LogisticRegression(alpha=_PENALTY, solver="newton-cholesky").fit(variables, pool.focal)
    logit = regression.decision_function(variables)
    if logit.std() > 0:
        logit /= logit.std()
    return logit
