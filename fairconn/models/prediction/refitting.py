"""Tuning and permutations by fitting again, for the models that have no closed form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat

import numpy as np

from fairconn.models.prediction.solution import FoldFit, Grid, Penalty, Solution, Solver, Step, strengths_of
from fairconn.models.prediction.transforms import FoldTransform, transformed_views
from fairconn.models.prediction.view import View

# A target leaves a path once its loss has been over this multiple of its lowest for this many steps in a row.
_CLEARLY_WORSE = 1.002
_PATIENCE = 3
# How many shuffles a batched solver fits at once.
_DRAWS_AT_ONCE = 250


@dataclass(frozen=True)
class _Tuned:
    """Each target's best penalty, and whether it is the first or last of its grid."""

    penalties: list[Penalty]
    at_edge: np.ndarray


def fit_by_refitting(solver: Solver, view: View, transforms: Sequence[FoldTransform], batched: bool) -> FoldFit:
    """Tune a solver in the inner folds, and then fit it on all the training rows.

    Parameters
    ----------
    solver : Solver
    view : View
        The edges before any transform.
    transforms : sequence of FoldTransform
        They are fitted anew in each inner fold, and for the shuffles.
    batched : bool
        Whether the solver can take many targets at once on these edges. If not, the fold has one target.
    """
    tuned = _tune(solver, view, transforms)
    transformed = _transform(view, transforms)
    solution = next(_path(solver, transformed, view.fold.y_train, [tuned.penalties]))
    draws_at_once = _DRAWS_AT_ONCE if batched else 1
    return FoldFit(
        view=transformed,
        solution=solution,
        penalties=strengths_of(tuned.penalties),
        at_edge=tuned.at_edge,
        predict_shuffles=partial(_predict_shuffles, solver, view, transforms, tuned.penalties, draws_at_once),
    )


def _transform(view: View, transforms: Sequence[FoldTransform]) -> View:
    """Return the edges that the solver sees for the fold's own targets."""
    return next(transformed_views(view, transforms, view.fold.y_train))


def _path(solver: Solver, view: View, y: np.ndarray, steps: Sequence[Step]) -> Iterator[Solution]:
    """Follow the solver's path. Where selection has kept no edge, every step predicts the training mean."""
    if view.n_edges:
        return solver.path(view, y, steps)
    n_targets = y.shape[1]
    training_mean = Solution(
        values=np.zeros((len(view.fold.rows), n_targets)),
        intercept=np.zeros(n_targets),
        weights=np.zeros((0, n_targets)),
    )
    return repeat(training_mean, len(steps))


def _tune(solver: Solver, view: View, transforms: Sequence[FoldTransform]) -> _Tuned:
    """Choose each target's penalty by the task's loss in the inner folds. Ties go to the earlier penalty."""
    grids = solver.grids(view.fold.problem.settings)
    n_targets = len(view.fold.columns)
    tuned = _Tuned(penalties=[grids[0][0]] * n_targets, at_edge=np.zeros(n_targets, bool))
    if len(grids) == 1 and len(grids[0]) == 1:
        return tuned

    inner_views = [_transform(View(view.features, fold, view.chosen), transforms) for fold in view.fold.inner_folds]
    lowest = np.full(n_targets, np.inf)
    for grid in grids:
        for position, losses in enumerate(_losses_along(grid, solver, inner_views)):
            for target in np.flatnonzero(losses < lowest).tolist():
                lowest[target] = losses[target]
                tuned.penalties[target] = grid[position]
                tuned.at_edge[target] = position in (0, len(grid) - 1)
    return tuned


def _losses_along(grid: Grid, solver: Solver, inner_views: Sequence[View]) -> Iterator[np.ndarray]:
    """Yield each target's loss, summed over the inner folds, at each penalty of a grid.

    Weak penalties are the slowest to fit. So a target whose loss keeps rising gets an infinite loss
    from there on, and the path ends once all of them do.
    """
    n_targets = len(inner_views[0].fold.columns)
    steps = [[penalty] * n_targets for penalty in grid]
    paths = [_path(solver, inner, inner.fold.y_train, steps) for inner in inner_views]
    lowest = np.full(n_targets, np.inf)
    steps_worse = np.zeros(n_targets, int)
    for solutions in zip(*paths, strict=True):
        losses = np.zeros(n_targets)
        for solution, inner in zip(solutions, inner_views, strict=True):
            fold = inner.fold
            losses += fold.problem.task.loss(fold.y_test, solution.values[fold.n_train :])
        losses[steps_worse >= _PATIENCE] = np.inf
        yield losses

        steps_worse = np.where(losses > _CLEARLY_WORSE * lowest, steps_worse + 1, 0)
        lowest = np.minimum(lowest, losses)
        if (steps_worse >= _PATIENCE).all():
            return


def _predict_shuffles(
    solver: Solver,
    view: View,
    transforms: Sequence[FoldTransform],
    penalties: Sequence[Penalty],
    draws_at_once: int,
    target: int,
) -> np.ndarray:
    """Return the (n_test, n_draws) predictions of a target's shuffles, each refitted with the target's penalty."""
    fold = view.fold
    nan_if_missing = np.where(fold.present[:, target], 1.0, np.nan)
    shuffles = fold.shuffled(target, slice(fold.n_train)) * nan_if_missing[:, None]
    # The shuffles have unit variance, but a fixed C is in the target's own units.
    target_sd = np.nanstd(fold.y_train[:, target]) or 1.0

    # Where each draw has edges of its own, a batch is one draw. Otherwise all the views are the same.
    views = transformed_views(view, transforms, shuffles)
    predictions = []
    for start in range(0, shuffles.shape[1], draws_at_once):
        batch = shuffles[:, start : start + draws_at_once] * target_sd
        step = [penalties[target]] * batch.shape[1]
        solution = next(_path(solver, next(views), batch, [step]))
        predictions.append(solution.values[fold.n_train :])
    return np.hstack(predictions) / target_sd
