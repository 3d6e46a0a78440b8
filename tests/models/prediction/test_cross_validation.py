"""Cross-validation through the Python API: leaks, units and planted truth."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics, neighbors

from fairconn.models import cross_predict
from tests.models.prediction.simulated import VARIANTS

QUICK = {"folds": 3, "repeats": 1, "permutations": 0, "inner_folds": 3}


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_no_target_reaches_its_own_or_a_relatives_prediction(cohort, edges, variant):
    people = cohort.people
    in_largest_family = people["family"] == people["family"].value_counts().index[0]
    targets = people[["signal"]].mask(people.index.to_series() % 25 == 24)
    changed = targets.add(500 * in_largest_family, axis=0)
    options = {"confounds": people[["age", "site"]], "families": people["family"]} | QUICK | variant

    before = cross_predict(edges, targets, **options).predictions
    after = cross_predict(edges, changed, valid_values="signal=all", **options).predictions

    relatives = before["participant_id"].isin(people.index[in_largest_family])
    assert relatives.sum() > 1
    assert before["predicted"][relatives].equals(after["predicted"][relatives])
    assert not np.allclose(before["predicted"][~relatives], after["predicted"][~relatives])


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_results_do_not_depend_on_units(cohort, edges, variant):
    signal = cohort.people["signal"]
    plain = cross_predict(edges, signal + 7, **QUICK, **variant).predictions
    scaled = cross_predict(edges, signal * 1024 + 7, **QUICK, **variant).predictions
    np.testing.assert_allclose(scaled["predicted"] / 1024, plain["predicted"], atol=1e-3)


def test_split_families_would_leak_and_whole_ones_do_not():
    rng = np.random.default_rng(0)
    family = np.arange(200) // 2
    edges = rng.standard_normal((100, 400))[family] + 0.3 * rng.standard_normal((200, 400))
    targets = rng.standard_normal((100, 4))[family] + 0.3 * rng.standard_normal((200, 4))

    whole = cross_predict(edges, targets, families=family, repeats=1, permutations=0)
    split = cross_predict(edges, targets, lookalikes="unrelated", repeats=1, permutations=0)

    assert whole.accuracy["r"].mean() < 0.15
    assert split.accuracy["r"].mean() > 0.6


def test_a_copied_scan_stays_in_one_fold(cohort, edges):
    last_is_a_copy = np.vstack([edges[:-1], edges[3].astype(np.float16)])
    predictions = cross_predict(last_is_a_copy, cohort.people["signal"], permutations=0).predictions
    folds = predictions.set_index(["participant_id", "repeat"])["fold"]
    assert folds[3].equals(folds[159])
    assert not folds[3].equals(folds[158])


def test_a_confounded_target_stops_being_predictable(cohort, edges):
    people = cohort.people
    targets = people[["confounded", "signal"]]

    raw = cross_predict(edges, targets, families=people["family"], repeats=2)
    adjusted = cross_predict(edges, targets, people[["sex", "brain_size"]], families=people["family"], repeats=2)

    assert list(raw.accuracy["predictable"]) == [True, True]
    assert list(adjusted.accuracy["predictable"]) == [False, True]


def test_accuracy_is_pooled_over_each_repeat_and_the_folds_mean_stands_beside_it(cohort, edges):
    result = cross_predict(edges, cohort.people["signal"], cohort.people[["age"]], repeats=2, permutations=0)

    for prefix, unit in [("", ["repeat"]), ("fold_mean_", ["repeat", "fold"])]:
        sets = [(rows["observed"], rows["predicted"]) for _, rows in result.predictions.groupby(unit)]
        expected = {
            "r": np.mean([stats.pearsonr(y, predicted).statistic for y, predicted in sets]),
            "pcod": np.mean([1 - metrics.mean_squared_error(y, predicted) / (y**2).mean() for y, predicted in sets]),
            "inv_nrmsd": 1 / np.mean([np.sqrt(1 - metrics.r2_score(y, predicted)) for y, predicted in sets]),
            "mae": np.mean([metrics.mean_absolute_error(y, predicted) for y, predicted in sets]),
        }
        assert {name: result.accuracy[prefix + name].item() for name in expected} == pytest.approx(expected)
    assert result.accuracy["predictable"].isna().all()


def test_a_regressor_without_weights_finds_the_signal(cohort, edges):
    people = cohort.people
    result = cross_predict(edges, people["signal"], people[["age"]], model=neighbors.KNeighborsRegressor(), **QUICK)
    weights, haufe = result.patterns()
    assert result.accuracy["r"].item() > 0.2
    assert np.isnan(weights).all()
    assert np.isfinite(haufe).all()
