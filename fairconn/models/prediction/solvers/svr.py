"""Linear support vector regression: |w|^2 / 2 + C sum max(0, |y - Xw - b| - e), with e = IQR / 13.49.

Over-relaxed ADMM solves all targets together: a step is one ridge smoother and one clip. Each target stops
when its duality gap proves it within TOLERANCE of the optimum.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fairconn.errors import InputError
from fairconn.models.prediction.kernel import Kernel
from fairconn.models.prediction.solution import Grid, Penalty, Solution, Solver, Step, kernel_solution, strengths_of
from fairconn.models.prediction.view import View
from fairconn.settings.group import Prediction

TOLERANCE = 5e-4
# For targets of unit variance and a kernel with a mean diagonal of 1.
COSTS = np.geomspace(1e-3, 10, 9)
_RELAXATION = 1.8
_MOST_CHECKS = 2000
_SINGLE_PRECISION_COST = 50  # a larger C multiplies round-off beyond the tolerance


def _grids(settings: Prediction) -> list[Grid]:
    if settings.svr_c:
        return [[Penalty(settings.svr_c, in_target_units=True)]]
    return [[Penalty(cost) for cost in COSTS]]


def _path(view: View, y: np.ndarray, steps: Sequence[Step]) -> Iterator[Solution]:
    kernel, present = Kernel(view, correlation=False), ~np.isnan(y)
    unit = np.nanstd(y, axis=0).clip(1e-300)
    lower, upper = (np.quantile if present.all() else np.nanquantile)(y / unit, [0.25, 0.75], axis=0, method="hazen")
    tube = np.where(upper > lower, (upper - lower) / 13.49, 0.1)
    y = np.nan_to_num(y / unit)
    fit, dual = np.zeros((2, *y.shape))
    for step in steps:
        cost = strengths_of(step) * np.where(
            [penalty.in_target_units for penalty in step], kernel.typical_diagonal / unit, 1
        )
        kernel.precise |= bool(cost.max() > _SINGLE_PRECISION_COST)
        dual, intercept, fit = _solve(kernel, y, present, tube, cost, fit, dual)
        yield kernel_solution(kernel, dual * unit, intercept * unit)


def _solve(
    kernel: Kernel,
    y: np.ndarray,
    present: np.ndarray,
    tube: np.ndarray,
    cost: np.ndarray,
    fit: np.ndarray,
    dual: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Dual weights, intercepts and fitted values. Inside, each target is a row."""
    # The step size suits the bound on the dual weights or, where few reach it, the kernel's bulk.
    rho = 2.5 * cost if kernel.thin else np.minimum(2.5 * cost, 3 / max(np.median(kernel.values), 1e-9))
    dtype: Any = np.float64 if cost.max() > _SINGLE_PRECISION_COST else np.float32
    vectors, values = (
        kernel.quick_vectors if dtype is np.float32 else kernel.vectors.astype(float),
        kernel.values.clip(1e-12),
    )
    working = [
        np.ascontiguousarray(array.T, dtype)
        for array in (
            fit - dual / rho,
            y,
            present * cost / rho,
            values[:, None] / (values[:, None] + 1 / rho),
            tube[None],
        )
    ]
    active, result, intercept, fitted = (
        np.arange(len(cost)),
        np.zeros_like(y),
        np.zeros(len(cost)),
        np.zeros_like(y),
    )
    for check in range(_MOST_CHECKS):
        state, target, bound, smoothing, width = working
        for _ in range(20 if check == 0 else 5 + check):
            push = target - state
            push -= np.minimum(np.maximum(push, -width), width)
            np.minimum(np.maximum(push, -bound, out=push), bound, out=push)
            moved = state + push
            reflected = moved + push
            mean = reflected.mean(axis=1, keepdims=True)
            spectrum = (reflected - mean) @ vectors * smoothing
            smooth = spectrum @ vectors.T + mean
            state += _RELAXATION * (smooth - moved)
        step = rho[active, None]
        loss = (bound * step * (np.abs(target - smooth) - width).clip(0)).sum(axis=1)
        primal = 0.5 * (spectrum**2 / values).sum(axis=1) + loss
        done = primal - _dual_value(push, step, target, width, vectors, values) <= TOLERANCE * primal + 1e-12
        settled = active[done]
        result[:, settled] = ((reflected - smooth) * step)[done].T
        intercept[settled], fitted[:, settled] = mean[done, 0], smooth[done].T
        if kernel.thin:  # the same weights, without the part that would have to cancel in K @ dual
            result[:, settled] = kernel.vectors @ (spectrum[done] / values).T
        active, working = active[~done], [array[~done] for array in working]
        if not len(active):
            return result, intercept, fitted
    raise InputError("SVR did not converge. C is too large for this target's units: lower --svr-c, or leave it out.")


def _dual_value(
    push: np.ndarray,
    step: np.ndarray,
    y: np.ndarray,
    tube: np.ndarray,
    vectors: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    """A lower bound on the optimum. The heavier sign is scaled down, since the weights must sum to 0."""
    up, down = push.clip(0), (-push).clip(0)
    sums = [side.sum(axis=1, keepdims=True).clip(1e-30) for side in (up, down)]
    balanced = np.minimum(*sums) / sums[0] * up - np.minimum(*sums) / sums[1] * down
    linear = (balanced * y - tube * np.abs(balanced)).sum(axis=1, dtype=float)
    return step[:, 0] * linear - 0.5 * step[:, 0] ** 2 * ((balanced @ vectors) ** 2 @ values)


SOLVER = Solver(_path, _grids, batched=True)
