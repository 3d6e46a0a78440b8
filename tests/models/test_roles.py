"""Families and sites that a table shows."""

import numpy as np
import pandas as pd
import pytest

from fairconn.errors import InputError
from fairconn.models.fairness.auditing import compare_everybody
from fairconn.models.intake import make_cohort
from fairconn.models.roles import suggestive_columns, with_shown_roles
from fairconn.settings.group import Audit, Phenotypes, Variables

ROWS = np.arange(120)
TWINS = ROWS // 2
SITES = ROWS // 30


def cohort_of(columns, **roles):
    table = pd.DataFrame({"score": np.sin(ROWS), **columns})
    variables = Variables(targets=("score",), **roles)
    shown = suggestive_columns(table.columns, variables)
    return with_shown_roles(make_cohort(table, variables, Phenotypes()), table[shown], Phenotypes())


@pytest.mark.parametrize("name", ["FamilyID", "Family_ID", "rel_family_id", "famid", "ab_g_stc__design_id__fam"])
def test_a_column_named_like_a_family_is_used(name):
    np.testing.assert_array_equal(cohort_of({name: TWINS}).families, TWINS)
    assert cohort_of({name: TWINS}, families="none").variables.families is None


@pytest.mark.parametrize("name", ["site", "SITE_ID", "site_id_l", "Scanner", "ab_g_dyn__design_site", "Study Centre"])
def test_a_column_named_like_a_site_is_a_confound_and_bounds_the_permutations(name):
    cohort = cohort_of({name: SITES})
    assert cohort.variables.confounds == (name,)
    np.testing.assert_array_equal(cohort.shuffle_kinds, SITES)
    assert cohort_of({name: SITES}, unadjusted=(name,)).variables.confounds == ()


@pytest.mark.parametrize("name", ["family_income", "family_history", "website", "composite", "site_distance"])
def test_other_columns_are_left_alone(name):
    assert cohort_of({name: TWINS}).unasked == ()


@pytest.mark.parametrize(
    ("columns", "roles"),
    [
        ({"family": ROWS}, {}),
        ({"site": np.ones(120)}, {}),
        ({"site": SITES, "hospital": SITES + 5}, {"sites": "hospital"}),
        ({"site": SITES, "ward": (ROWS // 10).astype(str)}, {"confounds": ("ward",)}),
    ],
)
def test_a_column_that_adds_nothing_is_not_used(columns, roles):
    assert cohort_of(columns, **roles).unasked == ()


def test_the_widest_families_and_the_finest_sites_serve_for_all():
    cohort = cohort_of({"twin_pair_id": TWINS, "family_id": ROWS // 4, "site": SITES, "scanner": ROWS // 15})
    assert cohort.unasked == ("family_id", "scanner")


def test_nobody_is_dropped_for_lacking_a_site_that_was_not_asked_for():
    cohort = cohort_of({"site": np.where(ROWS < 7, np.nan, SITES)})
    assert len(cohort) == 120
    assert (cohort.confounds["site"] == "not recorded").sum() == 7
    comparisons = compare_everybody(cohort, Audit(compare=[("site", "each", "others")]))
    assert [(each.focal | each.reference).sum() for each in comparisons] == [113] * 4


def test_a_site_is_a_confound_also_where_ones_own_folds_hold_it_out():
    assert cohort_of({"site": SITES, "fold": SITES}, fold_columns=("fold",)).unasked == ("site",)


@pytest.mark.parametrize(
    ("columns", "roles", "words"),
    [
        ({"family": np.where(ROWS % 2, "nuclear", "single")}, {}, "60 people share the value 'nuclear'"),
        ({"family_id": TWINS, "household_id": (ROWS + 1) // 2}, {}, "they disagree"),
        ({"site": TWINS}, {}, "too many to remove as a confound"),
        ({"age": ROWS}, {"unadjusted": ("age",)}, "not named like a site"),
        ({"site": SITES.astype(str)}, {"unadjusted": ("site",), "confounds": ("site",)}, "Keep one"),
        ({"site": SITES}, {"unadjusted": ("sight",)}, "no column 'sight'"),
    ],
)
def test_a_column_whose_values_contradict_its_name_is_asked_about(columns, roles, words):
    with pytest.raises(InputError, match=words):
        cohort_of(columns, **roles)
