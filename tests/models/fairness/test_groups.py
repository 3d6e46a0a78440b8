"""Who is compared with whom."""

from fairconn.models import audit


def test_a_group_of_three_is_not_estimable(cohort, result):
    people = cohort.people.copy()
    people.loc[[0, 1, 2], "group"] = "C"

    table = audit(result, people, ("group", "each", "A"))["fairness"].set_index("comparison")

    small = table.loc["group: C vs A"]
    assert small[["gap", "adjusted_gap", "p", "q"]].isna().all(axis=None)
    assert small["reason"].str.contains("3 focal|one group has 3 people").all()
    assert table.loc["group: B vs A", "p"].notna().all()


def test_an_intersection_compares_those_who_have_both_levels(cohort, result):
    table = audit(result, cohort.people, ("group:sex", "B:F", "A:F"))["fairness"]

    sizes = cohort.people.groupby(["group", "sex"]).size()
    assert set(table["comparison"]) == {"group:sex: B:F vs A:F"}
    assert set(table["n_focal"]) == {sizes["B", "F"]}
    assert set(table["n_reference"]) == {sizes["A", "F"]}


def test_others_are_everybody_else(cohort, result):
    table = audit(result, cohort.people, [("group", "B", "A"), ("site", "site01", "others")])["fairness"]

    by_site = table[table["comparison"] == "site: site01 vs others"]
    at_site = cohort.people["site"] == "site01"
    assert set(by_site["n_focal"]) == {at_site.sum()}
    assert set(by_site["n_reference"]) == {(~at_site).sum()}
