"""Shuffles that respect families, sites and sessions."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from fairconn.models.prediction.permutation import Shuffler


@given(st.integers(0, 10**6))
def test_shuffles_keep_families_kinds_and_sessions(seed):
    rng = np.random.default_rng(seed)
    rows = np.arange(60)
    persons = rows // 2
    sessions = rows % 2
    families = rng.integers(18, size=30)[persons]
    present = rng.random(60) < 0.9
    sites = rng.integers(2, size=18)[families]
    kinds = 2 * sites + sessions

    sources = Shuffler(families, kinds, persons, 20, seed).sources(present)

    assert (np.sort(sources, axis=0) == rows[:, None]).all(), "each draw is a permutation"
    assert (sources != rows[:, None]).any(), "somebody moves"
    assert (kinds[sources] == kinds[:, None]).all(), "rows keep their kind"
    assert (sources[~present] == rows[~present, None]).all(), "rows without the target stay"
    for labels in (families, persons):
        donors = pd.DataFrame(labels[sources][present]).groupby(labels[present]).nunique()
        assert (donors == 1).all(axis=None), "a family or a person takes all its values from one other"
