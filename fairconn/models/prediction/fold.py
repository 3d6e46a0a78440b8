"""One division of the people into training and test, with the confounds fitted on the training rows."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from fairconn.models.prediction.splits import assign_folds
from fairconn.models.tasks import QUANTITY, Task
from fairconn.settings.group import Prediction

# The inner folds of a model that is refitted to be tuned, unless the settings give a number.
REFITTED_INNER_FOLDS = 5
# Directions of the confounds that are weaker than this, on a unit scale, count as redundant.
_RANK_TOLERANCE = 1e-9
# Joined to the study's seed, so that the inner folds have random numbers of their own.
_INNER_FOLD_STREAM = 3


@dataclass(frozen=True)
class Problem:
    """Everything about a study that the folds need, apart from the edges.

    Attributes
    ----------
    targets : ndarray of shape (n_people, n_targets)
        NaN is missing.
    confounds : ndarray of shape (n_people, 1 + n_terms)
        The constant comes first.
    families : ndarray of int, of shape (n_people,)
        People who share a code are never divided between training and test.
    sites : ndarray of int, of shape (n_people,), or None
        Given where whole sites are held out.
    shuffled : ndarray of float32, of shape (n_targets, n_people, n_draws)
        The shuffles of each target, at unit variance, with 0 for missing.
    settings : Prediction
    task : Task
        The kind of the targets, which decides how predictions are scored and tuned.
    people : DataFrame, optional
        The cohort's table, with the people in the same order, for fold transforms to read.
    """

    targets: np.ndarray
    confounds: np.ndarray
    families: np.ndarray
    sites: np.ndarray | None
    shuffled: np.ndarray
    settings: Prediction
    _: KW_ONLY
    task: Task = QUANTITY
    people: pd.DataFrame | None = None

    @property
    def n_people(self) -> int:
        """The number of people."""
        return self.targets.shape[0]

    @property
    def n_targets(self) -> int:
        """The number of targets."""
        return self.targets.shape[1]

    @property
    def n_draws(self) -> int:
        """The number of shuffles of each target."""
        return self.shuffled.shape[2]

    @cached_property
    def shuffled_sums(self) -> np.ndarray:
        """The products of confounds and shuffles over everybody, of shape (n_targets, 1 + n_terms, n_draws).

        They are formed once. Each fold then takes off the few people who do not train.
        """
        return np.array([self.confounds.T @ draws for draws in self.shuffled])


def _whitening(confounds: np.ndarray, train: np.ndarray, constant_only: bool = False) -> np.ndarray:
    """Return the (1 + n_terms, rank) matrix T for which the confounds' C T is orthonormal on the training rows.

    Every level of a category has a column, so many sets of effects b fit the training people equally well. They differ
    for a level that is absent from training. T picks the set with the least sum of n_l b_l^2 over the levels, with the
    constant free. In that set the training people's effects average 0, and an absent level has the effect 0.
    """
    n_train = len(train)
    constant = np.zeros((confounds.shape[1], 1))
    constant[0] = 1 / np.sqrt(n_train)
    if constant_only or confounds.shape[1] == 1:
        return constant

    # Less its lowest value, a level's column is 0 outside the level, so its length is proportional to sqrt(n_l).
    terms = confounds[train, 1:]
    lengths = np.linalg.norm(terms - confounds[:, 1:].min(axis=0), axis=0)
    scale = 1 / np.where(np.ptp(terms, axis=0) > 0, lengths, np.inf)
    means = terms.mean(axis=0)
    _, singular_values, directions = np.linalg.svd((terms - means) * scale, full_matrices=False)
    kept = singular_values > _RANK_TOLERANCE
    slopes = scale[:, None] * directions[kept].T / singular_values[kept]
    return np.hstack([constant, np.vstack([-means @ slopes, slopes])])


class Fold:
    """Training and test people, and their targets with the confounds taken out.

    The confounds C are rotated to a basis B = C T that is orthonormal on the training rows. A target
    that every training person has is then deconfounded as y - B B_train' y_train. A level of a confound that
    no training person has takes the training people's average effect.

    Parameters
    ----------
    problem : Problem
    train, test : ndarray of int
        The people's rows in the problem.
    columns : ndarray of int, optional
        The fold's targets, as columns of the problem's. By default, all of them. The methods' argument
        `target` is a position among these.
    weights : ndarray of shape (n_train,), optional
        The training people's weights, for ridge.

    Attributes
    ----------
    rows : ndarray of int, of shape (n_rows,)
        `train` and then `test`. Every array over the fold's people has this order.
    present : ndarray of bool, of shape (n_train, n_targets)
        Which training people have each target.
    basis, edge_basis : ndarray of shape (n_rows, rank)
        B for the targets and for the edges. It is the constant alone for what is not deconfounded.
    to_basis, edges_to_basis : ndarray of shape (1 + n_terms, rank)
        T for each of the two.
    """

    def __init__(
        self,
        problem: Problem,
        train: np.ndarray,
        test: np.ndarray,
        columns: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> None:
        self.problem = problem
        self.train = train
        self.test = test
        self.columns = np.arange(problem.n_targets) if columns is None else columns
        self.weights = weights
        self.rows = np.concatenate([train, test])
        self.n_train = len(train)

        self._raw_targets = problem.targets[np.ix_(self.rows, self.columns)]
        self.present = ~np.isnan(self._raw_targets[: self.n_train])

        deconfound = problem.settings.deconfound
        self.to_basis = _whitening(problem.confounds, train, constant_only=deconfound == "none")
        if deconfound == "target":
            self.edges_to_basis = _whitening(problem.confounds, train, constant_only=True)
        else:
            self.edges_to_basis = self.to_basis
        self.basis = problem.confounds[self.rows] @ self.to_basis
        self.edge_basis = problem.confounds[self.rows] @ self.edges_to_basis
        self._inverses: dict[bytes, np.ndarray] = {}

    @classmethod
    def of_everybody(cls, problem: Problem) -> Self:
        """Return the fold in which everybody trains and nobody is tested."""
        return cls(problem, np.arange(problem.n_people), np.empty(0, int))

    def _normal_inverse(self, target: int) -> np.ndarray:
        """Return (B' B)^-1 over the training people who have a target. It is the identity only if all do."""
        present = self.present[:, target]
        pattern = present.tobytes()
        if pattern not in self._inverses:
            self._inverses[pattern] = self._invert_over(present)
        return self._inverses[pattern]

    def _invert_over(self, present: np.ndarray) -> np.ndarray:
        basis = self.basis[: self.n_train]
        if present.all():
            return np.eye(basis.shape[1])
        eigenvalues, vectors = np.linalg.eigh(basis[present].T @ basis[present])
        if eigenvalues[0] > _RANK_TOLERANCE * eigenvalues[-1]:
            return (vectors / eigenvalues) @ vectors.T

        # Nobody in some level has the target. With T whitening these people alone, M = B' C T writes their basis in
        # terms of B, and M M' is the generalised inverse that gives that level the average effect.
        confounds = self.problem.confounds
        in_basis = basis.T @ confounds[self.train] @ _whitening(confounds, self.train[present])
        return in_basis @ in_basis.T

    def confound_operator(self, target: int) -> np.ndarray:
        """Return the (rank, n_train) matrix that takes a target to its slopes on `basis`.

        It is (B' B)^-1 B' over the people who have the target, and 0 for the others.
        """
        return self._normal_inverse(target) @ self.basis[: self.n_train].T * self.present[:, target]

    @cached_property
    def confound_fit(self) -> np.ndarray:
        """The targets' slopes on `basis`, of shape (rank, n_targets)."""
        filled = np.nan_to_num(self._raw_targets[: self.n_train])
        slopes = self.basis[: self.n_train].T @ filled
        for target in np.flatnonzero(~self.present.all(axis=0)).tolist():
            slopes[:, target] = self.confound_operator(target) @ filled[:, target]
        return slopes

    @cached_property
    def _deconfounded(self) -> np.ndarray:
        return self._raw_targets - self.basis @ self.confound_fit

    @property
    def y_train(self) -> np.ndarray:
        """The training people's deconfounded targets, of shape (n_train, n_targets)."""
        return self._deconfounded[: self.n_train]

    @property
    def y_test(self) -> np.ndarray:
        """The test people's targets, less the training people's confound fit, of shape (n_test, n_targets)."""
        return self._deconfounded[self.n_train :]

    def shuffled(self, target: int, rows: slice) -> np.ndarray:
        """Return a target's shuffles, deconfounded in this fold, for a slice of the fold's rows.

        The result has shape (n_selected, n_draws) and single precision.
        """
        problem = self.problem
        column = self.columns[target]
        draws = problem.shuffled[column]
        not_training = np.delete(np.arange(problem.n_people), self.train)
        training_sums = problem.shuffled_sums[column] - problem.confounds[not_training].T @ draws[not_training]
        slopes = self._normal_inverse(target) @ self.to_basis.T @ training_sums
        return draws[self.rows[rows]] - self.basis[rows].astype(np.float32) @ slopes.astype(np.float32)

    def only(self, targets: np.ndarray, training: np.ndarray) -> Fold:
        """Return this fold for some of its targets, with the training people whom the mask `training` marks."""
        weights = None if self.weights is None else self.weights[training]
        return Fold(self.problem, self.train[training], self.test, self.columns[targets], weights)

    def inner_labels(self, n_folds: int) -> np.ndarray:
        """Return each training person's inner fold.

        The inner folds hold out what the outer ones do: whole sites, or else whole families. With
        `n_folds` 0, each site or family is a fold of its own.
        """
        groups = self.problem.families[self.train]
        if self.problem.sites is not None:
            # A family that spans sites goes with the site of its first member.
            _, first_member, family_of = np.unique(groups, return_index=True, return_inverse=True)
            sites = self.problem.sites[self.train][first_member][family_of]
            if len(np.unique(sites)) > 1:
                groups = sites
        if not n_folds:
            return groups
        rng = np.random.default_rng([self.problem.settings.seed, _INNER_FOLD_STREAM])
        return assign_folds(groups, n_folds, rng)

    @cached_property
    def tuning_labels(self) -> np.ndarray:
        """Each training person's inner fold, for tuning in closed form."""
        return self.inner_labels(self.problem.settings.inner_folds)

    @cached_property
    def inner_folds(self) -> list[Fold]:
        """The inner folds of a model that is refitted to be tuned. Each fits the confounds anew."""
        labels = self.inner_labels(self.problem.settings.inner_folds or REFITTED_INNER_FOLDS)
        folds = []
        for label in np.unique(labels):
            held_out = labels == label
            folds.append(Fold(self.problem, self.train[~held_out], self.train[held_out], self.columns))
        return folds
