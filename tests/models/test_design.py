"""Who stays together, and the splits that follow."""

import numpy as np
import pandas as pd

from fairconn.models.cohort import make_cohort
from fairconn.models.design import draw_splits, relate
from fairconn.settings.group import Phenotypes, Prediction, Variables


def test_sites_give_120_splits_and_a_family_fuses_its_sites():
    rows = np.arange(420)
    people = pd.DataFrame({"score": rows * 0.5, "site": rows // 20, "family": np.where(rows == 419, 0, rows)})
    cohort = make_cohort(people, Variables(targets=["score"], families="family", sites="site"), Phenotypes())

    splits = draw_splits(cohort, relate(cohort), Prediction())

    times_tested = np.bincount(np.concatenate([split.test for split in splits]))
    assert len(splits) == 120
    assert (times_tested == 36).all()
    for split in splits:
        assert (0 in split.test) == (400 in split.test)
        assert len(split.test) % 20 == 0
