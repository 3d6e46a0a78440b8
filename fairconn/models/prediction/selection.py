"""Choosing edges by their correlation with the target, on the training rows, after the confounds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from fairconn.models.prediction.transforms import TrainingRows
from fairconn.models.prediction.view import View
from fairconn.settings.group import Prediction
lazy from fairconn.models.prediction.solution import Solver

# Shuffles are correlated with the edges in batches of this many, which bounds the memory.
_COLUMNS_AT_ONCE = 100


@dataclass(frozen=True)
class TopEdges:
    """Keep a number of edges: those with the strongest correlations."""

    count: int

    @property
    def description(self) -> str:
        """The edges that are kept, in words."""
        return f"the {self.count} strongest edges"

    def choose(self, strengths: np.ndarray, freedom: int) -> np.ndarray:
        """Return the positions of the edges to keep, given each edge's absolute correlation."""
        return _strongest(strengths, self.count)


@dataclass(frozen=True)
class ShareOfEdges:
    """Keep a share of the edges, and at least one: those with the strongest correlations."""

    share: float

    @property
    def description(self) -> str:
        """The edges that are kept, in words."""
        return f"the strongest {self.share:.0%} of edges"

    def choose(self, strengths: np.ndarray, freedom: int) -> np.ndarray:
        """Return the positions of the edges to keep, given each edge's absolute correlation."""
        return _strongest(strengths, max(1, int(self.share * len(strengths))))


@dataclass(frozen=True)
class SignificantEdges:
    """Keep the edges whose correlation has a two-sided p-value under `p`. There may be none."""

    p: float

    @property
    def description(self) -> str:
        """The edges that are kept, in words."""
        return f"the edges with p < {self.p}"

    def choose(self, strengths: np.ndarray, freedom: int) -> np.ndarray:
        """Return the positions of the edges to keep, given each edge's absolute correlation.

        A correlation with `freedom` degrees of freedom has r = t / sqrt(freedom + t^2).
        """
        critical_t = -special.stdtrit(freedom, self.p / 2)
        critical_r = critical_t / np.sqrt(freedom + critical_t**2)
        return np.flatnonzero(strengths > critical_r)


SelectionRule = TopEdges | ShareOfEdges | SignificantEdges


def _strongest(strengths: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the `count` largest strengths, in the edges' own order."""
    count = min(count, len(strengths))
    return np.sort(np.argpartition(-strengths, count - 1)[:count])


def selection_rule(model: Solver, settings: Prediction, regional: bool) -> SelectionRule | None:
    """Return the rule that the settings give, or else the solver's own, or None if all edges are kept.

    Parameters
    ----------
    model : Solver
    settings : Prediction
    regional : bool
        Whether the model sees one region's edges. These are few, so they are not ranked unless the settings ask.
    """
    if settings.select_top:
        return TopEdges(settings.select_top)
    if settings.select_share:
        return ShareOfEdges(settings.select_share)
    if settings.select_p:
        return SignificantEdges(settings.select_p)
    if regional and not isinstance(model.default_selection, SignificantEdges):
        return None
    return model.default_selection


@dataclass(frozen=True)
class ChosenEdges:
    """The edges that one training set chose, as positions among the edges of its view."""

    positions: np.ndarray

    def apply(self, view: View) -> View:
        """Return the view of these edges alone."""
        return view.restricted(self.positions)


@dataclass(frozen=True)
class EdgeSelection:
    """The fold transform that keeps the edges which correlate with the target."""

    rule: SelectionRule
    uses_target = True

    @classmethod
    def if_requested(cls, model: Solver, settings: Prediction, regional: bool) -> Self | None:
        """Return the selection that the settings or the solver ask for, if any; see `selection_rule`."""
        rule = selection_rule(model, settings, regional)
        if rule is None:
            return None
        return cls(rule)

    def fit(self, training: TrainingRows) -> Iterator[ChosenEdges]:
        """Yield the chosen edges for each column of the targets in turn."""
        sums_of_squares = training.sums_of_squares
        # An infinite length gives a constant edge a correlation of 0.
        edge_lengths = np.sqrt(np.where(sums_of_squares > 0, sums_of_squares, np.inf))
        freedom = training.residual_freedom - 1
        for start in range(0, training.targets.shape[1], _COLUMNS_AT_ONCE):
            batch = training.targets[:, start : start + _COLUMNS_AT_ONCE]
            unit_batch = batch / np.linalg.norm(batch, axis=0).clip(1e-300)
            for strengths in np.abs(training.correlate(unit_batch)).T / edge_lengths:
                yield ChosenEdges(self.rule.choose(strengths, freedom))
