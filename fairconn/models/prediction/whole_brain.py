"""Cross-validated prediction from all edges. Blocks of splits run apart and their results add up."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from fairconn.models.prediction import metrics
from fairconn.models.prediction.features import Features
from fairconn.models.prediction.fitting import fit_fold
from fairconn.models.prediction.fold import Fold, Problem
from fairconn.models.prediction.solution import FoldFit, Solver
from fairconn.models.prediction.splits import Split
from fairconn.models.prediction.view import View

_SUMMED = ("null", "haufe", "dual", "weights")


@dataclass(frozen=True)
class SplitResults:
    """`observed` and `predicted` are (tested, targets), split after split; the next three start with splits.

    The rest are sums over the splits. `haufe` and `dual` are (people, targets) loadings that give the patterns
    and weights when multiplied by the edges, which is done once, at the end.
    """

    observed: np.ndarray
    predicted: np.ndarray
    scores: np.ndarray
    penalties: np.ndarray
    at_edge: np.ndarray
    null: np.ndarray
    haufe: np.ndarray
    dual: np.ndarray
    weights: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["SplitResults"]) -> "SplitResults":
        found = {field.name: [getattr(part, field.name) for part in parts] for field in fields(cls)}
        return cls(
            *(np.sum(arrays, axis=0) if name in _SUMMED else np.concatenate(arrays) for name, arrays in found.items())
        )

    def accuracy(self, targets: list[str], values: np.ndarray) -> pd.DataFrame:
        scored = np.isfinite(self.scores[:, 0]).sum(axis=0).clip(1)
        counts = (~np.isnan(values)).sum(axis=0)
        table = metrics.accuracy_table(targets, counts, self.scores, self.null / scored[:, None])
        return table.assign(
            median_penalty=np.median(self.penalties, axis=0),
            penalty_at_grid_edge=self.at_edge.mean(axis=0),
            constant_folds=(self.scores[:, 0] == 0).sum(axis=0),
        )

    def patterns(self, features: Features, correlation: bool) -> tuple[np.ndarray, np.ndarray]:
        """(edges, targets) weights and Haufe patterns, each the mean over the splits."""
        both = features.project(np.hstack([self.dual, self.haufe]) / len(self.scores), features.edges.dtype)
        weights, haufe = np.hsplit(both, 2)
        weights += (self.weights - correlation * (features.person_means @ self.dual)) / len(self.scores)
        return weights, haufe


def training_rows(problem: Problem, split: Split) -> np.ndarray:
    return np.delete(np.arange(len(problem.targets)), split.test)


def haufe_loadings(fit: FoldFit) -> np.ndarray:
    """(people, targets), whose product with the edges is cov(edge, fit) / var(fit) on the training rows."""
    fold = fit.view.fold
    fitted = fit.solution.values[: fold.n_train]
    scores = metrics.standard_scores(fitted, fold.present)
    length = (scores * fitted).sum(axis=0)
    return fit.view.loadings(scores / np.where(length > 0, length, np.inf))


def predict_splits(
    model: Solver, features: Features, problem: Problem, splits: Sequence[Split], explain: bool = True
) -> SplitResults:
    n_targets, n_people, draws = problem.shuffled.shape
    starts = np.cumsum([0, *(len(split.test) for split in splits)])
    explicit = explain and (not model.batched or problem.settings.selects_edges)
    outcome = SplitResults(
        observed=np.full((starts[-1], n_targets), np.nan),
        predicted=np.full((starts[-1], n_targets), np.nan),
        scores=np.empty((len(splits), len(metrics.METRICS), n_targets)),
        penalties=np.empty((len(splits), n_targets)),
        at_edge=np.empty((len(splits), n_targets), bool),
        null=np.zeros((2, n_targets, draws)),
        haufe=np.zeros((n_people, n_targets)),
        dual=np.zeros((n_people, n_targets)),
        weights=np.zeros((features.edges.shape[1] if explicit else 1, n_targets)),
    )
    for number, split in enumerate(splits):
        rows = slice(starts[number], starts[number + 1])
        for fit in fit_fold(model, View(features, Fold(problem, training_rows(problem, split), split.test))):
            targets, observed = fit.view.fold.columns, fit.view.fold.y_test
            outcome.observed[rows, targets], outcome.predicted[rows, targets] = observed, fit.predicted
            outcome.scores[number][:, targets] = scores = metrics.score(observed, fit.predicted)
            outcome.penalties[number, targets], outcome.at_edge[number, targets] = fit.penalties, fit.at_edge
            outcome.null[:, targets] += metrics.null_scores(fit, np.isfinite(scores[0]))
            if explain:
                _add_patterns(outcome, fit, explicit)
    return outcome


def _add_patterns(outcome: SplitResults, fit: FoldFit, explicit: bool) -> None:
    view, solution, targets = fit.view, fit.solution, fit.view.fold.columns
    outcome.haufe[:, targets] += haufe_loadings(fit)
    if not explicit and solution.dual is not None:
        outcome.dual[:, targets] += view.loadings(solution.dual) / solution.norm
        return
    weights = solution.edge_weights(view)
    chosen = np.arange(view.n_edges) if view.chosen is None else view.chosen
    outcome.weights[np.ix_(chosen, targets)] += np.nan if weights is None else weights / solution.norm


def predictions_table(
    people: pd.DataFrame, targets: list[str], splits: Sequence[Split], outcome: SplitResults
) -> pd.DataFrame:
    """One row for each target, split and tested person who has the target. `people` holds the ID columns."""
    tested, sizes = np.concatenate([split.test for split in splits]), [len(split.test) for split in splits]
    target, row = np.nonzero(~np.isnan(outcome.observed.T))
    columns = {name: pd.Categorical(values).take(tested[row]) for name, values in people.items()}
    return pd.DataFrame(
        columns
        | {
            "target": pd.Categorical.from_codes(target, targets),
            "repeat": np.repeat([split.repeat for split in splits], sizes).astype(np.int32)[row],
            "fold": np.repeat([split.fold for split in splits], sizes).astype(np.int32)[row],
            "observed": outcome.observed[row, target],
            "predicted": outcome.predicted[row, target],
        },
        copy=False,
    )
