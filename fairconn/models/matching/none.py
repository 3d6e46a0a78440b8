"""No matching: everybody counts, and the regression alone adjusts.

With skewed targets its test rejects too often, so the gaps come without p-values or intervals.
"""

import numpy as np

from fairconn.models.matching.base import Matched, Pool
from fairconn.settings.group import Audit


def match(pool: Pool, settings: Audit) -> Matched:
    return Matched(np.empty((0, 2), int), np.empty(0, int), np.ones(len(pool.focal)), swappable=False, testable=False)
