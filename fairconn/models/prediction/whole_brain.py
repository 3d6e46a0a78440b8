"""Cross-validated prediction from all edges. Blocks of splits run apart, and their results add up."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from fairconn.models.prediction import metrics
from fairconn.models.prediction.accuracy import PermutationTests, Summary, pooled_scores, pools_of_splits
from fairconn.models.prediction.features import Features
from fairconn.models.prediction.fitting import fit_fold, list_transforms
from fairconn.models.prediction.fold import Fold, Problem
from fairconn.models.prediction.metrics import NullScores, Scores
from fairconn.models.prediction.null import null_scores
from fairconn.models.prediction.solution import FoldFit, Solver
from fairconn.models.prediction.splits import Split, rows_to_train_on
from fairconn.models.prediction.view import View
from fairconn.models.tasks import Task

# The fields of SplitResults that are sums over the splits. The others have a row for each split or tested person.
_SUMMED = ("null_r", "null_nrmsd", "haufe", "dual", "weights")


class Patterns(NamedTuple):
    """What the models learned about each edge, as means over the splits.

    Attributes
    ----------
    weights : ndarray of shape (n_edges, n_targets)
        The models' weights. They are NaN for a model that has none.
    haufe : ndarray of shape (n_edges, n_targets)
        Each edge's covariance with the fitted target, over that fit's variance (Haufe et al. 2014).
    """

    weights: np.ndarray
    haufe: np.ndarray


@dataclass(frozen=True)
class SplitResults:
    """The results of some splits. Every field is an array, so that one .npz file holds them.

    Attributes
    ----------
    observed, predicted : ndarray of shape (n_tested, n_targets)
        The deconfounded values of each split's test people, split after split.
    r, pcod, nrmsd, mae : ndarray of shape (n_splits, n_targets)
        The scores of each split; see `Scores`.
    fold_weights : ndarray of shape (n_splits, n_targets)
        How much each split counts in the tests.
    penalties : ndarray of shape (n_splits, n_targets)
        The strength of the penalty that tuning chose.
    at_edge : ndarray of bool, of shape (n_splits, n_targets)
        Whether that penalty is the first or last of its grid.
    null_r, null_nrmsd : ndarray of shape (n_targets, n_draws)
        The scores of the shuffled targets, summed over the splits with those weights.
    haufe, dual : ndarray of shape (n_people, n_targets)
        Loadings, summed over the splits. Multiplied by the edges, which is done once at the end, they
        give the Haufe patterns and the weights.
    weights : ndarray of shape (n_edges, n_targets) or (1, n_targets)
        The weights that cannot be written as such loadings, summed over the splits; otherwise one row of zeros.
    """

    observed: np.ndarray
    predicted: np.ndarray
    r: np.ndarray
    pcod: np.ndarray
    nrmsd: np.ndarray
    mae: np.ndarray
    fold_weights: np.ndarray
    penalties: np.ndarray
    at_edge: np.ndarray
    null_r: np.ndarray
    null_nrmsd: np.ndarray
    haufe: np.ndarray
    dual: np.ndarray
    weights: np.ndarray

    @classmethod
    def join(cls, parts: Sequence[SplitResults]) -> Self:
        """Combine the results of consecutive blocks of splits."""
        joined = {}
        for field in fields(cls):
            arrays = [getattr(block, field.name) for block in parts]
            if field.name in _SUMMED:
                joined[field.name] = np.sum(arrays, axis=0)
            else:
                joined[field.name] = np.concatenate(arrays)
        return cls(**joined)

    @property
    def scores(self) -> Scores:
        """The scores of each split, as arrays of shape (n_splits, n_targets)."""
        return Scores(self.r, self.pcod, self.nrmsd, self.mae)

    def summary(self, task: Task, splits: Sequence[Split]) -> Summary:
        """Sum up the scores of all of a study's splits."""
        return Summary(
            pooled=pooled_scores(task, self.observed, self.predicted, pools_of_splits(splits)),
            within_folds=self.scores.weighted_mean(self.fold_weights),
            fold_mean=self.scores.mean_over_splits(),
        )

    def tests(self) -> PermutationTests:
        """Test the weighted mean of the splits' scores against that of each shuffle."""
        total_weight = self.fold_weights.sum(axis=0).clip(1)[:, None]
        null = NullScores(r=self.null_r / total_weight, nrmsd=self.null_nrmsd / total_weight)
        return PermutationTests.of(self.scores.weighted_mean(self.fold_weights), null)

    def tuning_columns(self) -> dict[str, np.ndarray]:
        """Say how each target was tuned, as columns of the accuracy table."""
        return {
            "median_penalty": np.median(self.penalties, axis=0),
            "penalty_at_grid_edge": self.at_edge.mean(axis=0),
            "constant_folds": (self.r == 0).sum(axis=0),
        }

    def located(self, splits: Sequence[Split]) -> pd.DataFrame:
        """Tabulate the predictions, with a row for each target, split and tested person who has the target.

        The columns `person` and `target` are positions. `splits` are those of these results.
        """
        n_tested = [len(split.test) for split in splits]
        # 32-bit numbers, since a large study has millions of rows.
        persons = np.concatenate([split.test for split in splits]).astype(np.int32)
        repeats = np.repeat([split.repeat for split in splits], n_tested).astype(np.int32)
        folds = np.repeat([split.fold for split in splits], n_tested).astype(np.int32)
        target, row = np.nonzero(~np.isnan(self.observed.T))
        columns = {
            "person": persons[row],
            "target": target.astype(np.int32),
            "repeat": repeats[row],
            "fold": folds[row],
            "observed": self.observed[row, target],
            "predicted": self.predicted[row, target],
        }
        return pd.DataFrame(columns, copy=False)

    def patterns(self, features: Features, correlation: bool) -> Patterns:
        """Return the weights and the Haufe patterns of the edges.

        Parameters
        ----------
        features : Features
            The edges that the models were fitted on.
        correlation : bool
            Whether the solver uses the correlation kernel, which takes off each person's mean edge.
        """
        n_splits = len(self.r)
        # Side by side, so that the edges are read once.
        loadings = np.hstack([self.dual, self.haufe]) / n_splits
        weights, haufe = np.hsplit(features.project(loadings, features.edges.dtype), 2)
        other_weights = self.weights
        if correlation:
            other_weights = other_weights - features.person_means @ self.dual
        weights += other_weights / n_splits
        return Patterns(weights, haufe)


def training_rows(problem: Problem, split: Split) -> np.ndarray:
    """Return the rows on which a split trains."""
    return rows_to_train_on(split, problem.families)


def haufe_loadings(fit: FoldFit) -> np.ndarray:
    """Return the loadings whose product with the edges is cov(edge, fit) / var(fit) on the training rows.

    Their shape is (n_people, n_targets), for the targets of this fit.
    """
    fold = fit.view.fold
    fitted = fit.solution.values[: fold.n_train]
    standard_fitted = metrics.standard_scores(fitted, fold.present)
    centred_length = (standard_fitted * fitted).sum(axis=0)
    return fit.view.loadings(standard_fitted / np.where(centred_length > 0, centred_length, np.inf))


def predict_splits(
    model: Solver, features: Features, problem: Problem, splits: Sequence[Split], explain: bool = True
) -> SplitResults:
    """Fit a model on each split's training people, and score it on the test people.

    Parameters
    ----------
    model : Solver
    features : Features
    problem : Problem
    splits : sequence of Split
        All of a study's splits, or one block of them.
    explain : bool, default True
        Whether to keep what `SplitResults.patterns` needs.
    """
    # A batched solver's weights are loadings on the people, unless its folds see different edges.
    has_transforms = bool(list_transforms(model, problem.settings, regional=False))
    weights_by_edge = explain and (has_transforms or not model.batched)
    results = _empty_results(problem, splits, features.n_edges if weights_by_edge else 1)
    null = NullScores(results.null_r, results.null_nrmsd)

    first_row = 0
    for number, split in enumerate(splits):
        rows = slice(first_row, first_row + len(split.test))
        first_row = rows.stop
        fold = Fold(problem, training_rows(problem, split), split.test)
        for fit in fit_fold(model, View(features, fold)):
            targets = fit.view.fold.columns
            observed = fit.view.fold.y_test
            scores = problem.task.score(observed, fit.predicted)
            results.observed[rows, targets] = observed
            results.predicted[rows, targets] = fit.predicted
            results.scores.store((number, targets), scores)
            results.penalties[number, targets] = fit.penalties
            results.at_edge[number, targets] = fit.at_edge
            weights = metrics.fold_weights(observed, scores)
            results.fold_weights[number, targets] = weights
            null.add(targets, null_scores(fit, weights))
            if explain:
                _add_patterns(results, fit, weights_by_edge)
    return results


def _empty_results(problem: Problem, splits: Sequence[Split], n_weights: int) -> SplitResults:
    """Allocate the results of some splits."""
    n_tested = sum(len(split.test) for split in splits)
    by_split = (len(splits), problem.n_targets)
    return SplitResults(
        observed=np.full((n_tested, problem.n_targets), np.nan),
        predicted=np.full((n_tested, problem.n_targets), np.nan),
        r=np.empty(by_split),
        pcod=np.empty(by_split),
        nrmsd=np.empty(by_split),
        mae=np.empty(by_split),
        fold_weights=np.empty(by_split),
        penalties=np.empty(by_split),
        at_edge=np.empty(by_split, bool),
        null_r=np.zeros((problem.n_targets, problem.n_draws)),
        null_nrmsd=np.zeros((problem.n_targets, problem.n_draws)),
        haufe=np.zeros((problem.n_people, problem.n_targets)),
        dual=np.zeros((problem.n_people, problem.n_targets)),
        weights=np.zeros((n_weights, problem.n_targets)),
    )


def _add_patterns(results: SplitResults, fit: FoldFit, weights_by_edge: bool) -> None:
    """Add one fit's Haufe pattern and weights to the sums over the splits."""
    view = fit.view
    solution = fit.solution
    targets = view.fold.columns
    results.haufe[:, targets] += haufe_loadings(fit)
    if solution.dual is not None and not weights_by_edge:
        results.dual[:, targets] += view.loadings(solution.dual) / solution.norm
        return

    weights = solution.edge_weights(view)
    cells = np.ix_(view.edge_positions, targets)
    if weights is None:
        results.weights[cells] = np.nan
    else:
        results.weights[cells] += weights / solution.norm
