"""The coding of a quantity, and that scoring and tuning go through the problem's task."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fairconn.errors import InputError
from fairconn.models.prediction.fitting import get_solver
from fairconn.models.prediction.ridge import PENALTIES
from fairconn.models.prediction.splits import Split
from fairconn.models.prediction.whole_brain import predict_splits
from fairconn.models.tasks import QUANTITY, Quantity
from tests.models.prediction.simulated import simulate_fold


@pytest.mark.parametrize("dtype", ["float32", "Int64", "object", "category", "boolean"])
def test_a_quantity_is_coded_as_floats_with_nan_for_missing(dtype):
    values = QUANTITY.code(pd.Series([1, None, 0], dtype=dtype))
    np.testing.assert_array_equal(values, np.array([1, np.nan, 0]), strict=True)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["101", None, "absent"], "'iq' holds text, such as 'absent'"),
        ([101, np.inf], "'iq' holds an infinite value"),
        (pd.to_datetime(["2020-01-01"]), "'iq' holds datetime64"),
    ],
)
def test_what_is_not_a_quantity_is_refused_by_name(values, message):
    with pytest.raises(InputError, match=message):
        QUANTITY.code(pd.Series(values, name="iq"))


class SmallPredictions(Quantity):
    """A task that wants predictions near 0, and reports their largest size in place of the MAE."""

    has_squared_loss = False

    def loss(self, observed, predicted):
        return np.abs(predicted).sum(axis=0)

    def score(self, observed, predicted):
        return replace(super().score(observed, predicted), mae=np.abs(predicted).max(axis=0))


def test_another_task_decides_the_tuning_and_the_scores():
    view = simulate_fold(90, 20).view
    splits = [Split(repeat=1, fold=1, test=view.fold.test)]
    problem = view.fold.problem

    usual = predict_splits(get_solver("ridge"), view.features, problem, splits)
    other = predict_splits(get_solver("ridge"), view.features, replace(problem, task=SmallPredictions()), splits)

    assert (usual.penalties < 1).all()
    assert (other.penalties == PENALTIES.max()).all()
    np.testing.assert_array_equal(other.mae[0], np.abs(other.predicted).max(axis=0))
