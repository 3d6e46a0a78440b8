"""Linear support vector regression.

It minimises::

    |w|^2 / 2 + C sum(max(0, |y - X w - b| - epsilon))        epsilon = IQR(y) / 13.49

All targets are solved together, by the over-relaxed alternating direction method of multipliers
(ADMM). It splits the fitted values f = X w + b between the two terms. The loss's step is a clip, and
the penalty's step is a ridge smoother, which is cheap in the kernel's eigenvectors. Each target stops
when its duality gap proves that it is within `TOLERANCE` of the optimum.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from fairconn.errors import InputError
from fairconn.models.prediction.kernel import Kernel
from fairconn.models.prediction.solution import Grid, Penalty, Solution, Solver, Step, kernel_solution, strengths_of
from fairconn.models.prediction.view import View
from fairconn.settings.group import Prediction

# The duality gap at which a target stops, as a share of its objective.
TOLERANCE = 5e-4
# The values of C to tune among, for targets of unit variance and a kernel with a mean diagonal of 1.
COSTS = np.geomspace(1e-3, 10, 9)

# A normal target's interquartile range is 1.349 SD, so epsilon is a tenth of an SD, as it is where the range is 0.
_IQR_PER_EPSILON = 13.49
_DEFAULT_EPSILON = 0.1
_RELAXATION = 1.8
# The gap is checked after the first of these many iterations. Later checks are the second apart, and ever rarer.
_FIRST_ITERATIONS = 20
_LATER_ITERATIONS = 5
_MOST_CHECKS = 2000
# In single precision, a larger C multiplies round-off beyond the tolerance.
_MOST_SINGLE_PRECISION_COST = 50


@dataclass(frozen=True)
class _Fit:
    """The dual weights and fitted values, of shape (n_train, n_targets), and the intercepts."""

    dual: np.ndarray
    fitted: np.ndarray
    intercept: np.ndarray

    @classmethod
    def zeros_like(cls, y: np.ndarray) -> _Fit:
        return cls(dual=np.zeros_like(y), fitted=np.zeros_like(y), intercept=np.zeros(y.shape[1]))


@dataclass
class _Unsettled:
    """The targets that have not converged yet. Each is a row of every array.

    Attributes
    ----------
    targets : ndarray of int, of shape (n_unsettled,)
        Their columns among all the targets.
    state : ndarray of shape (n_unsettled, n_train)
        What ADMM iterates on: the fitted values, less the dual weights over `rho`.
    y, bound : ndarray of shape (n_unsettled, n_train)
        The targets, and C / `rho`, which is 0 for a person who lacks the target.
    smoothing : ndarray of shape (n_unsettled, n_components)
        The share of each of the kernel's components that the ridge smoother keeps.
    epsilon, rho : ndarray of shape (n_unsettled, 1)
        The half width of the tube, and ADMM's step size.
    """

    targets: np.ndarray
    state: np.ndarray
    y: np.ndarray
    bound: np.ndarray
    smoothing: np.ndarray
    epsilon: np.ndarray
    rho: np.ndarray

    def without(self, settled: np.ndarray) -> _Unsettled:
        return _Unsettled(**{name: array[~settled] for name, array in vars(self).items()})


@dataclass(frozen=True)
class _Iterate:
    """The quantities of ADMM's latest iteration, with a row for each unsettled target.

    Attributes
    ----------
    clipped : ndarray of shape (n_unsettled, n_train)
        The loss's step: the residuals beyond the tube, clipped to the bound. Times `rho`, they are dual weights.
    reflected, fitted : ndarray of shape (n_unsettled, n_train)
        What the ridge smoother was given, and what it gave.
    spectrum : ndarray of shape (n_unsettled, n_components)
        `fitted` less `intercept`, in the kernel's eigenvectors.
    intercept : ndarray of shape (n_unsettled, 1)
    """

    clipped: np.ndarray
    reflected: np.ndarray
    fitted: np.ndarray
    spectrum: np.ndarray
    intercept: np.ndarray


def _grids(settings: Prediction) -> list[Grid]:
    if settings.svr_c:
        return [[Penalty(settings.svr_c, in_target_units=True)]]
    return [[Penalty(cost) for cost in COSTS]]


def _path(view: View, y: np.ndarray, steps: Sequence[Step]) -> Iterator[Solution]:
    kernel = Kernel(view, correlation=False)
    present = ~np.isnan(y)
    target_sd = np.nanstd(y, axis=0).clip(1e-300)
    epsilon = _tube_widths(y / target_sd)
    standard_y = np.nan_to_num(y / target_sd)

    fit = _Fit.zeros_like(standard_y)
    for step in steps:
        in_target_units = [penalty.in_target_units for penalty in step]
        cost = strengths_of(step) * np.where(in_target_units, kernel.typical_diagonal / target_sd, 1)
        if cost.max() > _MOST_SINGLE_PRECISION_COST:
            kernel.precise = True
        fit = _solve(kernel, standard_y, present, epsilon, cost, start=fit)
        yield kernel_solution(kernel, fit.dual * target_sd, fit.intercept * target_sd)


def _tube_widths(y: np.ndarray) -> np.ndarray:
    """Return epsilon for each column of standardised targets."""
    quantile = np.nanquantile if np.isnan(y).any() else np.quantile  # the first is much slower
    lower, upper = quantile(y, [0.25, 0.75], axis=0, method="hazen")
    return np.where(upper > lower, (upper - lower) / _IQR_PER_EPSILON, _DEFAULT_EPSILON)


def _solve(
    kernel: Kernel, y: np.ndarray, present: np.ndarray, epsilon: np.ndarray, cost: np.ndarray, start: _Fit
) -> _Fit:
    """Fit the (n_train, n_targets) standardised targets, each with its own `epsilon` and `cost`."""
    needs_double_precision = cost.max() > _MOST_SINGLE_PRECISION_COST
    vectors = kernel.eigenvectors.astype(float) if needs_double_precision else kernel.eigenvectors32
    eigenvalues = kernel.eigenvalues.clip(1e-12)
    rho = _step_sizes(kernel, cost)
    unsettled = _Unsettled(
        targets=np.arange(len(cost)),
        state=_by_target(start.fitted - start.dual / rho, vectors.dtype),
        y=_by_target(y, vectors.dtype),
        bound=_by_target(present * cost / rho, vectors.dtype),
        smoothing=_by_target(eigenvalues[:, None] / (eigenvalues[:, None] + 1 / rho), vectors.dtype),
        epsilon=_by_target(epsilon[None], vectors.dtype),
        rho=rho[:, None],
    )

    fit = _Fit.zeros_like(y)
    for check in range(_MOST_CHECKS):
        n_iterations = _FIRST_ITERATIONS if check == 0 else _LATER_ITERATIONS + check
        latest = _iterate(unsettled, vectors, n_iterations)
        primal = _primal_value(unsettled, latest, eigenvalues)
        gap = primal - _dual_value(unsettled, latest, vectors, eigenvalues)
        settled = gap <= TOLERANCE * primal + 1e-12

        targets = unsettled.targets[settled]
        fit.intercept[targets] = latest.intercept[settled, 0]
        fit.fitted[:, targets] = latest.fitted[settled].T
        if kernel.thin:  # the same weights, without the part that would have to cancel in K @ dual
            fit.dual[:, targets] = kernel.eigenvectors @ (latest.spectrum[settled] / eigenvalues).T
        else:
            fit.dual[:, targets] = ((latest.reflected - latest.fitted) * unsettled.rho)[settled].T
        if settled.all():
            return fit
        unsettled = unsettled.without(settled)
    raise InputError("SVR did not converge. C is too large for this target's units: lower --svr-c, or leave it out.")


def _step_sizes(kernel: Kernel, cost: np.ndarray) -> np.ndarray:
    """Return each target's rho. It suits the bound on the dual weights or, where few reach it, the kernel's bulk."""
    for_the_bound = 2.5 * cost
    if kernel.thin:
        return for_the_bound
    for_the_bulk = 3 / max(np.median(kernel.eigenvalues), 1e-9)
    return np.minimum(for_the_bound, for_the_bulk)


def _by_target(columns: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """Return an array with a contiguous row for each target, so that settled ones are cheap to drop."""
    return np.ascontiguousarray(columns.T, dtype)


def _iterate(unsettled: _Unsettled, vectors: np.ndarray, n_iterations: int) -> _Iterate:
    """Advance `unsettled.state` in place, and return the quantities of the last iteration."""
    state = unsettled.state
    for _ in range(n_iterations):
        # The loss's step. np.clip would be slower than a minimum and a maximum.
        clipped = unsettled.y - state
        clipped -= np.minimum(np.maximum(clipped, -unsettled.epsilon), unsettled.epsilon)
        np.maximum(clipped, -unsettled.bound, out=clipped)
        np.minimum(clipped, unsettled.bound, out=clipped)
        moved = state + clipped
        reflected = moved + clipped

        # The penalty's step: ridge regression with an unpenalised intercept.
        intercept = reflected.mean(axis=1, keepdims=True)
        spectrum = (reflected - intercept) @ vectors * unsettled.smoothing
        fitted = spectrum @ vectors.T + intercept
        state += _RELAXATION * (fitted - moved)
    return _Iterate(clipped, reflected, fitted, spectrum, intercept)


def _primal_value(unsettled: _Unsettled, latest: _Iterate, eigenvalues: np.ndarray) -> np.ndarray:
    """Return each target's objective at the latest fitted values, which is an upper bound on the optimum."""
    beyond_tube = (np.abs(unsettled.y - latest.fitted) - unsettled.epsilon).clip(0)
    loss = (unsettled.bound * unsettled.rho * beyond_tube).sum(axis=1)
    return 0.5 * (latest.spectrum**2 / eigenvalues).sum(axis=1) + loss


def _dual_value(unsettled: _Unsettled, latest: _Iterate, vectors: np.ndarray, eigenvalues: np.ndarray) -> np.ndarray:
    """Return a lower bound on each target's optimum: a' y - epsilon |a|_1 - a' K a / 2.

    It holds for dual weights a that are within the bound and sum to 0, so the heavier sign is scaled down.
    """
    positive = latest.clipped.clip(0)
    negative = (-latest.clipped).clip(0)
    positive_sum = positive.sum(axis=1, keepdims=True).clip(1e-30)
    negative_sum = negative.sum(axis=1, keepdims=True).clip(1e-30)
    lighter_sum = np.minimum(positive_sum, negative_sum)
    balanced = lighter_sum / positive_sum * positive - lighter_sum / negative_sum * negative

    rho = unsettled.rho[:, 0]
    linear = (balanced * unsettled.y - unsettled.epsilon * np.abs(balanced)).sum(axis=1, dtype=float)
    quadratic = (balanced @ vectors) ** 2 @ eigenvalues
    return rho * linear - 0.5 * rho**2 * quadratic


SOLVER = Solver(_path, _grids, batched=True)
