"""A model fitted on a whole cohort, as plain arrays that apply to new people."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairconn.models.confounds import ConfoundCoding
from fairconn.models.prediction.features import Features
from fairconn.models.prediction.fitting import fit_fold
from fairconn.models.prediction.fold import Fold, Problem
from fairconn.models.prediction.solution import Solver
from fairconn.models.prediction.view import View


@dataclass(frozen=True)
class FittedModel:
    """`weights` and `used` are (edges, targets), and `target_fit` is (confounds, targets).

    `edge_fits` is (fits, confounds, edges), and `fit_of` says which each target uses: a target that many
    people lack was fitted without them.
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

    def confound_part(self, table: pd.DataFrame) -> np.ndarray:
        """(people, targets): what the confounds predict. The observed target less this is the deconfounded one."""
        return self.coding.matrix(table) @ self.target_fit

    def predict(self, edges: np.ndarray, table: pd.DataFrame) -> np.ndarray:
        """(people, targets) predictions of the deconfounded targets."""
        confounds, predicted = self.coding.matrix(table), np.empty((len(edges), len(self.targets)))
        for start in range(0, len(edges), 100):
            rows = slice(start, start + 100)
            centred = np.nan_to_num(edges[rows] - self.edge_means, posinf=0, neginf=0)
            for number, edge_fit in enumerate(self.edge_fits):
                targets = np.flatnonzero(self.fit_of == number)
                used = self.used[:, targets[0]]
                own = (centred - confounds[rows] @ edge_fit)[:, used]
                if self.correlation and used.any():
                    own -= own.mean(axis=1, keepdims=True)
                    own /= np.linalg.norm(own, axis=1, keepdims=True).clip(1e-4)
                predicted[rows, targets] = own @ self.weights[used][:, targets] + self.intercept[targets]
        return predicted


def fit_everybody(
    model: Solver, features: Features, problem: Problem, targets: list[str], coding: ConfoundCoding
) -> FittedModel:
    (n_people, n_edges), n_targets = features.edges.shape, len(targets)
    weights, used = np.zeros((n_edges, n_targets)), np.zeros((n_edges, n_targets), bool)
    target_fit, fit_of = np.zeros((problem.confounds.shape[1], n_targets)), np.zeros(n_targets, int)
    intercept, penalties = np.zeros((2, n_targets))
    edge_fits: list[np.ndarray] = []
    for fit in fit_fold(model, View(features, Fold(problem, np.arange(n_people), np.empty(0, int)))):
        view, fold = fit.view, fit.view.fold
        chosen = np.ix_(np.arange(n_edges) if view.chosen is None else view.chosen, fold.columns)
        weights[chosen], used[chosen] = fit.solution.edge_weights(view), True
        intercept[fold.columns], penalties[fold.columns] = fit.solution.intercept, fit.penalties
        target_fit[:, fold.columns], fit_of[fold.columns] = fold.to_basis @ fold.confound_fit, len(edge_fits)
        basis = np.zeros((n_people, fold.edge_basis.shape[1]))
        basis[fold.train] = fold.edge_basis
        edge_fits.append((fold.edges_to_basis @ features.project(basis).T).astype(features.edges.dtype))
    correlation = model.uses_correlation_kernel
    return FittedModel(
        targets,
        coding,
        correlation,
        features.edge_means,
        np.array(edge_fits),
        fit_of,
        target_fit,
        used,
        weights,
        intercept,
        penalties,
    )
