"""What a model is, and what fitting one gives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from fairconn.models.prediction.kernel import Kernel
from fairconn.models.prediction.view import View
from fairconn.settings.group import Prediction


@dataclass(frozen=True)
class Solution:
    """`values` is (rows, k): the fit on the training people, then the predictions for the test people.

    A linear model gives `intercept` with `weights`, (the view's edges, k), or with `dual`, (training, k),
    whose product with the training edges gives them. With `correlation`, they apply to a person's edges
    after these are centred and brought to unit length; `norm` is the typical length.
    """

    values: np.ndarray
    intercept: np.ndarray | None = None
    weights: np.ndarray | None = None
    dual: np.ndarray | None = None
    correlation: bool = False
    norm: float = 1.0

    def edge_weights(self, view: View) -> np.ndarray | None:
        if self.dual is None:
            return self.weights
        weights = view.correlate(self.dual)
        return weights - weights.mean(axis=0) if self.correlation else weights


def kernel_solution(kernel: Kernel, dual: np.ndarray, intercept: np.ndarray) -> Solution:
    values = kernel.apply(dual)
    values[: kernel.n_train] /= kernel.root[:, None]
    norm = np.sqrt(kernel.typical)
    on_edges = dual * kernel.scale[: kernel.n_train, None] / (1 if kernel.correlation else norm)
    return Solution(
        values + intercept, intercept, None, on_edges, kernel.correlation, norm if kernel.correlation else 1.0
    )


@dataclass(frozen=True)
class Solver:
    """A way to fit deconfounded targets.

    `path(view, y, penalties)` yields a Solution for (training, k) targets at each (k, 2) row of penalties in
    turn, so that each can start from the last. `grids(settings)` lists (steps, 2) penalties, strong to weak.
    A `batched` model takes many targets at once, with NaN for missing; any other is given one, whole.
    `selection` is the edge selection that it uses unless another is given, and `closed_form` names the kernel
    of a model that the ridge shortcuts apply to.
    """

    path: Callable[[View, np.ndarray, Sequence[np.ndarray]], Iterator[Solution]]
    grids: Callable[[Prediction], list[np.ndarray]] = lambda settings: [np.full((1, 2), np.nan)]
    batched: bool = False
    selection: dict[str, float] = field(default_factory=dict)
    closed_form: str | None = None


@dataclass(frozen=True)
class FoldFit:
    """A tuned fit of the view's targets. `null(target)` gives the (test, draws) predictions of its shuffles."""

    view: View
    solution: Solution
    penalties: np.ndarray
    at_edge: np.ndarray
    null: Callable[[int], np.ndarray]

    @property
    def predicted(self) -> np.ndarray:
        return self.solution.values[self.view.fold.n_train :]
