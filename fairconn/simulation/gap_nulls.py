"""Error rates of the fairness tests, with the models refitted in every simulated cohort.

Edges are made from the target and the confounds by one rule for everybody. So people with equal targets and
confounds are predicted alike, however much their groups differ in these: there is no gap to find.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairconn.connectome.correlation import connectivity, fisher_z
from fairconn.models.fairness.api import audit
from fairconn.models.prediction.api import CrossPrediction, cross_predict
from fairconn.settings.group import MATCHING
from fairconn.simulation.rescans import predict_rescans

TARGETS = 10
_EDGES = 60
_RESCANS = 40
COMPARE = ("group", "B", "A")
PUBLISHED_TEST = "per-split shuffle"
ABIDE_TARGETS = ("AGE_AT_SCAN", "FIQ")
# A gap is planted in new people each time, or in the same people with new noise in their edges.
TRUTHS = NO_GAP, NEW_PEOPLE, SAME_PEOPLE = "no gap", "new people", "same people"
_ABIDE_CONFOUNDS = ["SEX", "func_mean_fd", "SITE_ID"]


@dataclass(frozen=True)
class Scenario:
    """Group B's target has this `mean` and `spread`, and its confounds are shifted by `confounds`."""

    name: str
    n_focal: int
    n_reference: int
    mean: float = 0.0
    spread: float = 1.0
    confounds: float = 0.0
    skewed: bool = False
    families: bool = False
    sites: int = 0
    signal: float = 0.13
    retrains: bool = False

    @property
    def groups_alike(self) -> bool:
        return not (self.mean or self.confounds) and self.spread == 1


SCENARIOS = (
    Scenario("alike", 130, 300, families=True),
    Scenario("small", 55, 160, 0.4, 1.2, 0.4),
    Scenario("mean", 130, 300, mean=0.6),
    Scenario("variance", 130, 300, spread=1.5),
    Scenario("confounds", 130, 300, confounds=0.8),
    Scenario("skewed, strong model", 130, 300, 0.4, 1.2, skewed=True, signal=0.3),
    Scenario("families", 130, 300, 0.4, 1.2, 0.4, families=True, retrains=True),
    Scenario("no signal", 130, 300, 0.4, 1.2, 0.4, families=True, signal=0),
    Scenario("held-out sites", 200, 400, 0.4, 1.2, 0.4, families=True, sites=5),
    Scenario("large", 580, 1000, 0.4, 1.2, 0.4, skewed=True, families=True),
)


def simulate(
    scenario: Scenario, rng: np.random.Generator, scans: np.random.Generator, planted: bool
) -> tuple[list[np.ndarray], pd.DataFrame, pd.DataFrame]:
    """Edges, targets and people. `rng` draws the people, and `scans` the noise in their edges.

    With `planted`, group B's edges say nothing of its targets and are offset.
    """
    n = scenario.n_focal + scenario.n_reference
    focal = np.arange(n) < scenario.n_focal
    sizes = rng.choice([1, 2, 3], n, p=[0.4, 0.45, 0.15] if scenario.families else [1, 0, 0])
    family = 2 * np.repeat(np.arange(n), sizes)[:n] + focal
    site = rng.integers(scenario.sites or 1, size=2 * n + 1)[family]

    def familial(count: int, rng: np.random.Generator = rng) -> np.ndarray:
        return (rng.standard_normal((2 * n + 1, count))[family] + rng.standard_normal((n, count))) / np.sqrt(2)

    age, motion = (familial(2) + scenario.confounds * focal[:, None]).T
    sex = rng.random(n) < 0.5 + 0.15 * scenario.confounds * focal
    traits = familial(TARGETS)
    traits = (np.exp(0.6 * traits) - 1.2) / 0.79 if scenario.skewed else traits
    traits = np.where(focal[:, None], scenario.mean + scenario.spread * traits, traits)
    confounds = np.column_stack([age, motion, sex, 0.5 * rng.standard_normal(scenario.sites or 1)[site]])
    expressed = np.where(focal[:, None] & planted, scenario.mean + 0.5, traits)
    # Each target has edges of its own. Otherwise the other targets would give the group away.
    causes = [np.column_stack([scenario.signal * trait, 0.2 * confounds]) for trait in expressed.T]
    # Planted cohorts come from one population, so that they share one true gap for the intervals to cover.
    loadings = (np.random.default_rng(0) if planted else rng for _ in causes)
    edges = [
        own @ source.standard_normal((own.shape[1], _EDGES)) + familial(_EDGES, scans)
        for own, source in zip(causes, loadings, strict=True)
    ]
    people = {
        "group": np.where(focal, "B", "A"),
        "family": family,
        "site": site,
        "age": age,
        "motion": motion,
        "sex": sex,
    }
    return edges, pd.DataFrame(traits + 0.2 * confounds.sum(axis=1, keepdims=True)), pd.DataFrame(people)


def _scan_again(scenario: Scenario, scans: np.random.Generator) -> tuple[list[np.ndarray], pd.DataFrame, pd.DataFrame]:
    return simulate(scenario, np.random.default_rng(list(scenario.name.encode())), scans, planted=True)


def gap_draws(
    scenario: Scenario, seed: int, truth: str = NO_GAP, methods: Sequence[str] = tuple(MATCHING)
) -> pd.DataFrame:
    """One simulated cohort's p-values: a row for each target, matching method and test."""
    planted = truth != NO_GAP
    rng = np.random.default_rng([seed, TRUTHS.index(truth), *scenario.name.encode()])
    if truth == SAME_PEOPLE:  # and the same folds, on which per-fold matching depends
        seed, (edges, targets, people) = 0, _scan_again(scenario, rng)
    else:
        edges, targets, people = simulate(scenario, rng, rng, planted)
    confounds, sites = ["age", "motion", "sex"], "site" if scenario.sites else None
    options: dict[str, Any] = {
        "sites": people["site"] if sites else None,
        "repeats": 1 if sites else 4,
        "folds": 5,
        "permutations": 0,
        "seed": seed,
    }
    predicted = [
        cross_predict(own, targets[[target]], people[confounds], families=people["family"], **options)
        for target, own in enumerate(edges)
    ]
    rows, found = pd.concat(one.predictions.astype({"target": str}) for one in predicted), []
    people = people.join(targets.add_prefix("y"))
    settings: dict[str, Any] = {
        "families": "family",
        "sites": sites,
        "seed": seed,
        "match_on": confounds,
    }
    rescanned = None
    if truth == SAME_PEOPLE:
        changes = np.array([_scan_again(scenario, rng)[0] for _ in range(_RESCANS)]) - edges
        rescanned = pd.concat(map(predict_rescans, predicted, changes.swapaxes(0, 1))).astype({"target": str})
    for method in methods:
        tables = audit(rows, people, COMPARE, matching=method, swaps=199 if method == "optimal" else 0, **settings)
        if rescanned is not None:
            expected = audit(
                rescanned, people, COMPARE, matching=method, swaps=199 if method == "optimal" else 0, **settings
            )["fairness"]
            tables["fairness"]["true_gap"] = expected["adjusted_gap"]
        found += [part.assign(matching=method) for part in _tests(tables, scenario.groups_alike and not planted)]
        if method == "optimal":
            found.append(per_split_shuffle(rows, tables["matches"], rng).assign(matching=method))
    for one in predicted if scenario.retrains and not planted else ():
        tables = audit(
            one,
            people,
            COMPARE,
            training_population=True,
            mitigation=True,
            focal_shares=(0, 1),
            training_draws=1,
            **settings,
        )
        for name, retrained in (
            ("trained on one group", tables["training_population"]),
            ("reweighted", tables["mitigation"].query("strength == 1")),
        ):
            found.append(
                pd.DataFrame({"p": retrained["p"], "test": f"{name}: " + retrained["metric"], "matching": "optimal"})
            )
    return pd.concat(found).assign(scenario=scenario.name, truth=truth)


def _tests(tables: dict[str, pd.DataFrame], groups_alike: bool) -> Iterator[pd.DataFrame]:
    fairness = tables["fairness"]
    columns = ["target", "p", "n_pairs", "adjusted_gap", "ci_low", "ci_high", "true_gap"]
    yield fairness.reindex(columns=columns).assign(test=fairness["metric"])
    yield pd.DataFrame({"p": fairness["p_swap"], "test": "swap " + fairness["metric"]})
    if groups_alike:  # these three ask whether the groups differ, so only here is their null true
        yield pd.DataFrame({"p": tables["balance"]["p"], "test": "balance"})
        for name in ("calibration", "levene"):
            yield pd.DataFrame({"p": tables["diagnostics"][f"{name}_p"], "test": name})


def per_split_shuffle(predictions: pd.DataFrame, matches: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """The published test of the COD gap, for comparison: labels are swapped anew in each repeat."""
    p = []
    for target, pairs in matches.groupby("target"):
        rows = predictions[predictions["target"] == target]
        errors = np.full((rows["repeat"].max(), rows["participant_id"].astype(int).max() + 1), np.nan)
        errors[rows["repeat"] - 1, rows["participant_id"].astype(int)] = (rows["observed"] - rows["predicted"]) ** 2
        differences = errors[:, pairs["focal_id"].to_numpy(int)] - errors[:, pairs["reference_id"].to_numpy(int)]
        differences = differences[np.isfinite(differences)]
        null = rng.choice([-1, 1], (199, len(differences))) @ differences
        p.append(np.mean(np.abs(null) > abs(differences.sum())))
    return pd.DataFrame({"p": p, "test": PUBLISHED_TEST})


@cache
def _predict_abide(folder: Path, target: str, refit: int) -> tuple[CrossPrediction, pd.DataFrame]:
    people = pd.read_csv(folder / "participants.csv", na_values=[-9999]).dropna(subset=[target, *_ABIDE_CONFOUNDS])
    with np.load(folder / "timeseries_cc200.npz") as series:
        people = people[people["SUB_ID"].astype(str).isin(series.files)]
        matrices = (connectivity(series[name].astype(float)) for name in people["SUB_ID"].astype(str))
        edges = np.array([fisher_z(matrix[np.triu_indices(len(matrix), 1)]) for matrix in matrices], np.float32)
    confounds = people[_ABIDE_CONFOUNDS].astype({"SEX": str}).reset_index(drop=True)
    return cross_predict(edges, people[[target]], confounds, repeats=2, permutations=0, seed=refit), confounds


def abide_draws(folder: Path, target: str, seed: int) -> pd.DataFrame:
    """Real connectomes and targets, with groups drawn from the target and head motion alone.

    The folds never depend on the groups, so one fit serves 500 draws.
    """
    predicted, people = _predict_abide(folder, target, seed // 50)
    rng, found = np.random.default_rng([seed, 17]), []
    numeric = np.column_stack([predicted.study.problem.targets, people["func_mean_fd"]])
    scores = ((numeric - numeric.mean(axis=0)) / numeric.std(axis=0)).clip(-3, 3)
    leaning = scores @ rng.uniform(-0.5, 0.5, (2, TARGETS)) + rng.uniform(-2, -0.5, TARGETS)
    groups = pd.DataFrame(np.where(rng.logistic(size=leaning.shape) < leaning, "B", "A")).add_prefix("group")
    compare = [(column, "B", "A") for column in groups]
    for method in MATCHING:
        tables = audit(
            predicted,
            people.join(groups),
            compare,
            seed=seed,
            match_on=_ABIDE_CONFOUNDS,
            matching=method,
            swaps=199 if method == "optimal" else 0,
        )
        found += [part.assign(matching=method) for part in _tests(tables, groups_alike=False)]
    return pd.concat(found).assign(scenario=f"ABIDE {target}", truth=NO_GAP)


def summarise(draws: pd.DataFrame) -> pd.DataFrame:
    """False alarms and power at 5%, and how often the 95% intervals cover.

    Without a gap they must cover 0, which is 1 - false alarms. With one, `coverage` is of what they describe:
    these fitted models' gap for these people, over new scans. `retraining_coverage` is of its mean over
    models refitted to new scans, and `population_coverage` of its mean over new people.
    """
    keys = ["scenario", "matching", "test"]
    draws = draws.dropna(subset="p").reset_index(drop=True)
    target = draws["target"].where(draws["truth"] == SAME_PEOPLE, "any")
    mean_gap = draws.groupby([*keys, "truth", target])["adjusted_gap"].transform("mean")
    for name, gap in (("covered", draws["true_gap"]), ("mean_covered", mean_gap)):
        draws[name] = gap.between(draws["ci_low"], draws["ci_high"]).astype(float).where(draws["ci_low"].notna())
    draws["rejected"] = draws["p"] <= 0.05
    null, new, same = (draws[draws["truth"] == truth].groupby(keys, sort=False) for truth in TRUTHS)
    table = null.agg(draws=("p", "size"), pairs=("n_pairs", "median"), false_alarms=("rejected", "mean"))
    table = table.join(same.agg(coverage_draws=("covered", "count"), coverage=("covered", "mean")))
    table = table.join(same.agg(retraining_coverage=("mean_covered", "mean")))
    return table.join(new.agg(power=("rejected", "mean"), population_coverage=("mean_covered", "mean"))).reset_index()
