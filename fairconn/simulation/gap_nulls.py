"""Error rates of the fairness tests, with the models refitted in every simulated cohort.

A table of draws has one row for each p-value, with the scenario, the truth, the matching method and the test that it
comes from.
"""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import partial

import numpy as np
import pandas as pd

from fairconn.models.fairness.api import audit
from fairconn.models.inference import ALPHA
from fairconn.models.prediction.api import CrossPrediction, cross_predict
from fairconn.settings.group import MATCHING
from fairconn.simulation.rescans import predict_rescans
from fairconn.simulation.scenarios import Scenario, TwoGroups, scan_same_people, simulate_groups

PUBLISHED_TEST = "per-split shuffle"
# Without matching, a gap has no p-value.
TESTED_METHODS = tuple(method for method in MATCHING if method != "none")

_N_SWAPS = 199
_N_GAP_PERMUTATIONS = 399
_N_RESCANS = 40
_COMPARE = ("group", "B", "A")
_CONFOUNDS = ["age", "motion", "sex"]


class Truth(StrEnum):
    """Whether a gap is planted: in new people each time, or in the same people with new noise in their edges."""

    NO_GAP = "no gap"
    NEW_PEOPLE = "new people"
    SAME_PEOPLE = "same people"


def gap_draws(
    scenario: Scenario, seed: int, truth: Truth = Truth.NO_GAP, methods: Sequence[str] = TESTED_METHODS
) -> pd.DataFrame:
    """Simulate one cohort, predict its targets, and audit them with each matching method.

    Returns
    -------
    DataFrame
        A table of draws, with a row for each target, matching method and test.
    """
    rng = np.random.default_rng([seed, list(Truth).index(truth), *scenario.name.encode()])
    if truth is Truth.SAME_PEOPLE:
        cohort = scan_same_people(scenario, rng)
        seed = 0  # the same folds too, since per-fold matching depends on them
    else:
        cohort = simulate_groups(scenario, rng, rng, planted=truth is Truth.NEW_PEOPLE)
    results = _predict_each_target(scenario, cohort, seed)
    predictions = pd.concat(result.predictions for result in results).astype({"target": str})
    rescanned = None
    if truth is Truth.SAME_PEOPLE:
        rescanned = _predict_new_scans(scenario, cohort, results, rng)

    audit_groups = partial(
        audit,
        people=cohort.people.join(cohort.targets),  # so that the groups are matched on the raw targets
        compare=_COMPARE,
        gap_permutations=0,
        families="family",
        sites="site" if scenario.sites else None,
        valid_values="all",
        seed=seed,
    )
    is_exchangeable = scenario.groups_alike and truth is Truth.NO_GAP
    draws = []
    for method in methods:
        tables = audit_groups(
            predictions,
            confounds=_CONFOUNDS,
            matching=method,
            swaps=count_swaps(method),
            gap_permutations=_N_GAP_PERMUTATIONS if is_exchangeable and method == "optimal" else 0,
        )
        if rescanned is not None:
            true_gaps = audit_groups(rescanned, confounds=_CONFOUNDS, matching=method, swaps=0)["fairness"]
            tables["fairness"]["true_gap"] = true_gaps["adjusted_gap"]
        tests = gap_tests(tables["fairness"])
        if is_exchangeable:
            tests += _group_difference_tests(tables)
        if method == "optimal":
            tests.append(per_split_shuffle(predictions, tables["matches"], rng))
        draws += [test.assign(matching=method) for test in tests]
    if scenario.retrains and truth is Truth.NO_GAP:
        for result in results:
            tables = audit_groups(
                result, training_population=True, focal_shares=(0, 1), training_draws=1, mitigation=True, swaps=0
            )
            draws += _retrained_tests(tables)
    return pd.concat(draws).assign(scenario=scenario.name, truth=truth.value)


def _predict_each_target(scenario: Scenario, cohort: TwoGroups, seed: int) -> list[CrossPrediction]:
    results = []
    for target, edges in zip(cohort.targets, cohort.edges, strict=True):
        result = cross_predict(
            edges,
            cohort.targets[[target]],
            cohort.people[_CONFOUNDS],
            families=cohort.people["family"],
            sites=cohort.people["site"] if scenario.sites else None,
            repeats=1 if scenario.sites else 4,
            folds=5,
            permutations=0,
            valid_values="all",  # among thousands of skewed draws, some have a lone far value
            seed=seed,
        )
        results.append(result)
    return results


def _predict_new_scans(
    scenario: Scenario, cohort: TwoGroups, results: Sequence[CrossPrediction], rng: np.random.Generator
) -> pd.DataFrame:
    """Apply the fitted models to many further scans of the same people, which shows the models' true gap."""
    new_edges = np.array([scan_same_people(scenario, rng).edges for _ in range(_N_RESCANS)])
    changes = new_edges - cohort.edges  # (n_rescans, n_targets, n_people, n_edges)
    tables = [predict_rescans(result, changes[:, target]) for target, result in enumerate(results)]
    return pd.concat(tables).astype({"target": str})


def count_swaps(method: str) -> int:
    """Give the number of label swaps to ask of a matching method. Only optimal pairs can be swapped."""
    return _N_SWAPS if method == "optimal" else 0


def gap_tests(fairness: pd.DataFrame) -> list[pd.DataFrame]:
    """Take the draws of the adjusted test and of the label swap from an audit's fairness table."""
    adjusted = fairness.reindex(columns=["target", "p", "n_pairs", "adjusted_gap", "ci_low", "ci_high", "true_gap"])
    swap = pd.DataFrame({"p": fairness["p_swap"], "test": "swap " + fairness["metric"]})
    return [adjusted.assign(test=fairness["metric"]), swap]


def _group_difference_tests(tables: Mapping[str, pd.DataFrame]) -> list[pd.DataFrame]:
    """Take the draws of the tests that ask whether the groups differ. Their null holds only for groups alike."""
    return [
        pd.DataFrame({"p": tables["balance"]["p"], "test": "balance"}),
        pd.DataFrame({"p": tables["diagnostics"]["mean_difference_p"], "test": "mean difference"}),
        pd.DataFrame({"p": tables["diagnostics"]["levene_p"], "test": "levene"}),
    ]


def _retrained_tests(tables: Mapping[str, pd.DataFrame]) -> list[pd.DataFrame]:
    retrained = {
        "trained on one group": tables["training_population"],
        "reweighted": tables["mitigation"].query("strength == 1"),
    }
    return [
        pd.DataFrame({"p": gaps["p"], "test": f"{name}: " + gaps["metric"], "matching": "optimal"})
        for name, gaps in retrained.items()
    ]


def per_split_shuffle(predictions: pd.DataFrame, matches: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Run the published test of the gap in predictive COD, for comparison: labels are swapped anew in each repeat.

    Parameters
    ----------
    predictions, matches : DataFrame
        The tables of those names, in which people are called by their row numbers.
    rng : Generator
    """
    p_values = []
    for target, pairs in matches.groupby("target"):
        rows = predictions[predictions["target"] == target]
        repeat = rows["repeat"].to_numpy() - 1
        person = rows["participant_id"].to_numpy(int)
        squared_errors = np.full((repeat.max() + 1, person.max() + 1), np.nan)
        squared_errors[repeat, person] = (rows["observed"] - rows["predicted"]) ** 2

        focal = pairs["focal_id"].to_numpy(int)
        reference = pairs["reference_id"].to_numpy(int)
        differences = squared_errors[:, focal] - squared_errors[:, reference]
        differences = differences[np.isfinite(differences)]
        null = rng.choice([-1, 1], (_N_SWAPS, len(differences))) @ differences
        p_values.append(np.mean(np.abs(null) > abs(differences.sum())))
    return pd.DataFrame({"p": p_values, "test": PUBLISHED_TEST})


def summarise(draws: pd.DataFrame) -> pd.DataFrame:
    """Count the false alarms and the power at 5%, and how often the 95% intervals cover.

    Returns
    -------
    DataFrame
        A row for each scenario, matching method and test. Without a gap, the intervals must cover 0, which is
        1 - `false_alarms`. With one, `coverage` is of what they describe: these fitted models' gap for these people,
        over new scans. `retraining_coverage` is of its mean over models refitted to new scans, and
        `population_coverage` is of its mean over new people.
    """
    cell = ["scenario", "matching", "test"]
    draws = draws.dropna(subset="p").reset_index(drop=True)
    # The same people keep their targets, so each target has its own mean gap. Among new people they all share one.
    target = draws["target"].where(draws["truth"] == Truth.SAME_PEOPLE, "any")
    mean_gap = draws.groupby([*cell, "truth", target])["adjusted_gap"].transform("mean")
    draws["covered"] = _covers(draws, draws["true_gap"])
    draws["mean_covered"] = _covers(draws, mean_gap)
    draws["rejected"] = draws["p"] <= ALPHA

    no_gap = draws[draws["truth"] == Truth.NO_GAP].groupby(cell, sort=False)
    same_people = draws[draws["truth"] == Truth.SAME_PEOPLE].groupby(cell, sort=False)
    new_people = draws[draws["truth"] == Truth.NEW_PEOPLE].groupby(cell, sort=False)
    false_alarms = no_gap.agg(draws=("p", "size"), pairs=("n_pairs", "median"), false_alarms=("rejected", "mean"))
    coverage = same_people.agg(
        coverage_draws=("covered", "count"),
        coverage=("covered", "mean"),
        retraining_coverage=("mean_covered", "mean"),
    )
    power = new_people.agg(power=("rejected", "mean"), population_coverage=("mean_covered", "mean"))
    return false_alarms.join(coverage).join(power).reset_index()


def _covers(draws: pd.DataFrame, gap: pd.Series) -> pd.Series:
    """Give 1 where a draw's interval holds the gap, 0 where it does not, and NaN for a test without an interval."""
    inside = gap.between(draws["ci_low"], draws["ci_high"])
    return inside.astype(float).where(draws["ci_low"].notna())
