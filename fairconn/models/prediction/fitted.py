"""A model fitted on a whole cohort, as plain arrays that apply to new people."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from fairconn.errors import UsageError
from fairconn.models.confounds import ConfoundCoding
from fairconn.models.prediction.features import Features
from fairconn.models.prediction.fitting import fit_fold
from fairconn.models.prediction.fold import Fold, Problem
from fairconn.models.prediction.sketch import Sketches
from fairconn.models.prediction.solution import Solver
from fairconn.models.prediction.view import View

# People are predicted in batches of this many, which bounds the memory.
_PEOPLE_AT_ONCE = 100
# Under the correlation kernel, edges that are shorter than this are round-off, and are not scaled up to unit length.
_LEAST_LENGTH = 1e-4


@dataclass(frozen=True, repr=False)
class FittedModel:
    """A linear model of deconfounded targets, with the confound fits that new people need.

    Attributes
    ----------
    targets : list of str
    coding : ConfoundCoding
        How a table of confounds becomes a matrix with 1 + n_terms columns.
    correlation : bool
        Whether a person's deconfounded edges are centred and brought to unit length before they are weighted.
    edge_means : ndarray of shape (n_edges,)
        The training cohort's means, which also fill missing edges.
    edge_fits : ndarray of shape (n_fits, 1 + n_terms, n_edges)
        The slopes of the edges on the confounds. There may be several sets, because a target that many
        people lack was fitted without them.
    fit_of : ndarray of int, of shape (n_targets,)
        Which of those sets each target uses.
    target_fit : ndarray of shape (1 + n_terms, n_targets)
        The slopes of the targets on the confounds.
    used : ndarray of bool, of shape (n_edges, n_targets)
        The edges that selection kept.
    weights : ndarray of shape (n_edges, n_targets)
    intercept, penalties : ndarray of shape (n_targets,)
    sketches : Sketches, optional
        Of the training scans. A model of format 1 has none, nor does one with under 28 edges.
    measure_types : dict
        For a confound such as `mean_fd`, which kind of measure it was, where that is known.
    """

    targets: list[str]
    coding: ConfoundCoding
    correlation: bool
    edge_means: np.ndarray
    edge_fits: np.ndarray
    fit_of: np.ndarray
    target_fit: np.ndarray
    used: np.ndarray
    weights: np.ndarray
    intercept: np.ndarray
    penalties: np.ndarray
    sketches: Sketches | None = None
    measure_types: dict[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        """Name the targets and confounds, and count the edges."""
        return f"FittedModel(targets={self.targets}, confounds={self.coding.columns}, n_edges={len(self.edge_means)})"

    def without_confounds(self, categories: Sequence[str]) -> FittedModel:
        """Give everybody the training cohort's average effect of some categories, which are the last confounds.

        The confounds' columns are centred, so that effect is what is left when theirs are dropped.
        """
        coding = self.coding.without_last(categories)
        kept = slice(1 + len(coding.centre))
        return replace(self, coding=coding, edge_fits=self.edge_fits[:, kept], target_fit=self.target_fit[kept])

    def confound_part(self, table: pd.DataFrame) -> np.ndarray:
        """Return what the confounds predict, of shape (n_people, n_targets).

        The observed target less this is the deconfounded one.
        """
        return self.coding.matrix(table) @ self.target_fit

    def predict(self, edges: np.ndarray, table: pd.DataFrame) -> np.ndarray:
        """Predict the deconfounded targets of new people.

        Parameters
        ----------
        edges : ndarray of shape (n_people, n_edges)
            In the order and units of the training edges. Anything that is not finite is missing.
        table : DataFrame
            The same people's confounds, in the same order.

        Returns
        -------
        ndarray of shape (n_people, n_targets)
            Add `confound_part` for predictions on the targets' own scale.
        """
        confounds = self.coding.matrix(table)
        predicted = np.empty((len(edges), len(self.targets)))
        for start in range(0, len(edges), _PEOPLE_AT_ONCE):
            rows = slice(start, start + _PEOPLE_AT_ONCE)
            centred = np.nan_to_num(edges[rows] - self.edge_means, posinf=0, neginf=0)
            for number, edge_fit in enumerate(self.edge_fits):
                targets = np.flatnonzero(self.fit_of == number)
                predicted[rows, targets] = self._weigh(centred - confounds[rows] @ edge_fit, targets)
        return predicted

    def _weigh(self, deconfounded: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Predict some targets that were fitted together, and so use the same edges."""
        used = self.used[:, targets[0]]
        edges = deconfounded[:, used]
        if self.correlation and used.any():
            edges -= edges.mean(axis=1, keepdims=True)
            edges /= np.linalg.norm(edges, axis=1, keepdims=True).clip(_LEAST_LENGTH)
        return edges @ self.weights[used][:, targets] + self.intercept[targets]


def fit_everybody(
    model: Solver, features: Features, problem: Problem, targets: list[str], coding: ConfoundCoding
) -> FittedModel:
    """Tune and fit a linear model on all the people, as each fold does on its training people.

    Parameters
    ----------
    model : Solver
    features : Features
    problem : Problem
    targets : list of str
        The names of the problem's targets.
    coding : ConfoundCoding
        The coding that gave the problem's confounds.
    """
    n_targets = len(targets)
    weights = np.zeros((features.n_edges, n_targets))
    used = np.zeros((features.n_edges, n_targets), bool)
    intercept = np.zeros(n_targets)
    penalties = np.zeros(n_targets)
    target_fit = np.zeros((problem.confounds.shape[1], n_targets))
    fit_of = np.zeros(n_targets, int)
    edge_fits = []

    for number, fit in enumerate(fit_fold(model, View(features, Fold.of_everybody(problem)))):
        if fit.view.replaces is not None:
            raise UsageError(
                "A saved model holds only weights and confound fits, so it cannot repeat a step that changes the "
                "edges' values. Leave out that step, or do not save the model."
            )
        fold = fit.view.fold
        cells = np.ix_(fit.view.edge_positions, fold.columns)
        weights[cells] = fit.solution.edge_weights(fit.view)
        used[cells] = True
        intercept[fold.columns] = fit.solution.intercept
        penalties[fold.columns] = fit.penalties
        target_fit[:, fold.columns] = fold.to_basis @ fold.confound_fit
        fit_of[fold.columns] = number
        edge_fits.append(_edge_slopes(features, fold))

    return FittedModel(
        targets=targets,
        coding=coding,
        correlation=model.uses_correlation_kernel,
        edge_means=features.edge_means,
        edge_fits=np.array(edge_fits),
        fit_of=fit_of,
        target_fit=target_fit,
        used=used,
        weights=weights,
        intercept=intercept,
        penalties=penalties,
        sketches=Sketches.of(features, problem.settings.seed),
    )


def _edge_slopes(features: Features, fold: Fold) -> np.ndarray:
    """Return T B' X, the (1 + n_terms, n_edges) slopes of the edges on the confounds, for a fold that tests nobody."""
    basis = np.zeros((fold.problem.n_people, fold.edge_basis.shape[1]))
    basis[fold.train] = fold.edge_basis
    return (fold.edges_to_basis @ features.project(basis).T).astype(features.edges.dtype)
