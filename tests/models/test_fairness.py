"""Matching and the gap test against brute force, statsmodels and planted truth."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, stats

from fairconn.models import audit, cross_predict, match
from fairconn.models.inference import group_effect
from fairconn.settings.group import MATCHING
from fairconn.settings.simulation import Simulation
from fairconn.simulation.cohort import simulate_cohort
from tests import naive

COMPARE = "group", "B", "A"


@pytest.fixture(scope="module")
def predicted(cohort, edges):
    return cross_predict(
        edges,
        cohort.people[["signal", "gap"]],
        cohort.people[["age", "sex"]],
        repeats=3,
        folds=4,
        permutations=0,
    )


@given(st.integers(0, 10**6))
def test_optimal_matching_is_the_brute_force_optimum(seed):
    rng = np.random.default_rng(seed)
    people = pd.DataFrame(
        {
            "group": list("BBBAAAAAC"),
            "y": rng.random(9),
            "age": rng.random(9),
            "sex": rng.choice(["F", "M"], 9, p=[0.8, 0.2]),
        }
    )
    people.loc[8, ["y", "age"]] = 4
    z = stats.zscore(people[["y", "age"]].to_numpy(), ddof=1)
    costs = np.abs(z[:3, None] - z[3:8]).mean(axis=2)
    sex = people["sex"].to_numpy(object)
    costs[(np.abs(z[:3, None, 0] - z[3:8, 0]) > 0.25) | (sex[:3, None] != sex[3:8])] = np.inf
    best = min(np.minimum(costs[range(3), partners], 0.35).sum() for partners in permutations(range(5), 3))
    pairs = match(people, "y", COMPARE, match_on=["age", "sex"])
    np.testing.assert_allclose(pairs["cost"], costs[pairs["focal"], pairs["reference"] - 3])
    assert pairs["cost"].sum() + 0.35 * (3 - len(pairs)) == pytest.approx(best)


@pytest.mark.parametrize("method", [name for name in MATCHING if name != "none"])
def test_each_method_balances_within_sites(method):
    rng = np.random.default_rng(0)
    focal = np.arange(900) < 200
    people = pd.DataFrame({"group": np.where(focal, "B", "A"), "site": rng.choice(["x", "y"], 900)})
    people[["y", "age"]] = rng.standard_normal((900, 2)) + 0.6 * focal[:, None]
    pairs = match(people, "y", COMPARE, sites="site", match_on=["age"], matching=method)
    first, second = (people.loc[pairs[side]].reset_index() for side in ("focal", "reference"))
    assert len(pairs) > 150 and second["index"].is_unique and first["site"].equals(second["site"])
    assert (first["group"] + second["group"]).eq("BA").all() and (
        first[["y", "age"]] - second[["y", "age"]]
    ).mean().abs().max() < 0.12
    if method in ("optimal", "per-fold", "propensity"):
        assert (first["y"] - second["y"]).abs().max() <= 0.25 * people["y"].std()


def test_a_column_of_two_codes_is_matched_exactly():
    rng = np.random.default_rng(0)
    people = (
        pd.DataFrame(0.1 * rng.standard_normal((40, 9)))
        .add_prefix("x")
        .assign(group=["A", "B"] * 20, sex=[1, 2] * 15 + [1] * 10)
    )
    pairs = match(people, "x0", COMPARE, match_on=["sex", *people.columns[1:9]], max_cost=9, caliper=9)
    assert len(pairs) == 5 and (people["sex"][pairs["focal"]] == 1).all()


def test_cr2_equals_its_definition():
    rng = np.random.default_rng(0)
    families, in_group, covariates, y = (
        rng.integers(25, size=60),
        rng.random(60) < 0.4,
        rng.standard_normal((60, 2)),
        rng.standard_normal(60),
    )
    design = np.column_stack([in_group, np.ones(60), covariates])
    bread = np.linalg.inv(design.T @ design)
    hat, meat = design @ bread @ design.T, np.zeros((4, 4))
    for rows in (np.flatnonzero(families == family) for family in np.unique(families)):
        score = (
            design[rows].T
            @ np.linalg.inv(linalg.sqrtm(np.eye(len(rows)) - hat[np.ix_(rows, rows)]))
            @ (y - hat @ y)[rows]
        )
        meat += np.outer(score, score)
    effect = group_effect(y[:, None], in_group, covariates, families, np.ones(60))
    assert effect.error[0] == pytest.approx(np.sqrt((bread @ meat @ bread)[0, 0]))
    assert effect.freedom == len(set(families[in_group])) - 1


def test_the_tables_equal_a_naive_audit(cohort, predicted):
    people = cohort.people
    tables = audit(predicted, people, COMPARE, match_on=["age", "sex"])
    own = {name: table[table["target"] == "gap"] for name, table in tables.items()}
    focal, reference = (own["matches"][side].to_numpy(int) for side in ("focal_id", "reference_id"))
    everybody = (
        predicted.predictions.query("target == 'gap'").astype({"participant_id": int}).set_index("participant_id")
    )
    rows = everybody.loc[[*focal, *reference]]
    y, p = rows["observed"], rows["predicted"]
    losses = (
        pd.DataFrame(
            {
                "pcod": (y - p) ** 2 / y.var(ddof=0),
                "r": (stats.zscore(y) - stats.zscore(p)) ** 2 / 2,
                "shift": p - y,
                "y": y,
            }
        )
        .groupby(level=0)
        .mean()
    )
    covariates = pd.DataFrame(
        {"B": people["group"] == "B", "age": people["age"], "M": people["sex"] == "M", "one": 1}
    ).astype(float)
    fairness = own["fairness"].set_index("metric")
    for metric, row in fairness.iterrows():
        fit = sm.OLS(losses[metric], covariates.loc[losses.index].assign(y=losses["y"], y2=losses["y"] ** 2)).fit(
            cov_type="HC2"
        )
        t = stats.t(len(focal) - 1)
        expected = [
            fit.params["B"],
            2 * t.sf(abs(fit.tvalues["B"])),
            fit.params["B"] - t.ppf(0.975) * fit.bse["B"],
            (t.ppf(0.975) + t.ppf(0.8)) * fit.bse["B"],
        ]
        assert list(row[["adjusted_gap", "p", "ci_low", "detectable_gap"]]) == pytest.approx(expected)
    r = [stats.pearsonr(y[side], p[side]).statistic for side in (focal, reference)]
    differences = losses.loc[focal].to_numpy() - losses.loc[reference].to_numpy()
    assert list(fairness["gap"]) == pytest.approx([differences[:, 0].mean(), r[1] - r[0], differences[:, 2].mean()])
    flips = np.random.default_rng(1).choice([-1, 1], (20_000, len(focal))) @ differences[:, 2]
    counted = fairness.loc["shift", ["gap", "adjusted_gap"]].abs().min() * len(focal)
    assert fairness.loc["shift", "p_swap"] == pytest.approx(np.mean(np.abs(flips) >= counted), abs=0.05)
    flat = (y - everybody["observed"].mean()) ** 2 / y.var(ddof=0)
    assert fairness.loc["pcod", "constant_gap"] == pytest.approx(flat[focal].mean() - flat[reference].mean())
    errors = own["errors"].iloc[0]
    assert errors["mse"] == pytest.approx(((y - p)[focal] ** 2).mean())
    assert errors["mse"] == pytest.approx(
        errors[["shift_squared", "observed_variance", "predicted_variance"]].sum() - 2 * errors["covariance"]
    )
    means = everybody[["observed", "predicted"]].groupby(level=0).mean()
    calibration = sm.OLS(means["observed"], covariates.assign(p=means["predicted"])).fit().params["B"]
    levene = stats.levene(losses["y"][focal], losses["y"][reference], center="median").pvalue
    assert own["diagnostics"]["calibration_gap"].item() == pytest.approx(calibration) and own["diagnostics"][
        "levene_p"
    ].item() == pytest.approx(levene, abs=0.01)
    age, balance = people.groupby("group")["age"], own["balance"].set_index("variable").loc["age"]
    assert balance["smd_before"] == pytest.approx(age.mean().diff().iloc[1] / np.sqrt(age.var().mean()))
    assert balance["p"] == pytest.approx(stats.ttest_rel(people["age"][focal], people["age"][reference]).pvalue)
    assert sorted([*own["unmatched"]["participant_id"], *focal, *reference]) == list(range(160))


def test_a_group_of_three_is_not_estimable(cohort, predicted):
    people = cohort.people.assign(group=["C"] * 3 + list(cohort.people["group"][3:]))
    table = audit(predicted, people, ("group", "each", "A"))["fairness"].set_index("comparison")
    small = table.loc["group: C vs A"]
    assert (
        small[["gap", "adjusted_gap", "p", "q"]].isna().all(axis=None) and small["reason"].str.contains("3 focal").all()
    )
    assert table.loc["group: B vs A", "p"].notna().all()


def test_intersections_and_everybody_else(cohort, predicted):
    table = (
        audit(predicted, cohort.people, [("group:sex", "B:F", "A:F"), ("site", "site01", "others")])["fairness"]
        .groupby("comparison")
        .first()
    )
    sizes = cohort.people.groupby(["group", "sex"]).size()
    assert list(table.loc["group:sex: B:F vs A:F", ["n_focal", "n_reference"]]) == [
        sizes["B", "F"],
        sizes["A", "F"],
    ]
    assert table.loc["site: site01 vs others", ["n_focal", "n_reference"]].sum() == 160


def test_a_planted_gap_is_found_for_nine_targets_in_ten():
    rng = np.random.default_rng(0)
    focal, traits = np.arange(700) < 140, rng.standard_normal((700, 30))
    edges = traits @ rng.standard_normal((30, 600)) * 0.3 + rng.standard_normal((700, 600))
    y = np.where(focal[:, None], rng.standard_normal(traits.shape), traits) + rng.standard_normal(traits.shape)
    table = audit(
        cross_predict(edges, y, repeats=1, permutations=0),
        pd.DataFrame({"group": np.where(focal, "B", "A")}),
        COMPARE,
    )["fairness"]
    found = table.query("metric == 'pcod'")
    assert ((found["q"] <= 0.05) & (found["adjusted_gap"] > 0)).mean() >= 0.9


def test_training_on_the_focal_group_and_reweighting_narrow_the_gap():
    cohort = simulate_cohort(Simulation(people=500, focal_share=0.25))
    cohort.people.loc[::20, "shifted"] = np.nan
    predicted = cross_predict(
        cohort.edges(),
        cohort.people[["shifted"]],
        families=cohort.people["family"],
        folds=5,
        repeats=1,
        permutations=0,
    )
    tables = audit(predicted, cohort.people, COMPARE, training_population=True, mitigation=True, patterns=True)
    shares, weights = (tables[name].query("metric == 'pcod'") for name in ("training_population", "mitigation"))
    assert (
        shares["adjusted_gap"].is_monotonic_decreasing
        and shares["n_train"].nunique() == 1
        and shares["n_pairs"].nunique() == 1
    )
    assert weights["adjusted_gap"].iloc[0] == pytest.approx(tables["fairness"]["adjusted_gap"][0])
    assert (
        abs(weights["adjusted_gap"].iloc[-1]) < 0.5 * weights["adjusted_gap"].iloc[0]
        and weights["overall_pcod"].is_monotonic_decreasing
    )
    overall = weights.iloc[0][["overall_r", "overall_pcod"]]
    assert list(overall) == pytest.approx(list(predicted.accuracy.iloc[0][["r", "pcod"]]))
    similarity = tables["pattern_similarity"].set_index("trained_on")["similarity_gap"]
    assert similarity["focal"] < 0 < similarity["reference"]


def test_pattern_similarity_equals_the_edgewise_formula(cohort, edges):
    people, confounds = cohort.people, cohort.people[["age"]]
    predicted = cross_predict(edges, people[["signal"]], confounds, model="ridge", repeats=1, folds=3, permutations=0)
    tables, expected = audit(predicted, people, COMPARE, patterns=True), []
    for split, penalty in zip(predicted.study.splits, predicted.results.penalties[:, 0], strict=True):
        train = np.setdiff1d(np.arange(160), split.test)
        x, y = (
            naive.residualise(values, confounds.to_numpy(), train) for values in (edges, people["signal"].to_numpy())
        )
        fitted = naive.kernel_ridge(x @ x.T / (x[train] ** 2).sum(axis=1).mean(), y, train, train, penalty)
        tested = np.intersect1d(split.test, tables["matches"]["focal_id"].to_numpy(int))
        expected.append(np.corrcoef(x[train].T @ fitted, x[tested].T @ (y[tested] - y[tested].mean()))[0, 1])
    assert tables["pattern_similarity"]["focal"].item() == pytest.approx(np.mean(expected), abs=1e-5)
