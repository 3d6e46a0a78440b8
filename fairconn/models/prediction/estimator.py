"""The models as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted, validate_data

from fairconn.errors import InputError
from fairconn.models.arguments import as_frame, make_sample
from fairconn.models.design import relate
from fairconn.models.prediction.features import copy_labels, prepare_features
from fairconn.models.prediction.fitting import get_solver
from fairconn.models.study import prepare_study
from fairconn.settings.effects import idle_for_models, refuse_idle
from fairconn.settings.group import Phenotypes, Prediction


class ConnectomeRegressor(RegressorMixin, BaseEstimator):
    """One of the built-in models, tuned by family-aware inner folds, with confounds fitted on the training data.

    The parameters are the command's settings; `terms` adds powers and products of the confounds.
    Predictions are on the target's own scale: the model's part plus the confounds' part. After `fit`,
    `model_` holds the arrays, which `fairconn.io.model_file` saves.
    """

    def __init__(
        self,
        model: str = "krr",
        *,
        terms: Sequence[str] | None = None,
        deconfound: str = Prediction.deconfound,
        svr_c: float | None = None,
        l1_ratios: Sequence[float] = Prediction.l1_ratios,
        select_top: int | None = None,
        select_share: float | None = None,
        select_p: float | None = None,
        inner_folds: int = Prediction.inner_folds,
        seed: int = Prediction.seed,
    ) -> None:
        self.model, self.terms, self.deconfound = model, terms, deconfound
        self.svr_c, self.l1_ratios, self.inner_folds, self.seed = svr_c, l1_ratios, inner_folds, seed
        self.select_top, self.select_share, self.select_p = select_top, select_share, select_p

    def fit(self, X: Any, y: Any, confounds: Any = None, families: Any = None) -> Self:
        validate_data(self, X, ensure_all_finite="allow-nan")
        settings = Prediction.from_values(self.get_params() | {"permutations": 0})
        refuse_idle(idle_for_models(settings, [settings.model]))
        sample = make_sample(X, y, confounds, coding=Phenotypes(), terms=self.terms, families=families)
        features = prepare_features(sample.edges, sample.rows)
        relations = relate(sample.cohort, copy_labels(features))
        study = prepare_study(sample.cohort, features, relations, get_solver(settings.model), settings, splits=[])
        self.model_ = study.fit_everybody()
        self._column: int | slice = 0 if np.ndim(y) == 1 else slice(None)
        self.coef_, self.penalty_ = self.model_.weights.T[self._column], self.model_.penalties[self._column]
        return self

    def predict(self, X: Any, confounds: Any = None) -> np.ndarray:
        check_is_fitted(self)
        edges = validate_data(self, X, reset=False, ensure_all_finite="allow-nan")
        table = as_frame(confounds, len(edges), "c")
        return (self.model_.predict(edges, table) + self.model_.confound_part(table))[:, self._column]

    def score(self, X: Any, y: Any, confounds: Any = None) -> float:
        """R squared of the deconfounded target, so that the confounds get no credit."""
        part = self.model_.confound_part(as_frame(confounds, len(X), "c"))[:, self._column]
        if np.shape(y) != part.shape:
            raise InputError(f"y has the shape {np.shape(y)}, and the predictions {part.shape}. Give it as in `fit`.")
        return r2_score(np.asarray(y) - part, self.predict(X, confounds) - part)
