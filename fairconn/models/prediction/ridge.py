"""Kernel ridge with an unpenalised intercept: b = 1'H^-1 y / 1'H^-1 1 and a = H^-1 (y - b), H = K + p I."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial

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


def ridge_solver(correlation: bool) -> Solver:
    """Return the solver for the correlation kernel, or else for the linear one."""
    return Solver(
        partial(_path, correlation), _grids, batched=True, has_closed_form=True, uses_correlation_kernel=correlation
    )


def _grids(settings: Prediction) -> list[Grid]:
    return [[Penalty(strength) for strength in PENALTIES]]


def _path(correlation: bool, view: View, y: np.ndarray, steps: Sequence[Step]) -> Iterator[Solution]:
    kernel = Kernel(view, correlation)
    return (Ridge(kernel, y, strengths_of(step)).solution for step in steps)


def fit_closed_form(view: View, correlation: bool) -> FoldFit:
    kernel = Kernel(view, correlation)
    best = held_out_errors(kernel, view.fold.y_train, PENALTIES).argmin(axis=0)
    ridge = Ridge(kernel, view.fold.y_train, PENALTIES[best])
    return FoldFit(view, ridge.solution, PENALTIES[best], np.isin(best, [0, len(PENALTIES) - 1]), ridge.null)


class Ridge:
    """Fits of (training, k) targets, each with its own penalty. NaN rows leave by the block-inverse identity."""

    def __init__(self, kernel: Kernel, y: np.ndarray, penalties: np.ndarray) -> None:
        self.kernel, self.penalties, self.present = kernel, penalties, ~np.isnan(y)
        self.shrinkage = kernel.shrinkage(penalties)
        self.gaps: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        for target in np.flatnonzero(~self.present.all(axis=0)).tolist():
            gone = np.flatnonzero(~self.present[:, target])
            rows = kernel.vectors[gone]
            block = (rows * self.shrinkage[:, target].astype(rows.dtype)) @ rows.T + kernel.thin * np.eye(len(gone))
            self.gaps[target] = gone, np.linalg.inv(block)
        self.constant = kernel.root_weights[:, None] * self.present
        # Complete targets with one penalty share the constant's solution.
        kinds = np.where(self.present.all(axis=0), penalties, -1.0 - np.arange(len(penalties)))
        _, first, self.kind = np.unique(kinds, return_index=True, return_inverse=True)
        y = np.nan_to_num(y) * self.constant
        solved = self._solve(np.hstack([y, self.constant[:, first]]), np.concatenate([np.arange(len(kinds)), first]))
        self.solved_constant = solved[:, len(kinds) :][:, self.kind]
        self.solved_total = (self.solved_constant * self.constant).sum(axis=0)
        intercept = (self.solved_constant * y).sum(axis=0) / self.solved_total
        self.solution = kernel_solution(kernel, solved[:, : len(kinds)] - intercept * self.solved_constant, intercept)
        self._latest = -1, np.empty(0)  # targets come in order of penalty, so one operator is kept

    def _invert(self, columns: np.ndarray, targets: np.ndarray) -> np.ndarray:
        shrinkage = self.shrinkage[:, targets]
        damped = self.kernel.damp(columns, shrinkage)
        if self.gaps:
            pull = np.zeros_like(damped)
            for column, target in enumerate(targets.tolist()):
                if target in self.gaps:
                    gone, inverse = self.gaps[target]
                    pull[gone, column] = inverse @ damped[gone, column]
            damped = (damped - self.kernel.damp(pull, shrinkage)) * self.present[:, targets]
        return damped / self.penalties[targets]

    def _solve(self, columns: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """H^-1 @ columns. In single precision, or with a tiny penalty, each column is refined against K."""
        solved, train = self._invert(columns, targets), slice(self.kernel.n_train)
        if self.kernel.vectors.dtype == float and self.penalties.min() >= PENALTIES[-1]:
            return solved
        unsettled = np.arange(len(targets))
        for _ in range(8):
            own, current = targets[unsettled], solved[:, unsettled]
            left = columns[:, unsettled] - self.kernel.apply(current, train) - self.penalties[own] * current
            step = self._invert(left * self.present[:, own], own)
            solved[:, unsettled] += step
            # Each step squares the relative error.
            unsettled = unsettled[np.linalg.norm(step, axis=0) > 3e-5 * np.linalg.norm(current, axis=0)]
            if not len(unsettled):
                break
        for column in unsettled:
            kept, penalty = np.flatnonzero(self.present[:, targets[column]]), self.penalties[targets[column]]
            system = self.kernel.apply(np.eye(train.stop))[np.ix_(kept, kept)] + penalty * np.eye(len(kept))
            solved[kept, column] = np.linalg.solve(system, columns[kept, column])
        return solved

    @cached_property
    def _test_vectors(self) -> np.ndarray:
        kernel = self.kernel
        test = kernel.matrix[kernel.n_train :]
        across = test @ kernel.matrix[: kernel.n_train].T if kernel.thin else test
        return across.astype(np.float32) @ kernel.quick_vectors

    def null(self, target: int) -> np.ndarray:
        """With the penalty held, predictions are one matrix times the target, so all draws are one product."""
        fold = self.kernel.view.fold
        if self._latest[0] != self.kind[target]:
            self._latest = (
                self.kind[target],
                np.zeros((len(fold.test), len(fold.problem.targets)), np.float32),
            )
            self._latest[1][:, fold.train] = self._operator(target)
        return self._latest[1] @ fold.problem.shuffled[fold.columns[target]]

    def _operator(self, target: int) -> np.ndarray:
        """The (test, training) map from a raw target to its predictions."""
        kernel, fold, penalty = self.kernel, self.kernel.view.fold, self.penalties[target]
        vectors = kernel.quick_vectors
        spectral = self._test_vectors / (kernel.values + penalty).astype(np.float32)
        if target in self.gaps:
            gone, inverse = self.gaps[target]
            pull = spectral @ vectors[gone].T @ inverse.astype(np.float32)
            spectral -= pull @ (vectors[gone] * self.shrinkage[:, target].astype(np.float32))
        operator = spectral @ vectors.T * self.present[:, target]
        mean = (self.solved_constant[:, target] / self.solved_total[target]).astype(np.float32)
        operator += np.outer(1 - operator.sum(axis=1), mean)
        return operator - operator @ fold.basis[: fold.n_train].astype(np.float32) @ fold.confound_operator(
            target
        ).astype(np.float32)
