"""How often the intervals of accuracy cover the accuracy on new people.

The targets are made from the edges. A cohort is drawn, and the model that is fitted on all of it is then applied to the
rest of the population, which gives the true accuracy.
"""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fairconn.models.intervals import CROSS_VALIDATED, Group, accuracy_by_group
from fairconn.models.prediction.metrics import Scores, score
from fairconn.simulation.complications import N_PEOPLE, Scenario, apply_by_default
from fairconn.simulation.outcomes import N_TARGETS, Measure, outcomes, predict_by_default
from fairconn.simulation.population import Population

# The share of each target's variance that the edges hold.
_EXPLAINABLE = np.linspace(0, 0.9, N_TARGETS)
# The new people's targets are drawn this often, so that their noise hardly blurs the truth.
_N_REDRAWS = 5
# A size is left out where the population has fewer new people than this, or than the cohort has.
_LEAST_NEW_PEOPLE = 300
_GROUP_SHARE = 0.3
_N_TESTED_EXTERNALLY = 60


def _draw_targets(population: Population, signals: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add noise to the signals. It is skewed for every second target."""
    noise = population.noise(rng, N_TARGETS)
    noise[:, ::2] = population.noise(rng, N_TARGETS, skewed=True)[:, ::2]
    return np.sqrt(_EXPLAINABLE) * signals + np.sqrt(1 - _EXPLAINABLE) * noise


def _covers(table: pd.DataFrame, name: str, truth: np.ndarray) -> pd.Series:
    return (table[f"{name}_ci_low"] <= truth) & (truth <= table[f"{name}_ci_high"])


def _coverage(population: Population, rng: np.random.Generator, *, n_people: int) -> pd.DataFrame:
    """Check the interval of r overall, those of r and the error in a group, and that of a saved model's r."""
    if len(population) - n_people < max(n_people, _LEAST_NEW_PEOPLE):
        return outcomes(Measure.COVERAGE, "r", [])
    signals = population.signals(rng, N_TARGETS)
    rows, new_rows = np.split(population.shuffled_rows(rng), [n_people])
    cohort = population.select(rows)
    targets = _draw_targets(cohort, signals[rows], rng)
    result = predict_by_default(cohort.edges, targets, cohort.table()[["family"]], folds=10, permutations=0)
    study = result.study

    model = study.fit_everybody()
    new_people = population.select(new_rows)
    nothing = pd.DataFrame(index=range(len(new_rows)))
    predicted = model.predict(new_people.edges, nothing) + model.confound_part(nothing)
    redrawn = [_draw_targets(new_people, signals[new_rows], rng) for _ in range(_N_REDRAWS)]
    truth: Scores = score(np.vstack(redrawn), np.tile(predicted, (_N_REDRAWS, 1)))

    # The families are in a random order, so the first people are a random group.
    group = Group("group", "first", np.arange(n_people) < _GROUP_SHARE * n_people)
    moments = study.moments(result.results)
    in_group = accuracy_by_group([group], study.targets, moments, study.relations.families, CROSS_VALIDATED)
    tested = np.arange(_N_TESTED_EXTERNALLY)
    external = apply_by_default(model, new_people.select(tested), redrawn[0][tested])
    return pd.concat(
        [
            outcomes(Measure.COVERAGE, "r", _covers(result.accuracy, "r", truth.r)),
            outcomes(Measure.COVERAGE, "a group's r", _covers(in_group, "r", truth.r)),
            outcomes(Measure.COVERAGE, "a group's error", _covers(in_group, "mae", truth.mae)),
            outcomes(Measure.COVERAGE, "a saved model's r", _covers(external, "r", truth.r)),
        ]
    )


def _held_out_sites(population: Population, rng: np.random.Generator) -> pd.DataFrame:
    """Check the interval of r where sites are held out, and the targets follow nothing but those. The truth is 0."""
    cohort = population.draw(N_PEOPLE, rng)
    if len(np.unique(cohort.sites)) < 2:
        return outcomes(Measure.COVERAGE, "r", [])
    targets = cohort.site_effects(rng, N_TARGETS) + cohort.noise(rng, N_TARGETS)
    options: dict[str, Any] = {"sites": "site", "repeats": 1, "permutations": 0}
    accuracy = predict_by_default(cohort.edges, targets, cohort.table(), **options).accuracy
    return outcomes(Measure.COVERAGE, "r", _covers(accuracy, "r", np.zeros(N_TARGETS)))


SCENARIOS: dict[str, Scenario] = {
    f"intervals, {n_people:,} people": partial(_coverage, n_people=n_people) for n_people in (40, 100, 300, 1000)
}
SCENARIOS["intervals, held-out sites"] = _held_out_sites
