"""The one way from a cohort and its edges to fitted models, for the command, the workflows and Python alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairconn.errors import InputError
from fairconn.models.cohort import Cohort
from fairconn.models.columns import spell_term
from fairconn.models.confounds import ConfoundCoding
from fairconn.models.design import Relations, check_training_sets, draw_splits
from fairconn.models.inference import Interval, draws_to_decide
from fairconn.models.intervals import CROSS_VALIDATED, accuracy_by_group, levels_of, r_intervals
from fairconn.models.moments import Moments, person_moments
from fairconn.models.prediction.accuracy import Summary, accuracy_table, explained_variance, fold_columns
from fairconn.models.prediction.features import Features, count_regions
from fairconn.models.prediction.fitted import FittedModel, fit_everybody
from fairconn.models.prediction.fitting import count_draws
from fairconn.models.prediction.fold import Fold, Problem
from fairconn.models.prediction.metrics import LEAST_TESTED
from fairconn.models.prediction.permutation import Shuffler, shuffle_targets
from fairconn.models.prediction.regionwise import RegionResults, predict_region_block
from fairconn.models.prediction.solution import Solver
from fairconn.models.prediction.splits import Split, rows_to_train_on
from fairconn.models.prediction.whole_brain import SplitResults, predict_splits
from fairconn.models.roles import how_to_decline
from fairconn.models.size import Block, StudySize, divide_work
from fairconn.settings.group import Prediction


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """Everything that fitting needs, checked. `prepare_study` builds one.

    Attributes
    ----------
    cohort : Cohort
        The people and the roles of their columns.
    relations : Relations
        Who must stay together.
    coding : ConfoundCoding
        How the confounds became numbers.
    solver : Solver
        The way to fit.
    features : Features
        The edges and their Gram matrix.
    problem : Problem
        The targets, confounds and shuffles, as arrays.
    splits : list of Split
        Who is tested in each fit.
    """

    cohort: Cohort
    relations: Relations
    coding: ConfoundCoding
    solver: Solver
    features: Features
    problem: Problem
    splits: list[Split]

    def __repr__(self) -> str:
        """Give the study's sizes."""
        n_people, n_edges = self.features.edges.shape
        return f"Study({n_people} people, {n_edges} edges, {len(self.targets)} targets, {len(self.splits)} splits)"

    @property
    def targets(self) -> list[str]:
        """The targets' names."""
        return self.cohort.target_names

    @property
    def size(self) -> StudySize:
        """The sizes that decide the study's memory and time."""
        return measure_study(self.cohort, self.features.edges.shape[1], self.solver, self.problem.settings)

    def predict_block(self, block: Block, explain: bool = True) -> SplitResults:
        """Fit and test a block of the splits on all edges. With `explain`, also sum their weights and patterns."""
        splits = [self.splits[number] for number in block.pick(len(self.splits))]
        return predict_splits(self.solver, self.features, self.problem, splits, explain)

    def predict_region_block(self, block: Block) -> RegionResults:
        """Fit and test every split on each of a block of the regions."""
        regions = block.pick(count_regions(self.features.edges.shape[1]))
        results = predict_region_block(self.solver, self.features, self.problem, self.splits, regions)
        undecided = results.undecided
        if self.may_draw_more and undecided.any():
            positions = np.flatnonzero(undecided.any(axis=1))
            targets = np.flatnonzero(undecided.any(axis=0))
            again = [regions[position] for position in positions]
            longer = predict_region_block(self.solver, self.features, self.with_more_draws(targets), self.splits, again)
            results.p_r[np.ix_(positions, targets)] = longer.p_r
            results.p_nrmsd[np.ix_(positions, targets)] = longer.p_nrmsd
        return results

    @property
    def may_draw_more(self) -> bool:
        """Whether there are permutations, and the user has not fixed their number."""
        return self.problem.n_draws > 0 and self.problem.settings.permutations is None

    def with_more_draws(self, targets: np.ndarray) -> Problem:
        """Return the problem of some targets alone, with enough shuffles to decide them among all the targets."""
        shape = (len(targets), self.problem.n_people, draws_to_decide(self.problem.n_targets))
        problem = replace(self.problem, targets=self.problem.targets[:, targets], shuffled=np.empty(shape, np.float32))
        _fill_shuffles(problem, self.cohort)
        return problem

    def moments(self, results: SplitResults) -> Moments:
        """Average each person's predictions over all the splits, as moments of shape (n_targets, n_people)."""
        return person_moments(results.located(self.splits), n_people=len(self.cohort), n_targets=len(self.targets))

    def accuracy(self, results: SplitResults, moments: Moments) -> pd.DataFrame:
        """Tabulate each target's accuracy, from the results of all the splits and their `moments`.

        A target that too few permutations leave undecided is first fitted again, with more of them.
        """
        tests = results.tests()
        undecided = np.flatnonzero(tests.undecided)
        if self.may_draw_more and len(undecided):
            longer = predict_splits(
                self.solver, self.features, self.with_more_draws(undecided), self.splits, explain=False
            )
            tests.store(undecided, longer.tests())

        summary = results.summary(self.problem.task, self.splits)
        interval = self._r_interval(summary, moments)
        counts = (~np.isnan(self.cohort.targets)).sum(axis=0)
        raw = self.cohort.targets[np.concatenate([split.test for split in self.splits])]
        return accuracy_table(self.targets, counts, summary.pooled, interval, tests, summary.within_folds.r).assign(
            **explained_variance(raw, results.observed, results.predicted),
            **fold_columns(summary.within_folds.r, summary.fold_mean),
            **results.tuning_columns(),
        )

    def _r_interval(self, summary: Summary, moments: Moments) -> Interval:
        """Give each target's interval of r, which reaches as far as any of up to three do."""
        families = self.relations.families
        pooled = r_intervals(summary.pooled.r, moments, families, CROSS_VALIDATED)
        # Where the signal is weak, pooling reads low.
        within_folds = r_intervals(summary.within_folds.r, moments, families, CROSS_VALIDATED)
        interval = Interval(pooled.low, np.fmax(pooled.high, within_folds.high))
        sites = self.cohort.held_out_sites
        if sites is None:
            return interval
        # The means of a few held-out sites can line up with their predictions by chance.
        by_site = r_intervals(summary.pooled.r, moments, sites, CROSS_VALIDATED)
        return Interval(np.fmin(interval.low, by_site.low), np.fmax(interval.high, by_site.high))

    def fit_everybody(self) -> FittedModel:
        """Fit one model on all the people, for use on others.

        It asks new people only for the confounds that the user named. They get the average effect of any other.
        """
        model = fit_everybody(self.solver, self.features, self.problem, self.targets, self.coding)
        return model.without_confounds([name for name in self.cohort.unasked_confounds if name in self.coding.levels])


def site_tables(cohort: Cohort, moments: Moments, families: np.ndarray, inflation: float) -> dict[str, pd.DataFrame]:
    """Give the table "site_accuracy", as `accuracy_by_group` makes it. A cohort without sites has none."""
    if not cohort.site_column:
        return {}
    sites = levels_of(cohort.people[cohort.site_column])
    return {"site_accuracy": accuracy_by_group(sites, cohort.target_names, moments, families, inflation)}


def learn_coding(
    cohort: Cohort, settings: Prediction, terms: Sequence[str] | None = None, training_sets: Sequence[np.ndarray] = ()
) -> ConfoundCoding:
    """Learn how to turn confound terms into numbers: by default the cohort's own, and none if none are removed."""
    if settings.deconfound == "none":
        terms = ()
    elif terms is None:
        terms = cohort.variables.confounds
    else:
        terms = [*terms, *cohort.unasked_confounds]
    return ConfoundCoding.learn(
        cohort.confounds,
        [spell_term(term, cohort.confounds.columns) for term in terms],
        splines=settings.confound_shape == "spline",
        training_sets=training_sets,
    )


def check_targets(cohort: Cohort, coding: ConfoundCoding, n_folds: int | None) -> None:
    """Refuse a target that too few people have, or that leaves nothing to predict. It needs no edges.

    `n_folds` is None where one model is fitted on everybody, and nobody is tested.
    """
    confounds = coding.matrix(cohort.confounds)
    about_defaults = "".join(f" {how_to_decline(name)}" for name in cohort.unasked_confounds)
    if coding.knots:
        about_defaults += " A spline has several terms, where --confound-shape linear has one."
    for name, column in zip(cohort.target_names, cohort.targets.T, strict=True):
        has_target = ~np.isnan(column)
        values = column[has_target]
        design = confounds[has_target]

        rank = np.linalg.matrix_rank(design) if len(values) else 1
        shortage = _describe_shortage(name, len(values), rank - 1, n_folds)
        if shortage:
            raise InputError(shortage + about_defaults)
        residuals = values - design @ np.linalg.lstsq(design, values, 1e-9)[0]
        if residuals.std() <= 1e-7 * values.std() or not np.ptp(values):
            raise InputError(
                f"The target {name!r} is constant, or the confounds determine it. Leave it or them out.{about_defaults}"
            )


def _describe_shortage(target: str, n_people: int, n_terms: int, n_folds: int | None) -> str | None:
    """Say why a target has too few people, or return None if it has enough."""
    found = f"{n_people} people have {target!r} and all else that is needed"
    n_to_fit = 10 + 2 * n_terms
    if n_folds is None:
        if n_people >= n_to_fit:
            return None
        return (
            f"{found}, but a model with {n_terms} confound terms needs {n_to_fit}. Drop confounds, or check the column."
        )
    n_needed = max(LEAST_TESTED * n_folds, n_to_fit + 2)
    if n_people >= n_needed:
        return None
    return (
        f"{found}, but {n_folds} folds and {n_terms} confound terms need {n_needed}. Lower --folds, drop confounds, or "
        "check the column."
    )


def count_folds(cohort: Cohort, settings: Prediction) -> int:
    """Count the folds that each target must fill. Sites and the user's own folds may be as few as two."""
    if cohort.variables.sites or cohort.variables.fold_columns:
        return 2
    return settings.folds


def measure_study(cohort: Cohort, n_edges: int, solver: Solver, settings: Prediction) -> StudySize:
    """Give the sizes that decide a study's memory and time."""
    return StudySize(len(cohort), n_edges, len(cohort.target_names), count_draws(solver, settings))


def divide_splits(size: StudySize, solver: Solver, n_splits: int, fits_per_split: float = 1) -> list[Block]:
    """Divide the splits of a whole-brain study into blocks that can run apart."""
    return divide_work(n_splits * fits_per_split * size.fit_seconds(solver.has_closed_form), n_splits)


def divide_regions(size: StudySize, solver: Solver, n_splits: int) -> list[Block]:
    """Divide the regions of a region-wise study into blocks that can run apart."""
    n_regions = count_regions(size.n_edges)
    seconds = size._replace(n_edges=n_regions).fit_seconds(solver.has_closed_form)
    return divide_work(n_splits * n_regions * seconds, n_regions)


def prepare_study(
    cohort: Cohort,
    features: Features,
    relations: Relations,
    solver: Solver,
    settings: Prediction,
    *,
    terms: Sequence[str] | None = None,
    splits: list[Split] | None = None,
    has_own_splits: bool = False,
    shuffled: np.ndarray | None = None,
) -> Study:
    """Code the confounds, draw the splits and shuffle the targets.

    Parameters
    ----------
    cohort : Cohort
        The people.
    features : Features
        Their edges, row by row as in ``cohort.people``.
    relations : Relations
        From `fairconn.models.design.relate`.
    solver : Solver
        The way to fit.
    settings : Prediction
        The folds, permutations and seed.
    terms : sequence of str, optional
        The confound terms, if not the cohort's own.
    splits : list of Split, optional
        Splits in place of those that the settings ask for. There are none for a model of everybody.
    has_own_splits : bool, default False
        Whether the user made those splits.
    shuffled : ndarray of shape (n_targets, n_people, n_draws), optional
        The shuffles that an earlier call made from the same arguments.
    """
    has_random_folds = not (cohort.variables.sites or cohort.variables.fold_columns or has_own_splits)
    if splits is None:
        splits = draw_splits(cohort, relations, settings)
    check_training_sets(cohort, relations, splits)
    # A held-out site may hold all the oldest people, say.
    training_sets = [] if has_random_folds else [rows_to_train_on(split, relations.families) for split in splits]

    needs_shuffles = shuffled is None
    if shuffled is None:
        shuffled = np.empty((len(cohort.target_names), len(cohort), count_draws(solver, settings)), np.float32)
    coding = learn_coding(cohort, settings, terms, training_sets)
    problem = Problem(
        targets=cohort.targets,
        confounds=coding.matrix(cohort.confounds),
        families=relations.families,
        sites=relations.sites,
        shuffled=shuffled,
        settings=settings,
        task=cohort.task,
        people=cohort.people,
    )
    if needs_shuffles and shuffled.size:
        _fill_shuffles(problem, cohort)
    return Study(cohort, relations, coding, solver, features, problem, splits)


def _fill_shuffles(problem: Problem, cohort: Cohort) -> None:
    """Shuffle the targets, deconfounded on everybody. Each fold deconfounds them again."""
    everybody = Fold.of_everybody(problem)
    n_draws = problem.shuffled.shape[2]
    shuffler = Shuffler(problem.families, cohort.shuffle_kinds, cohort.persons, n_draws, problem.settings.seed)
    shuffle_targets(everybody.y_train, shuffler, problem.shuffled)
