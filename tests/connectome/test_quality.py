"""The cohort's QC measures against pandas."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from fairconn.connectome import quality


@given(st.integers(0, 10**6), st.sampled_from([0, 0.3]))
def test_correlations_use_the_people_and_edges_that_both_sides_have(seed, missing):
    rng = np.random.default_rng(seed)
    edges, motion = (0.3 + 0.1 * rng.standard_normal((12, 40))).astype(np.float32), rng.random(12)
    edges[:, 0] = 0.7
    edges[rng.random(edges.shape) < missing], motion[rng.random(12) < missing] = np.nan, np.nan
    table = pd.DataFrame(edges.astype(float))
    expected = table.assign(motion=motion).corr(min_periods=4)["motion"][:-1]
    np.testing.assert_allclose(quality.qc_fc(edges, motion), expected, atol=1e-9)
    likeness, _, absent = quality.likeness(edges)
    np.testing.assert_allclose(likeness, table.corrwith(table.mean(), axis=1), atol=1e-9)
    np.testing.assert_allclose(absent, table.isna().mean(axis=1))
