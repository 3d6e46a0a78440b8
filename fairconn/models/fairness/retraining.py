"""The analyses that train again: on other populations, with balancing weights, and for the learned patterns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairconn.errors import InputError
from fairconn.models.fairness.gap import LEAST_PAIRS, NotEstimable, measure_gap
from fairconn.models.fairness.groups import AuditData, Comparison
from fairconn.models.fairness.losses import GAP_METRICS
from fairconn.models.fairness.patterns import pattern_similarity
from fairconn.models.fairness.populations import Population, balancing_weights, equal_sample, list_populations
from fairconn.models.fairness.rows import Key, Rows, with_findings
from fairconn.models.fairness.sample import Sample
from fairconn.models.fairness.tables import GAP_COLUMNS
from fairconn.models.moments import N_MOMENTS, Moments
from fairconn.models.prediction.fitting import fit_fold
from fairconn.models.prediction.fold import Fold, Problem
from fairconn.models.prediction.solution import FoldFit
from fairconn.models.prediction.splits import Split
from fairconn.models.prediction.view import View
from fairconn.models.prediction.whole_brain import haufe_loadings, training_rows
from fairconn.models.study import Study
from fairconn.settings.group import Audit

__all__ = ["Retrained", "list_populations", "retrain", "retrained_tables"]

_LEAST_TRAINED = 2 * LEAST_PAIRS
# Keeps the training samples apart from the other random numbers that come from the same seed.
_SAMPLE_STREAM = 13
_MODEL_COLUMNS = ("metric", "n_train", *GAP_COLUMNS, "overall_r", "overall_pcod", "reason", "target_predicted")


@dataclass(frozen=True)
class Retrained:
    """Sums over the models that were trained on each population, for one comparison.

    The results of different splits add up with ``+``. Every field is an array, so ``np.savez(file, **vars(sums))``
    stores them.

    Attributes
    ----------
    moments : array of shape (n_populations, 6, n_targets, n_people)
        Sums of each person's `Moments`.
    n_tested : array of shape (n_populations, n_targets, n_people)
        Their count.
    focal_similarity, reference_similarity, n_compared : arrays of shape (n_populations, n_targets)
        Sums of the learned pattern's correlation with each group's own association, and their count.
    haufe_loadings : array of shape (n_populations, n_people, n_targets)
        The sum of the learned patterns' loadings.
    n_train : array of shape (n_populations, n_targets)
        The sum over the training sets of the people who have each target.
    n_models : array of shape (n_populations,)
        The count of the training sets.
    """

    moments: np.ndarray
    n_tested: np.ndarray
    focal_similarity: np.ndarray
    reference_similarity: np.ndarray
    n_compared: np.ndarray
    haufe_loadings: np.ndarray
    n_train: np.ndarray
    n_models: np.ndarray

    @classmethod
    def zeros(cls, n_populations: int, n_people: int, n_targets: int) -> Retrained:
        """Start the sums."""
        by_target = (n_populations, n_targets)
        return cls(
            moments=np.zeros((n_populations, N_MOMENTS, n_targets, n_people)),
            n_tested=np.zeros((n_populations, n_targets, n_people)),
            focal_similarity=np.zeros(by_target),
            reference_similarity=np.zeros(by_target),
            n_compared=np.zeros(by_target),
            haufe_loadings=np.zeros((n_populations, n_people, n_targets)),
            n_train=np.zeros(by_target),
            n_models=np.zeros(n_populations),
        )

    def __add__(self, other: Retrained) -> Retrained:
        """Add the sums of other splits."""
        totals = {name: sums + getattr(other, name) for name, sums in vars(self).items()}
        return Retrained(**totals)

    def mean_moments(self, population: int) -> Moments:
        """Give one population's (n_targets, n_people) moments, with NaN for a person who was never tested."""
        return Moments(_mean(self.moments[population], self.n_tested[population]))

    def overall_moments(self, population: int) -> Moments:
        """Give one population's (n_targets,) moments over all of its predictions."""
        return Moments(_mean(self.moments[population].sum(axis=-1), self.n_tested[population].sum(axis=-1)))

    def mean_haufe_loadings(self) -> np.ndarray:
        """Give the (n_populations, n_people, n_targets) loadings whose product with the edges is the mean pattern."""
        return self.haufe_loadings / self.n_models[:, None, None]


def _mean(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Divide sums by their counts. Where nothing was counted, the mean is NaN."""
    with np.errstate(invalid="ignore"):
        return sums / counts


def retrain(
    study: Study, splits: Sequence[Split], comparison: Comparison, matched: np.ndarray, settings: Audit
) -> Retrained:
    """Train the study's model on each population, and test it on the same people as the main model.

    Parameters
    ----------
    study : Study
    splits : sequence of Split
        All of the study's splits, or some of them.
    comparison : Comparison
    matched : boolean array of shape (n_people, n_targets)
        Who was matched, from `fairconn.models.fairness.tables.matched_mask`.
    settings : Audit
    """
    problem = study.problem
    populations = list_populations(settings)
    n_people, n_targets = problem.targets.shape
    sums = Retrained.zeros(len(populations), n_people, n_targets)
    # Every split and share uses the same lots, so their samples overlap as far as they can.
    lots = np.random.default_rng([problem.settings.seed, _SAMPLE_STREAM]).random((settings.training_draws, n_people))
    for split in splits:
        main_observed = Fold(problem, training_rows(problem, split), split.test).y_test
        for index, population in enumerate(populations):
            for fold in _training_folds(problem, split, comparison, population, lots):
                sums.n_train[index] += fold.present.sum(axis=0)
                sums.n_models[index] += 1
                for fit in fit_fold(study.solver, View(study.features, fold)):
                    _add_predictions(sums, index, fit, main_observed)
                    if settings.patterns:
                        _add_patterns(sums, index, fit, comparison, matched)
    return sums


def _training_folds(
    problem: Problem, split: Split, comparison: Comparison, population: Population, lots: np.ndarray
) -> Iterator[Fold]:
    """Yield the split with a population as its training set: once for everybody, or once for each row of lots."""
    everybody = training_rows(problem, split)
    weights = None
    if population.strength > 0:
        weights = balancing_weights(comparison, everybody, population.strength)
    if population.share is None:
        training_sets = [everybody]
    else:
        sites = np.zeros(len(problem.targets), int) if problem.sites is None else problem.sites
        training_sets = [equal_sample(comparison, everybody, population.share, sites, draw) for draw in lots]
    for train in training_sets:
        if len(train) < _LEAST_TRAINED:
            raise InputError(
                f"{comparison.name} leaves {len(train)} people for an equal-sized training sample. Leave out "
                "--training-population."
            )
        yield Fold(problem, train, split.test, weights=weights)


def _add_predictions(sums: Retrained, population: int, fit: FoldFit, main_observed: np.ndarray) -> None:
    """Add one fit's predictions.

    Each training set deconfounds the target a little differently. So that the models can be compared, each keeps
    its own errors, and all are scored on `main_observed`, the main model's (n_test, n_targets) deconfounded target.
    """
    fold = fit.view.fold
    observed = main_observed[:, fold.columns]
    predicted = observed + fit.predicted - fold.y_test

    cells = np.ix_(fold.columns, fold.test)
    sums.moments[population][:, *cells] += np.nan_to_num(Moments.of_predictions(observed.T, predicted.T).stacked)
    sums.n_tested[population][cells] += ~np.isnan(observed.T)


def _add_patterns(sums: Retrained, population: int, fit: FoldFit, comparison: Comparison, matched: np.ndarray) -> None:
    """Add one fit's Haufe pattern, and its similarity to the association among each group's matched test people."""
    fold = fit.view.fold
    learned = haufe_loadings(fit)
    sums.haufe_loadings[population][:, fold.columns] += learned

    tested = matched[np.ix_(fold.test, fold.columns)]
    focal = tested & comparison.focal[fold.test, None]
    reference = tested & comparison.reference[fold.test, None]
    similarity = pattern_similarity(fit.view.features, fold, learned, focal, reference)
    sums.focal_similarity[population, fold.columns] += similarity.focal
    sums.reference_similarity[population, fold.columns] += similarity.reference
    sums.n_compared[population, fold.columns] += similarity.defined


def retrained_tables(
    results: Sequence[Retrained],
    comparisons: Sequence[Comparison],
    samples: Sequence[Sequence[Sample]],
    data: AuditData,
    settings: Audit,
) -> dict[str, pd.DataFrame]:
    """Measure the retrained models' gaps, on the same matched people as the main model's.

    Parameters
    ----------
    results : sequence of Retrained
        For each comparison, the sums over all the splits.
    comparisons : sequence of Comparison
    samples : sequence of sequence of Sample
        For each comparison, its matched people, target by target.
    data : AuditData
        For the targets, and whether the main model predicts each.
    settings : Audit

    Returns
    -------
    dict of DataFrame
        Those of "training_population", "mitigation" and "pattern_similarity" that the settings ask for.
    """
    rows = _RetrainedRows(data)
    for sums, comparison, by_target in zip(results, comparisons, samples, strict=True):
        for index, population in enumerate(list_populations(settings)):
            rows.add(comparison, by_target, population, sums, index)
    tables = {}
    if settings.training_population:
        tables["training_population"] = _with_change(rows.training_population.frame(), along="focal_share")
    if settings.mitigation:
        tables["mitigation"] = _with_change(rows.mitigation.frame(), along="strength")
    if settings.patterns:
        tables["pattern_similarity"] = rows.pattern_similarity.frame()
    return tables


class _RetrainedRows:
    """The retrained models' tables, which grow by one comparison and population at a time."""

    def __init__(self, data: AuditData) -> None:
        self.targets = data.targets
        self.is_predicted = data.is_predicted
        self.training_population = Rows(["focal_share", *_MODEL_COLUMNS])
        self.mitigation = Rows(["strength", *_MODEL_COLUMNS])
        self.pattern_similarity = Rows(["trained_on", "focal", "reference", "similarity_gap", "accuracy_gap"])

    def add(
        self, comparison: Comparison, samples: Sequence[Sample], population: Population, sums: Retrained, index: int
    ) -> None:
        """Add every target's rows for the population that stands at `index` in the sums."""
        moments = sums.mean_moments(index)
        overall = sums.overall_moments(index)
        r = overall.correlation
        pcod = 1 - overall.squared_error / overall.observed_squared
        focal_similarity = _mean(sums.focal_similarity[index], sums.n_compared[index])
        reference_similarity = _mean(sums.reference_similarity[index], sums.n_compared[index])
        n_train = sums.n_train[index] / sums.n_models[index]
        gaps = self.mitigation if population.share is None else self.training_population
        for target, sample in enumerate(samples):
            key = Key(comparison.name, self.targets[target])
            gap = measure_gap(sample, moments.select(target, sample.rows))
            gaps.add(
                key,
                gap,
                focal_share=population.share,
                strength=population.strength,
                metric=GAP_METRICS,
                n_train=round(n_train[target]),
                n_pairs=sample.n_pairs,
                overall_r=r[target],
                overall_pcod=pcod[target],
                target_predicted=self.is_predicted[target],
            )
            self.pattern_similarity.add(
                key,
                trained_on=population.name,
                focal=focal_similarity[target],
                reference=reference_similarity[target],
                similarity_gap=reference_similarity[target] - focal_similarity[target],
                accuracy_gap=np.nan if isinstance(gap, NotEstimable) else gap.adjusted_gap.pcod,
            )


def _with_change(table: pd.DataFrame, along: str) -> pd.DataFrame:
    """Add q-values, and how far each adjusted gap has moved from the first one along a column."""
    table = with_findings(table, ["comparison", along])
    baseline = table.groupby(["comparison", "target", "metric"])["adjusted_gap"].transform("first")
    return table.assign(change=table["adjusted_gap"] - baseline)
