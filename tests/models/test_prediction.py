"""Cross-validation through the Python API: leaks, designs, planted truth and reuse."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import linear_model, metrics, model_selection, neighbors

from fairconn.errors import InputError
from fairconn.io import model_file
from fairconn.models import ConnectomeRegressor, cross_predict, predict_regions
from fairconn.models.confounds import ConfoundCoding
from fairconn.models.inference import fdr
from fairconn.models.prediction import design, interpretation, splits
from fairconn.models.prediction.comparison import describe_maps, resampled_t
from fairconn.models.prediction.fold import Fold
from fairconn.models.prediction.permutation import Shuffler
from fairconn.models.prediction.whole_brain import training_rows
from fairconn.settings.group import MODELS
from tests import naive
from tests.helpers import ROOT

QUICK = {"folds": 3, "repeats": 1, "permutations": 0, "inner_folds": 3}
VARIANTS = [{"model": model} for model in MODELS] + [{"select_top": 20}, {"model": "svr", "select_p": 0.05}]


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_no_target_reaches_its_own_or_a_relatives_prediction(cohort, edges, variant):
    people = cohort.people
    family = people["family"] == people["family"].value_counts().index[0]
    targets = people[["signal"]].mask(people.index.to_series() % 25 == 24)
    results = [
        cross_predict(edges, y, people[["age", "site"]], families=people["family"], **QUICK, **variant).predictions
        for y in (targets, targets.add(500 * family, axis=0))
    ]
    own = results[0]["participant_id"].isin(people.index[family])
    assert own.sum() > 1 and results[0]["predicted"][own].equals(results[1]["predicted"][own])
    assert not np.allclose(results[0]["predicted"][~own], results[1]["predicted"][~own])


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_results_do_not_depend_on_units(cohort, edges, variant):
    first, second = (
        cross_predict(edges, cohort.people["signal"] * scale + 7, **QUICK, **variant).predictions["predicted"]
        for scale in (1, 1024)
    )
    np.testing.assert_allclose(second / 1024, first, atol=1e-3)


def test_selection_inside_the_folds_finds_nothing_in_noise():
    rng = np.random.default_rng(0)
    result = cross_predict(
        rng.standard_normal((120, 4000)), rng.standard_normal((120, 6)), model="ridge", select_top=30, **QUICK
    )
    assert abs(result.accuracy["r"].mean()) < 0.12 and result.accuracy["median_penalty"].median() > 2


def test_split_families_would_leak_and_whole_ones_do_not():
    rng, family = np.random.default_rng(0), np.arange(200) // 2
    edges, y = (rng.standard_normal((100, k))[family] + 0.3 * rng.standard_normal((200, k)) for k in (400, 4))
    whole, split = (cross_predict(edges, y, families=labels, repeats=1, permutations=0) for labels in (family, None))
    assert whole.accuracy["r"].mean() < 0.15 < 0.6 < split.accuracy["r"].mean()
    fold = Fold(
        whole.study.problem,
        training_rows(whole.study.problem, whole.study.splits[0]),
        whole.study.splits[0].test,
    )
    assert all(not set(family[inner.train]) & set(family[inner.test]) for inner in fold.inner_folds)
    assert pd.Series(fold.tuning_labels).groupby(family[fold.train]).nunique().eq(1).all()


def test_a_copied_scan_stays_in_one_fold(cohort, edges):
    copied = np.vstack([edges[:-1], edges[3].astype(np.float16)])
    table = cross_predict(copied, cohort.people["signal"], permutations=0).predictions.set_index(
        ["participant_id", "repeat"]
    )["fold"]
    assert table[3].equals(table[159]) and not table[3].equals(table[158])


def test_a_confounded_target_stops_being_predictable(cohort, edges):
    people = cohort.people
    raw, adjusted = (
        cross_predict(edges, people[["confounded", "signal"]], confounds, families=people["family"], repeats=2).accuracy
        for confounds in (None, people[["sex", "brain_size"]])
    )
    assert list(raw["predictable"]) == [True, True] and list(adjusted["predictable"]) == [False, True]


def test_a_planted_region_tops_its_map(cohort, edges):
    options = {"families": cohort.people["family"], "repeats": 1, "permutations": 199}
    table = predict_regions(edges, cohort.people[["local", "noise"]], regions=cohort.regions, **options)
    best = table.loc[table["r"].idxmax()]
    assert (best["region"], best["target"], best["p_fwe"]) == (cohort.regions[0], "local", 1 / 200)
    assert (table["p_fwe"] >= table["p"]).all() and table.query("target == 'noise'")["p_fwe"].min() > 0.05
    row = np.arctanh(np.delete(cohort.matrices()[:, 7], 7, axis=1))
    alone = cross_predict(row, cohort.people[["local", "noise"]], model="ridge", **options).accuracy
    np.testing.assert_allclose(
        table[table["region"] == cohort.regions[7]][["r", "p", "inv_nrmsd"]],
        alone[["r", "p", "inv_nrmsd"]],
        atol=1e-6,
    )


def test_accuracy_is_the_mean_of_the_folds_scores(cohort, edges):
    result = cross_predict(edges, cohort.people["signal"], cohort.people[["age"]], repeats=2, permutations=0)
    folds = [(rows["observed"], rows["predicted"]) for _, rows in result.predictions.groupby(["repeat", "fold"])]
    expected = {
        "r": np.mean([stats.pearsonr(y, p).statistic for y, p in folds]),
        "pcod": np.mean([1 - metrics.mean_squared_error(y, p) / (y**2).mean() for y, p in folds]),
        "inv_nrmsd": 1 / np.mean([np.sqrt(1 - metrics.r2_score(y, p)) for y, p in folds]),
        "mae": np.mean([metrics.mean_absolute_error(y, p) for y, p in folds]),
    }
    assert result.accuracy.iloc[0][list(expected)].to_dict() == pytest.approx(expected)
    assert result.accuracy["predictable"].isna().all()


def test_any_scikit_learn_regressor_and_the_patterns(cohort, edges):
    y, age = cohort.people["signal"].to_numpy(), cohort.people[["age"]]
    assert cross_predict(edges, y, age, model=neighbors.KNeighborsRegressor(), **QUICK).accuracy["r"].item() > 0.2
    result, expected = cross_predict(edges, y, age, model="ridge", **QUICK), np.zeros((2, edges.shape[1]))
    for split, penalty in zip(result.study.splits, result.outcome.penalties[:, 0], strict=True):
        train = training_rows(result.study.problem, split)
        own, target = (naive.residualise(values, age.to_numpy(), train)[train] for values in (edges, y))
        model = linear_model.Ridge(penalty * (own**2).sum(axis=1).mean()).fit(own, target)
        expected += np.array([model.coef_, own.T @ model.predict(own) / (model.predict(own) ** 2).sum()]) / 3
    np.testing.assert_allclose(np.array(result.patterns())[..., 0], expected, atol=1e-5)


def test_patterns_by_region_and_network():
    values = {"w": np.array([[1.0], [2], [-4]])}
    assert interpretation.by_region(list("abc"), ["t"], values)[["w", "absolute_w"]].to_numpy().tolist() == [
        [1.5, 1.5],
        [-1.5, 2.5],
        [-1, 3],
    ]
    assert interpretation.by_network(["x", "x", "y"], ["t"], values)["w"].tolist() == [1, -1]


def test_wus_nine_confounds_can_be_written():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"age": rng.uniform(22, 36, 50), "sex": rng.choice(["F", "M"], 50), "icv": rng.normal(1.5e6, 1e5, 50)}
    )
    ours = ConfoundCoding.learn(table, ["age", "sex", "icv", "age^2", "sex:age", "sex:age^2"]).matrix(table)
    age, sex = table["age"], 1 + (table["sex"] == "F")
    theirs, y, train = (
        np.column_stack([age, sex, table["icv"] / 1e6, age**2, sex * age, sex * age**2]),
        rng.standard_normal(50),
        np.arange(40),
    )
    np.testing.assert_allclose(naive.residualise(y, ours[:, 1:], train), naive.residualise(y, theirs, train), atol=1e-7)


@given(st.lists(st.integers(0, 30), min_size=40, max_size=90), st.integers(2, 5), st.integers(0, 99))
def test_folds_are_a_partition_of_whole_families(labels, n_folds, seed):
    families = np.r_[labels, 31 + np.arange(5)]
    found = splits.family_splits(families, n_folds, 1, seed)
    assert len(found) == n_folds and sorted(np.concatenate([split.test for split in found])) == list(
        range(len(families))
    )
    assert sum(len(set(families[split.test])) for split in found) == len(set(families))


def test_sites_give_120_splits_and_a_family_fuses_its_sites():
    sites, rows = np.arange(420) // 20, np.arange(420)
    found = (
        design.Relations(rows, np.where(rows == 419, 0, rows), sites, sites).joined(rows).splits(design.Prediction())
    )
    assert len(found) == 120 and (np.bincount(np.concatenate([split.test for split in found])) == 36).all()
    assert all((0 in split.test) == (400 in split.test) and len(split.test) % 20 == 0 for split in found)


@given(st.integers(0, 10**6))
def test_shuffles_keep_families_kinds_and_sessions(seed):
    rng = np.random.default_rng(seed)
    persons, session = np.arange(60) // 2, np.arange(60) % 2
    families, present = rng.integers(18, size=30)[persons], rng.random(60) < 0.9
    kinds = 2 * rng.integers(2, size=18)[families] + session
    sources = Shuffler(families, kinds, persons, 20, seed).sources(present)
    assert (np.arange(60) == np.sort(sources, axis=0).T).all() and (sources != np.arange(60)[:, None]).any()
    assert (kinds == kinds[sources].T).all() and (np.flatnonzero(~present) == sources[~present].T).all()
    for labels in (families, persons):
        assert (pd.DataFrame(labels[sources][present]).groupby(labels[present]).nunique() == 1).all(axis=None)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_fdr_is_benjamini_hochberg(p):
    np.testing.assert_allclose(fdr([*p, np.nan])[:-1], stats.false_discovery_control(p), atol=1e-12)


def test_resampled_t_and_map_summaries():
    rng = np.random.default_rng(0)
    differences = rng.normal(0.02, 0.05, 100)
    t = stats.ttest_1samp(differences, 0).statistic * np.sqrt(0.01 / (0.01 + 2 / 9))
    assert resampled_t(differences, 1 / 9) == pytest.approx((t, 2 * stats.t.sf(abs(t), 99)))
    shares = rng.normal(0, 0.01, (12, 50, 2)).astype(np.float32)
    table, r = (
        describe_maps({"a": shares}, ["x", "y"], np.arange(50), np.arange(12).reshape(2, 6).T, 0),
        shares.sum(axis=1),
    )
    expected = [
        *r.var(axis=0, ddof=1),
        *stats.pearsonr(r[:6], r[6:]).statistic,
        np.mean([np.linalg.norm(a - b) for a in r for b in r]) * 12 / 11,
        np.linalg.norm(r[:, 0] - r[:, 1]),
    ]
    np.testing.assert_allclose(table["value"], expected, rtol=1e-4)


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_a_saved_model_predicts_as_its_fold_did(cohort, edges, tmp_path, variant):
    people, confounds = cohort.people, cohort.people[["age", "sex"]]
    y = people[["signal", "gap"]].mask(np.column_stack([people.index % 30 == 0, people.index % 3 == 0]))
    result = cross_predict(edges, y, confounds, own_folds=people.index >= 120, inner_folds=3, permutations=0, **variant)
    fitted = ConnectomeRegressor(inner_folds=3, **variant).fit(edges[:120], y[:120], confounds[:120])
    model, regions, _ = model_file.load_model(
        model_file.save_model(tmp_path / "model.npz", fitted.model_, cohort.regions)
    )
    np.testing.assert_allclose(
        model.predict(edges[120:], confounds[120:]),
        result.outcome.predicted[120:],
        atol=0.3 if variant.get("model") == "svr" else 2e-3,
    )
    np.testing.assert_allclose(y[120:] - model.confound_part(confounds[120:]), result.outcome.observed[120:], atol=1e-8)
    assert regions == cohort.regions


def test_a_model_of_format_1_still_opens():
    model, regions, kind = model_file.load_model(ROOT / "tests/stored/model-format-1.npz")
    predicted = model.predict(np.linspace(-1, 1, 56).reshape(2, 28), pd.DataFrame({"age": [25, 35], "sex": ["F", "M"]}))
    assert (len(regions), kind, model.targets) == (8, "pearson", ["signal"])
    np.testing.assert_allclose(predicted[:, 0], [-13.53792, -8.46362], atol=1e-4)


def test_the_estimator_works_in_scikit_learn(cohort, edges):
    search = model_selection.GridSearchCV(ConnectomeRegressor(), {"model": ["krr", "cpm"]}, cv=3).fit(
        edges, cohort.people["signal"]
    )
    assert search.best_score_ > 0.2 and search.predict(edges).shape == (160,)


def test_size_limits_are_refused_with_the_memory_needed():
    with pytest.raises(InputError, match=r"need \d+\.\d GB, and the limit is 20,000 people"):
        cross_predict(np.zeros((20_001, 3)), np.zeros(20_001))
    with pytest.raises(InputError, match=r"5,351 people.* need 3\.\d GB, and the job has 2.0"):
        design.check_size(5351, 87571, 36, 1000, 2)
