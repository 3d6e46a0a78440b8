"""`cv=` and `n_jobs=`."""

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection
from sklearn.linear_model import Ridge

from fairconn.errors import InputError
from fairconn.models import audit, cross_predict, predict_regions


def test_a_splitter_gives_scikit_learns_own_predictions(cohort, edges):
    order = np.random.default_rng(0).permutation(160)
    people = cohort.people.iloc[order]
    X = edges[order].astype(float)
    splitter = model_selection.GroupKFold(4)
    groups = pd.factorize(cohort.people["family"])[0][order]

    result = cross_predict(X, people["signal"], families=people["family"], model=Ridge(), cv=splitter)

    expected = model_selection.cross_val_predict(Ridge(), X, people["signal"], groups=groups, cv=splitter)
    rows = result.predictions.set_index("participant_id").loc[people.index]
    np.testing.assert_allclose(rows["predicted"] - rows["observed"], expected - people["signal"], atol=1e-6)


def test_splits_are_of_the_callers_rows_though_somebody_is_left_out(cohort, edges):
    y = cohort.people["signal"].mask(cohort.people.index == 0)
    splits = list(model_selection.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0).split(edges))

    rows = cross_predict(edges, y, cv=splits, permutations=0).predictions

    tested = rows.groupby(["repeat", "fold"])["participant_id"]
    assert list(tested.groups) == [(repeat, fold) for repeat in (1, 2) for fold in (1, 2, 3)]
    assert [set(ids) for _, ids in tested] == [set(test) - {0} for _, test in splits]


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"cv": model_selection.KFold(4, shuffle=True, random_state=0)}, "divides .* families"),
        ({"cv": model_selection.TimeSeriesSplit()}, "everybody who is not tested trains"),
        ({"cv": 5}, "Or give `folds`"),
        ({"cv": []}, "gives no split"),
        ({"cv": model_selection.GroupKFold(), "folds": 5}, "`folds` has no effect"),
        ({"cv": model_selection.GroupKFold(), "sites": np.arange(160) % 4}, "each decide the folds"),
        ({"n_jobs": 0}, "`n_jobs` is a number of processes"),
    ],
)
def test_splits_that_leak_or_make_no_sense_are_refused(cohort, edges, keywords, words):
    with pytest.raises(InputError, match=words):
        cross_predict(edges, cohort.people["signal"], families=cohort.people["family"], **keywords)


@pytest.mark.slow
def test_workers_change_no_result(cohort, edges, monkeypatch):
    monkeypatch.setattr("fairconn.models.size._BLOCK_SECONDS", 1e-3)
    y = cohort.people[["signal", "gap"]]
    quick = {"folds": 4, "repeats": 1, "permutations": 19}

    def tables(n_jobs):
        result = cross_predict(edges, y, n_jobs=n_jobs, **quick)
        mitigation = audit(result, cohort.people, ("group", "B", "A"), mitigation=True, n_jobs=n_jobs)["mitigation"]
        return result.predictions, result.accuracy, mitigation, predict_regions(edges, y, n_jobs=n_jobs, **quick)

    for serial, parallel in zip(tables(1), tables(2), strict=True):
        pd.testing.assert_frame_equal(parallel, serial, rtol=1e-9)


@pytest.mark.slow
def test_the_fits_run_in_other_processes(cohort, edges, monkeypatch):
    import os

    from sklearn.dummy import DummyRegressor

    class ProcessNumber(DummyRegressor):
        def predict(self, X):
            return np.full(len(X), float(os.getpid()))

    monkeypatch.setattr("fairconn.models.size._BLOCK_SECONDS", 1e-3)
    result = cross_predict(edges, cohort.people["signal"], model=ProcessNumber(), folds=4, repeats=1, n_jobs=2)
    assert os.getpid() not in set(result.predictions["predicted"])
