"""Ordinary complications of a cohort, under the default settings."""

import pandas as pd
import pytest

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
    assert "unrelated" not in printed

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
