"""A group's effect on an outcome, tested by a studentised permutation test that keeps families whole."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fairconn.models.inference import Effect, GroupDesign, Interval, permutation_p
from fairconn.models.prediction.permutation import Shuffler

# The shuffles of a batch hold about this many values, which bounds the memory.
_VALUES_AT_ONCE = 2**21
_BATCHES_KEPT = 8
_TAIL = 0.025


@dataclass(frozen=True)
class Exchange:
    """Who may change places with whom. Each array has an integer for each person; see `Shuffler`."""

    families: np.ndarray
    kinds: np.ndarray
    persons: np.ndarray
    _drawn: dict[tuple[int, int, int], np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def shuffles(self, n_draws: int, seed: int, batch: int) -> np.ndarray:
        """Draw (n_people, n_draws) rows from which the people take their outcomes.

        Drawing costs more than testing, so the first batches are kept for the next target.
        """
        key = (n_draws, seed, batch)
        if key in self._drawn:
            return self._drawn[key]
        shuffler = Shuffler(self.families, self.kinds, self.persons, n_draws, seed, batch=batch)
        sources = shuffler.sources(np.ones(len(self.families), bool))
        if len(self._drawn) < _BATCHES_KEPT:
            self._drawn[key] = sources
        return sources


class Regression(NamedTuple):
    """An outcome of shape (n_people,), and the design in which the group's effect on it is estimated."""

    outcome: np.ndarray
    design: GroupDesign


class PermutedEffect(NamedTuple):
    """A group's effect with its test.

    Attributes
    ----------
    effect : Effect
        The estimate and its standard error.
    p : float
        Twice the smaller tail. It is NaN without draws.
    interval : Interval
        The 95% interval.
    is_at_floor : bool
        Whether no draw reached the statistic, so that more draws could give a smaller p.
    """

    effect: Effect
    p: float
    interval: Interval
    is_at_floor: bool


def permuted_effects(
    regressions: list[Regression], exchange: Exchange, n_draws: int, seed: int
) -> list[PermutedEffect]:
    """Test the group's effect in some regressions on the same people, with the same shuffles.

    Each draw shuffles what the covariates leave of the outcome (Freedman and Lane 1983), and computes::

        t = c'y / sqrt(sum over families f of (c_f' e_f)^2)

    where c is the contrast and e are the residuals of the whole design. Dividing by its own error keeps the test valid
    where the groups differ in spread. Skewed errors make t skewed, so each tail gets half of the 5%. The interval is
    the estimate less the two ends of the shuffled t, in units of that error. It reaches at least as far as Student's,
    because families that have nobody to swap with make the shuffled t too narrow.
    """
    n_people = len(exchange.families)
    batch_size = max(1, _VALUES_AT_ONCE // n_people)
    statistics = [_Statistic(regression, exchange.families) for regression in regressions]
    draws = np.empty((len(regressions), n_draws))
    for start in range(0, n_draws, batch_size):
        size = min(batch_size, n_draws - start)
        sources = exchange.shuffles(size, seed, batch=1 + start)
        for number, statistic in enumerate(statistics):
            draws[number, start : start + size] = statistic.t(sources)
    return [statistic.compare_with(null) for statistic, null in zip(statistics, draws, strict=True)]


class _Statistic:
    """The t of one regression, for any order of the people's outcomes."""

    def __init__(self, regression: Regression, families: np.ndarray) -> None:
        design = regression.design
        n_people = len(families)
        self.effect = design.effect(regression.outcome[:, None], families)
        covariates = design.basis[:, :-1]
        residuals = regression.outcome - covariates @ (covariates.T @ regression.outcome)
        # Single precision is enough for a p-value, once the outcome has lost its units.
        self.residuals = (residuals / residuals.std()).astype(np.float32)
        self.basis = design.basis.astype(np.float32)
        self.contrast_by_family = sparse.csr_array((self.basis[:, -1], (families, np.arange(n_people))))
        self.observed = self.t(np.arange(n_people)[:, None]).item()
        self.plain_error = self._errors(
            residuals[:, None] - design.basis @ (design.basis.T @ residuals[:, None])
        ).item()
        self.plain_error /= np.linalg.norm(design.contrast)

    def t(self, sources: np.ndarray) -> np.ndarray:
        """Compute t for each column of (n_people, n_draws) rows from which the people take their outcomes."""
        outcomes = self.residuals[sources]
        slopes = self.basis.T @ outcomes
        outcomes -= self.basis @ slopes
        return slopes[-1] / self._errors(outcomes).clip(1e-20)

    def _errors(self, residuals: np.ndarray) -> np.ndarray:
        scores = self.contrast_by_family @ residuals
        return np.sqrt(np.einsum("fd,fd->d", scores, scores))

    def compare_with(self, null: np.ndarray) -> PermutedEffect:
        """Place the observed t among the shuffled ones."""
        if not len(null):
            return PermutedEffect(self.effect, np.nan, Interval(np.array(np.nan), np.array(np.nan)), False)
        # Single precision blurs a tie by more than `permutation_p` allows for.
        blur = 1e-4 * max(abs(self.observed), 1)
        upper = permutation_p(np.array(self.observed - blur), null)
        lower = permutation_p(np.array(-self.observed - blur), -null)
        smaller_tail = float(min(upper, lower))
        low_t, high_t = np.quantile(null, [_TAIL, 1 - _TAIL])
        estimate = self.effect.estimate.item()
        by_student = self.effect.interval
        interval = Interval(
            low=np.minimum(estimate - high_t * self.plain_error, by_student.low.item()),
            high=np.maximum(estimate - low_t * self.plain_error, by_student.high.item()),
        )
        return PermutedEffect(self.effect, min(1.0, 2 * smaller_tail), interval, smaller_tail <= 1 / (1 + len(null)))
