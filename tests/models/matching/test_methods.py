"""The matching methods, against brute force and against what each promises."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fairconn.models import match
from fairconn.models.matching import MATCHERS
from fairconn.settings.group import MATCHING

COMPARE = ("group", "B", "A")
MAX_COST = 0.35
CALIPER = 0.25


def test_the_settings_offer_every_method_and_no_other():
    assert list(MATCHERS) == list(MATCHING)


@pytest.mark.slow
@given(st.integers(0, 10**6))
def test_optimal_matching_is_the_brute_force_optimum(seed):
    rng = np.random.default_rng(seed)
    people = pd.DataFrame({"group": list("BBBAAAAAC"), "y": rng.random(9), "age": rng.random(9)})
    people["sex"] = rng.choice(["F", "M"], 9, p=[0.8, 0.2])
    people.loc[8, ["y", "age"]] = 4  # in neither group, but it widens the SDs so that some pairs are close
    z = people[["y", "age"]].apply(stats.zscore, ddof=1)
    focal = [0, 1, 2]
    reference = [3, 4, 5, 6, 7]
    costs = np.full((9, 9), np.inf)
    for first in focal:
        for second in reference:
            distances = (z.loc[first] - z.loc[second]).abs()
            if distances["y"] <= CALIPER and people["sex"][first] == people["sex"][second]:
                costs[first, second] = distances.mean()
    best = min(np.minimum(costs[focal, partners], MAX_COST).sum() for partners in permutations(reference, 3))

    pairs = match(people, "y", COMPARE, match_on=["age", "sex"])

    np.testing.assert_allclose(pairs["cost"], costs[pairs["focal"], pairs["reference"]])
    n_unmatched = len(focal) - len(pairs)
    assert pairs["cost"].sum() + MAX_COST * n_unmatched == pytest.approx(best)


@pytest.mark.parametrize("method", [name for name in MATCHING if name != "none"])
def test_each_method_balances_within_sites(method):
    rng = np.random.default_rng(0)
    in_focal = np.arange(900) < 200
    people = pd.DataFrame({"group": np.where(in_focal, "B", "A"), "site": rng.choice(["x", "y"], 900)})
    people[["y", "age"]] = rng.standard_normal((900, 2))
    people.loc[in_focal, ["y", "age"]] += 0.6

    pairs = match(people, "y", COMPARE, sites="site", match_on=["age"], matching=method)

    focal = people.loc[pairs["focal"]].reset_index(drop=True)
    reference = people.loc[pairs["reference"]].reset_index(drop=True)
    differences = focal[["y", "age"]] - reference[["y", "age"]]
    assert len(pairs) > 150
    assert pairs["reference"].is_unique
    assert (focal["group"] == "B").all()
    assert (reference["group"] == "A").all()
    assert focal["site"].equals(reference["site"])
    assert differences.mean().abs().max() < 0.12
    if method in ("optimal", "per-fold", "propensity"):
        assert differences["y"].abs().max() <= CALIPER * people["y"].std()


def test_a_column_of_two_codes_is_matched_exactly():
    quantities = pd.DataFrame(0.1 * np.random.default_rng(0).standard_normal((40, 9))).add_prefix("x")
    # Only the last five people of group B have the code that everybody in group A has.
    people = quantities.assign(group=["A", "B"] * 20, sex=[1, 2] * 15 + [1] * 10)

    pairs = match(people, "x0", COMPARE, match_on=["sex", *quantities.columns[1:]], max_cost=9, caliper=9)

    assert pairs["focal"].tolist() == [31, 33, 35, 37, 39]
