"""Who stays together, and the splits that follow."""

import numpy as np
import pandas as pd

from fairconn.models.design import draw_splits, relate
from fairconn.models.intake import make_cohort
from fairconn.models.prediction.splits import rows_to_train_on
from fairconn.settings.group import Phenotypes, Prediction, Variables


def test_sites_give_120_splits_and_no_split_trains_on_a_tested_persons_relative():
    rows = np.arange(420)
    people = pd.DataFrame({"score": rows * 0.5, "site": rows // 20, "family": np.where(rows == 419, 0, rows)})
    cohort = make_cohort(people, Variables(targets=["score"], families="family", sites="site"), Phenotypes())

    splits = draw_splits(cohort, relate(cohort), Prediction())

    times_tested = np.bincount(np.concatenate([split.test for split in splits]))
    assert len(splits) == 120
    assert (times_tested == 36).all()
    assert any((0 in split.test) != (419 in split.test) for split in splits)
    for split in splits:
        train = rows_to_train_on(split, relate(cohort).families)
        left_out = set(rows) - {*train, *split.test}
        assert left_out == ({0, 419} - set(split.test) if {0, 419} & set(split.test) else set())
        assert len(split.test) % 20 == 0
