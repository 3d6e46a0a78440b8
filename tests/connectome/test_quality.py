"""The cohort's quality measures, against pandas."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from fairconn.connectome import quality


@given(seed=st.integers(0, 10**6), missing_share=st.sampled_from([0, 0.3]))
def test_correlations_use_the_people_and_edges_that_both_sides_have(seed, missing_share):
    rng = np.random.default_rng(seed)
    edges = (0.3 + 0.1 * rng.standard_normal((12, 40))).astype(np.float32)
    motion = rng.random(12)
    edges[:, 0] = 0.7
    edges[rng.random(edges.shape) < missing_share] = np.nan
    motion[rng.random(12) < missing_share] = np.nan
    table = pd.DataFrame(edges.astype(float))

    expected_qc_fc = table.assign(motion=motion).corr(min_periods=4)["motion"].drop("motion")
    np.testing.assert_allclose(quality.qc_fc(edges, motion), expected_qc_fc, atol=1e-9)
    likeness = quality.likeness(edges)
    np.testing.assert_allclose(likeness.r, table.corrwith(table.mean(), axis=1), atol=1e-9)
    np.testing.assert_allclose(likeness.missing_share, table.isna().mean(axis=1))
