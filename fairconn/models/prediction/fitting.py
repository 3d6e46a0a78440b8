"""Fitting any model on one fold: selection, tuning and the null, all inside the training rows."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from importlib import import_module

import numpy as np

from fairconn.errors import InputError
from fairconn.models.prediction.fold import Fold
from fairconn.models.prediction.permutation import same_pattern
from fairconn.models.prediction.ridge import fit_closed_form
from fairconn.models.prediction.selection import select_edges, selection_rule
from fairconn.models.prediction.solution import FoldFit, Solution, Solver
from fairconn.models.prediction.view import View
from fairconn.settings.group import Prediction

# A target that more of the training people lack gets a kernel of its own.
_SHARED_MISSING = 0.1
_PATIENCE = 3
_DEFAULT_DRAWS = 1000


def get_solver(name: str) -> Solver:
    return import_module(f"fairconn.models.prediction.solvers.{name.replace('-', '_')}").SOLVER


def count_draws(model: Solver, settings: Prediction) -> int:
    if settings.permutations is not None:
        return settings.permutations
    return _DEFAULT_DRAWS if model.closed_form and not settings.selects_edges else 0


def fit_fold(model: Solver, view: View) -> Iterator[FoldFit]:
    """Fits that together cover the fold's targets. Each one's `view.fold.columns` says which."""
    rule = selection_rule(model, view.fold.problem.settings, regional=view.chosen is not None)
    for fold in _target_groups(view.fold, model.batched and not rule):
        part = View(view.features, fold, view.chosen)
        if model.closed_form and not rule:
            yield fit_closed_form(part, model.closed_form == "correlation")
        else:
            yield _fit_by_refitting(model, part, rule)


@lru_cache(maxsize=1)
def _target_groups(fold: Fold, batched: bool) -> list[Fold]:
    counts = fold.present.sum(axis=0)
    if counts.min() < fold.basis.shape[1] + 3:
        raise InputError(
            f"A training set has {counts.min()} people with target number {fold.columns[counts.argmin()] + 1}, too few "
            f"for {fold.basis.shape[1] - 1} confound terms. Leave that target out, or use fewer confounds."
        )
    shared = batched & (counts >= (1 - _SHARED_MISSING) * fold.n_train)
    if shared.all():
        return [fold]
    rest = np.flatnonzero(~shared)
    groups = [rest[group] for group in same_pattern(fold.present[:, rest])] if batched else list(rest[:, None])
    folds = [fold.only(group, fold.present[:, group[0]]) for group in groups]
    return [fold.only(np.flatnonzero(shared), np.ones(fold.n_train, bool)), *folds] if shared.any() else folds


def _path(model: Solver, view: View, y: np.ndarray, steps: Sequence[np.ndarray]) -> Iterator[Solution]:
    if view.n_edges:
        return model.path(view, y, steps)
    nothing = Solution(np.zeros((len(view.fold.rows), y.shape[1])), np.zeros(y.shape[1]), np.zeros((0, y.shape[1])))
    return (nothing for _ in steps)


def _selected(view: View, rule: dict[str, float]) -> View:
    return view.restricted(next(select_edges(view, view.fold.y_train, rule))) if rule else view


def _fit_by_refitting(model: Solver, view: View, rule: dict[str, float]) -> FoldFit:
    fold = view.fold
    penalties, at_edge = _tune(model, view, rule)
    selected = _selected(view, rule)
    solution = next(_path(model, selected, fold.y_train, [penalties]))

    def null(target: int) -> np.ndarray:
        y = fold.shuffled(target, slice(fold.n_train)) * np.where(fold.present[:, target], 1.0, np.nan)[:, None]
        # The shuffles have unit variance, but a fixed C is in the target's own units.
        unit = np.nanstd(fold.y_train[:, target]) or 1.0
        step = 250 if model.batched and not rule else 1
        batches = [y[:, start : start + step] * unit for start in range(0, y.shape[1], step)]
        views = map(view.restricted, select_edges(view, y, rule)) if rule else (view for _ in batches)
        solutions = (
            next(_path(model, own, batch, [np.tile(penalties[target], (batch.shape[1], 1))]))
            for own, batch in zip(views, batches, strict=True)
        )
        return np.hstack([found.values[fold.n_train :] for found in solutions]) / unit

    return FoldFit(selected, solution, penalties[:, 0], at_edge, null)


def _tune(model: Solver, view: View, rule: dict[str, float]) -> tuple[np.ndarray, np.ndarray]:
    """Each target's penalty, by squared error in the inner folds. A path ends once every error keeps rising."""
    grids, n_targets = model.grids(view.fold.problem.settings), len(view.fold.columns)
    best, at_edge = np.tile(grids[0][0], (n_targets, 1)), np.zeros(n_targets, bool)
    if len(grids) == len(grids[0]) == 1:
        return best, at_edge
    views = [_selected(View(view.features, inner, view.chosen), rule) for inner in view.fold.inner_folds]
    lowest = np.full(n_targets, np.inf)
    for grid in grids:
        steps = [np.tile(penalty, (n_targets, 1)) for penalty in grid]
        paths = [_path(model, inner, inner.fold.y_train, steps) for inner in views]
        path_lowest, worse = np.full(n_targets, np.inf), np.zeros(n_targets, int)
        for step, solutions in enumerate(zip(*paths, strict=True)):
            errors = sum(
                np.nansum((found.values[inner.fold.n_train :] - inner.fold.y_test) ** 2, axis=0)
                for found, inner in zip(solutions, views, strict=True)
            )
            errors = np.where(worse < _PATIENCE, errors, np.inf)
            worse = np.where(errors > 1.002 * path_lowest, worse + 1, 0)
            path_lowest, better = np.minimum(path_lowest, errors), errors < lowest
            lowest[better], best[better], at_edge[better] = (
                errors[better],
                grid[step],
                step in (0, len(grid) - 1),
            )
            if (worse >= _PATIENCE).all():
                break
    return best, at_edge
