"""ConnectomeRegressor as a scikit-learn estimator, alone and inside searches."""

import numpy as np
import pytest
import sklearn
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from fairconn.errors import InputError, UsageError
from fairconn.models import ConnectomeRegressor
from tests import naive

TRAIN = np.arange(120)
TEST = np.arange(120, 160)


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.fixture
def people(cohort):
    return cohort.people.copy()


def scores_by_hand(edges, people, **parameters):
    """The scores of three folds of whole families, with every argument passed explicitly."""
    scores = []
    for train, test in GroupKFold(3).split(edges, groups=people["family"]):
        training = people.iloc[train]
        tested = people.iloc[test]
        estimator = ConnectomeRegressor(**parameters)
        estimator.fit(edges[train], training["signal"], training[["age", "sex"]], training["family"])
        scores.append(estimator.score(edges[test], tested["signal"], tested[["age", "sex"]]))
    return scores


def metadata(people):
    return {"confounds": people[["age", "sex"]], "families": people["family"], "groups": people["family"]}


@pytest.mark.slow
@pytest.mark.parametrize("model", ["krr", "ridge"])
def test_it_passes_scikit_learns_checks(model):
    results = check_estimator(ConnectomeRegressor(model), on_fail=None, on_skip=None)
    failures = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    assert len(results) > 45
    assert not failures


def test_a_search_works_without_confounds_or_routing(edges, people):
    search = GridSearchCV(ConnectomeRegressor(), {"model": ["krr", "cpm"]}, cv=3).fit(edges, people["signal"])
    assert search.best_score_ > 0.2
    assert search.predict(edges).shape == (160,)


def test_a_search_routes_confounds_and_families(routing, edges, people):
    people.loc[::9, "signal"] = np.nan
    models = ["krr", "cpm"]

    search = GridSearchCV(ConnectomeRegressor(), {"model": models}, cv=GroupKFold(3))
    search.fit(edges, people["signal"], **metadata(people))

    expected = [np.mean(scores_by_hand(edges, people, model=model)) for model in models]
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], expected, equal_nan=False)


@pytest.mark.parametrize("in_a_pipeline", [False, True])
def test_cross_val_score_routes_confounds_and_families(routing, edges, people, in_a_pipeline):
    estimator = ConnectomeRegressor()
    if in_a_pipeline:
        estimator = make_pipeline(FunctionTransformer(), estimator)
    scores = cross_val_score(estimator, edges, people["signal"], cv=GroupKFold(3), params=metadata(people))
    np.testing.assert_allclose(scores, scores_by_hand(edges, people), equal_nan=False)


def test_routed_families_stay_whole_in_tuning(routing):
    rng = np.random.default_rng(0)
    family = np.arange(200) // 2
    edges = rng.standard_normal((100, 400))[family] + 0.3 * rng.standard_normal((200, 400))
    y = rng.standard_normal(100)[family]
    search = GridSearchCV(ConnectomeRegressor(lookalikes="unrelated"), {"model": ["ridge"]}, cv=2)

    # A twin in the training rows gives the answer away, and so rewards the weakest penalties.
    assert search.fit(edges, y).best_estimator_.penalty_ < 0.1
    assert search.fit(edges, y, families=family).best_estimator_.penalty_ > 1


@pytest.mark.parametrize("n_jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_without_routing_a_search_with_confounds_stops_and_says_why(edges, people, n_jobs):
    search = GridSearchCV(ConnectomeRegressor(), {"model": ["krr", "ridge"]}, cv=3, n_jobs=n_jobs)
    with pytest.raises(UserWarning, match=r"fitted with confounds \(age\).*enable_metadata_routing=True"):
        search.fit(edges, people["signal"], confounds=people[["age"]])


def test_without_routing_cross_val_predict_stops_and_says_why(edges, people):
    with pytest.raises(InputError, match=r"fitted with confounds \(age\)"):
        cross_val_predict(ConnectomeRegressor(), edges, people["signal"], params={"confounds": people[["age"]]})


@pytest.mark.parametrize("scoring", ["r2", ["r2", "neg_mean_absolute_error"]])
def test_a_named_scorer_that_drops_the_confounds_stops_and_says_why(routing, edges, people, scoring):
    params = {"confounds": people[["age"]]}
    with pytest.raises(UserWarning, match="leave `scoring` at its default"):
        cross_validate(ConnectomeRegressor(), edges, people["signal"], scoring=scoring, params=params)


def test_the_score_gives_the_confounds_no_credit(edges, people):
    age = people[["age"]].to_numpy()
    y = people["signal"].to_numpy() + 100 * age[:, 0]
    estimator = ConnectomeRegressor(confound_shape="linear").fit(edges[TRAIN], y[TRAIN], age[TRAIN])

    predicted = estimator.predict(edges[TEST], age[TEST])

    deconfounded = naive.residualise(y, age, TRAIN)[TEST]
    expected = r2_score(deconfounded, predicted - (y[TEST] - deconfounded))
    assert r2_score(y[TEST], predicted) > 0.99
    assert expected < 0.9
    assert estimator.score(edges[TEST], y[TEST], age[TEST]) == pytest.approx(expected)


def test_the_score_aligns_rows_by_their_index_and_targets_by_their_name(edges, people):
    people = people.set_index("participant_id")
    y = people[["signal", "gap"]]
    confounds = people[["age", "sex"]]
    estimator = ConnectomeRegressor().fit(edges[TRAIN], y.iloc[TRAIN], confounds.iloc[TRAIN])

    in_order = estimator.score(edges[TEST], y.iloc[TEST], confounds.iloc[TEST])
    reordered = estimator.score(edges[TEST], y[["gap", "signal"]].iloc[TEST], confounds.iloc[TEST[::-1]])

    assert reordered == in_order


def test_the_score_leaves_out_whoever_lacks_the_target_or_a_confound(edges, people):
    estimator = ConnectomeRegressor(missing_codes="-9999").fit(edges, people["signal"], people[["age"]])
    expected = estimator.score(edges[2:], people["signal"][2:], people[["age"]][2:])

    people.loc[0, "signal"] = -9999
    people.loc[1, "age"] = np.nan

    assert estimator.score(edges, people["signal"], people[["age"]]) == pytest.approx(expected)


def test_an_undeclared_missing_code_is_refused_in_new_people_but_a_real_99_is_not(edges, people):
    iq = np.linspace(70, 130, 160).round()[:, None]
    estimator = ConnectomeRegressor().fit(edges, people["signal"], iq)

    assert np.isfinite(estimator.predict(edges[:3], [[99], [120], [121]])).all()
    with pytest.raises(InputError, match="has -9999, apart from its other values"):
        estimator.predict(edges[:3], [[-9999], [120], [121]])


def test_declared_category_codes_act_as_the_same_levels_in_text(edges, people):
    site = np.arange(160) % 4
    as_text = {"site": [f"site {code}" for code in site]}
    expected = ConnectomeRegressor().fit(edges, people["signal"], as_text).predict(edges, as_text)

    estimator = ConnectomeRegressor(categorical="site").fit(edges, people["signal"], {"site": site})

    np.testing.assert_allclose(estimator.predict(edges, {"site": site.astype(float)}), expected)
    with pytest.raises(InputError, match="may be category codes"):
        ConnectomeRegressor().fit(edges, people["signal"], {"site": site})


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"model": "krr", "svr_c": 1.0}, "`svr_c` has no effect"),
        ({"deconfound": "target"}, "`deconfound` has no effect"),
        ({"model": "forest"}, "forest"),
    ],
)
def test_fit_refuses_the_settings_that_the_command_refuses(edges, people, parameters, message):
    with pytest.raises(UsageError, match=message):
        ConnectomeRegressor(**parameters).fit(edges, people["signal"])


def test_fit_refuses_the_targets_that_the_command_refuses(edges, people):
    with pytest.raises(InputError, match="constant, or the confounds determine it"):
        ConnectomeRegressor().fit(edges, 2 * people["age"].to_numpy(), people[["age"]])
    with pytest.raises(InputError, match="9 people have 'signal'"):
        ConnectomeRegressor().fit(edges[:9], people["signal"][:9])
