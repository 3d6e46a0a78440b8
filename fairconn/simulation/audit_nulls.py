"""Error rates of the audit's three questions, between made-up groups in a population's connectomes.

When the groups' means differ, no model passes all three. So there are nulls of two directions. Where the edges are made
from the target, matched people are predicted alike. Where the target is made from the edges, a model that knows the
rule is calibrated and has equal errors. Between exchangeable groups, every null holds at once.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fairconn.models.fairness.api import audit
from fairconn.models.fairness.losses import GAP_METRICS
from fairconn.models.fairness.unmatched_gaps import UNMATCHED_METRICS
from fairconn.models.inference import ALPHA
from fairconn.models.prediction.api import CrossPrediction
from fairconn.simulation.complications import N_PEOPLE, Scenario
from fairconn.simulation.outcomes import N_TARGETS, Measure, outcomes, predict_by_default
from fairconn.simulation.population import Population, z_scores

ANY_FINDING = "any finding"

# The folds never depend on the groups, so one fit serves this many groupings.
_N_GROUPINGS = 10
_N_AUDITED_TARGETS = 2
_NOISE = 0.7
_ALL_METRICS = (*GAP_METRICS, *UNMATCHED_METRICS)
_FOCAL_SHARE = 0.3
# With the focal share above, a mean that is lower by this many SDs of the noise makes its squared error 59% higher.
_MISSED_MEAN = 1.305
_WIDER_NOISE = 1.3
_MEAN_ABSOLUTE_NORMAL = np.sqrt(2 / np.pi)


def _audit(
    predictions: CrossPrediction | pd.DataFrame, people: pd.DataFrame, is_focal: np.ndarray, **options: Any
) -> pd.DataFrame:
    """Audit a grouping for each column of (n_people, n_groupings) `is_focal`, and give the table of gaps."""
    groups = pd.DataFrame(np.where(is_focal, "B", "A")).add_prefix("group")
    compare = [(column, "B", "A") for column in groups]
    return audit(predictions, people.join(groups), compare, swaps=0, valid_values="all", **options)["fairness"]


def _alarms(gaps: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """Count each metric's false alarms. Where all the nulls hold, count those of a whole comparison too."""
    tested = gaps.dropna(subset="p")
    draws = [outcomes(Measure.FALSE_ALARMS, name, tested["p"][tested["metric"] == name] <= ALPHA) for name in metrics]
    if metrics == _ALL_METRICS:
        findings = gaps.dropna(subset="q").groupby("comparison")["finding"].any()
        draws.append(outcomes(Measure.FALSE_ALARMS, ANY_FINDING, findings))
    return pd.concat(draws)


def _fit(cohort: Population, targets: np.ndarray, rng: np.random.Generator) -> CrossPrediction:
    people = cohort.table().assign(age=rng.standard_normal(len(cohort)))
    return predict_by_default(cohort.edges, targets, people, ["age"], permutations=0, repeats=1)


def _by_family(cohort: Population, rng: np.random.Generator, share: float | np.ndarray) -> np.ndarray:
    """Put each family into the focal group with some probability, once for each grouping."""
    return rng.random((cohort.families.max() + 1, _N_GROUPINGS))[cohort.families] < share


def _leaning_on(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw groupings in which people with higher (n_people,) values are more often focal, by about 0.8 SD."""
    log_odds = 0.9 * z_scores(values)[:, None] - 1
    return rng.logistic(size=(len(values), _N_GROUPINGS)) < log_odds


def _exchangeable(population: Population, rng: np.random.Generator, *, focal_share: float) -> pd.DataFrame:
    """Draw the groups at random, with skewed errors."""
    cohort = population.draw(N_PEOPLE, rng)
    targets = cohort.signals(rng, _N_AUDITED_TARGETS) + _NOISE * cohort.noise(rng, _N_AUDITED_TARGETS, skewed=True)
    return _alarms(
        _audit(_fit(cohort, targets, rng), cohort.table(), _by_family(cohort, rng, focal_share)), _ALL_METRICS
    )


def _leaning_on_site(population: Population, rng: np.random.Generator) -> pd.DataFrame:
    """Put more of the focal group at the noisier sites, and do not match on the site."""
    cohort = population.draw(N_PEOPLE, rng)
    noisiness = np.tanh(cohort.site_effects(rng, 1))
    noise = _NOISE * (1 + 0.5 * noisiness) * cohort.noise(rng, _N_AUDITED_TARGETS)
    result = _fit(cohort, cohort.signals(rng, _N_AUDITED_TARGETS) + noise, rng)
    is_focal = _by_family(cohort, rng, 0.35 + 0.3 * noisiness)
    return _alarms(_audit(result, cohort.table(), is_focal, match_on=["age"]), _ALL_METRICS)


def _edges_from_target(population: Population, rng: np.random.Generator) -> pd.DataFrame:
    """Draw groups that differ in a target, and add it to everybody's edges by one rule."""
    cohort = population.draw(N_PEOPLE, rng)
    target = rng.standard_normal(len(cohort))
    # The pattern is the difference between two real people's edges, so it lies where the edges vary anyway.
    pattern = np.subtract(*population.edges[rng.choice(len(population), 2, replace=False)])
    changed = Population(
        cohort.edges + np.outer(0.1 * target, pattern), cohort.families, cohort.sites, cohort.quantities
    )
    result = _fit(changed, target[:, None], rng)
    return _alarms(_audit(result, cohort.table(), _leaning_on(target, rng), gap_permutations=0), GAP_METRICS)


def _as_table(observed: np.ndarray, predicted: np.ndarray) -> pd.DataFrame:
    """Tabulate some (n_people, n_targets) predictions as another model's."""
    person, target = np.indices(observed.shape).reshape(2, -1)
    return pd.DataFrame(
        {"participant_id": person, "target": target, "observed": observed.ravel(), "predicted": predicted.ravel()}
    )


def _audit_rule(cohort: Population, observed: np.ndarray, predicted: np.ndarray, is_focal: np.ndarray) -> pd.DataFrame:
    return _audit(_as_table(observed, predicted), cohort.table(), is_focal, families="family", confounds=["site"])


def _target_from_edges(population: Population, rng: np.random.Generator) -> pd.DataFrame:
    """Draw groups that differ in the edges, and audit the very rule that makes the target from those."""
    cohort = population.draw(N_PEOPLE, rng)
    signal = cohort.signals(rng, 1)
    observed = signal + _NOISE * cohort.noise(rng, 1, skewed=True)
    return _alarms(_audit_rule(cohort, observed, signal, _leaning_on(signal[:, 0], rng)), UNMATCHED_METRICS)


def _following_a_fitted_model(population: Population, rng: np.random.Generator) -> pd.DataFrame:
    """Draw groups that differ in what a fitted model predicts for them, and in nothing beyond that."""
    cohort = population.draw(N_PEOPLE, rng)
    result = _fit(cohort, cohort.signals(rng, 1) + _NOISE * cohort.noise(rng, 1), rng)
    is_focal = _leaning_on(result.study.moments(result.results).predicted[0], rng)
    return _alarms(_audit(result, cohort.table(), is_focal), ["calibration"])


def _missed_mean(population: Population, rng: np.random.Generator) -> pd.DataFrame:
    """Audit a model that misses the focal group's lower mean, so that its squared error there is 59% higher."""
    cohort = population.draw(N_PEOPLE, rng)
    is_focal = _by_family(cohort, rng, _FOCAL_SHARE)[:, :1]
    signals = cohort.signals(rng, N_TARGETS)
    observed = signals + _NOISE * (cohort.noise(rng, N_TARGETS) - _MISSED_MEAN * (is_focal - _FOCAL_SHARE))
    # One audit for each target, so that no target's finding helps another's past the false discovery rate.
    gaps = pd.concat(
        _audit_rule(cohort, observed[:, [t]], signals[:, [t]], is_focal).assign(target=t) for t in range(N_TARGETS)
    )
    calibration = gaps[gaps["metric"] == "calibration"]
    true_gap = -_NOISE * _MISSED_MEAN
    by_everybody = gaps[gaps["metric"].isin(UNMATCHED_METRICS)]
    return pd.concat(
        [
            outcomes(Measure.POWER, ANY_FINDING, by_everybody.groupby("target")["finding"].any()),
            outcomes(Measure.POWER, "error", gaps["p"][gaps["metric"] == "error"] <= ALPHA),
            outcomes(Measure.POWER, "pcod", gaps["p"][gaps["metric"] == "pcod"] <= ALPHA),
            outcomes(
                Measure.COVERAGE,
                "calibration",
                (calibration["ci_low"] <= true_gap) & (true_gap <= calibration["ci_high"]),
            ),
        ]
    )


def _wider_errors(population: Population, rng: np.random.Generator) -> pd.DataFrame:
    """Audit a calibrated model whose errors are 30% larger for the focal group."""
    cohort = population.draw(N_PEOPLE, rng)
    is_focal = _by_family(cohort, rng, _FOCAL_SHARE)[:, :1]
    signals = cohort.signals(rng, N_TARGETS)
    observed = signals + _NOISE * np.where(is_focal, _WIDER_NOISE, 1) * cohort.noise(rng, N_TARGETS)
    gaps = _audit_rule(cohort, observed, signals, is_focal)
    errors = gaps[gaps["metric"] == "error"]
    true_gap = _NOISE * (_WIDER_NOISE - 1) * _MEAN_ABSOLUTE_NORMAL
    return pd.concat(
        [
            outcomes(Measure.POWER, "error", errors["p"] <= ALPHA),
            outcomes(Measure.COVERAGE, "error", (errors["ci_low"] <= true_gap) & (true_gap <= errors["ci_high"])),
            _alarms(gaps, ["calibration"]),
        ]
    )


SCENARIOS: dict[str, Scenario] = {
    "exchangeable groups, one of 20": partial(_exchangeable, focal_share=20 / N_PEOPLE),
    "exchangeable halves": partial(_exchangeable, focal_share=0.5),
    "groups that lean on an unmatched site": _leaning_on_site,
    "edges made from the target": _edges_from_target,
    "target made from the edges": _target_from_edges,
    "groups that follow a fitted model": _following_a_fitted_model,
    "a missed mean": _missed_mean,
    "errors 30% larger": _wider_errors,
}
