"""The steps on which the group level's conclusions rest, seen through the command and its tables alone."""

import re

import numpy as np
import pytest
from scipy import stats

from fairconn.settings.simulation import Simulation
from fairconn.simulation.cohort import simulate_cohort
from tests import scans
from tests.end_to_end.oracles import by_id, cluster_robust_effect, matched_pairs, splits_of, tuned_ridge
from tests.helpers import read_tsv

COMPARE = ("--compare", "group", "B", "A")
TARGETS = ("--targets", "signal", "gap", "shifted", "confounded", "noise", "motion")


def test_gaps_are_corrected_over_a_comparisons_metrics_and_predicted_targets(study):
    folder, _ = study(*TARGETS, *COMPARE, "--compare", "sex", "F", "M")

    fairness = read_tsv(folder / "fairness.tsv")
    assert fairness["p"].notna().all()
    predicted = fairness[fairness["target_predicted"]]
    assert set(fairness["target"]) - set(predicted["target"]) == {"noise"}
    assert predicted.groupby("comparison").size().tolist() == [25, 25]
    for _, tests in predicted.groupby("comparison"):
        np.testing.assert_allclose(tests["q"], stats.false_discovery_control(tests["p"]), rtol=1e-4)


def test_accuracy_is_corrected_over_the_targets(study):
    folder, _ = study(*TARGETS, "--permutations", 99)

    accuracy = read_tsv(folder / "accuracy.tsv")
    for p, q in [("p", "q"), ("p_inv_nrmsd", "q_inv_nrmsd")]:
        np.testing.assert_allclose(accuracy[q], stats.false_discovery_control(accuracy[p]), rtol=1e-4)
        assert (accuracy[q] > 1.1 * accuracy[p]).any()


@pytest.mark.parametrize("predictions", ["fitted", "outside"])
def test_the_audit_clusters_its_errors_by_family(study, cohort, predictions):
    flags = (*COMPARE, "--targets", "signal", "--families", "family")
    folder, _ = study(*flags)
    table = folder / "predictions.tsv"
    if predictions == "outside":
        folder, _ = study(*flags, "--predictions", table)

    matches = read_tsv(folder / "matches.tsv")
    people = by_id(cohort).join(read_tsv(table, index_col="participant_id"))
    matched = people.loc[[*matches["focal_id"], *matches["reference_id"]]]
    assert matched["family"].duplicated().sum() > 10
    observed = matched["observed"].to_numpy()
    expected = cluster_robust_effect(
        outcome=matched["predicted"].to_numpy() - observed,
        focal=(matched["group"] == "B").to_numpy(),
        covariates=np.column_stack([observed, observed**2]),
        families=matched["family"].to_numpy(),
    )
    shift = read_tsv(folder / "fairness.tsv", index_col="metric").loc["shift"]
    np.testing.assert_allclose(shift[expected.index].astype(float), expected, rtol=1e-3)


def test_the_audit_matches_on_the_confounds(study, cohort):
    folder, _ = study(*COMPARE, "--targets", "signal", "--confounds", "age", "sex")

    people = by_id(cohort)
    focal, reference = matched_pairs(folder, people)
    assert len(focal) >= 20
    assert focal["sex"].tolist() == reference["sex"].tolist()
    quantities = ["age", "signal"]
    costs = ((focal[quantities] - reference[quantities]).abs() / people[quantities].std()).mean(axis=1)
    assert costs.max() <= 0.35
    np.testing.assert_allclose(read_tsv(folder / "matches.tsv")["cost"], costs, atol=1e-5)


@pytest.mark.parametrize("flag", ["--sites", "--confounds"])
def test_the_audit_matches_within_sites(study, cohort, flag):
    folder, _ = study(*COMPARE, "--targets", "signal", flag, "site")

    focal, reference = matched_pairs(folder, by_id(cohort))
    assert len(focal) >= 20
    assert focal["site"].tolist() == reference["site"].tolist()


def test_the_penalty_is_tuned_on_held_out_sites(study, cohort, edges, tmp_path):
    # A model can learn each site's offset from its edges, which helps within a site and harms in a new one.
    offsets = {"site01": 30, "site02": -30, "site03": -30, "site04": 30}
    people = by_id(cohort)
    people["signal"] += people["site"].map(offsets)
    table = scans.save_table(tmp_path / "people.tsv", people.reset_index())

    folder, _ = study("--phenotypes", table, "--targets", "signal", "--sites", "site", "--model", "ridge")

    splits = list(splits_of(folder, people))
    assert len(splits) == 4
    for train, test, tested in splits:
        expected = tuned_ridge(edges, people["signal"].to_numpy(), train, test, people["site"].to_numpy())
        np.testing.assert_allclose(tested["predicted"], expected, atol=0.01)


def test_a_significant_but_small_r_is_not_called_predictable(study, tmp_path):
    large = simulate_cohort(Simulation(people=1200, regions=8))
    matrices = large.matrices(n_frames=100)
    np.savez(tmp_path / "large.npz", **dict(zip(large.people["participant_id"], matrices, strict=True)))
    edge = stats.zscore(matrices[:, 0, 5])
    noise = np.random.default_rng(0).standard_normal(len(edge))
    people = large.people.assign(weak=0.195 * edge + noise, strong=edge + noise)
    table = scans.save_table(tmp_path / "people.tsv", people)

    folder, printed = study(
        *("--connectomes", tmp_path / "large.npz", "--phenotypes", table),
        *("--targets", "weak", "strong", "--permutations", 199),
    )

    accuracy = read_tsv(folder / "accuracy.tsv", index_col="target")
    assert accuracy.loc["weak", "r"] < 0.15 < accuracy.loc["strong", "r"]
    assert (accuracy["q"] <= 0.05).all()
    assert accuracy["predictable"].to_dict() == {"weak": False, "strong": True}
    assert "strong is predictable" in printed
    assert "weak is predicted above chance, but under the r of 0.15" in printed


@pytest.mark.parametrize(
    ("focal", "reference", "level", "accuracy"),
    [("B", "A", "higher", "lower"), ("A", "B", "lower", "higher")],
)
def test_findings_give_the_direction_of_a_planted_gap(study, cohort, tmp_path, focal, reference, level, accuracy):
    people = cohort.people
    noise = np.random.default_rng(0).standard_normal(len(people))
    too_high_for_b = people["signal"] + noise + np.where(people["group"] == "B", 10, 0)
    predictions = people[["participant_id"]].assign(target="score", observed=people["signal"], predicted=too_high_for_b)
    table = scans.save_table(tmp_path / "theirs.tsv", predictions)

    folder, printed = study("--predictions", table, "--compare", "group", focal, reference)

    for text in (printed, (folder / "report.html").read_text()):
        groups = f"for group {focal} than for group {reference}"
        assert re.search(rf"predicts score [\d.]+ of its units {level} {groups}", text)
        assert re.search(rf"predictive COD for score is [\d.]+ {accuracy} {groups}", text)
        assert re.search(rf"errors in score are \d+% {'larger' if focal == 'B' else 'smaller'} {groups}", text)
        assert f"of its units {accuracy} in group {focal} than in group {reference}" in text
        assert f"for group {reference} than for group {focal}" not in text
