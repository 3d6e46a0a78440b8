"""An audit's tables, against statsmodels, SciPy and a planted truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from fairconn.models import audit, cross_predict

COMPARE = ("group", "B", "A")


@pytest.fixture(scope="module")
def tables(cohort, result):
    """The audit's rows for one target."""
    tables = audit(result, cohort.people, COMPARE, match_on=["age", "sex"])
    return {name: table[table["target"] == "gap"] for name, table in tables.items()}


@pytest.fixture(scope="module")
def gaps(tables):
    return tables["fairness"].set_index("metric")


@pytest.fixture(scope="module")
def focal(tables):
    return tables["matches"]["focal_id"].to_numpy(int)


@pytest.fixture(scope="module")
def reference(tables):
    return tables["matches"]["reference_id"].to_numpy(int)


@pytest.fixture(scope="module")
def predictions(result):
    """Everybody's predictions of that target, with a row for each repeat, indexed by person."""
    return result.predictions.query("target == 'gap'").astype({"participant_id": int}).set_index("participant_id")


@pytest.fixture(scope="module")
def matched(predictions, focal, reference):
    return predictions.loc[[*focal, *reference]]


@pytest.fixture(scope="module")
def losses(matched):
    """Each matched person's losses and observed value, averaged over the repeats."""
    observed = matched["observed"]
    predicted = matched["predicted"]
    by_row = {
        "pcod": (observed - predicted) ** 2 / observed.var(ddof=0),
        "r": (stats.zscore(observed) - stats.zscore(predicted)) ** 2 / 2,
        "shift": predicted - observed,
        "observed": observed,
    }
    return pd.DataFrame(by_row).groupby(level=0).mean()


@pytest.fixture(scope="module")
def design(cohort):
    people = cohort.people
    columns = {"focal": people["group"] == "B", "age": people["age"], "male": people["sex"] == "M", "intercept": 1}
    return pd.DataFrame(columns).astype(float)


@pytest.mark.parametrize("metric", ["pcod", "r", "shift"])
def test_the_adjusted_gap_is_a_regression_coefficient(gaps, losses, design, focal, metric):
    design = design.loc[losses.index].assign(observed=losses["observed"], squared=losses["observed"] ** 2)
    # Without relatives, CR2 is HC2.
    fit = sm.OLS(losses[metric], design).fit(cov_type="HC2")
    estimate = fit.params["focal"]
    error = fit.bse["focal"]
    t = stats.t(len(focal) - 1)

    row = gaps.loc[metric]
    assert row["adjusted_gap"] == pytest.approx(estimate)
    assert row["p"] == pytest.approx(2 * t.sf(abs(estimate / error)))
    assert row["ci_low"] == pytest.approx(estimate - t.ppf(0.975) * error)
    assert row["ci_high"] == pytest.approx(estimate + t.ppf(0.975) * error)
    n_tests = 2 * len(gaps)  # the audit has a second target
    assert row["detectable_gap"] == pytest.approx((t.ppf(1 - 0.025 / n_tests) + t.ppf(0.8)) * error)


def test_the_plain_gap_is_the_difference_between_the_groups(gaps, losses, matched, focal, reference):
    loss_gaps = losses.loc[focal].mean() - losses.loc[reference].mean()
    focal_r = matched.loc[focal, "observed"].corr(matched.loc[focal, "predicted"])
    reference_r = matched.loc[reference, "observed"].corr(matched.loc[reference, "predicted"])

    assert gaps.loc["pcod", "gap"] == pytest.approx(loss_gaps["pcod"])
    assert gaps.loc["r", "gap"] == pytest.approx(reference_r - focal_r)
    assert gaps.loc["shift", "gap"] == pytest.approx(loss_gaps["shift"])


def test_swapping_labels_flips_the_signs_of_the_pairs_differences(gaps, losses, focal, reference):
    differences = losses.loc[focal, "shift"].to_numpy() - losses.loc[reference, "shift"].to_numpy()
    signs = np.random.default_rng(1).choice([-1, 1], (20_000, len(differences)))
    null = signs @ differences / len(differences)
    surviving_gap = gaps.loc["shift", ["gap", "adjusted_gap"]].abs().min()

    assert gaps.loc["shift", "p_swap"] == pytest.approx(np.mean(np.abs(null) >= surviving_gap), abs=0.05)


def test_the_constant_gap_is_that_of_predicting_the_mean(gaps, predictions, matched, focal, reference):
    observed = matched["observed"]
    loss = (observed - predictions["observed"].mean()) ** 2 / observed.var(ddof=0)

    assert gaps.loc["pcod", "constant_gap"] == pytest.approx(loss[focal].mean() - loss[reference].mean())


def test_the_parts_of_the_error_add_up(tables, matched, focal):
    parts = tables["errors"].set_index("group").loc["focal"]
    errors = matched.loc[focal, "predicted"] - matched.loc[focal, "observed"]

    assert parts["mse"] == pytest.approx((errors**2).mean())
    squares = parts["shift_squared"] + parts["observed_variance"] + parts["predicted_variance"]
    assert parts["mse"] == pytest.approx(squares - 2 * parts["covariance"])


def test_levenes_test_agrees_with_scipy(tables, losses, focal, reference):
    levene = stats.levene(losses.loc[focal, "observed"], losses.loc[reference, "observed"], center="median")

    assert tables["diagnostics"]["levene_p"].item() == pytest.approx(levene.pvalue, abs=0.01)


def test_balance_is_a_standardised_difference_and_a_paired_test(cohort, tables, focal, reference):
    age = cohort.people["age"]
    by_group = age.groupby(cohort.people["group"])
    difference = by_group.mean()["B"] - by_group.mean()["A"]

    balance = tables["balance"].set_index("variable").loc["age"]
    assert balance["smd_before"] == pytest.approx(difference / np.sqrt(by_group.var().mean()))
    assert balance["p"] == pytest.approx(stats.ttest_rel(age[focal], age[reference]).pvalue)


def test_everybody_is_either_matched_or_unmatched(cohort, tables, focal, reference):
    listed = [*tables["unmatched"]["participant_id"], *focal, *reference]

    assert sorted(listed) == list(cohort.people.index)


def test_a_planted_gap_is_found_for_nine_targets_in_ten():
    rng = np.random.default_rng(0)
    in_focal = np.arange(700) < 140
    traits = rng.standard_normal((700, 30))
    edges = traits @ rng.standard_normal((30, 600)) * 0.3 + rng.standard_normal((700, 600))
    # The focal group's targets follow traits that the edges do not hold.
    other_traits = rng.standard_normal(traits.shape)
    targets = np.where(in_focal[:, None], other_traits, traits) + rng.standard_normal(traits.shape)
    people = pd.DataFrame({"group": np.where(in_focal, "B", "A")})

    tables = audit(cross_predict(edges, targets, repeats=1, permutations=0), people, COMPARE)

    gaps = tables["fairness"].query("metric == 'pcod'")
    detected = (gaps["q"] <= 0.05) & (gaps["adjusted_gap"] > 0)
    assert detected.mean() >= 0.9
