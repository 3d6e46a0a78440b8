"""Cross-validated prediction from Python."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairconn.errors import InputError
from fairconn.models.confounds import as_table, codes_of
from fairconn.models.prediction import design
from fairconn.models.prediction.features import Features, copy_labels, count_regions, prepare_features
from fairconn.models.prediction.fitting import count_draws, get_solver
from fairconn.models.prediction.fold import Problem
from fairconn.models.prediction.regionwise import predict_region_block
from fairconn.models.prediction.solution import Solver
from fairconn.models.prediction.solvers import solver_from_estimator
from fairconn.models.prediction.splits import Split
from fairconn.models.prediction.whole_brain import SplitResults, predict_splits, predictions_table
from fairconn.settings.group import Prediction


@dataclass(frozen=True)
class Study:
    """Everything that fitting needs, checked."""

    solver: Solver
    features: Features
    problem: Problem
    splits: list[Split]
    targets: list[str]


@dataclass(frozen=True)
class CrossPrediction:
    """`predictions` and `accuracy` are the command's tables; people are named by their row, from 0."""

    study: Study
    outcome: SplitResults

    @cached_property
    def predictions(self) -> pd.DataFrame:
        people = pd.DataFrame({"participant_id": np.arange(len(self.study.problem.targets))})
        return predictions_table(people, self.study.targets, self.study.splits, self.outcome)

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        return self.outcome.accuracy(self.study.targets, self.study.problem.targets)

    def patterns(self) -> tuple[np.ndarray, np.ndarray]:
        """(edges, targets) weights and Haufe patterns, each the mean over the splits."""
        return self.outcome.patterns(self.study.features, self.study.solver.uses_correlation_kernel)


def as_edges(X: Any) -> np.ndarray:
    edges = np.asarray(X)
    if edges.ndim != 2 or not edges.size or edges.dtype.kind not in "fiu":
        raise InputError(f"X must be a (people, edges) array of numbers; found {edges.dtype} of shape {edges.shape}.")
    return edges


def labels_of(values: Any, n_people: int, what: str) -> np.ndarray:
    table = as_table(values, n_people, what, what)
    if table.isna().any(axis=None):
        raise InputError(f"{what} has missing values. Give everybody a label; unrelated people each get their own.")
    return codes_of(table)


def as_model(model: Any, settings: dict[str, Any]) -> tuple[Solver, Prediction]:
    """A built-in model by name, or any scikit-learn regressor."""
    if isinstance(model, str):
        checked = Prediction(model=model, **settings)
        return get_solver(checked.model), checked
    return solver_from_estimator(model), Prediction(**settings)


def prepare_study(
    X: Any,
    y: Any,
    confounds: Any = None,
    *,
    terms: Sequence[str] | None = None,
    families: Any = None,
    sites: Any = None,
    own_folds: Any = None,
    blocks: Any = None,
    model: Any = "krr",
    **settings: Any,
) -> Study:
    edges, (fitter, checked) = as_edges(X), as_model(model, settings)
    n_people, draws = len(edges), count_draws(fitter, checked)
    targets, table = (
        as_table(y, n_people, "y", "y").astype(float),
        as_table(confounds, n_people, "confounds", "c"),
    )
    design.check_size(n_people, edges.shape[1], targets.shape[1], draws)
    matrix = design.confound_matrix(table, list(table) if terms is None else terms)
    design.check_targets(targets, matrix, checked.folds if sites is None and own_folds is None else 2)
    features, rows = prepare_features(edges), np.arange(n_people)
    site_codes = None if sites is None else labels_of(sites, n_people, "sites")
    strata = pd.concat([as_table(labels, n_people, "blocks", "b") for labels in (blocks, site_codes)], axis=1)
    relations = design.Relations(
        rows,
        rows if families is None else labels_of(families, n_people, "families"),
        design.exchangeable_kinds(strata, table, sites is not None),
        site_codes,
        [
            labels_of(column, n_people, "own_folds")
            for _, column in as_table(own_folds, n_people, "own_folds", "f").items()
        ],
    ).joined(copy_labels(features))
    splits = relations.splits(checked)
    design.check_training_sets(targets, splits)
    problem = design.build_problem(targets.to_numpy(), matrix, relations, checked, draws)
    return Study(fitter, features, problem, splits, list(targets))


def cross_predict(X: Any, y: Any, confounds: Any = None, **options: Any) -> CrossPrediction:
    """Predict every person from the others, with all fitting and tuning inside the folds.

    X is (people, edges), usually Fisher z, and y has a column per target; NaN is missing in both.
    `confounds` is a table, in which text columns are categories; `terms` may add powers and products.
    `families`, `sites`, `own_folds` and `blocks` give a label per person. `model` is a built-in model's name
    or any scikit-learn regressor. Other keywords are the command's prediction settings, such as `folds`.
    """
    study = prepare_study(X, y, confounds, **options)
    return CrossPrediction(study, predict_splits(study.solver, study.features, study.problem, study.splits))


def predict_regions(
    X: Any, y: Any, confounds: Any = None, regions: Sequence[str] | None = None, **options: Any
) -> pd.DataFrame:
    """The accuracy of each region's edges alone. X is the upper triangle, row by row; see `cross_predict`."""
    n_regions = count_regions(as_edges(X).shape[1])
    names = [str(number + 1) for number in range(n_regions)] if regions is None else list(regions)
    if len(names) != n_regions:
        raise InputError(f"X holds the edges of {n_regions} regions, and `regions` names {len(names)}. Give one each.")
    study = prepare_study(X, y, confounds, **{"model": "ridge"} | options)
    outcome = predict_region_block(study.solver, study.features, study.problem, study.splits, range(n_regions))
    return outcome.table(names, study.targets)
