"""What a solver is, and what fitting one gives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fairconn.models.prediction.kernel import Kernel
from fairconn.models.prediction.selection import SelectionRule
from fairconn.models.prediction.view import View
from fairconn.settings.group import Prediction


@dataclass(frozen=True)
class Penalty:
    """One value of everything that a solver tunes.

    Attributes
    ----------
    strength : float
        Ridge's penalty, the elastic net's threshold or SVR's C. It is NaN for a solver that has none.
    l1_ratio : float
        The elastic net's mix, where 1 is the lasso.
    in_target_units : bool
        Whether SVR's C is for the data as they are, and not for standardised data.
    """

    strength: float = np.nan
    l1_ratio: float = np.nan
    in_target_units: bool = False


# The penalties to try one after another, from strong to weak.
Grid = Sequence[Penalty]
# One point on a solver's path: a penalty for each of the targets that are fitted together.
Step = Sequence[Penalty]


def strengths_of(penalties: Sequence[Penalty]) -> np.ndarray:
    """Return the strengths of some penalties, as an array."""
    return np.array([penalty.strength for penalty in penalties], float)


@dataclass(frozen=True)
class Solution:
    """A solver's fit of some targets on one fold.

    A linear model gives `intercept`, and either `weights` or `dual`.

    Attributes
    ----------
    values : ndarray of shape (n_train + n_test, n_targets)
        The fit on the training people, and then the predictions for the test people.
    intercept : ndarray of shape (n_targets,), optional
    weights : ndarray of shape (n_edges, n_targets), optional
        The weight of each edge of the view.
    dual : ndarray of shape (n_train, n_targets), optional
        The weight of each training person. Its product with their edges gives the edges' weights.
    correlation : bool
        Whether the weights apply to a person's edges after these are centred and brought to unit length.
    norm : float
        The typical length of a person's edges in that case, and otherwise 1.
    """

    values: np.ndarray
    intercept: np.ndarray | None = None
    weights: np.ndarray | None = None
    dual: np.ndarray | None = None
    correlation: bool = False
    norm: float = 1.0

    def edge_weights(self, view: View) -> np.ndarray | None:
        """Return the (n_edges, n_targets) weights of the view's edges, or None if the model is not linear."""
        if self.dual is None:
            return self.weights
        weights = view.correlate(self.dual)
        if self.correlation:
            return weights - weights.mean(axis=0)
        return weights


def kernel_solution(kernel: Kernel, dual: np.ndarray, intercept: np.ndarray) -> Solution:
    """Return the solution K @ dual + intercept, with the kernel's scaling of the rows moved into `dual`.

    Parameters
    ----------
    kernel : Kernel
    dual : ndarray of shape (n_train, n_targets)
    intercept : ndarray of shape (n_targets,)
    """
    values = kernel.apply(dual)
    values[: kernel.n_train] /= kernel.root_weights[:, None]
    typical_length = np.sqrt(kernel.typical_diagonal)
    scaled_dual = dual * kernel.scale[: kernel.n_train, None]
    if kernel.correlation:
        return Solution(values + intercept, intercept, dual=scaled_dual, correlation=True, norm=typical_length)
    return Solution(values + intercept, intercept, dual=scaled_dual / typical_length)


def _nothing_to_tune(settings: Prediction) -> list[Grid]:
    return [[Penalty()]]


@dataclass(frozen=True)
class Solver:
    """A way to fit deconfounded targets.

    Attributes
    ----------
    path : callable
        ``path(view, y, steps)`` yields a `Solution` for the (n_train, n_targets) targets `y` at each
        step in turn, so that each can start from the last.
    grids : callable
        ``grids(settings)`` lists the grids of penalties to tune among. Each is one path.
    batched : bool
        Whether `path` takes many targets at once, with NaN for missing. Otherwise it is given one
        target, and only the people who have it.
    default_selection : SelectionRule, optional
        The edge selection that it uses unless the settings give another.
    has_closed_form : bool
        Whether it is kernel ridge regression, whose tuning and permutations need no refitting.
    uses_correlation_kernel : bool
        Whether it centres each person's edges and brings them to unit length.
    """

    path: Callable[[View, np.ndarray, Sequence[Step]], Iterator[Solution]]
    grids: Callable[[Prediction], list[Grid]] = _nothing_to_tune
    batched: bool = False
    default_selection: SelectionRule | None = None
    has_closed_form: bool = False
    uses_correlation_kernel: bool = False


@dataclass(frozen=True)
class FoldFit:
    """A tuned fit of some targets on one fold.

    Attributes
    ----------
    view : View
        The edges that the solver saw. `view.fold.columns` says which targets were fitted.
    solution : Solution
    penalties : ndarray of shape (n_targets,)
        The strength of the penalty that tuning chose.
    at_edge : ndarray of bool, of shape (n_targets,)
        Whether that penalty is the first or last of its grid.
    predict_shuffles : callable
        ``predict_shuffles(target)`` gives the (n_test, n_draws) predictions of a target's shuffles,
        with its penalty held.
    """

    view: View
    solution: Solution
    penalties: np.ndarray
    at_edge: np.ndarray
    predict_shuffles: Callable[[int], np.ndarray]

    @property
    def predicted(self) -> np.ndarray:
        """The predictions for the test people, of shape (n_test, n_targets)."""
        return self.solution.values[self.view.fold.n_train :]
