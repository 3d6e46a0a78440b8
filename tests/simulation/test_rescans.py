"""Predictions for new scans, against running the whole prediction again."""

import numpy as np
import pandas as pd
import pytest

from fairconn.models import cross_predict
from fairconn.simulation.rescans import predict_rescans


def test_a_rescan_is_predicted_as_a_changed_test_person_is():
    rng = np.random.default_rng(0)
    edges = rng.standard_normal((60, 21))
    age = rng.standard_normal(60)
    y = edges[:, 0] + age + rng.standard_normal(60)
    # One person alone is scanned again, so the model that tests them stays the same.
    changes = np.zeros((3, 60, 21))
    changes[:, 7] = rng.standard_normal((3, 21))

    def predict(edges):
        return cross_predict(edges, y, age, repeats=1, folds=4, permutations=0)

    rescanned = predict_rescans(predict(edges), changes).query("participant_id == 7")["predicted"]

    rerun = pd.concat(predict(edges + change).predictions for change in changes)
    expected = rerun.query("participant_id == 7")["predicted"]
    assert rescanned.mean() == pytest.approx(expected.mean(), rel=1e-7)
    assert rescanned.std(ddof=0) == pytest.approx(expected.std(ddof=0), rel=1e-7)
