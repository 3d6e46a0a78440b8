"""One division of the people into training and test, with the confounds fitted on the training rows."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fairconn.models.prediction.splits import assign_folds
from fairconn.models.tasks import QUANTITY, Task
from fairconn.settings.group import Prediction

_REFITTED_INNER_FOLDS = 5


@dataclass(frozen=True)
class Problem:
    """`targets` is (people, targets) with NaN for missing. `confounds` is (people, 1 + k), the constant first.

    `sites` is given where whole sites are held out, and `shuffled` is (targets, people, draws), 0 for missing.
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
        """(targets, confounds, draws) products over everybody. A fold takes off the few who do not train."""
        return np.array([self.confounds.T @ draws for draws in self.shuffled])


class Fold:
    """Arrays over `rows` have the training people first. `weights`, if given, are the training people's."""

    def __init__(
        self,
        problem: Problem,
        train: np.ndarray,
        test: np.ndarray,
        columns: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> None:
        self.problem, self.train, self.test, self.weights = problem, train, test, weights
        self.columns = np.arange(problem.targets.shape[1]) if columns is None else columns
        self.rows, self.n_train = np.concatenate([train, test]), len(train)
        self.raw = problem.targets[np.ix_(self.rows, self.columns)]
        self.present = ~np.isnan(self.raw[: self.n_train])
        mode = problem.settings.deconfound
        self.to_basis = self._whitening(problem.confounds.shape[1] if mode != "none" else 1)
        self.edges_to_basis = self.to_basis if mode == "both" else self._whitening(1)
        # Orthonormal on the training rows, and extended to the test rows.
        self.basis = problem.confounds[self.rows] @ self.to_basis
        self.edge_basis = problem.confounds[self.rows] @ self.edges_to_basis
        self._inverses: dict[bytes, np.ndarray] = {}

    @classmethod
    def of_everybody(cls, problem: Problem) -> "Fold":
        """Return the fold in which everybody trains and nobody is tested."""
        return cls(problem, np.arange(problem.n_people), np.empty(0, int))

    def _whitening(self, n_confounds: int) -> np.ndarray:
        confounds = self.problem.confounds[self.train] * (np.arange(self.problem.confounds.shape[1]) < n_confounds)
        _, strengths, right = np.linalg.svd(confounds, full_matrices=False)
        kept = strengths > 1e-9 * strengths[0]
        return right[kept].T / strengths[kept]

    def _normal_inverse(self, target: int) -> np.ndarray:
        """The basis is orthonormal on the training people, but not on those of them who have a target."""
        present = self.present[:, target]
        if (pattern := present.tobytes()) not in self._inverses:
            seen = self.basis[: self.n_train][present]
            self._inverses[pattern] = (
                np.eye(seen.shape[1]) if present.all() else np.linalg.pinv(seen.T @ seen, 1e-9, True)
            )
        return self._inverses[pattern]

    def confound_operator(self, target: int) -> np.ndarray:
        """The (basis, training) map from a target to its confound fit, on the people who have it."""
        return self._normal_inverse(target) @ self.basis[: self.n_train].T * self.present[:, target]

    @cached_property
    def confound_fit(self) -> np.ndarray:
        filled = np.nan_to_num(self.raw[: self.n_train])
        fit = self.basis[: self.n_train].T @ filled
        for target in np.flatnonzero(~self.present.all(axis=0)).tolist():
            fit[:, target] = self.confound_operator(target) @ filled[:, target]
        return fit

    @cached_property
    def _deconfounded(self) -> np.ndarray:
        return self.raw - self.basis @ self.confound_fit

    @property
    def y_train(self) -> np.ndarray:
        return self._deconfounded[: self.n_train]

    @property
    def y_test(self) -> np.ndarray:
        return self._deconfounded[self.n_train :]

    def shuffled(self, target: int, part: slice) -> np.ndarray:
        """(people, draws): the target's shuffles, deconfounded in this fold, for a part of `rows`."""
        problem, column = self.problem, self.columns[target]
        draws, others = problem.shuffled[column], np.delete(np.arange(len(problem.targets)), self.train)
        sums = problem.shuffled_sums[column] - problem.confounds[others].T @ draws[others]
        fit = self._normal_inverse(target) @ self.to_basis.T @ sums
        return draws[self.rows[part]] - self.basis[part].astype(np.float32) @ fit.astype(np.float32)

    def only(self, targets: np.ndarray, training: np.ndarray) -> "Fold":
        """This fold for some of its targets, on some of its training people."""
        weights = None if self.weights is None else self.weights[training]
        return Fold(self.problem, self.train[training], self.test, self.columns[targets], weights)

    def inner_labels(self, count: int) -> np.ndarray:
        """The training people's inner folds; with `count` 0, one for each family, or for each site."""
        sites, groups = self.problem.sites, self.problem.families[self.train]
        if sites is not None and len(np.unique(sites[self.train])) > 1:
            groups = sites[self.train]
        return assign_folds(groups, count, np.random.default_rng([self.problem.settings.seed, 3])) if count else groups

    @cached_property
    def tuning_labels(self) -> np.ndarray:
        return self.inner_labels(self.problem.settings.inner_folds)

    @cached_property
    def inner_folds(self) -> list["Fold"]:
        """For models that are refitted to be tuned. Each fits the confounds anew."""
        labels = self.inner_labels(self.problem.settings.inner_folds or _REFITTED_INNER_FOLDS)
        return [
            Fold(self.problem, self.train[labels != k], self.train[labels == k], self.columns)
            for k in np.unique(labels)
        ]
