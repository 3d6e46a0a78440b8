"""The questions of error and calibration, against statsmodels and a permutation test written out by hand."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from fairconn.models import audit
from fairconn.models.fairness.permuted import Exchange, Regression, permuted_effects
from fairconn.models.inference import GroupDesign

COMPARE = ("group", "B", "A")


def two_groups(seed, n_focal=130, n_reference=300):
    """People with a sex, a prediction, and noise of SD 1 that is yet to be added to it."""
    rng = np.random.default_rng(seed)
    n_people = n_focal + n_reference
    people = pd.DataFrame({"focal": np.arange(n_people) < n_focal, "predicted": rng.standard_normal(n_people)})
    people["sex"] = rng.choice(["F", "M"], n_people)
    return people.assign(group=np.where(people["focal"], "B", "A"), noise=rng.standard_normal(n_people))


def audit_of(people, **options):
    predictions = people[["observed", "predicted"]].rename_axis("participant_id").reset_index()
    return audit(predictions, people.drop(columns=["observed", "predicted"]), COMPARE, **options)


def gaps_of(people, **options):
    return audit_of(people, **options)["fairness"].set_index("metric")


def test_the_gaps_are_the_groups_coefficients_beside_the_confounds():
    people = two_groups(0)
    people["observed"] = people["predicted"] + people["noise"] * (1 + people["focal"] + (people["sex"] == "M"))

    tables = audit_of(people, confounds=["sex"], match_on=[])

    gaps = tables["fairness"].set_index("metric")
    design = sm.add_constant(people[["focal"]].assign(male=people["sex"] == "M").astype(float))
    errors = (people["observed"] - people["predicted"]).abs()
    with_prediction = design.assign(p=people["predicted"], p2=people["predicted"] ** 2)
    assert gaps.loc["error", "adjusted_gap"] == pytest.approx(sm.OLS(errors, design).fit().params["focal"])
    assert gaps.loc["error", "reference"] == pytest.approx(errors[~people["focal"]].mean())
    calibration = sm.OLS(people["observed"], with_prediction).fit().params["focal"]
    assert gaps.loc["calibration", "adjusted_gap"] == pytest.approx(calibration)
    assert tables["diagnostics"]["calibration_gap"].item() == pytest.approx(calibration)
    difference = sm.OLS(people["observed"], design).fit().params["focal"]
    assert tables["diagnostics"]["mean_difference"].item() == pytest.approx(difference)

    by_group = tables["group_accuracy"].set_index("group")
    in_b = people[people["focal"]]
    assert by_group.loc["B", ["n", "mae"]].tolist() == pytest.approx([130, errors[people["focal"]].mean()])
    assert by_group.loc["B", "r"] == pytest.approx(stats.pearsonr(in_b["observed"], in_b["predicted"]).statistic)


def test_the_p_value_is_that_of_a_studentised_permutation_test_with_equal_tails():
    rng = np.random.default_rng(1)
    focal = np.arange(100) < 15
    errors = rng.exponential(1, 100) ** 1.5 * np.where(focal, 0.45, 1)
    everybody = Exchange(np.arange(100), np.zeros(100, int), np.arange(100))

    regression = Regression(errors, GroupDesign.of(focal, np.empty((100, 0))))
    (tested,) = permuted_effects([regression], everybody, n_draws=20_000, seed=0)

    def t(first, second, axis):
        variance = first.var(axis=axis) / 15 + second.var(axis=axis) / 85
        return (first.mean(axis=axis) - second.mean(axis=axis)) / np.sqrt(variance)

    expected = stats.permutation_test((errors[focal], errors[~focal]), t, n_resamples=20_000, rng=0).pvalue
    assert 0.02 < expected < 0.5
    assert tested.p == pytest.approx(expected, rel=0.12)


def test_relatives_are_permuted_together():
    people = two_groups(2, n_focal=40, n_reference=60)
    people["observed"] = people["predicted"] + people["noise"] * (1 + 0.2 * people["focal"])
    quadruplets = people.loc[people.index.repeat(4)].rename_axis("family").reset_index()

    alone = gaps_of(people).loc["error"]
    together = gaps_of(quadruplets, families="family").loc["error"]
    apart = gaps_of(quadruplets, families="none").loc["error"]

    assert together["p"] == pytest.approx(alone["p"], rel=0.2)
    assert apart["p"] < alone["p"] / 3


@pytest.mark.slow
def test_a_difference_in_means_is_a_finding_of_the_matched_tests_alone():
    findings = []
    for seed in range(30):
        people = two_groups(seed)
        people["predicted"] -= 1.1 * people["focal"]
        people["observed"] = people["predicted"] + people["noise"]
        findings.append(gaps_of(people, gap_permutations=399, swaps=0)["p"] <= 0.05)

    rates = pd.concat(findings, axis=1).mean(axis=1)
    assert rates["shift"] == 1
    assert rates[["error", "calibration"]].max() <= 0.14


@pytest.mark.slow
def test_a_missed_mean_that_makes_the_squared_error_59_percent_higher_is_found():
    found = []
    for seed in range(20):
        people = two_groups(seed)
        people["observed"] = people["predicted"] + people["noise"] - 1.305 * (people["focal"] - 0.3)
        gaps = gaps_of(people, swaps=0)
        found.append(gaps.loc["calibration", "finding"] and gaps.loc["calibration", "adjusted_gap"] < -1)
    assert np.mean(found) >= 0.9


def test_a_confound_that_is_not_matched_on_is_adjusted_for():
    people = two_groups(3, n_focal=400, n_reference=400)
    is_noisy = np.random.default_rng(0).random(800) < np.where(people["focal"], 0.8, 0.2)
    people["ward"] = np.where(is_noisy, "noisy", "quiet")
    people["observed"] = 2 * people["predicted"] + people["noise"] * np.where(is_noisy, 2, 0.5)
    people["predicted"] *= 2

    unadjusted = gaps_of(people, match_on=["sex"])
    adjusted = gaps_of(people, confounds=["sex", "ward"], match_on=["sex"])

    assert unadjusted.loc[["pcod", "r", "error"], "finding"].all()
    assert not adjusted["finding"].any()
    assert adjusted.loc["pcod", "n_pairs"] == unadjusted.loc["pcod", "n_pairs"]


@pytest.mark.slow
def test_one_gap_among_many_targets_is_given_the_permutations_that_it_needs():
    people = two_groups(4, n_focal=50, n_reference=50)
    rng = np.random.default_rng(0)
    tables = []
    for target in range(30):
        observed = 3 * people["predicted"] + rng.standard_normal(100) * np.where(people["focal"] & (target == 0), 3, 1)
        tables.append(pd.DataFrame({"target": target, "observed": observed, "predicted": 3 * people["predicted"]}))
    predictions = pd.concat(tables).rename_axis("participant_id").reset_index()

    def error_of_first(**options):
        gaps = audit(predictions, people[["group"]], COMPARE, matching="none", **options)["fairness"]
        return gaps.set_index(["target", "metric"]).loc[("0", "error")]

    assert error_of_first(gap_permutations=2000)["q"] == pytest.approx(60 * 2 / 2001)
    assert error_of_first()["finding"]


@pytest.mark.parametrize("role", [{"confounds": ["race"]}, {"sites": "race"}])
@pytest.mark.parametrize("compare", [("race", "B", "A"), ("race:sex", "B:F", "A:F")])
def test_groups_that_count_as_sites_can_still_be_compared(role, compare):
    people = two_groups(5)
    people["race"] = people["group"].mask(people.index >= 350, "C")
    predictions = people.assign(observed=3 * people["predicted"] + people["noise"] * (1 + 2 * people["focal"]))
    predictions = predictions.assign(predicted=3 * people["predicted"]).rename_axis("participant_id").reset_index()

    gaps = audit(predictions[["participant_id", "observed", "predicted"]], people, compare, **role)["fairness"]

    assert gaps.set_index("metric").loc["error", "p"] < 0.002


def test_the_detectable_gap_allows_for_the_number_of_tests():
    people = two_groups(6)
    people["observed"] = people["predicted"] + people["noise"]

    error = gaps_of(people).loc["error"]

    critical_t = stats.t.ppf(1 - 0.025 / 5, 129)
    assert stats.nct.sf(critical_t, 129, error["detectable_gap"] / error["standard_error"]) == pytest.approx(
        0.8, abs=0.01
    )
