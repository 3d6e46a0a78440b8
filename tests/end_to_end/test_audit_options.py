"""What each option of the audit does, seen through the command and its tables alone."""

from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import linear_sum_assignment
from sklearn.linear_model import Ridge

from fairconn.settings.group import Audit
from tests import scans
from tests.end_to_end.options import covers, untested_flags
from tests.end_to_end.oracles import PENALTIES, centred, least_squares, matched_pairs, splits_of, strongest_edges
from tests.helpers import read_tsv

SIGNAL = ("--targets", "signal")
COMPARE = ("--compare", "group", "B", "A")


def test_no_option_is_left_untested():
    assert untested_flags([Audit], globals()) == set()


# Matching and testing


def differences_in_sds(folder, people, columns):
    """(pairs, columns) absolute differences within the matched pairs."""
    focal, reference = matched_pairs(folder, people)
    return (focal[columns] - reference[columns]).abs() / people[columns].std()


@covers("--compare")
def test_the_planted_gap_is_found_with_its_sign(study, people):
    folder, _ = study("--targets", "gap", *COMPARE, "--compare", "group", "A", "B")

    gaps = read_tsv(folder / "fairness.tsv").query("metric == 'pcod'").set_index("comparison")
    assert gaps.loc["group: B vs A", "ci_low"] > 0
    assert gaps.loc["group: A vs B", "ci_high"] < 0
    matches = read_tsv(folder / "matches.tsv").query("comparison == 'group: B vs A'")
    assert set(people.loc[matches["focal_id"], "group"]) == {"B"}
    assert set(people.loc[matches["reference_id"], "group"]) == {"A"}


@covers("--match-on", "--max-cost", "--caliper")
@pytest.mark.parametrize(("max_cost", "caliper"), [(0.35, 0.25), (0.1, 0.25), (0.35, 0.05), (0.8, 0.6)])
def test_pairs_are_the_optimal_assignment_within_the_limits(study, people, max_cost, caliper):
    folder, _ = study(
        *(*SIGNAL, *COMPARE, "--confounds", "motion", "--match-on", "age"),
        *("--max-cost", max_cost, "--caliper", caliper),
    )

    scores = (people[["age", "signal"]] / people[["age", "signal"]].std()).to_numpy()
    apart = np.abs(scores[people["group"] == "B", None] - scores[people["group"] == "A"])
    costs = np.where(apart[..., 1] <= caliper, apart.mean(axis=2), np.inf).clip(max=max_cost)
    best = costs[linear_sum_assignment(costs)]
    found = differences_in_sds(folder, people, ["age", "signal"])
    assert found["signal"].max() <= caliper
    assert len(found) == (best < max_cost).sum()
    assert found.mean(axis=1).sum() == pytest.approx(best[best < max_cost].sum())


@covers("--matching")
def test_iterative_matching_has_a_ceiling_and_no_caliper(study, people):
    folder, _ = study(*SIGNAL, *COMPARE, "--match-on", "age", "--matching", "iterative")

    differences = differences_in_sds(folder, people, ["age", "signal"])
    assert differences.mean(axis=1).max() <= 0.35
    assert differences["signal"].max() > 0.25
    assert read_tsv(folder / "fairness.tsv")["p_swap"].isna().all()


@covers("--matching")
def test_per_fold_matching_pairs_people_of_one_test_fold(study):
    folder, _ = study(*SIGNAL, *COMPARE, "--matching", "per-fold", "--repeats", 2)

    folds = read_tsv(folder / "predictions.tsv").set_index(["repeat", "participant_id"])["fold"]
    matches = read_tsv(folder / "matches.tsv")
    assert set(matches["repeat"]) == {1, 2}
    for pair in matches.itertuples():
        assert folds[pair.repeat, pair.focal_id] == folds[pair.repeat, pair.reference_id]


@covers("--matching")
def test_without_matching_everybody_counts_and_nothing_is_tested(study, people):
    folder, _ = study(*SIGNAL, *COMPARE, "--matching", "none")

    predictions = read_tsv(folder / "predictions.tsv").join(people, on="participant_id")
    shifts = (predictions["predicted"] - predictions["observed"]).groupby(predictions["group"]).mean()
    fairness = read_tsv(folder / "fairness.tsv", index_col="metric")
    assert fairness.loc["shift", "gap"] == pytest.approx(shifts["B"] - shifts["A"], abs=1e-4)
    assert fairness["p"].dropna().index.tolist() == ["error", "calibration"]


@covers("--swaps")
@pytest.mark.parametrize(("swaps", "p"), [(0, np.nan), (9, 0.1), (199, 0.005)])
def test_a_large_gap_beats_every_swap(study, people, tmp_path, swaps, p):
    noise = np.random.default_rng(0).standard_normal(len(people))
    predicted = people["signal"] + noise + np.where(people["group"] == "B", 10, 0)
    table = people[[]].assign(observed=people["signal"], predicted=predicted).reset_index()

    folder, _ = study("--predictions", scans.save_table(tmp_path / "theirs.tsv", table), *COMPARE, "--swaps", swaps)

    fairness = read_tsv(folder / "fairness.tsv", index_col="metric")
    assert fairness.loc["shift", "p_swap"] == pytest.approx(p, nan_ok=True)


# The analyses that train again


@covers("--training-population")
def test_the_gap_follows_the_training_population(study, people):
    # `shifted` follows one pattern in each group, so a model serves the group that it was trained on.
    folder, _ = study("--targets", "shifted", *COMPARE, "--training-population")

    table = read_tsv(folder / "training_population.tsv").query("metric == 'pcod'").set_index("focal_share")
    assert table.index.tolist() == [0, 0.25, 0.5, 0.75, 1]
    assert table.loc[0, "adjusted_gap"] > 0 > table.loc[1, "adjusted_gap"]
    smaller_group_in_training = 0.75 * (people["group"] == "B").sum()
    assert (table["n_train"] == round(smaller_group_in_training)).all()


@covers("--focal-shares")
def test_a_focal_share_of_one_trains_on_the_focal_group_alone(study, people, edges, target):
    flags = (*SIGNAL, *COMPARE, "--model", "mlr", "--select-top", 3)

    folder, _ = study(*flags, "--training-population", "--focal-shares", 0.1, 1)

    table = read_tsv(folder / "training_population.tsv").query("metric == 'shift'").set_index("focal_share")
    assert table.index.tolist() == [0.1, 1]
    people["error"] = np.nan
    for train, test, _ in splits_of(folder, people):
        focal = train[people["group"].iloc[train] == "B"]
        chosen = strongest_edges(edges[focal], target[focal], 3)
        errors = least_squares(edges[:, chosen], target, focal, test) - centred(target, focal)[test]
        people.loc[people.index[test], "error"] = errors
    expected = [members["error"].mean() for members in matched_pairs(folder, people)]
    np.testing.assert_allclose(table.loc[1, ["focal", "reference"]].astype(float), expected, atol=1e-3)


@pytest.mark.slow
@covers("--training-draws")
def test_more_training_draws_steady_the_result(study):
    # The folds are fixed, so the seed changes the training samples alone.
    flags = ("--targets", "signal", "gap", "shifted", "local", *COMPARE, "--fold-columns", "sex")
    flags += ("--training-population", "--focal-shares", 0, 0.5)
    between_seeds = {}
    for draws in (1, 16):
        folders = [study(*flags, "--training-draws", draws, "--seed", seed)[0] for seed in (1, 2)]
        first, second = (read_tsv(folder / "training_population.tsv")["overall_r"] for folder in folders)
        between_seeds[draws] = np.linalg.norm(first - second)

    # A mean of 16 draws has a quarter of one draw's error.
    assert 0 < between_seeds[16] < between_seeds[1] / 2


@covers("--patterns")
def test_the_learned_pattern_is_compared_with_each_groups_association(study, people, edges):
    folder, _ = study("--targets", "gap", *COMPARE, "--model", "mlr", "--select-top", 9, "--patterns")

    target = people["gap"].to_numpy()
    groups = dict(zip(["focal", "reference"], matched_pairs(folder, people), strict=True))
    similarities = {"focal": [], "reference": []}
    for train, test, _ in splits_of(folder, people, "gap"):
        chosen = strongest_edges(edges[train], target[train], 9)
        learned = centred(edges, train)[train].T @ least_squares(edges[:, chosen], target, train, train)
        for name, members in groups.items():
            tested = test[people.index[test].isin(members["participant_id"])]
            association = edges[tested].T @ centred(target, tested)[tested]
            similarities[name].append(stats.pearsonr(learned, association).statistic)
    found = read_tsv(folder / "pattern_similarity.tsv").iloc[0]
    assert found["focal"] == pytest.approx(np.mean(similarities["focal"]), abs=1e-4)
    assert found["reference"] == pytest.approx(np.mean(similarities["reference"]), abs=1e-4)


@covers("--mitigation")
def test_mitigation_weights_each_group_by_a_power_of_its_size(study, people, edges):
    folder, _ = study("--targets", "shifted", *COMPARE, "--model", "ridge", "--fold-columns", "sex", "--mitigation")

    target = people["shifted"].to_numpy()
    table = read_tsv(folder / "mitigation.tsv").query("metric == 'pcod'").set_index("strength")
    assert table.index.tolist() == [0, 0.5, 1]
    for strength, found in table["overall_r"].items():
        observed = []
        predicted = []
        for train, test, _ in splits_of(folder, people, "shifted"):
            groups = people["group"].iloc[train]
            weights = groups.map(groups.value_counts()).to_numpy(float) ** -strength
            model = Ridge(PENALTIES * edges[train].var(axis=0, dtype=float).sum())
            copies = np.tile(centred(target, train)[train, None], 16)
            model.fit(edges[train].astype(float), copies, weights / weights.mean())
            observed.append(centred(target, train)[test])
            predicted.append(model.predict(edges[test]).T)
        # Each of the two folds tunes its own penalty.
        pooled = [np.concatenate(both) for both in product(*predicted)]
        assert np.abs(stats.pearsonr(pooled, np.concatenate(observed), axis=1).statistic - found).min() < 1e-6


@covers("--gap-permutations")
def test_the_unmatched_tests_have_that_many_permutations(study, people, tmp_path):
    errors = np.random.default_rng(0).standard_normal(len(people)) * np.where(people["group"] == "B", 10, 1)
    predictions = people.assign(observed=people["signal"], predicted=people["signal"] + errors)
    table = scans.save_table(tmp_path / "theirs.tsv", predictions[["observed", "predicted"]].reset_index())

    def p_of_error(n_draws):
        folder, printed = study(*COMPARE, "--predictions", table, "--gap-permutations", n_draws)
        return read_tsv(folder / "fairness.tsv", index_col="metric").loc["error", "p"], printed

    # No draw reaches the planted gap, and the test has two tails.
    assert p_of_error(19)[0] == pytest.approx(2 / 20)
    assert p_of_error(39)[0] == pytest.approx(2 / 40)
    assert "mean absolute error for target beat every permutation, but these were too few" in p_of_error(19)[1]
    p, printed = p_of_error(0)
    assert np.isnan(p)
    assert "no permutations were run, so the gaps in mean absolute error are given without p-values" in printed
