"""Error rates of the test of accuracy, in cohorts with the complications that real ones have.

Each scenario draws a cohort from a population's connectomes, and makes up targets for it. Those of the null scenarios
share only a confound, a site or a family with the edges. The family and the site are in the table, but are not named.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from fairconn.models.inference import ALPHA
from fairconn.models.prediction.api import CrossPrediction
from fairconn.models.prediction.applied import find_seen, score_applied
from fairconn.models.prediction.features import prepare_features
from fairconn.models.prediction.fitted import FittedModel
from fairconn.simulation.outcomes import N_TARGETS, Measure, outcomes, predict_by_default
from fairconn.simulation.population import Population, z_scores

Scenario = Callable[[Population, np.random.Generator], pd.DataFrame]

N_PEOPLE = 300
_FEW_PEOPLE = 40
# The sites explain about a fifth of a target's variance.
_SITE_EFFECT = 0.5
_MISSING_SHARE = 0.03
# How closely the edges of twins, and of one person's two scans, correlate.
_TWINS_ALIKE = 0.3
_RESCANS_ALIKE = 0.6
_N_SPANNING_FAMILIES = 30
_LONE_SHARE = 0.1
_TINY_SITE = 4
_PLANTED_SHARE = 0.15


def _alarms(result: CrossPrediction) -> pd.DataFrame:
    return outcomes(Measure.FALSE_ALARMS, "accuracy", result.accuracy["p"] <= ALPHA)


def _null_targets(cohort: Population, rng: np.random.Generator, *, skewed: bool = False) -> np.ndarray:
    return cohort.noise(rng, N_TARGETS, skewed=skewed) + _SITE_EFFECT * cohort.site_effects(rng, N_TARGETS)


def _unnamed_sites(population: Population, rng: np.random.Generator, *, skewed: bool) -> pd.DataFrame:
    """Make targets that differ by site, run in families, and are missing for a few."""
    cohort = population.draw(N_PEOPLE, rng)
    targets = _null_targets(cohort, rng, skewed=skewed)
    targets[rng.random(targets.shape) < _MISSING_SHARE] = np.nan
    return _alarms(predict_by_default(cohort.edges, targets, cohort.table()))


def _few_people(population: Population, rng: np.random.Generator) -> pd.DataFrame:
    cohort = population.draw(_FEW_PEOPLE, rng)
    targets = cohort.noise(rng, N_TARGETS, skewed=True)
    return _alarms(predict_by_default(cohort.edges, targets, cohort.table()[["family"]], folds=10))


def _curved_confound(population: Population, rng: np.random.Generator) -> pd.DataFrame:
    """Make edges and targets both follow the logarithm of a skewed confound, as they may that of head motion."""
    cohort = population.draw(N_PEOPLE, rng)
    log_confound = cohort.signals(rng, 1)
    people = cohort.table().assign(confound=np.exp(0.6 * log_confound))
    return _alarms(predict_by_default(cohort.edges, log_confound + _null_targets(cohort, rng), people, ["confound"]))


def _own_confounds(population: Population, rng: np.random.Generator) -> pd.DataFrame:
    """Make targets that rise with the cohort's own confounds and then level off, as abilities do with age."""
    cohort = population.draw(N_PEOPLE, rng)
    confounds = pd.DataFrame(cohort.quantities).add_prefix("confound")
    if confounds.columns.empty:
        return outcomes(Measure.FALSE_ALARMS, "accuracy", [])
    z = z_scores(cohort.quantities)
    curves = z_scores(-np.exp(z.min(axis=0) - z))
    targets = curves[:, np.arange(N_TARGETS) % curves.shape[1]] + _null_targets(cohort, rng)
    return _alarms(predict_by_default(cohort.edges, targets, cohort.table().join(confounds), list(confounds)))


def _pair_up(cohort: Population, first: np.ndarray, second: np.ndarray, alike: float) -> Population:
    """Make each of the `second` people a relative of one of the `first`, and mix that one's edges into theirs."""
    mean = cohort.edges.mean(axis=0)
    edges = cohort.edges - mean
    edges[second] = alike * edges[first] + np.sqrt(1 - alike**2) * edges[second]
    families = cohort.families.copy()
    families[second] = families[first]
    return replace(cohort, edges=edges + mean, families=families)


def _pairs_within_sites(cohort: Population, n_pairs: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    shuffled = rng.permutation(len(cohort))
    by_site = shuffled[np.argsort(cohort.sites[shuffled], kind="stable")]
    pairs = by_site[: len(cohort) // 2 * 2].reshape(-1, 2)
    first_sites, second_sites = cohort.sites[pairs.T]
    within_a_site = pairs[first_sites == second_sites]
    pairs = rng.permutation(within_a_site)[:n_pairs]
    return pairs[:, 0], pairs[:, 1]


def _twins(population: Population, rng: np.random.Generator) -> pd.DataFrame:
    cohort = population.draw(N_PEOPLE, rng)
    cohort = _pair_up(cohort, *_pairs_within_sites(cohort, len(cohort) // 2, rng), _TWINS_ALIKE)
    return _alarms(predict_by_default(cohort.edges, _null_targets(cohort, rng), cohort.table()))


def _repeat_scans(population: Population, rng: np.random.Generator) -> pd.DataFrame:
    """Make a quarter of the rows somebody's second scan, with the same targets. Nothing in the table shows it."""
    cohort = population.draw(N_PEOPLE, rng)
    first, second = _pairs_within_sites(cohort, len(cohort) // 4, rng)
    targets = _null_targets(cohort, rng)
    targets[second] = targets[first]
    people = cohort.table()
    people.loc[second, "family"] = [f"new{row}" for row in second]
    return _alarms(predict_by_default(_pair_up(cohort, first, second, _RESCANS_ALIKE).edges, targets, people))


def _lone_levels(population: Population, rng: np.random.Generator) -> pd.DataFrame:
    """Put a tenth of the people alone in a level of a confound, and the targets far from 0."""
    cohort = population.draw(N_PEOPLE, rng)
    is_lone = rng.random(len(cohort)) < _LONE_SHARE
    people = cohort.table().assign(batch=np.where(is_lone, np.arange(len(cohort)).astype(str), "usual"))
    return _alarms(predict_by_default(cohort.edges, 1000 + _null_targets(cohort, rng), people, ["batch"]))


def _three_sites(cohort: Population) -> Population:
    """Regroup the people, site by site, into two large sites and a tiny one."""
    rank = np.argsort(np.argsort(cohort.sites, kind="stable"))
    return replace(cohort, sites=np.digitize(rank, [_TINY_SITE, len(cohort) // 2]))


def _held_out_sites(population: Population, rng: np.random.Generator) -> pd.DataFrame:
    """Hold out three sites, of which one is tiny, with some twins scanned at different sites."""
    cohort = _three_sites(population.draw(N_PEOPLE, rng))
    first = np.flatnonzero(cohort.sites == 1)[:_N_SPANNING_FAMILIES]
    second = np.flatnonzero(cohort.sites == 2)[:_N_SPANNING_FAMILIES]
    cohort = _pair_up(cohort, first, second, _TWINS_ALIKE)
    targets = _null_targets(cohort, rng)
    return _alarms(predict_by_default(cohort.edges, targets, cohort.table(), sites="site", repeats=1))


def apply_by_default(model: FittedModel, cohort: Population, targets: np.ndarray) -> pd.DataFrame:
    """Test a saved model without confounds as the command does, on the people whom it has not seen."""
    is_new = ~find_seen(model, prepare_features(cohort.edges), cohort.families, lookalikes=True)
    cohort = cohort.select(np.flatnonzero(is_new))
    study = predict_by_default(cohort.edges, targets[is_new], cohort.table()[["family"]], folds=2, repeats=1).study
    nothing = pd.DataFrame(index=range(len(cohort)))
    return score_applied(study, targets[is_new] - model.confound_part(nothing), model.predict(cohort.edges, nothing))


def _saved_model(population: Population, rng: np.random.Generator) -> pd.DataFrame:
    """Test a saved model on people of whom half were in its training set."""
    cohort = population.draw(N_PEOPLE, rng)
    targets = cohort.noise(rng, N_TARGETS)
    third = len(cohort) // 3
    old = cohort.select(np.arange(2 * third))
    training = predict_by_default(old.edges, targets[: 2 * third], old.table()[["family"]], permutations=0, repeats=1)
    tested = np.arange(third, len(cohort))
    accuracy = apply_by_default(training.study.fit_everybody(), cohort.select(tested), targets[tested])
    return outcomes(Measure.FALSE_ALARMS, "accuracy", accuracy["p"] <= ALPHA)


def _planted_signal(population: Population, rng: np.random.Generator) -> pd.DataFrame:
    """Plant a weak signal, and seek it with the confounds as splines, and as straight lines."""
    cohort = population.draw(N_PEOPLE, rng)
    targets = np.sqrt(_PLANTED_SHARE) * cohort.signals(rng, N_TARGETS)
    targets += np.sqrt(1 - _PLANTED_SHARE) * cohort.noise(rng, N_TARGETS)
    people = cohort.table().assign(first=rng.standard_normal(len(cohort)), second=rng.lognormal(0, 0.6, len(cohort)))
    draws = []
    for shape in ("spline", "linear"):
        accuracy = predict_by_default(cohort.edges, targets, people, ["first", "second"], confound_shape=shape).accuracy
        draws.append(outcomes(Measure.POWER, f"accuracy, {shape}", accuracy["p"] <= ALPHA))
    return pd.concat(draws)


SCENARIOS: dict[str, Scenario] = {
    "unnamed sites": partial(_unnamed_sites, skewed=False),
    "skewed targets": partial(_unnamed_sites, skewed=True),
    "40 people": _few_people,
    "a curved confound": _curved_confound,
    "the cohort's confounds, curved": _own_confounds,
    "unnamed twins": _twins,
    "repeat scans under new IDs": _repeat_scans,
    "people alone in a level": _lone_levels,
    "a tiny held-out site, and twins across sites": _held_out_sites,
    "a saved model on people it has seen": _saved_model,
    "a weak signal": _planted_signal,
}
