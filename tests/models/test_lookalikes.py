"""Second scans of one person, among ABIDE's real connectomes."""

import numpy as np
import pytest

from fairconn.connectome.correlation import connectivity
from fairconn.models import ConnectomeRegressor, cross_predict
from fairconn.models.fisher import fisher_z
from fairconn.models.prediction.features import prepare_features

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def halves(data):
    """The edges of the first and of the second half of 400 people's scans."""
    with np.load(data / "abide/timeseries_cc200.npz") as series:
        names = np.random.default_rng(0).permutation(series.files)[:400]
        halves = [np.array_split(series[name].astype(float), 2) for name in names]
    upper = np.triu_indices(200, 1)
    return np.array([[fisher_z(connectivity(half)[upper]) for half in both] for both in halves], "f4").swapaxes(0, 1)


def test_second_scans_under_other_ids_make_no_null_target_predictable(halves):
    edges = np.vstack([halves[0, :300], halves[1, :100]])
    person = np.concatenate([np.arange(300), np.arange(100)])
    targets = np.random.default_rng(0).standard_normal((300, 40))[person]
    options = {"repeats": 1, "folds": 5, "permutations": 99}

    result = cross_predict(edges, targets, **options)
    unrelated = cross_predict(edges, targets, lookalikes="unrelated", **options)

    families = result.people["family"].to_numpy()
    assert (families[:100] == families[300:]).sum() >= 98
    assert len(set(families)) >= 295
    assert (result.accuracy["p"] <= 0.05).mean() <= 0.125
    assert (unrelated.accuracy["p"] <= 0.05).mean() > 0.7


def test_ones_own_folds_that_divide_lookalikes_are_kept_and_do_not_leak(halves):
    edges = np.vstack([halves[0, :150], halves[1, :50]])
    person = np.concatenate([np.arange(150), np.arange(50)])
    targets = np.random.default_rng(0).standard_normal((150, 20))[person]

    result = cross_predict(edges, targets, own_folds=np.arange(200) // 40, permutations=0)

    assert [len(split.test) for split in result.study.splits] == [40] * 5
    assert result.accuracy["within_fold_r"].mean() < 0.05


def test_a_model_recognises_other_scans_of_its_training_people(halves):
    target = np.random.default_rng(0).standard_normal(250)
    model = ConnectomeRegressor().fit(halves[0, :250], target).model_

    is_seen = model.sketches.recognise(prepare_features(halves[1, 150:]), model.edge_means, lookalikes=True)

    assert is_seen[:100].mean() > 0.85
    assert is_seen[100:].mean() < 0.05
