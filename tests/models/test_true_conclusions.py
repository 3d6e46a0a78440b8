"""Cohorts with ordinary complications, and changes to a table that must change no conclusion."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import r2_score

from fairconn.errors import InputError
from fairconn.models import ConnectomeRegressor, audit, cross_predict, predict_regions
from fairconn.settings.simulation import Simulation
from fairconn.simulation.cohort import simulate_cohort

QUICK = {"repeats": 1, "folds": 5}


def noise(rng, n_people, n_targets):
    return pd.DataFrame(rng.standard_normal((n_people, n_targets))).add_prefix("noise")


@pytest.mark.parametrize("constant", [-100, 1000])
def test_people_alone_in_a_level_cost_no_accuracy_whatever_the_targets_zero(cohort, edges, constant):
    people = cohort.people
    rare = people[["age", "site"]].copy()
    rare.loc[::32, "site"] = [f"rare{row}" for row in range(5)]
    options = {"families": people["family"], "permutations": 0} | QUICK

    def r(confounds, constant):
        return cross_predict(edges, people["signal"] + constant, confounds, **options).accuracy["r"].item()

    assert r(rare, constant) == pytest.approx(r(rare, 0), abs=1e-5)
    assert r(rare, constant) == pytest.approx(r(people[["age", "site"]], 0), abs=0.03)


def test_a_curved_confound_makes_no_null_target_predictable(edges):
    rng = np.random.default_rng(0)
    age = rng.uniform(6, 40, len(edges))
    maturity = stats.zscore(-np.exp(-age / 6))
    maturing = edges + np.outer(maturity, 0.05 * rng.standard_normal(edges.shape[1]))
    targets = noise(rng, len(edges), 40).add(maturity, axis=0)

    def false_alarms(**options):
        result = cross_predict(maturing, targets, pd.DataFrame({"age": age}), permutations=99, **QUICK, **options)
        return (result.accuracy["p"] <= 0.05).mean()

    assert false_alarms() <= 0.125
    assert false_alarms(confound_shape="linear") > 0.5


def test_a_spline_does_not_run_wild_in_a_held_out_site_of_older_people(edges):
    rng = np.random.default_rng(0)
    site = np.arange(len(edges)) // 40
    age = rng.uniform(8, 18, len(edges)) + 15 * (site == 3) + 15 * (site == 2)
    age[site == 3] += 15
    target = pd.Series(age + rng.standard_normal(len(edges)))

    result = cross_predict(edges, target, pd.DataFrame({"age": age}), sites=site, held_out=2, permutations=0)

    assert result.predictions["observed"].abs().max() < target.std()


def test_one_real_target_among_58_is_given_the_permutations_that_it_needs(cohort, edges):
    targets = noise(np.random.default_rng(0), len(edges), 57).assign(signal=cohort.people["signal"])

    accuracy = cross_predict(edges, targets, **QUICK).accuracy.set_index("target")
    fixed = cross_predict(edges, targets, permutations=1000, **QUICK).accuracy.set_index("target")

    assert accuracy.index[accuracy["predictable"]].tolist() == ["signal"]
    assert accuracy.loc["signal", "p"] == pytest.approx(1 / (1 + 40 * 58))
    assert fixed.loc["signal", "q"] == pytest.approx(58 / 1001)
    assert fixed["predictable"].isna().tolist() == [False] * 57 + [True]
    pd.testing.assert_series_equal(accuracy["p"][:57], fixed["p"][:57])


@pytest.mark.slow
def test_a_region_that_predicts_one_target_among_58_is_given_them_too():
    cohort = simulate_cohort(Simulation(people=120, regions=8))
    targets = noise(np.random.default_rng(0), 120, 57).assign(local=cohort.people["local"])

    regions = predict_regions(cohort.matrices(), targets, folds=3, repeats=1).set_index(["region", "target"])

    assert regions.loc[("1", "local"), "q"] < 0.05


def test_in_40_people_the_cod_is_not_dragged_down_by_small_folds():
    rng = np.random.default_rng(0)
    edges = rng.standard_normal((2040, 5))
    targets = edges @ rng.choice([-0.27, 0.27], (5, 60)) + rng.standard_normal((2040, 60))

    accuracy = cross_predict(edges[:40], targets[:40], model="ridge", repeats=2, permutations=0).accuracy

    on_new_people = ConnectomeRegressor("ridge").fit(edges[:36], targets[:36]).score(edges[40:], targets[40:])
    assert accuracy["pcod"].mean() == pytest.approx(on_new_people, abs=0.06)
    assert accuracy["fold_mean_pcod"].mean() < on_new_people - 0.1


def test_a_held_out_site_of_four_costs_no_power():
    rng = np.random.default_rng(0)
    edges = rng.standard_normal((404, 10))
    targets = edges @ rng.choice([-0.13, 0.13], (10, 40)) + rng.standard_normal((404, 40))

    result = cross_predict(edges, targets, sites=np.repeat([1, 2, 3], [200, 200, 4]), permutations=99)

    assert (result.accuracy["p"] <= 0.05).mean() >= 0.9
    by_fold = result.predictions.query("target == @result.study.targets[0]").groupby("repeat")
    r = by_fold.apply(lambda rows: rows["observed"].corr(rows["predicted"]))
    assert result.accuracy["within_fold_r"][0] == pytest.approx(np.average(r, weights=by_fold.size() - 1))
    assert result.site_accuracy.groupby("group")["r"].count().tolist() == [40, 40, 0]


def test_the_confounds_part_and_the_total_are_in_the_targets_own_units(cohort, edges):
    people = cohort.people
    result = cross_predict(edges, people["confounded"], people[["sex", "brain_size"]], repeats=2, permutations=0)

    rows = result.predictions
    raw = people["confounded"].to_numpy()[rows["participant_id"].to_numpy(int)]
    np.testing.assert_allclose(rows["observed_raw"], raw)
    np.testing.assert_allclose(rows["predicted_raw"] - raw, rows["predicted"] - rows["observed"], atol=1e-9)
    assert result.accuracy["baseline_r2"].item() == pytest.approx(r2_score(raw, raw - rows["observed"]))
    assert result.accuracy["total_r2"].item() == pytest.approx(r2_score(raw, rows["predicted_raw"]))
    assert result.accuracy["baseline_r2"].item() > 0.5


@pytest.mark.parametrize(
    ("column", "options", "words"),
    [
        ([0, 1, 2, 3, 4, 5], {}, "may be the codes of classes"),
        ([0, 1], {"categorical": "target"}, "is under `categorical`"),
        (["control", "case"], {}, "holds text"),
    ],
)
def test_classes_are_refused_as_a_target_by_name(edges, column, options, words):
    target = pd.Series(np.resize(column, len(edges)), name="target")
    with pytest.raises(InputError, match=f"The target 'target' .*{words}.* not classes"):
        cross_predict(edges, target, **options)


@pytest.mark.parametrize(("n_values", "options"), [(2, {}), (6, {"continuous": "target"}), (25, {})])
def test_two_classes_and_counts_are_quantities(edges, n_values, options):
    target = pd.Series(np.arange(len(edges)) % n_values, name="target")
    assert cross_predict(edges, target, permutations=0, **QUICK, **options).accuracy["n"].item() == len(edges)


def conclude(edges, people):
    """The numbers that have no units, of a study with lone levels and a few missing targets, and of its audit."""
    confounds = people[["age", "sex", "site"]]
    options = {"families": people["family"], "permutations": 99, "continuous": ["age", "gap"], "valid_values": "all"}
    result = cross_predict(edges, people["gap"], confounds, **options, **QUICK)
    gaps = audit(result, people, ("group", "B", "A"), match_on=["age"], gap_permutations=199, swaps=99)["fairness"]
    accuracy = result.accuracy[["r", "r_ci_low", "r_ci_high", "pcod", "baseline_r2", "total_r2", "p", "predictable"]]
    return accuracy, gaps[["metric", "n_pairs", "p", "q", "p_swap", "finding"]]


@pytest.fixture(scope="module")
def complicated(cohort, edges):
    people = cohort.people.set_index("participant_id")
    people.loc[people.index[::40], "site"] = ["w", "x", "y", "z"]
    people.loc[people.index[5::30], "gap"] = np.nan
    # Ages in tenths of a year would tie in the matching.
    people["age"] += np.random.default_rng(0).uniform(0, 0.1, len(people))
    return people, conclude(edges, people)


SCALES = st.sampled_from([1e-3, 0.1, 12, 1e4])
SHIFTS = st.floats(-1e3, 1e3)


@settings(max_examples=8)
@given(SCALES, SHIFTS, SCALES, SHIFTS, st.sampled_from([1, -1]), st.integers(0, 1000))
def test_units_level_names_and_row_order_change_no_conclusion(
    edges, complicated, target_scale, target_shift, age_scale, age_shift, sign, seed
):
    people, expected = complicated
    rng = np.random.default_rng(seed)
    changed = people.assign(
        gap=sign * target_scale * (people["gap"] + target_shift), age=sign * age_scale * (people["age"] + age_shift)
    )
    for name in ("sex", "site", "family"):
        levels = people[name].unique()
        changed[name] = people[name].map(
            dict(zip(levels, [f"n{n}" for n in rng.permutation(len(levels))], strict=True))
        )
    order = rng.permutation(len(people))

    for found, table in zip(conclude(edges[order], changed.iloc[order]), expected, strict=True):
        pd.testing.assert_frame_equal(found, table, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("design", ["sites", "own_folds"])
def test_the_interval_allows_for_held_out_sites_whose_means_line_up_by_chance(design):
    rng = np.random.default_rng(0)
    site = np.arange(300) // 50
    edges = rng.standard_normal((6, 40))[site] + rng.standard_normal((300, 40))
    targets = rng.standard_normal((6, 40))[site] + rng.standard_normal((300, 40))
    options = {"sites": site} if design == "sites" else {"own_folds": site, "confounds": {"site": site.astype(str)}}

    accuracy = cross_predict(edges, targets, permutations=0, **options).accuracy

    assert ((accuracy["r_ci_low"] < 0) & (accuracy["r_ci_high"] > 0)).mean() >= 0.9
