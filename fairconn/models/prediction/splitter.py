"""The splits of a scikit-learn splitter, checked as our own are."""

from collections.abc import Iterable
from typing import Any

import numpy as np
lazy from sklearn.utils.metadata_routing import get_routing_for_object

from fairconn.errors import InputError, UsageError
from fairconn.models.prediction.splits import MOST_SPLITS, Split


def splitter_splits(cv: Any, rows: np.ndarray, n_given: int, families: np.ndarray, y: np.ndarray) -> list[Split]:
    """Turn a splitter, or its list of (train, test) rows, into splits of the people who take part.

    A new repeat starts whenever a split tests somebody whom the current repeat has tested.

    Parameters
    ----------
    cv : scikit-learn splitter, or iterable of (train, test)
        It divides the caller's rows, in the caller's order.
    rows : ndarray of shape (n_people,)
        The caller's row of each person who takes part.
    n_given : int
        How many rows the caller gave.
    families : ndarray of shape (n_people,)
        Codes that must not be divided. A splitter that takes `groups` is given them.
    y : ndarray of shape (n_people,)
        The first target, for a splitter that stratifies.
    """
    splits: list[Split] = []
    repeat = 1
    fold = 0
    tested = np.zeros(len(rows), bool)
    for given_train, given_test in _divisions(cv, rows, n_given, families, y):
        trains = _as_mask(given_train, n_given)[rows]
        is_tested = _as_mask(given_test, n_given)[rows]
        _check_division(trains, is_tested, families, len(splits) + 1)
        if (tested & is_tested).any():
            repeat += 1
            fold = 0
            tested[:] = False
        fold += 1
        tested |= is_tested
        splits.append(Split(repeat, fold, np.flatnonzero(is_tested)))
    if not splits:
        raise UsageError("`cv` gives no split. If it is a generator that was used before, make it again.")
    return splits


def _divisions(
    cv: Any, rows: np.ndarray, n_given: int, families: np.ndarray, y: np.ndarray
) -> Iterable[tuple[np.ndarray, np.ndarray]]:
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise UsageError(f"`cv` takes a scikit-learn splitter, such as GroupKFold(5); found {cv!r}. Or give `folds`.")
    if not hasattr(cv, "split"):
        return cv

    given_y = np.zeros(n_given)
    given_y[rows] = y
    groups = -1 - np.arange(n_given)  # those who take no part are related to nobody
    groups[rows] = families
    placeholder = np.zeros((n_given, 1))
    # A splitter that ignores groups warns when it is given some.
    if get_routing_for_object(cv).consumes("split", ["groups"]):
        return cv.split(placeholder, given_y, groups)
    return cv.split(placeholder, given_y)


def _as_mask(picked: np.ndarray, n_given: int) -> np.ndarray:
    mask = np.zeros(n_given, bool)
    mask[picked] = True
    return mask


def _check_division(trains: np.ndarray, is_tested: np.ndarray, families: np.ndarray, number: int) -> None:
    if number > MOST_SPLITS:
        raise UsageError(f"`cv` gives over {MOST_SPLITS:,} splits. Give fewer.")
    if (trains == is_tested).any():
        raise UsageError(
            f"Split {number} of `cv` has {(trains == is_tested).sum()} people who both train and are tested, or do "
            "neither. Give splits in which everybody who is not tested trains."
        )
    divided = np.intersect1d(families[trains], families[is_tested])
    if len(divided):
        raise InputError(
            f"Split {number} of `cv` divides {len(divided)} families (or one person's sessions, or copies of a scan), "
            "which leaks. Give a splitter that keeps groups whole, such as GroupKFold."
        )
