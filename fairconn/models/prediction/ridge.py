"""Kernel ridge regression with an unpenalised intercept.

With H = K + penalty I, the intercept b and the dual weights a are::

    b = 1' H^-1 y / 1' H^-1 1        a = H^-1 (y - b)
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from fairconn.models.prediction.kernel import Kernel
from fairconn.models.prediction.solution import (
    FoldFit,
    Grid,
    Penalty,
    Solution,
    Solver,
    Step,
    kernel_solution,
    strengths_of,
)
from fairconn.models.prediction.tuning import held_out_errors
from fairconn.models.prediction.view import View
from fairconn.settings.group import Prediction

# Relative to the kernel's mean diagonal. Ties go to the strongest.
PENALTIES = np.geomspace(1e3, 1e-3, 16)

_MOST_REFINEMENTS = 8
# Each refinement squares the relative error, so one that is smaller than this is the last that is needed.
_SETTLED = 3e-5


def ridge_solver(correlation: bool) -> Solver:
    """Return the solver for the correlation kernel, or else for the linear one."""
    return Solver(
        partial(_path, correlation), _grids, batched=True, has_closed_form=True, uses_correlation_kernel=correlation
    )


def _grids(settings: Prediction) -> list[Grid]:
    return [[Penalty(strength) for strength in PENALTIES]]


def _path(correlation: bool, view: View, y: np.ndarray, steps: Sequence[Step]) -> Iterator[Solution]:
    kernel = Kernel(view, correlation)
    for step in steps:
        yield Ridge(kernel, y, strengths_of(step)).solution


def fit_closed_form(view: View, correlation: bool) -> FoldFit:
    """Tune and fit all of a fold's targets from one decomposition of its kernel."""
    kernel = Kernel(view, correlation)
    best = held_out_errors(kernel, view.fold.y_train, PENALTIES).argmin(axis=0)
    ridge = Ridge(kernel, view.fold.y_train, PENALTIES[best])
    at_edge = np.isin(best, [0, len(PENALTIES) - 1])
    return FoldFit(view, ridge.solution, PENALTIES[best], at_edge, ridge.predict_shuffles)


class _Missing(NamedTuple):
    """The training rows that lack a target, and the inverse of their block of penalty * H^-1."""

    rows: np.ndarray
    block_inverse: np.ndarray


class Ridge:
    """The fits of several targets, each with its own penalty.

    The people m who lack a target leave its fit exactly, by the block-inverse identity. With A = H^-1,
    the inverse of H over the others is A - A[:, m] A[m, m]^-1 A[m, :].

    Parameters
    ----------
    kernel : Kernel
    y : ndarray of shape (n_train, n_targets)
        NaN is missing.
    penalties : ndarray of shape (n_targets,)

    Attributes
    ----------
    solution : Solution
    """

    def __init__(self, kernel: Kernel, y: np.ndarray, penalties: np.ndarray) -> None:
        n_targets = len(penalties)
        self.kernel = kernel
        self.penalties = penalties
        self.present = ~np.isnan(y)
        self.shrinkage = kernel.shrinkage(penalties)
        complete = self.present.all(axis=0)
        self.missing = {target: self._missing_block(target) for target in np.flatnonzero(~complete).tolist()}

        # Complete targets with one penalty have one system H, and share H^-1 1. Any other has a negative key.
        system_keys = np.where(complete, penalties, -1.0 - np.arange(n_targets))
        _, first_of_system, self.system_of = np.unique(system_keys, return_index=True, return_inverse=True)
        constant = kernel.root_weights[:, None] * self.present
        weighted_y = np.nan_to_num(y) * constant
        solved = self._solve(
            columns=np.hstack([weighted_y, constant[:, first_of_system]]),
            targets=np.concatenate([np.arange(n_targets), first_of_system]),
        )
        solved_y = solved[:, :n_targets]
        self.solved_constant = solved[:, n_targets:][:, self.system_of]
        self.solved_total = (self.solved_constant * constant).sum(axis=0)

        intercept = (self.solved_constant * weighted_y).sum(axis=0) / self.solved_total
        self.solution = kernel_solution(kernel, solved_y - intercept * self.solved_constant, intercept)

        # The shuffles of the targets come in order of penalty, so it is enough to keep one operator.
        self._latest_system = -1
        self._latest_operator = np.empty(0)

    def _missing_block(self, target: int) -> _Missing:
        rows = np.flatnonzero(~self.present[:, target])
        vectors = self.kernel.eigenvectors[rows]
        block = (vectors * self.shrinkage[:, target].astype(vectors.dtype)) @ vectors.T
        if self.kernel.thin:
            block = block + np.eye(len(rows))
        return _Missing(rows, np.linalg.inv(block.astype(float)))

    def _invert(self, columns: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return H^-1 @ columns at the decomposition's precision. `targets` says whose H each column takes."""
        shrinkage = self.shrinkage[:, targets]
        shrunk = self.kernel.shrink(columns, shrinkage)
        if self.missing:
            correction = np.zeros_like(shrunk)
            for column, target in enumerate(targets.tolist()):
                if target in self.missing:
                    rows, block_inverse = self.missing[target]
                    correction[rows, column] = block_inverse @ shrunk[rows, column]
            shrunk = (shrunk - self.kernel.shrink(correction, shrinkage)) * self.present[:, targets]
        return shrunk / self.penalties[targets]

    def _solve(self, columns: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return H^-1 @ columns. In single precision, or with a tiny penalty, each column is refined against K."""
        solved = self._invert(columns, targets)
        if self.kernel.eigenvectors.dtype == float and self.penalties.min() >= PENALTIES[-1]:
            return solved

        training = slice(self.kernel.n_train)
        unsettled = np.arange(len(targets))
        for _ in range(_MOST_REFINEMENTS):
            their_targets = targets[unsettled]
            current = solved[:, unsettled]
            fitted = self.kernel.apply(current, training)
            residual = columns[:, unsettled] - fitted - self.penalties[their_targets] * current
            step = self._invert(residual * self.present[:, their_targets], their_targets)
            solved[:, unsettled] += step
            unsettled = unsettled[np.linalg.norm(step, axis=0) > _SETTLED * np.linalg.norm(current, axis=0)]
            if not len(unsettled):
                break

        # Where refinement does not converge, solve directly.
        for column in unsettled:
            target = targets[column]
            kept = np.flatnonzero(self.present[:, target])
            system = self.kernel.apply(np.eye(self.kernel.n_train))[np.ix_(kept, kept)]
            system += self.penalties[target] * np.eye(len(kept))
            solved[kept, column] = np.linalg.solve(system, columns[kept, column])
        return solved

    def predict_shuffles(self, target: int) -> np.ndarray:
        """Return the (n_test, n_draws) predictions of a target's shuffles.

        With the penalty held, predictions are one matrix times the target, so all draws are one product.
        """
        fold = self.kernel.view.fold
        if self._latest_system != self.system_of[target]:
            self._latest_system = self.system_of[target]
            # Over everybody, so that the shuffles need not be copied for the training rows.
            self._latest_operator = np.zeros((len(fold.test), fold.problem.n_people), np.float32)
            self._latest_operator[:, fold.train] = self._operator(target)
        return self._latest_operator @ fold.problem.shuffled[fold.columns[target]]

    @cached_property
    def _test_spectra(self) -> np.ndarray:
        """K_test U, of shape (n_test, n_components)."""
        kernel = self.kernel
        test_kernel = kernel.matrix[kernel.n_train :]
        if kernel.thin:
            test_kernel = test_kernel @ kernel.matrix[: kernel.n_train].T
        return test_kernel.astype(np.float32) @ kernel.eigenvectors32

    def _operator(self, target: int) -> np.ndarray:
        """Return the (n_test, n_train) matrix that takes a raw target to its predictions."""
        kernel = self.kernel
        fold = kernel.view.fold
        vectors = kernel.eigenvectors32

        # K_test H^-1, without the people who lack the target.
        spectra = self._test_spectra / (kernel.eigenvalues + self.penalties[target]).astype(np.float32)
        if target in self.missing:
            rows, block_inverse = self.missing[target]
            correction = spectra @ vectors[rows].T @ block_inverse.astype(np.float32)
            spectra -= correction @ (vectors[rows] * self.shrinkage[:, target].astype(np.float32))
        operator = spectra @ vectors.T * self.present[:, target]

        # The intercept is a weighted mean of the target.
        mean_weights = (self.solved_constant[:, target] / self.solved_total[target]).astype(np.float32)
        operator += np.outer(1 - operator.sum(axis=1), mean_weights)

        # The target is deconfounded first.
        basis = fold.basis[: fold.n_train].astype(np.float32)
        return operator - operator @ basis @ fold.confound_operator(target).astype(np.float32)
