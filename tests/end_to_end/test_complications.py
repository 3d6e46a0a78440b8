"""Ordinary complications of a cohort, under the default settings."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from fairconn.models.fairness.groups import make_comparisons
from fairconn.models.fairness.tables import preprocessing_table
from tests.helpers import read_tsv, run

COMPARE = ("--compare", "group", "B", "A")


@pytest.mark.parametrize("n_few", [1, 4, 5])
def test_the_shareable_report_describes_no_group_of_under_five(dataset, cohort, phenotypes, tmp_path, n_few):
    people = cohort.people.copy()
    people.loc[: n_few - 1, ["group", "motion"]] = "C", 0.287
    flags = ["--connectomes", dataset / "connectomes.npz", "--motion-column", "motion", *phenotypes(people)]

    run(dataset, tmp_path / "out", "group", *flags, "--compare", "group", "each", "others")

    page = (tmp_path / "out/group/main/report.html").read_text()
    assert ("<td>0.287</td>" in page) == (n_few == 5)
    in_a_large_group = people.loc[people["group"] == "B", "motion"].mean()
    assert f"<td>{in_a_large_group:.3g}</td>" in page


def test_each_target_is_trained_on_the_people_who_have_it(study, cohort, phenotypes):
    people = cohort.people.assign(gap=cohort.people["gap"].mask(cohort.people.index < 40))
    folder, _ = study(*phenotypes(people), *COMPARE, "--mitigation")
    n_train = read_tsv(folder / "mitigation.tsv").groupby("target")["n_train"].unique()
    assert {target: list(sizes) for target, sizes in n_train.items()} == {"signal": [160 * 3 / 4], "gap": [120 * 3 / 4]}


def test_a_family_on_the_baseline_row_holds_at_follow_up(study, cohort, phenotypes):
    baseline = cohort.people.assign(eventname="baseline_year_1_arm_1", signal=0.0)
    follow_up = cohort.people.assign(eventname="2_year_follow_up_y_arm_1", family=None)
    flags = ["--families", "family", "--session-label", "02A"]

    folder, printed = study(*phenotypes(pd.concat([baseline, follow_up])), *flags)

    expected, _ = study("--families", "family")
    assert (folder / "predictions.tsv").read_text() == (expected / "predictions.tsv").read_text()
    assert "count as unrelated" not in printed

    moved = baseline[:1].assign(eventname="1_year_follow_up_y_arm_1", family="another")
    _, printed = study(*phenotypes(pd.concat([baseline, moved, follow_up])), *flags, code=65)
    assert "several at others (another, family1)" in printed


def test_a_constant_confound_is_not_said_to_be_removed(study, cohort, phenotypes):
    women = phenotypes(cohort.people.assign(sex="F"))
    folder, printed = study(*women, "--confounds", "age", "sex")
    assert "The confound sex is the same for everybody" in printed
    assert "Confounds (age) were fitted" in (folder / "report.html").read_text()

    folder, printed = study(*women, "--confounds", "sex", "--permutations", 99)
    assert "signal is predictable (" in printed
    assert "beyond the confounds" not in (folder / "report.html").read_text()


@pytest.mark.parametrize(("column", "value"), [("signal", 1043.5), ("signal", -950.5), ("age", 933)])
def test_a_lone_wild_value_is_named_and_each_remedy_works(study, cohort, phenotypes, column, value):
    people = cohort.people.copy()
    people.loc[6, column] = value
    flags = [*phenotypes(people), "--targets", "signal", "--confounds", "age"]

    _, printed = study(*flags, code=65)
    assert f"Column {column!r} has {value} for sub-007" in printed

    for remedy, n_people in [("--missing-codes", 159), ("--valid-values", 160)]:
        folder, _ = study(*flags, remedy, f"{column}={value}")
        assert read_tsv(folder / "accuracy.tsv")["n"].item() == n_people


def null_targets(shared, rng):
    """Twenty targets that are half noise and half what each row's code in `shared` has in common."""
    codes, _ = pd.factorize(shared)
    values = rng.standard_normal((len(codes), 20))[codes] + rng.standard_normal((len(codes), 20))
    return pd.DataFrame(values).add_prefix("null")


def false_alarms(study, *flags):
    targets = [f"null{number}" for number in range(20)]
    folder, printed = study("--targets", *targets, "--permutations", 99, *flags, plain=False)
    return (read_tsv(folder / "accuracy.tsv")["p"] <= 0.05).mean(), printed


def test_a_site_that_is_not_named_makes_no_null_target_predictable(study, cohort, phenotypes, tmp_path):
    people = cohort.people[["participant_id", "site"]].rename(columns={"site": "SITE_ID"})
    table = phenotypes(people.join(null_targets(people["SITE_ID"], np.random.default_rng(0))))
    matrices = cohort.matrices()
    first_of_site = people.index.to_series().groupby(people["SITE_ID"]).transform("first")
    by_scanner = 0.6 * matrices + 0.4 * matrices[first_of_site]
    np.savez(tmp_path / "sites.npz", **dict(zip(people["participant_id"], by_scanner, strict=True)))
    table = *table, "--connectomes", tmp_path / "sites.npz"

    rate, printed = false_alarms(study, *table)

    assert rate <= 0.15
    assert "Used without being asked for: SITE_ID as a confound (or --unadjusted SITE_ID)" in printed
    assert false_alarms(study, *table, "--unadjusted", "SITE_ID")[0] > 0.5


def test_twins_that_are_not_named_make_no_null_target_predictable(study, cohort, phenotypes, tmp_path):
    people = cohort.people[["participant_id"]].assign(FamilyID=cohort.people.index // 2)
    matrices = cohort.matrices()
    twins = 0.4 * matrices + 0.6 * matrices[people["FamilyID"] * 2]
    np.savez(tmp_path / "twins.npz", **dict(zip(people["participant_id"], twins, strict=True)))
    table = phenotypes(people.join(null_targets(people["FamilyID"], np.random.default_rng(0))))
    flags = [*table, "--connectomes", tmp_path / "twins.npz", "--lookalikes", "unrelated"]

    rate, printed = false_alarms(study, *flags)

    assert rate <= 0.15
    assert "Used without being asked for: FamilyID as families (or --families none)." in printed
    assert false_alarms(study, *flags, "--families", "none")[0] > 0.4


def test_families_that_span_sites_leave_every_site_to_be_held_out(study, cohort, phenotypes):
    rows = cohort.people.index
    people = cohort.people.assign(site=rows // 8, family=np.where(rows % 16 == 8, rows - 8, rows))

    folder, printed = study(
        *phenotypes(people), "--sites", "site", "--families", "family", "--folds", 20, "--held-out", 1
    )

    assert (
        read_tsv(folder / "predictions.tsv").query("target == 'signal'").groupby("repeat").size().tolist() == [8] * 20
    )
    assert "Families with members at several sites: 10." in printed
    assert len(read_tsv(folder / "site_accuracy.tsv")) == 2 * 20


@pytest.fixture
def audit_of(study, cohort, tmp_path):
    """Audit ready-made predictions of `signal`, given as functions of group B's indicator and two draws of noise."""

    def audit_of(make, *flags):
        rng = np.random.default_rng(0)
        observed, predicted = make((cohort.people["group"] == "B").to_numpy(), *rng.standard_normal((2, 160)))
        table = cohort.people[["participant_id"]].assign(target="iq", observed=observed, predicted=predicted)
        table.to_csv(tmp_path / "theirs.csv", index=False)
        folder, printed = study(*COMPARE, "--predictions", tmp_path / "theirs.csv", *flags)
        return read_tsv(folder / "fairness.tsv", index_col="metric"), printed, folder

    return audit_of


def test_a_gap_that_the_groups_means_produce_is_said_to_be_that(audit_of):
    gaps, printed, _ = audit_of(lambda in_b, signal, noise: (signal - 1.5 * in_b + noise, signal - 1.5 * in_b))

    assert gaps.loc["shift", "finding"]
    assert "among people matched on iq, the model predicts iq" in printed
    assert "produces such a gap even in a calibrated model with equal errors" in printed
    assert "no difference in the size of the errors was found for iq" in printed
    assert "accurately" not in printed


def test_a_missed_mean_is_told_with_its_direction_and_units(audit_of):
    gaps, printed, _ = audit_of(
        lambda in_b, signal, noise: (100 + 10 * signal + 5 * noise - 12 * in_b, 100 + 10 * signal)
    )

    size = -gaps.loc["calibration", "adjusted_gap"]
    assert size == pytest.approx(12, abs=2)
    assert f"at the same prediction, iq is {size:.3g} of its units lower in group B than in group A" in printed
    share = gaps.loc["error", "adjusted_gap"] / gaps.loc["error", "reference"]
    assert f"errors in iq are {share:.0%} larger for group B than for group A" in printed


def test_a_target_that_is_not_predicted_gets_its_numbers_and_no_finding(audit_of):
    gaps, printed, _ = audit_of(lambda in_b, signal, noise: (noise * (1 + 2 * in_b), 0.01 * signal))

    assert gaps.loc["error", "p"] < 0.01
    assert gaps["q"].isna().all()
    assert "the model is not shown to predict iq, so the gaps there are no findings" in printed
    assert "could have been missed" not in printed


def test_retrained_models_of_such_a_target_have_no_finding_either(study):
    flags = ["--training-population", "--training-draws", 1, "--focal-shares", 0, 1]
    folder, _ = study("--targets", "signal", "noise", "--families", "family", "--confounds", "site", *COMPARE, *flags)

    has_q = read_tsv(folder / "training_population.tsv").groupby("target")["q"].count()
    assert has_q.to_dict() == {"signal": 6, "noise": 0}


def test_an_absent_gap_is_sized_against_the_model_and_the_unmatched_are_described(audit_of):
    gaps, printed, folder = audit_of(
        lambda in_b, signal, noise: (2 * signal + 2 * in_b + 0.3 * noise, 2 * signal + 2 * in_b)
    )

    rows = read_tsv(folder / "predictions.tsv")
    cod = r2_score(rows["observed"], rows["predicted"])
    assert gaps.loc["pcod", "achieved"] == pytest.approx(cod)
    assert f"which is {gaps.loc['pcod', 'detectable_gap'] / cod:.0%} of the model's own COD" in printed
    n_focal, n_reference, n_pairs = gaps.loc["pcod", ["n_focal", "n_reference", "n_pairs"]].astype(int)
    counts = f"{n_focal - n_pairs} of {n_focal} in group B and {n_reference - n_pairs} of {n_reference} in group A"
    assert f"{counts} went unmatched" in printed
    assert re.search(r"In group A they differ most in iq, which is [\d.]+ SD lower than in the matched", printed)


def test_the_report_gives_no_accuracy_for_a_site_of_under_five(study, cohort, phenotypes):
    people = cohort.people.copy()
    people.loc[:3, "site"] = "tiny"
    folder, _ = study(*phenotypes(people), "--targets", "signal", "--confounds", "site")

    sites = read_tsv(folder / "site_accuracy.tsv", index_col="group")
    assert sites.loc["tiny", "r":].isna().all()
    assert sites.drop("tiny").notna().all(axis=None)
    assert f"<td>{sites.loc['site01', 'mae']:.3g}</td>" in (folder / "report.html").read_text()


def test_errors_that_are_larger_only_at_the_same_site_are_said_to_be_that(audit_of, cohort, phenotypes):
    in_b = cohort.people["group"] == "B"
    is_noisy = (cohort.people.index % 5 == 0) == in_b
    table = phenotypes(cohort.people.assign(site=np.where(is_noisy, "noisy", "quiet")))

    def make(in_b, signal, noise):
        return 9 * signal + np.sign(noise) * (1 + 4 * is_noisy + in_b) + 0.1 * noise, 9 * signal

    gaps, printed, _ = audit_of(make, *table, "--confounds", "site")

    focal, reference = gaps.loc["error", ["focal", "reference"]]
    assert focal < reference
    assert re.search(
        r"at the same site, the model's errors in iq are \d+% larger for group B than for group A", printed
    )
    assert f"is {focal:.3g} in group B and {reference:.3g} in group A" in printed


def test_the_groups_means_never_excuse_a_shift_of_the_other_sign(audit_of):
    gaps, printed, _ = audit_of(lambda in_b, signal, noise: (2 * signal + 1.5 * in_b + noise, 2 * signal - in_b))

    assert gaps.loc["shift", "finding"]
    assert "means differ" not in printed


def test_a_grid_that_compares_with_and_without_the_site_does_so(study, tmp_path):
    keys = 'targets = ["noise"]\nrepeats = 1\n[grid]\nconfounds = { none = [], adjusted = ["site"] }\n'
    (tmp_path / "grid.toml").write_text(keys)

    folder, printed = study("--config", tmp_path / "grid.toml")

    assert abs(read_tsv(folder / "grid.tsv")["mae"].diff().iloc[1]) > 0.1
    assert "site as a confound" not in printed


def test_the_audit_adjusts_for_a_shown_site_where_the_model_removes_no_confound(study):
    folder, _ = study("--confounds", "age", "--deconfound", "none", "--save-model", *COMPARE, plain=False)
    assert "regressed on the group and on age and site" in (folder / "report.html").read_text()


def test_two_people_with_three_sessions_each_are_still_under_five(study, cohort, phenotypes, tmp_path):
    people = cohort.people.copy()
    people.loc[:1, "group"] = "C"
    visits = people[["participant_id", "signal"]].merge(pd.DataFrame({"session": [1, 2, 3]}), how="cross")
    noise = np.random.default_rng(0).standard_normal(len(visits))
    visits.assign(observed=visits["signal"], predicted=visits["signal"] + noise).to_csv(tmp_path / "theirs.csv")

    flags = "--predictions", tmp_path / "theirs.csv", "--compare", "group", "C", "A"
    folder, printed = study(*phenotypes(people), *flags)

    assert "480 scans of 160 people" in printed
    assert "480 people" not in printed + (folder / "report.html").read_text()
    by_group = read_tsv(folder / "group_accuracy.tsv", index_col="group")
    assert by_group.loc["C", "n"] == 6
    assert by_group.loc["C", "r":].isna().all()
    groups = make_comparisons(pd.DataFrame({"group": list("CCCCCCAAAAA")}), "C", "A")
    motion = pd.DataFrame({"mean_fd": np.arange(11.0)})
    assert preprocessing_table(motion, groups, np.array([0, 0, 0, 1, 1, 1, 2, 3, 4, 5, 6]))["fewest_people"].item() == 2


def test_a_target_of_words_is_told_that_classes_are_not_predicted(study):
    assert "classes are not predicted" in study("--targets", "group", code=65)[1]
