"""Fitting any model on one fold: transforms, tuning and the null, all inside the training rows."""

from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from fairconn.errors import InputError
from fairconn.models.prediction.fold import Fold
from fairconn.models.prediction.permutation import same_pattern
from fairconn.models.prediction.refitting import fit_by_refitting
from fairconn.models.prediction.ridge import fit_closed_form
from fairconn.models.prediction.selection import EdgeSelection
from fairconn.models.prediction.solution import FoldFit, Solver
from fairconn.models.prediction.solvers import SOLVERS
from fairconn.models.prediction.transforms import FoldTransform, transformed_views
from fairconn.models.prediction.view import View
from fairconn.settings.group import Prediction

# The fold transforms, in the order in which they are applied. Each entry takes the arguments of
# `list_transforms`, and gives the transform, or None if this study does not use it.
TRANSFORMS: dict[str, Callable[[Solver, Prediction, bool], FoldTransform | None]] = {
    "edge selection": EdgeSelection.if_requested,
}

# A target that a larger share of the training people lack gets a kernel of its own.
_MOST_MISSING_SHARE = 0.1
# A training set needs this many people beyond its confound terms.
_LEAST_SPARE_PEOPLE = 3
_DEFAULT_DRAWS = 1000


def get_solver(name: str) -> Solver:
    """Return the solver of one of the models in `fairconn.settings.group.MODELS`."""
    return SOLVERS[name]


def list_transforms(model: Solver, settings: Prediction, regional: bool) -> list[FoldTransform]:
    """Return the transforms that each fold applies, for all edges or, if `regional`, for one region's."""
    requested = [if_requested(model, settings, regional) for if_requested in TRANSFORMS.values()]
    return [transform for transform in requested if transform is not None]


def count_draws(model: Solver, settings: Prediction) -> int:
    """Return the number of permutations: the one in the settings, or by default none if each needs a refit."""
    if settings.permutations is not None:
        return settings.permutations
    transforms = list_transforms(model, settings, regional=False)
    if model.has_closed_form and not any(transform.uses_target for transform in transforms):
        return _DEFAULT_DRAWS
    return 0


def fit_fold(model: Solver, view: View) -> Iterator[FoldFit]:
    """Tune and fit a model on the training rows of a view's fold.

    Yields
    ------
    FoldFit
        Fits that together cover the fold's targets. Each one's `view.fold.columns` says which it holds.
    """
    problem = view.fold.problem
    transforms = list_transforms(model, problem.settings, regional=view.chosen is not None)
    # Ridge's shortcuts and batches of targets both need edges that do not depend on the target.
    targets_share_edges = not any(transform.uses_target for transform in transforms)
    closed_form = model.has_closed_form and targets_share_edges and problem.task.has_squared_loss
    batched = model.batched and targets_share_edges

    for fold in _group_targets(view.fold, batched):
        group_view = View(view.features, fold, view.chosen)
        if closed_form:
            transformed = next(transformed_views(group_view, transforms, fold.y_train))
            yield fit_closed_form(transformed, model.uses_correlation_kernel)
        else:
            yield fit_by_refitting(model, group_view, transforms, batched)


@lru_cache(maxsize=1)  # every region of a fold asks for the same groups
def _group_targets(fold: Fold, batched: bool) -> list[Fold]:
    """Return a fold for each group of targets that are fitted together.

    Without `batched`, each target is a group, and trains on the people who have it. With it, the
    targets that nearly everybody has are one group, and the others are grouped by who has them.
    """
    counts = fold.present.sum(axis=0)
    _check_training_size(fold, counts)
    if not batched:
        return [fold.only(np.array([target]), fold.present[:, target]) for target in range(len(counts))]

    nearly_complete = counts >= (1 - _MOST_MISSING_SHARE) * fold.n_train
    if nearly_complete.all():
        return [fold]
    folds = []
    if nearly_complete.any():
        folds.append(fold.only(np.flatnonzero(nearly_complete), np.ones(fold.n_train, bool)))
    incomplete = np.flatnonzero(~nearly_complete)
    for group in same_pattern(fold.present[:, incomplete]):
        targets = incomplete[group]
        folds.append(fold.only(targets, fold.present[:, targets[0]]))
    return folds


def _check_training_size(fold: Fold, counts: np.ndarray) -> None:
    """Refuse a fold in which too few training people have some target to fit the confounds."""
    n_terms = fold.basis.shape[1]
    if counts.min() < n_terms + _LEAST_SPARE_PEOPLE:
        raise InputError(
            f"A training set has {counts.min()} people with target number {fold.columns[counts.argmin()] + 1}, too few "
            f"for {n_terms - 1} confound terms. Leave that target out, or use fewer confounds."
        )
