"""Matching a focal group to a reference group.

To add a method, write a module with a function `match`, enter it in `MATCHERS`, and describe it under the same name
in `fairconn.settings.group.MATCHING`.
"""

from collections.abc import Callable

from fairconn.models.matching import coarsened, iterative, none, optimal, per_fold, propensity
from fairconn.models.matching.base import Matched, Pool
from fairconn.settings.group import Audit

MATCHERS: dict[str, Callable[[Pool, Audit], Matched]] = {
    "optimal": optimal.match,
    "iterative": iterative.match,
    "per-fold": per_fold.match,
    "propensity": propensity.match,
    "coarsened": coarsened.match,
    "none": none.match,
}
