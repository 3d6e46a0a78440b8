"""No matching: everybody counts, and the regression alone adjusts.

With skewed targets its test rejects too often, so the gaps come without p-values or intervals.
"""

import numpy as np

from fairconn.models.matching.base import Matched, Pool
from fairconn.settings.group import Audit


def match(pool: Pool, settings: Audit) -> Matched:
    """Keep everybody, without making any pairs."""
    return Matched.unpaired(weights=np.ones(len(pool.focal)))
