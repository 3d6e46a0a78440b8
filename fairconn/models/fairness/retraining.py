"""The analyses that train again: on other populations, with balancing weights, and for the learned patterns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairconn.errors import InputError
from fairconn.models.fairness import gap
from fairconn.models.fairness import moments as m
from fairconn.models.fairness.groups import Comparison
from fairconn.models.fairness.tables import GAP_COLUMNS, Rows, with_fdr
from fairconn.models.prediction.api import Study
from fairconn.models.prediction.fitting import fit_fold
from fairconn.models.prediction.fold import Fold
from fairconn.models.prediction.metrics import standard_scores
from fairconn.models.prediction.solution import FoldFit
from fairconn.models.prediction.splits import Split
from fairconn.models.prediction.view import View
from fairconn.models.prediction.whole_brain import haufe_loadings, training_rows
from fairconn.settings.group import Audit

STRENGTHS = (0.0, 0.5, 1.0)


class Population(NamedTuple):
    """Everybody, with weights of some `strength`; or a sample of both groups with a `share` of the focal one."""

    share: float | None = None
    strength: float = 0.0

    @property
    def name(self) -> str:
        if self.share is None:
            return "everybody" + f", weights {self.strength:g}" * bool(self.strength)
        return {0: "reference", 1: "focal"}.get(self.share, f"{self.share:.0%} focal")  # type: ignore[call-overload]


def list_populations(settings: Audit) -> list[Population]:
    strengths = STRENGTHS if settings.mitigation else STRENGTHS[: settings.patterns]
    shares = sorted(set(settings.focal_shares)) if settings.training_population else []
    return [Population(None, strength) for strength in strengths] + [Population(share) for share in shares]


@dataclass(frozen=True)
class Retrained:
    """Sums over splits and draws, with the populations on the first axis."""

    observed: np.ndarray
    predicted: np.ndarray
    observed_squared: np.ndarray
    predicted_squared: np.ndarray
    product: np.ndarray
    n_tested: np.ndarray
    r: np.ndarray
    pcod: np.ndarray
    n_scored: np.ndarray
    focal_similarity: np.ndarray
    reference_similarity: np.ndarray
    n_compared: np.ndarray
    haufe_loadings: np.ndarray
    n_train: np.ndarray
    n_models: np.ndarray

    def __add__(self, other: "Retrained") -> "Retrained":
        return Retrained(*(own + getattr(other, name) for name, own in vars(self).items()))

    def moment_sums(self) -> list[np.ndarray]:
        return [self.observed, self.predicted, self.observed_squared, self.predicted_squared, self.product]

    def mean_haufe_loadings(self) -> np.ndarray:
        """Give the (populations, people, targets) loadings of each population's mean Haufe pattern."""
        return self.haufe_loadings / self.n_models[:, None, None]


def balancing_weights(comparison: Comparison, train: np.ndarray, strength: float) -> np.ndarray:
    """At strength 1 the two groups carry equal total weight. Other people keep theirs."""
    sides, weights = (comparison.focal[train], comparison.reference[train]), np.ones(len(train))
    both = sides[0] | sides[1]
    for side in sides:
        weights[side] = max(side.sum(), 1) ** -strength
    weights[both] /= weights[both].mean()
    return weights


def equal_sample(
    comparison: Comparison, train: np.ndarray, share: float, sites: np.ndarray, keys: np.ndarray
) -> np.ndarray:
    """As many people from each site as its smaller group has, whatever the share."""
    chosen, owed = [], 0.0
    train = train[np.argsort(keys[train])]
    for site in np.unique(sites[train]):
        here = train[sites[train] == site]
        focal, reference = here[comparison.focal[here]], here[comparison.reference[here]]
        size = min(len(focal), len(reference))
        n_focal = int(np.clip(round(share * size + owed), 0, size))
        owed += share * size - n_focal
        chosen += [focal[:n_focal], reference[: size - n_focal]]
    return np.sort(np.concatenate(chosen))


def retrain(
    study: Study,
    splits: Sequence[Split],
    comparison: Comparison,
    matched: np.ndarray,
    settings: Audit,
) -> Retrained:
    problem, populations = study.problem, list_populations(settings)
    n_people, n_targets = problem.targets.shape
    shapes = [(n_targets, n_people)] * 6 + [(n_targets,)] * 6 + [(n_people, n_targets), (), ()]
    sums = Retrained(*(np.zeros((len(populations), *shape)) for shape in shapes))
    sites = np.zeros(n_people, int) if problem.sites is None else problem.sites
    keys = np.random.default_rng([problem.settings.seed, 13]).random((settings.training_draws, n_people))
    for split in splits:
        everybody = training_rows(problem, split)
        common = Fold(problem, everybody, split.test).y_test
        for number, (share, strength) in enumerate(populations):
            weights = balancing_weights(comparison, everybody, strength) if strength else None
            for train in (
                [everybody] if share is None else (equal_sample(comparison, everybody, share, sites, k) for k in keys)
            ):
                if len(train) < 2 * gap.LEAST_PAIRS:
                    raise InputError(
                        f"{comparison.name} leaves {len(train)} people for an equal-sized training sample. Leave out "
                        "--training-population."
                    )
                sums.n_train[number] += len(train)
                sums.n_models[number] += 1
                for fit in fit_fold(
                    study.solver, View(study.features, Fold(problem, train, split.test, weights=weights))
                ):
                    _add_predictions(sums, number, fit, common[:, fit.view.fold.columns])
                    if settings.patterns:
                        _add_patterns(sums, number, fit, comparison, matched)
    return sums


def _add_predictions(sums: Retrained, number: int, fit: FoldFit, observed: np.ndarray) -> None:
    """Each model keeps its own errors, and all are scored on the main model's deconfounded target."""
    fold = fit.view.fold
    predicted = observed + fit.predicted - fold.y_test
    terms = np.concatenate([np.nan_to_num(m.terms(observed.T, predicted.T)), ~np.isnan(observed.T)[None]])
    for total, term in zip([*sums.moment_sums(), sums.n_tested], terms, strict=True):
        total[number][fold.columns[:, None], fold.test] += term
    scores = fold.problem.task.score(observed, predicted)
    sums.r[number, fold.columns] += np.nan_to_num(scores.r)
    sums.pcod[number, fold.columns] += np.nan_to_num(scores.pcod)
    sums.n_scored[number, fold.columns] += np.isfinite(scores.r)


def _add_patterns(sums: Retrained, number: int, fit: FoldFit, comparison: Comparison, matched: np.ndarray) -> None:
    """Correlate, across edges, the learned pattern with each group's matched test people's own association.

    Both are the edges times some loadings, so their correlation comes from the Gram matrix.
    """
    features, fold = fit.view.features, fit.view.fold
    learned = haufe_loadings(fit)
    sums.haufe_loadings[number][:, fold.columns] += learned
    loadings, enough = [learned], np.ones(len(fold.columns), bool)
    for side in (comparison.focal, comparison.reference):
        tested = matched[np.ix_(fold.test, fold.columns)] & side[fold.test, None]
        true = np.zeros_like(learned)
        true[fold.test] = standard_scores(fold.y_test, tested)
        true[fold.train] = -fold.edge_basis[: fold.n_train] @ (fold.edge_basis[fold.n_train :].T @ true[fold.test])
        loadings.append(true)
        enough &= tested.sum(axis=0) >= 3
    means = features.person_means * np.sqrt(features.edges.shape[1])
    products = [features.gram @ values - np.outer(means, means @ values) for values in loadings]
    lengths = np.sqrt(
        [(values * product).sum(axis=0).clip(0) for values, product in zip(loadings, products, strict=True)]
    )
    enough &= (lengths > 0).all(axis=0)
    similarity = np.array([(learned * product).sum(axis=0) for product in products[1:]]) / (
        lengths[0] * lengths[1:]
    ).clip(1e-300)
    sums.focal_similarity[number, fold.columns] += similarity[0] * enough
    sums.reference_similarity[number, fold.columns] += similarity[1] * enough
    sums.n_compared[number, fold.columns] += enough


def retrained_tables(
    results: Sequence[Retrained],
    comparisons: Sequence[Comparison],
    samples: Sequence[Sequence[gap.Sample]],
    targets: Sequence[str],
    settings: Audit,
) -> dict[str, pd.DataFrame]:
    """One result and one list of samples for each comparison."""
    columns = ("metric", "n_train", *GAP_COLUMNS, "overall_r", "overall_pcod", "reason")
    rows = {
        "training_population": Rows(("focal_share", *columns)),
        "mitigation": Rows(("strength", *columns)),
        "pattern_similarity": Rows(("trained_on", "focal", "reference", "similarity_gap", "accuracy_gap")),
    }
    for sums, comparison, own_samples in zip(results, comparisons, samples, strict=True):
        with np.errstate(invalid="ignore"):
            moments = np.stack(sums.moment_sums(), axis=1) / sums.n_tested[:, None]
            accuracy = np.stack([sums.r, sums.pcod], axis=1) / sums.n_scored[:, None]
            similarity = np.stack([sums.focal_similarity, sums.reference_similarity], axis=1) / sums.n_compared[:, None]
        for number, population in enumerate(list_populations(settings)):
            for target, sample in enumerate(own_samples):
                key = {"comparison": comparison.name, "target": targets[target], "n_pairs": sample.n_pairs}
                found = gap.measure_gap(sample, moments[number][:, target, sample.rows])
                overall = dict(zip(("overall_r", "overall_pcod"), accuracy[number, :, target], strict=True))
                labels = {
                    "focal_share": population.share,
                    "strength": population.strength,
                    "n_train": round(sums.n_train[number] / sums.n_models[number]),
                }
                table = "mitigation" if population.share is None else "training_population"
                rows[table].add(key, found, overall, labels, {"metric": m.GAP_METRICS})
                focal, reference = similarity[number, :, target]
                gaps = {
                    "similarity_gap": reference - focal,
                    "accuracy_gap": found.get("adjusted_gap", [np.nan])[0],
                }
                rows["pattern_similarity"].add(
                    key, gaps, {"trained_on": population.name, "focal": focal, "reference": reference}
                )
    tables = {}
    for name, along in (("training_population", "focal_share"), ("mitigation", "strength")):
        if getattr(settings, name):
            table = with_fdr(rows[name].frame(), ["comparison", along, "metric"])
            baseline = table.groupby(["comparison", "target", "metric"])["adjusted_gap"].transform("first")
            tables[name] = table.assign(change=table["adjusted_gap"] - baseline)
    return tables | ({"pattern_similarity": rows["pattern_similarity"].frame()} if settings.patterns else {})
