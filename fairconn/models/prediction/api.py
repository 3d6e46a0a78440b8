"""Cross-validated prediction from Python."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike
lazy from sklearn.base import BaseEstimator
lazy from sklearn.model_selection import BaseCrossValidator

from fairconn.errors import UsageError
from fairconn.models.alignment import Table
from fairconn.models.arguments import Names, Sample, make_coding, make_sample
from fairconn.models.design import compare_scans, notes_on_relations, people_table, relate
from fairconn.models.intervals import CROSS_VALIDATED
from fairconn.models.moments import Moments
from fairconn.models.parallel import map_blocks
from fairconn.models.prediction.features import prepare_features
from fairconn.models.prediction.fitting import count_draws, get_solver
from fairconn.models.prediction.solvers import solver_from_estimator
from fairconn.models.prediction.splitter import splitter_splits
from fairconn.models.prediction.whole_brain import Patterns, SplitResults
from fairconn.models.study import (
    Study,
    check_targets,
    count_folds,
    divide_splits,
    learn_coding,
    measure_study,
    prepare_study,
    site_tables,
)
from fairconn.settings.effects import idle_for_design, idle_for_models, refuse_idle
from fairconn.settings.group import Phenotypes, Prediction


@dataclass(frozen=True, eq=False, repr=False)
class CrossPrediction:
    """The result of `cross_predict`. Its tables are those that the command writes.

    Attributes
    ----------
    study : Study
        The people, edges and splits, which `audit` needs to train again.
    results : SplitResults
        The arrays behind the tables.
    ids : Index
        The ID of each row of X.
    coding : Phenotypes
        Which values were declared as missing or as categories. An audit reads its columns in the same way.
    """

    study: Study
    results: SplitResults
    ids: pd.Index
    coding: Phenotypes

    def __repr__(self) -> str:
        """Give the study's sizes and each target's accuracy."""
        study = self.study
        heading = f"CrossPrediction of {len(study.cohort)} people in {len(study.splits)} splits"
        accuracy = self.accuracy[["target", "n", "r", "r_ci_low", "r_ci_high", "pcod", "q"]]
        lines = [heading, accuracy.to_string(index=False, max_rows=12, float_format="{:.3f}".format)]
        if study.relations.n_lookalikes:
            lines.append(f"{study.relations.n_lookalikes} scans look like another's, and count as related.")
        return "\n".join([*lines, *notes_on_relations(study.relations)])

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each target, split and tested person.

        `observed` and `predicted` are after the confounds. `observed_raw` and `predicted_raw` include them.
        """
        return self.study.cohort.name_predictions(self.located_predictions(), with_raw=True)

    @cached_property
    def _moments(self) -> Moments:
        return self.study.moments(self.results)

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        """A row for each target: r with its interval and test, and what the confounds explain beside it."""
        return self.study.accuracy(self.results, self._moments)

    @cached_property
    def site_accuracy(self) -> pd.DataFrame:
        """A row for each site and target, with intervals. It is empty without sites, held out or as a confound."""
        tables = site_tables(self.study.cohort, self._moments, self.study.relations.families, CROSS_VALIDATED)
        return tables.get("site_accuracy", pd.DataFrame())

    @cached_property
    def people(self) -> pd.DataFrame:
        """A row for each person: whether they took part, why not, and their family."""
        return people_table(self.study.cohort, self.study.relations)

    def located_predictions(self) -> pd.DataFrame:
        """Give the predictions with each `person` and `target` as a position in the study."""
        return self.results.located(self.study.splits)

    def patterns(self) -> Patterns:
        """Compute the weights and the Haufe patterns of the edges."""
        return self.results.patterns(self.study.features, self.study.solver.uses_correlation_kernel)


def cross_predict(
    X: ArrayLike,
    y: Table,
    confounds: Table | None = None,
    *,
    terms: Sequence[str] | None = None,
    families: Table | None = None,
    sites: Table | None = None,
    own_folds: Table | None = None,
    blocks: Table | None = None,
    cv: BaseCrossValidator | None = None,
    model: str | BaseEstimator = Prediction.model,
    svr_c: float | None = None,
    l1_ratios: Sequence[float] = Prediction.l1_ratios,
    select_top: int | None = None,
    select_share: float | None = None,
    select_p: float | None = None,
    deconfound: str = Prediction.deconfound,
    confound_shape: str = Prediction.confound_shape,
    lookalikes: str = Prediction.lookalikes,
    folds: int = Prediction.folds,
    repeats: int = Prediction.repeats,
    held_out: int | None = None,
    inner_folds: int = Prediction.inner_folds,
    permutations: int | None = None,
    seed: int = Prediction.seed,
    categorical: Names = (),
    continuous: Names = (),
    missing_codes: Names = (),
    valid_values: Names = (),
    n_jobs: int | None = None,
) -> CrossPrediction:
    """Predict each person's targets from models that were trained on other people.

    The confound fit, the selection of edges and the tuning all happen inside the training folds.

    People are named by the index of the first pandas argument, or else by their row, from 0. The other pandas
    arguments are aligned to it by their index, and arrays are taken row by row. Index by ``participant_id`` and
    ``session`` where people have several sessions. Somebody who lacks a confound, a site or every target is left out.

    Parameters
    ----------
    X : array of shape (n_people, n_edges) or (n_people, n_regions, n_regions)
        The edges, usually as Fisher z; or matrices, of which correlations become Fisher z. NaN is missing.
    y : table of shape (n_people, n_targets) or (n_people,)
        The targets, in any units. NaN is missing.
    confounds : table of shape (n_people, n_columns), optional
        What to regress out. Columns of text are categories.
    terms : list of str, optional
        The confound terms, with powers and products, such as ``["age", "age^2", "sex:age"]``. By default, each column.
    families : array of shape (n_people,), optional
        People who share a label are never split between training and test. A missing label counts as unrelated.
    sites : array of shape (n_people,), optional
        Whole sites are held out, in place of random folds.
    own_folds : table of shape (n_people, n_repeats) or (n_people,), optional
        Your own fold labels.
    blocks : table of shape (n_people, n_columns) or (n_people,), optional
        Permutations exchange only people who share these labels, such as zygosity.
    cv : scikit-learn splitter or list of (train, test), optional
        Splits of the rows of X, in place of ours. A splitter that takes `groups` is given the families. Each split
        must keep families whole, and train on everybody whom it does not test.
    model : {"krr", "ridge", "svr", "elastic-net", "mlr", "cpm"} or scikit-learn regressor, default="krr"
        The model. "krr" is kernel ridge regression with the correlation kernel.
    svr_c : float, optional
        Fix the C of "svr", in the target's own units, instead of tuning it.
    l1_ratios : list of float, default=(0.01, 0.1, 1.0)
        The mixes that "elastic-net" tunes among.
    select_top : int, optional
        Keep this many edges, ranked by their correlation with the target in the training rows. For "mlr", 500.
    select_share : float, optional
        Keep this share of the edges instead.
    select_p : float, optional
        Keep the edges under this p instead. For "cpm", 0.01.
    deconfound : {"both", "target", "none"}, default="both"
        Take the confounds out of the target and the edges, the target alone, or nothing.
    confound_shape : {"spline", "linear"}, default="spline"
        Whether a continuous confound may act along any smooth curve, or only along a line.
    lookalikes : {"related", "unrelated"}, default="related"
        Whether scans that look like one person's count as related, and so are never split.
    folds : int, default=10
        The number of folds. With `sites`, the number of sets that the sites are merged into.
    repeats : int, default=10
        How often the random folds are drawn.
    held_out : int, optional
        With `sites`, the sets in each test split. By default, 3 in 10.
    inner_folds : int, default=0
        The folds for tuning. 0 leaves one family or site out, or makes 5 where a model must be refitted.
    permutations : int, optional
        The draws of the test of accuracy; 0 skips it. By default 1000, and more where the false discovery rate needs
        them; and 0 where each draw needs a refit.
    seed : int, default=0
        The seed of the folds and the permutations.
    categorical : list of str, optional
        Confounds whose numbers are the codes of categories.
    continuous : list of str, optional
        Confounds and targets whose whole numbers are quantities, though they look like codes.
    missing_codes : list of str, optional
        Values that mean missing, as ``"-9999"`` for every column or ``"FIQ=-9999"`` for one.
    valid_values : list of str, optional
        Values that look like such codes or lie far out, but are real, given in the same way. ``"FIQ=all"`` accepts
        every far value of a column.
    n_jobs : int, optional
        The number of worker processes; -1 uses every core. It changes no result.

    Returns
    -------
    CrossPrediction
        With the tables `accuracy`, `site_accuracy`, `predictions` and `people`, and the method `patterns`.

    See Also
    --------
    predict_regions : The same from each region's edges alone.
    audit : Whether the predictions are as good for one group as for another.

    Examples
    --------
    >>> from fairconn.simulation.cohort import simulate_cohort
    >>> cohort = simulate_cohort()
    >>> people = cohort.people.set_index("participant_id")
    >>> result = cross_predict(cohort.edges(), people["signal"], people[["age"]], families=people["family"], repeats=1)
    >>> bool(result.accuracy["predictable"].item())
    True
    """
    coding = make_coding(categorical, continuous, missing_codes, valid_values)
    sample = make_sample(
        X, y, confounds, coding=coding, terms=terms, families=families, sites=sites, own_folds=own_folds, blocks=blocks
    )
    settings = {
        "svr_c": svr_c,
        "l1_ratios": l1_ratios,
        "select_top": select_top,
        "select_share": select_share,
        "select_p": select_p,
        "deconfound": deconfound,
        "confound_shape": confound_shape,
        "lookalikes": lookalikes,
        "folds": folds,
        "repeats": repeats,
        "held_out": held_out,
        "inner_folds": inner_folds,
        "permutations": permutations,
        "seed": seed,
    }
    study = study_of(sample, model, settings, cv)

    parts = map_blocks(study.predict_block, divide_splits(study.size, study.solver, len(study.splits)), n_jobs)
    # Joined as they come, since each block may hold a weight for every edge and target.
    results = next(parts)
    for part in parts:
        results = SplitResults.join([results, part])
    return CrossPrediction(study, results, sample.ids, coding)


def study_of(sample: Sample, model: str | BaseEstimator, values: dict[str, Any], cv: Any = None) -> Study:
    """Check a caller's settings and people as the command does, and prepare their study.

    `values` holds the keywords of `Prediction` other than the model.
    """
    cohort = sample.cohort
    variables = cohort.variables
    if isinstance(model, str):
        settings = Prediction(model=model, **values)
        solver = get_solver(settings.model)
    else:
        settings = Prediction(**values)
        solver = solver_from_estimator(model)

    if cv is not None and (variables.sites or variables.fold_columns):
        raise UsageError("`cv`, `sites` and `own_folds` each decide the folds. Give one.")
    refuse_idle(idle_for_models(settings, [settings.model]))
    refuse_idle(
        idle_for_design(
            settings,
            variables,
            has_confounds=bool(variables.confounds),
            has_own_folds=cv is not None or bool(variables.fold_columns),
            permutes=count_draws(solver, settings) > 0,
        )
    )
    measure_study(cohort, sample.edges.shape[1], solver, settings).check()
    check_targets(cohort, learn_coding(cohort, settings), count_folds(cohort, settings) if cv is None else 2)

    features = prepare_features(sample.edges, sample.rows)
    relations = relate(cohort, compare_scans(cohort, features, settings))
    splits = None
    if cv is not None:
        splits = splitter_splits(cv, sample.rows, len(sample.ids), relations.known_families, cohort.targets[:, 0])
    return prepare_study(cohort, features, relations, solver, settings, splits=splits, has_own_splits=cv is not None)
