"""What each option of the group level's predictions does, seen through the command and its tables alone."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import ElasticNet
from sklearn.svm import SVR

from fairconn.settings.group import Extras, Prediction, Variables
from tests import naive
from tests.end_to_end.options import covers, untested_flags
from tests.end_to_end.oracles import (
    PENALTIES,
    centred,
    least_squares,
    splits_of,
    strongest_edges,
    tuned_ridge,
)
from tests.helpers import read_tsv

SIGNAL = ("--targets", "signal")
COMPARE = ("--compare", "group", "B", "A")


def held_out_sets(folder, people, column="participant_id"):
    """The values of a column among each split's tested people."""
    values = people.reset_index()[column]
    return [frozenset(values[test]) for _, test, _ in splits_of(folder, people)]


def distance_to_nearest(predicted, candidates):
    """The largest error of the candidate predictions that are most like these."""
    return min(np.abs(predicted - candidate).max() for candidate in candidates)


def test_no_option_is_left_untested():
    assert untested_flags([Variables, Prediction, Extras], globals()) == set()


# Variables


@covers("--targets")
def test_the_named_targets_are_predicted(study, people):
    folder, _ = study("--targets", "local", "noise")

    accuracy = read_tsv(folder / "accuracy.tsv")
    assert accuracy["target"].tolist() == ["local", "noise"]
    assert accuracy["r"][0] > 0.6
    assert abs(accuracy["r"][1]) < 0.25
    for name in ("local", "noise"):
        for train, test, tested in splits_of(folder, people, name):
            np.testing.assert_allclose(tested["observed"], centred(people[name].to_numpy(), train)[test], atol=1e-4)


@covers("--confounds", "--deconfound")
@pytest.mark.parametrize(
    ("deconfound", "from_target", "from_edges"), [("both", True, True), ("target", True, False), ("none", False, False)]
)
def test_confounds_are_fitted_on_the_training_people(study, people, edges, target, deconfound, from_target, from_edges):
    folder, _ = study(
        *(*SIGNAL, "--confounds", "age", "sex", "--deconfound", deconfound, "--confound-shape", "linear"),
        *("--model", "mlr", "--select-top", 5),
    )

    confounds = np.column_stack([people["age"], people["sex"] == "M"])
    for train, test, tested in splits_of(folder, people):
        y = naive.residualise(target, confounds, train) if from_target else centred(target, train)
        x = naive.residualise(edges, confounds, train) if from_edges else edges
        chosen = strongest_edges(x[train], y[train], 5)
        np.testing.assert_allclose(tested["observed"], y[test], atol=1e-4)
        np.testing.assert_allclose(tested["predicted"], least_squares(x[:, chosen], y, train, test), atol=1e-3)


@covers("--confound-shape")
def test_a_confound_is_a_natural_cubic_spline_unless_it_is_said_to_be_linear(study, people, target):
    age = people["age"].to_numpy()
    # With 160 people there are five knots, and four people lie beyond each outer one.
    inner_ages = np.unique(np.sort(age)[4:-4])
    knots = np.quantile(inner_ages, np.linspace(0, 1, 5))
    bases = {"spline": naive.natural_spline(age, knots), "linear": age[:, None]}

    for shape, basis in bases.items():
        folder, printed = study(*SIGNAL, "--confounds", "age", "--confound-shape", shape)
        assert ("curves for age" in printed) == (shape == "spline")
        for train, test, tested in splits_of(folder, people):
            np.testing.assert_allclose(tested["observed"], naive.residualise(target, basis, train)[test], atol=1e-4)


@covers("--unadjusted")
def test_a_site_is_a_confound_unless_it_is_declined(study, people, target):
    named, _ = study(*SIGNAL, "--confounds", "site", plain=False)
    unnamed, printed = study(*SIGNAL, plain=False)
    declined, _ = study(*SIGNAL, "--unadjusted", "site", plain=False)

    assert (unnamed / "predictions.tsv").read_text() == (named / "predictions.tsv").read_text()
    assert "site as a confound (or --unadjusted site)" in printed
    for train, test, tested in splits_of(declined, people):
        np.testing.assert_allclose(tested["observed"], centred(target, train)[test], atol=1e-4)


@covers("--lookalikes")
@pytest.mark.parametrize("lookalikes", ["related", "unrelated"])
def test_a_second_scan_under_another_id_shares_its_fold(study, cohort, people, tmp_path, lookalikes):
    matrices = cohort.matrices()
    matrices[140:] = cohort.matrices(seed=1)[:20]
    np.savez(tmp_path / "rescanned.npz", **dict(zip(people.index, matrices, strict=True)))

    folder, printed = study(*SIGNAL, "--connectomes", tmp_path / "rescanned.npz", "--lookalikes", lookalikes)

    folds = read_tsv(folder / "predictions.tsv", index_col="participant_id").loc[people.index, "fold"].to_numpy()
    assert (folds[:20] == folds[140:]).all() == (lookalikes == "related")
    assert ("scans that look like another's as related" in printed) == (lookalikes == "related")
    if lookalikes == "related":
        assert read_tsv(folder / "people.tsv")["looks_like"][140:].tolist() == people.index[:20].tolist()


@covers("--families")
def test_families_are_never_split(study, people):
    together = held_out_sets(study(*SIGNAL, "--families", "family")[0], people, "family")
    ignored = held_out_sets(study(*SIGNAL)[0], people, "family")

    assert sum(map(len, together)) == people["family"].nunique()
    assert sum(map(len, ignored)) > people["family"].nunique()


@covers("--sites", "--held-out")
@pytest.mark.parametrize(("flags", "count"), [((), 1), (("--held-out", 2), 2)])
def test_every_choice_of_whole_sites_is_held_out(study, people, flags, count):
    folder, _ = study(*SIGNAL, "--sites", "site", *flags)

    choices = combinations(people["site"].unique(), count)
    expected = [sorted(people.index[people["site"].isin(sites)]) for sites in choices]
    assert sorted(map(sorted, held_out_sets(folder, people))) == sorted(expected)


@covers("--fold-columns")
def test_each_fold_column_is_a_repeat(study, people):
    folder, _ = study(*SIGNAL, "--fold-columns", "site", "sex")

    predictions = read_tsv(folder / "predictions.tsv").join(people, on="participant_id")
    for repeat, column in [(1, "site"), (2, "sex")]:
        folds = predictions[predictions["repeat"] == repeat].groupby("fold")["participant_id"].agg(frozenset)
        labels = people.reset_index().groupby(column)["participant_id"].agg(frozenset)
        assert set(folds) == set(labels)


@covers("--permutation-blocks")
def test_shuffles_within_blocks_keep_what_the_blocks_explain(study, people, phenotypes):
    # Sex shows in the edges, so shuffling within each sex leaves this target as predictable as it is.
    noise = np.random.default_rng(0).standard_normal(len(people))
    people["height"] = 165 + np.where(people["sex"] == "M", 13, 0) + noise
    flags = (*phenotypes(people), "--targets", "height", "--permutations", 99)

    free = read_tsv(study(*flags)[0] / "accuracy.tsv").iloc[0]
    blocked = read_tsv(study(*flags, "--permutation-blocks", "sex")[0] / "accuracy.tsv").iloc[0]

    assert blocked["r"] == free["r"]
    assert free["null_r_95"] < 0.25
    assert free["p"] == 0.01
    assert blocked["null_r_95"] == pytest.approx(blocked["r"], abs=0.03)
    assert blocked["p"] > 0.05


# Models


@covers("--model")
def test_the_model_is_linear_ridge_or_kernel_ridge_on_correlations(study, people, edges, target):
    folder, _ = study(*SIGNAL, "--model", "ridge", "--families", "family")
    train, test, tested = next(splits_of(folder, people))
    expected = tuned_ridge(edges, target, train, test, people["family"].to_numpy())
    np.testing.assert_allclose(tested["predicted"], expected, atol=1e-3)

    folder, _ = study(*SIGNAL, "--model", "krr")
    for train, test, tested in splits_of(folder, people):
        kernel = np.corrcoef(centred(edges, train))
        fits = [naive.kernel_ridge(kernel, centred(target, train), train, test, penalty) for penalty in PENALTIES]
        assert distance_to_nearest(tested["predicted"], fits) < 1e-3


@covers("--svr-c")
@pytest.mark.parametrize("cost", [0.01, 3])
def test_a_fixed_c_gives_libsvms_predictions(study, people, edges, target, cost):
    folder, _ = study(*SIGNAL, "--model", "svr", "--svr-c", cost)

    for train, test, tested in splits_of(folder, people):
        y = centred(target, train)[train]
        tube = stats.iqr(y, interpolation="hazen") / 13.49
        expected = SVR(kernel="linear", C=cost, epsilon=tube, tol=1e-6).fit(edges[train], y).predict(edges[test])
        # The objective is almost flat in the intercept, so two solvers may settle on different ones.
        difference = tested["predicted"] - expected
        assert difference.std() < 0.05 * expected.std()
        assert abs(difference.mean()) < 0.05 * y.std()


@covers("--l1-ratios")
@pytest.mark.parametrize("ratio", [0.05, 1])
def test_the_elastic_net_has_the_given_mix(study, people, edges, target, ratio):
    folder, _ = study(*SIGNAL, "--model", "elastic-net", "--l1-ratios", ratio)

    train, test, tested = next(splits_of(folder, people))
    x = centred(edges.astype(float), train)
    x /= x[train].std()
    y = centred(target, train)[train]
    model = ElasticNet(l1_ratio=ratio, warm_start=True, max_iter=100_000, tol=1e-6)
    fits = []
    for threshold in np.geomspace(1, 0.002, 36)[:28]:
        model.set_params(alpha=threshold / ratio).fit(x[train], y / y.std())
        fits.append(model.predict(x[test]) * y.std())
    assert distance_to_nearest(tested["predicted"], fits) < 0.05


@covers("--select-top", "--select-share")
@pytest.mark.parametrize(("flag", "value", "count"), [("--select-top", 9, 9), ("--select-share", 0.1, 19)])
def test_the_strongest_edges_of_the_training_people_are_kept(study, people, edges, target, flag, value, count):
    folder, _ = study(*SIGNAL, "--model", "mlr", flag, value)

    for train, test, tested in splits_of(folder, people):
        chosen = strongest_edges(edges[train], target[train], count)
        np.testing.assert_allclose(tested["predicted"], least_squares(edges[:, chosen], target, train, test), atol=1e-3)


@covers("--select-p")
def test_the_edges_under_a_p_value_are_kept(study, people, edges, target):
    folder, _ = study(*SIGNAL, "--model", "mlr", "--select-p", 0.001)

    for train, test, tested in splits_of(folder, people):
        chosen = stats.pearsonr(edges[train], target[train, None], axis=0).pvalue < 0.001
        np.testing.assert_allclose(tested["predicted"], least_squares(edges[:, chosen], target, train, test), atol=1e-3)


# Cross-validation


@covers("--folds", "--repeats")
def test_each_repeat_divides_everybody_anew_into_even_folds(study, people):
    folder, _ = study(*SIGNAL, "--folds", 5, "--repeats", 3)

    predictions = read_tsv(folder / "predictions.tsv")
    assert predictions.groupby(["repeat", "fold"]).size().tolist() == [32] * 15
    for _, repeat in predictions.groupby("repeat"):
        assert sorted(repeat["participant_id"]) == sorted(people.index)
    assert len(set(held_out_sets(folder, people))) == 15


@covers("--inner-folds")
def test_the_penalty_is_tuned_on_that_many_inner_folds(study, people, edges, phenotypes):
    # A training set has three families, the first as large as the others together, so two even folds are known.
    people["half"] = np.repeat(["first", "second"], 80)
    people["family"] = np.repeat(list("abcdef"), [40, 20, 20, 40, 20, 20])
    two_folds = people["family"].isin(["a", "d"]).to_numpy()
    names = ["signal", "gap", "shifted", "local", "confounded"]

    folder, _ = study(
        *(*phenotypes(people), "--targets", *names, "--model", "ridge"),
        *("--families", "family", "--fold-columns", "half", "--inner-folds", 2),
    )

    differs_from_default = []
    for name in names:
        target = people[name].to_numpy()
        for train, test, tested in splits_of(folder, people, name):
            expected = tuned_ridge(edges, target, train, test, two_folds)
            np.testing.assert_allclose(tested["predicted"], expected, atol=1e-3)
            by_family = tuned_ridge(edges, target, train, test, people["family"].to_numpy())
            differs_from_default.append(not np.allclose(expected, by_family))
    assert any(differs_from_default)


@covers("--permutations")
@pytest.mark.parametrize(("draws", "p"), [(0, np.nan), (9, 0.1), (199, 0.005)])
def test_a_strong_signal_beats_every_permutation(study, draws, p):
    folder, _ = study(*SIGNAL, "--permutations", draws)

    assert read_tsv(folder / "accuracy.tsv")["p"].item() == pytest.approx(p, nan_ok=True)


@covers("--seed")
def test_the_seed_decides_the_folds(study, people):
    first, again, other = (held_out_sets(study(*SIGNAL, "--seed", seed)[0], people) for seed in (1, 1, 2))

    assert first == again
    # Folds of 40 among 160 people share 10 by chance.
    assert max(len(fold & other_fold) for fold in first for other_fold in other) < 20


@covers("--seed")
def test_the_seed_decides_the_permutations_and_swaps(study):
    flags = (*SIGNAL, *COMPARE, "--fold-columns", "site", "--permutations", 99)

    folders = [study(*flags, "--seed", seed)[0] for seed in (1, 2)]

    for table, estimate, null in [("accuracy.tsv", "r", "null_r_95"), ("fairness.tsv", "gap", "null_high")]:
        first, second = (read_tsv(folder / table).iloc[0] for folder in folders)
        assert first[estimate] == second[estimate]
        assert first[null] != second[null]


# Maps and reuse


@covers("--regionwise")
def test_the_map_peaks_at_the_planted_region(study, cohort):
    folder, _ = study("--targets", "local", "--regionwise")

    r = read_tsv(folder / "regions.tsv")["r"]
    assert len(r) == len(cohort.regions)
    assert r.idxmax() == 0


@covers("--regionwise-model")
def test_the_map_has_a_model_of_its_own(study, people, cohort, target):
    folder, _ = study(*SIGNAL, "--regionwise", "--regionwise-model", "mlr")

    matrices = cohort.matrices()
    for region, found in enumerate(read_tsv(folder / "regions.tsv")["r"]):
        profile = np.arctanh(np.delete(matrices[:, region], region, axis=1))
        splits = list(splits_of(folder, people))
        observed = np.concatenate([centred(target, train)[test] for train, test, _ in splits])
        predicted = np.concatenate([least_squares(profile, target, train, test) for train, test, _ in splits])
        assert found == pytest.approx(stats.pearsonr(observed, predicted).statistic, abs=1e-4)


@covers("--save-model", "--apply-model")
def test_a_saved_model_is_the_fit_on_everybody(study, people, edges, target):
    train = np.arange(110)
    test = np.arange(110, 160)
    flags = (*SIGNAL, "--model", "mlr", "--select-top", 9)

    trained, _ = study(*flags, "--participant-label", *people.index[train], "--save-model")
    applied, _ = study("--apply-model", trained / "model.npz", "--participant-label", *people.index[test])

    chosen = strongest_edges(edges[train], target[train], 9)
    expected = least_squares(edges[:, chosen], target, train, test)
    np.testing.assert_allclose(read_tsv(applied / "predictions.tsv")["predicted"], expected, atol=1e-3)
