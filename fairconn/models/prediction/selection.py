"""Choosing edges by their correlation with the target, on the training rows, after the confounds."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from fairconn.models.prediction.solution import Solver
from fairconn.models.prediction.view import View
from fairconn.settings.group import Prediction


def selection_rule(model: Solver, settings: Prediction, regional: bool) -> dict[str, float]:
    """The user's rule, or else the model's own. A region's few edges are not ranked."""
    given = {name: getattr(settings, f"select_{name}") for name in ("top", "share", "p")}
    own = {name: value for name, value in model.selection.items() if name == "p" or not regional}
    return {name: value for name, value in given.items() if value} or own


def select_edges(view: View, y: np.ndarray, rule: dict[str, float]) -> Iterator[np.ndarray]:
    """The chosen edges, for each column of y in turn."""
    lengths = np.sqrt(np.where(view.sums_of_squares > 0, view.sums_of_squares, np.inf))
    for start in range(0, y.shape[1], 100):
        some = y[:, start : start + 100]
        for strength in np.abs(view.correlate(some / np.linalg.norm(some, axis=0).clip(1e-300))).T / lengths:
            if "p" in rule:
                freedom = view.fold.n_train - view.fold.basis.shape[1] - 1
                t = special.stdtrit(freedom, rule["p"] / 2)
                yield np.flatnonzero(strength > -t / np.sqrt(freedom + t**2))
            else:
                count = int(min(rule.get("top") or max(1, rule["share"] * len(strength)), len(strength)))
                yield np.sort(np.argpartition(-strength, count - 1)[:count])
