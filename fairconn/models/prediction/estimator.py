"""The built-in models as a scikit-learn estimator."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from fairconn.errors import InputError, listed
from fairconn.models import columns
from fairconn.models.alignment import Table, align_arguments, is_pandas
from fairconn.models.arguments import Names, make_coding, make_sample
from fairconn.models.design import compare_scans, relate
from fairconn.models.prediction.features import prepare_features
from fairconn.models.prediction.fitting import get_solver
from fairconn.models.study import check_targets, learn_coding, measure_study, prepare_study
from fairconn.models.tasks import QUANTITY
from fairconn.settings.effects import idle_for_design, idle_for_models, refuse_idle
from fairconn.settings.group import Phenotypes, Prediction

# scikit-learn's warning that it has replaced a score by NaN, when the cause that it quotes is one of our errors.
_OUR_FAILED_SCORE = r"(?s)Scoring failed.*fairconn\.errors\."


class ConnectomeRegressor(RegressorMixin, BaseEstimator):
    """A model of targets from edges, which removes confounds and tunes itself with families kept whole.

    `fit` checks its people and settings as the command does, and fits the model that ``--save-model``
    saves. Pandas arguments are aligned by their index, and arrays are taken row by row.

    Parameters
    ----------
    model : {"krr", "ridge", "svr", "elastic-net", "mlr", "cpm"}, default="krr"
        The model. "krr" is kernel ridge regression with the correlation kernel.
    terms : list of str, optional
        The confound terms, with powers and products, such as ``["age", "age^2", "sex:age"]``. By default, each column.
    deconfound : {"both", "target", "none"}, default="both"
        Take the confounds out of the target and the edges, the target alone, or nothing.
    confound_shape : {"spline", "linear"}, default="spline"
        Whether a continuous confound may act along any smooth curve, or only along a line.
    lookalikes : {"related", "unrelated"}, default="related"
        Whether scans that look like one person's count as related, and so are never split.
    svr_c, l1_ratios, select_top, select_share, select_p, inner_folds, seed
        How the model selects edges and is tuned, as in `cross_predict`.
    categorical, continuous, missing_codes, valid_values : list of str, optional
        How the values of the targets and confounds are meant, as in `cross_predict`.

    Attributes
    ----------
    model_ : FittedModel
        The model as plain arrays, which `fairconn.io.model_file.save_model` saves.
    coef_ : ndarray of shape (n_edges,) or (n_targets, n_edges)
        The weights of the deconfounded edges. For "krr", they apply after a person's edges are centred
        and brought to unit length.
    penalty_ : float or ndarray of shape (n_targets,)
        The penalty that tuning chose. It is NaN for "mlr" and "cpm".
    n_features_in_ : int
        The number of edges.

    Notes
    -----
    `predict` and `score` need the confounds too. scikit-learn's `GridSearchCV`, `cross_val_score` and
    `Pipeline` hand them on only under *metadata routing*, so turn that on, as in the example. The
    estimator already requests `confounds` and `families`; no ``set_fit_request`` is needed.

    - Leave `scoring` at its default. A named scorer, such as "r2", predicts without the confounds.
    - `families` keeps relatives together in this estimator's own tuning. To keep them together in
      scikit-learn's folds, also give them as `groups` to a splitter such as `GroupKFold`.
    - A search's own ``predict`` takes no confounds. Use ``search.best_estimator_.predict(X, confounds)``.

    If the confounds reach `fit` but not the scoring, the search stops with an error that says so. It
    does not go on with NaN scores.

    Examples
    --------
    >>> import sklearn
    >>> from sklearn.model_selection import GridSearchCV, GroupKFold
    >>> from fairconn.simulation.cohort import simulate_cohort
    >>> cohort = simulate_cohort()
    >>> X, people = cohort.edges(), cohort.people
    >>> search = GridSearchCV(ConnectomeRegressor(), {"model": ["krr", "ridge"]}, cv=GroupKFold(5))
    >>> with sklearn.config_context(enable_metadata_routing=True):
    ...     search = search.fit(
    ...         X, people["signal"], confounds=people[["age"]], families=people["family"], groups=people["family"]
    ...     )
    >>> bool(search.best_score_ > 0)
    True
    """

    # What scikit-learn's metadata routing hands to each method, unless the user asks otherwise.
    __metadata_request__fit: ClassVar = {"confounds": True, "families": True}
    __metadata_request__predict: ClassVar = {"confounds": True}
    __metadata_request__score: ClassVar = {"confounds": True}

    def __init__(
        self,
        model: str = Prediction.model,
        *,
        terms: Sequence[str] | None = None,
        deconfound: str = Prediction.deconfound,
        confound_shape: str = Prediction.confound_shape,
        lookalikes: str = Prediction.lookalikes,
        svr_c: float | None = None,
        l1_ratios: Sequence[float] = Prediction.l1_ratios,
        select_top: int | None = None,
        select_share: float | None = None,
        select_p: float | None = None,
        inner_folds: int = Prediction.inner_folds,
        seed: int = Prediction.seed,
        categorical: Names = (),
        continuous: Names = (),
        missing_codes: Names = (),
        valid_values: Names = (),
    ) -> None:
        self.model = model
        self.terms = terms
        self.deconfound = deconfound
        self.confound_shape = confound_shape
        self.lookalikes = lookalikes
        self.svr_c = svr_c
        self.l1_ratios = l1_ratios
        self.select_top = select_top
        self.select_share = select_share
        self.select_p = select_p
        self.inner_folds = inner_folds
        self.seed = seed
        self.categorical = categorical
        self.continuous = continuous
        self.missing_codes = missing_codes
        self.valid_values = valid_values

    def __sklearn_tags__(self) -> Tags:
        """Tell scikit-learn that edges may be missing, and that there may be several targets."""
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: ArrayLike, y: Table, confounds: Table | None = None, families: Table | None = None) -> Self:
        """Fit the confounds, tune the model and fit it. Somebody who lacks a confound or every target is left out.

        Parameters
        ----------
        X : array of shape (n_people, n_edges)
            The edges, usually as Fisher z. NaN is missing.
        y : table of shape (n_people,) or (n_people, n_targets)
            The targets, in any units. NaN is missing.
        confounds : table of shape (n_people, n_columns), optional
            What to regress out. Columns of text are categories.
        families : array of shape (n_people,), optional
            People who share a label stay together in the folds that tune the model.

        Returns
        -------
        ConnectomeRegressor
            This estimator.
        """
        if y is None:  # in the words that scikit-learn expects
            raise InputError("ConnectomeRegressor requires y to be passed, but the target y is None.")
        if not isinstance(y, pd.DataFrame | pd.Series | Mapping):
            y = np.asarray(y)
        settings = Prediction.from_values(self.get_params() | {"permutations": 0})
        solver = get_solver(settings.model)
        refuse_idle(idle_for_models(settings, [settings.model]))

        edges = validate_data(self, X, ensure_all_finite="allow-nan", ensure_min_samples=2)
        if isinstance(X, pd.DataFrame):
            edges = pd.DataFrame(edges, X.index, copy=False)  # its index names the people
        edges, y, confounds, families = _without_row_numbers(edges, y, confounds, families)
        # scikit-learn's contract is that a regressor takes any numbers as a quantity.
        sample = make_sample(
            edges, y, confounds, coding=self._coding(), terms=self.terms, families=families, asks_about_codes=False
        )
        cohort = sample.cohort
        variables = cohort.variables
        refuse_idle(
            idle_for_design(
                settings, variables, has_confounds=bool(variables.confounds), has_own_folds=False, permutes=False
            )
        )
        measure_study(cohort, self.n_features_in_, solver, settings).check()
        check_targets(cohort, learn_coding(cohort, settings), n_folds=None)

        features = prepare_features(sample.edges, sample.rows)
        relations = relate(cohort, compare_scans(cohort, features, settings))
        self.model_ = prepare_study(cohort, features, relations, solver, settings, splits=[]).fit_everybody()

        self._has_one_target = not isinstance(y, Mapping) and y.ndim == 1
        self._known_values = {name: column.unique() for name, column in cohort.people.select_dtypes(float).items()}
        self.coef_ = self._as_fitted(self.model_.weights).T
        self.penalty_ = self.model_.penalties[0] if self._has_one_target else self.model_.penalties
        return self

    def predict(self, X: ArrayLike, confounds: Table | None = None) -> np.ndarray:
        """Predict the targets on their own scale: the model's part plus the confounds' part.

        Parameters
        ----------
        X : array of shape (n_people, n_edges)
        confounds : table of shape (n_people, n_columns), optional
            The columns that `fit` was given. None of their values may be missing.

        Returns
        -------
        ndarray of shape (n_people,) or (n_people, n_targets)
            In the order of the rows of X.
        """
        check_is_fitted(self)
        edges = validate_data(self, X, reset=False, ensure_all_finite="allow-nan")
        with _errors_stop_a_search():
            X, confounds = _without_row_numbers(X, confounds)
            given = align_arguments(X, len(edges), confounds=confounds)
            table = self._read_confounds(given["confounds"])
            return self._as_fitted(self.model_.predict(edges, table) + self.model_.confound_part(table))

    def score(
        self, X: ArrayLike, y: Table, confounds: Table | None = None, *, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return R squared of the deconfounded targets, so that the confounds get no credit.

        Each target is scored on the people who have it and all the confounds.

        Parameters
        ----------
        X : array of shape (n_people, n_edges)
        y : table of shape (n_people,) or (n_people, n_targets)
            Columns that have the names of those in `fit` may come in any order.
        confounds : table of shape (n_people, n_columns), optional
            The columns that `fit` was given.
        sample_weight : array of shape (n_people,), optional
            The weight of each row of X.

        Returns
        -------
        float
            The mean over the targets.
        """
        check_is_fitted(self)
        edges = validate_data(self, X, reset=False, ensure_all_finite="allow-nan")
        with _errors_stop_a_search():
            X, y, confounds = _without_row_numbers(X, y, confounds)
            given = align_arguments(X, len(edges), y=y, confounds=confounds)
            targets = self._read_targets(given["y"])
            table = self._read_confounds(given["confounds"])
            complete = table.notna().all(axis=1).to_numpy()
            observed = targets[complete] - self.model_.confound_part(table[complete])
            predicted = self.model_.predict(edges[complete], table[complete])
            weights = np.ones(len(edges)) if sample_weight is None else np.asarray(sample_weight)
            return _mean_r_squared(self.model_.targets, observed, predicted, weights[complete])

    def _coding(self) -> Phenotypes:
        return make_coding(self.categorical, self.continuous, self.missing_codes, self.valid_values)

    def _as_fitted(self, by_target: np.ndarray) -> np.ndarray:
        """Drop the last axis, that of the targets, if `fit` was given a y without one."""
        return by_target[:, 0] if self._has_one_target else by_target

    def _read_targets(self, given: pd.DataFrame) -> np.ndarray:
        """Return new people's targets, of shape (n_people, n_targets) and in the model's order."""
        names = self.model_.targets
        if len(given.columns) != len(names):
            raise InputError(f"`y` has {len(given.columns)} targets, and the model {len(names)}. Give it as in `fit`.")
        if set(given.columns) == set(names):
            given = given[names]
        values = []
        for name, (_, column) in zip(names, given.items(), strict=True):
            values.append(self._read_quantity(QUANTITY.code(column), name))
        return np.column_stack(values)

    def _read_confounds(self, given: pd.DataFrame) -> pd.DataFrame:
        """Return the confounds that the model needs, with the types and spellings that it learned."""
        learned = self.model_.coding
        if learned.columns and given.columns.empty:
            raise InputError(
                f"The model was fitted with confounds ({listed(learned.columns)}), and needs them to predict and to "
                "score. Pass `confounds`. Inside GridSearchCV, cross_val_score or a Pipeline, first call "
                "sklearn.set_config(enable_metadata_routing=True), and leave `scoring` at its default."
            )
        table = pd.DataFrame(index=given.index)
        for name in learned.columns:
            column = given[columns.find_column(name, given.columns)].rename(name)
            if name in learned.levels:
                table[name] = columns.as_learned(columns.as_category(column, self._coding()), learned.levels[name], {})
            else:
                table[name] = self._read_quantity(_as_numbers(column), name)
        return table

    def _read_quantity(self, values: np.ndarray, name: str) -> np.ndarray:
        """Make the declared codes missing, and refuse an undeclared one.

        The values are judged beside those that `fit` saw. Among a few people alone, a real 99 can look like a code.
        """
        pooled = np.concatenate([values, self._known_values[name]])
        return columns.as_quantity(pooled, name, self._coding())[: len(values)]


def _without_row_numbers(X: Any, *tables: Any) -> list[Any]:
    """Drop the indexes that scikit-learn's resampling, which goes by position, has left without a meaning as IDs."""
    indexes = [table.index for table in tables if is_pandas(table)]
    # A fold of an X that had the default index has some of those row numbers, and none of the other tables' IDs.
    has_whole_numbers = isinstance(X, pd.DataFrame) and pd.api.types.is_integer_dtype(X.index)
    if has_whole_numbers and indexes and not X.index.isin(indexes[0].to_flat_index()).any():
        X = X.to_numpy()
    arguments = [X, *tables]

    # A bootstrap sample repeats IDs, in every table alike.
    indexes = [values.index for values in arguments if is_pandas(values)]
    if indexes and not indexes[0].is_unique and all(index.equals(indexes[0]) for index in indexes):
        return [values.reset_index(drop=True) if is_pandas(values) else values for values in arguments]
    return arguments


def _as_numbers(column: pd.Series) -> np.ndarray:
    try:
        return column.to_numpy(float, na_value=np.nan)
    except TypeError, ValueError:
        raise InputError(f"The confound {column.name!r} held numbers in `fit`, and here it holds text.") from None


def _mean_r_squared(names: Sequence[str], observed: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    """Return the mean over the targets of R squared, each on the people who have the target."""
    scores = []
    for target, name in enumerate(names):
        present = ~np.isnan(observed[:, target])
        if present.sum() < 2:
            raise InputError(
                f"R squared needs two people who have {name!r} and all the confounds; found {present.sum()}. "
                "Use larger test folds."
            )
        scores.append(r2_score(observed[present, target], predicted[present, target], sample_weight=weights[present]))
    return float(np.mean(scores))


@contextmanager
def _errors_stop_a_search() -> Iterator[None]:
    """Keep scikit-learn from turning one of our errors into a NaN score.

    Its searches catch any error in scoring, warn, and go on with NaN. With every score NaN, they call
    the first candidate the best. So that warning is made an error, but only where it quotes one of ours.
    """
    try:
        yield
    except InputError:
        warnings.filterwarnings("error", _OUR_FAILED_SCORE, UserWarning)
        raise
