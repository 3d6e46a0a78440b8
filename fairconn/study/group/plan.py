"""A group-level job's people and connectomes, found and checked. Planning changes nothing."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from fairconn.atlases.geometry import load_geometry
from fairconn.errors import MissingInputError, NothingSelectedError, OutputError, UsageError
from fairconn.io.analysis import AnalysisFolder
from fairconn.io.analysis_record import PredictionRecord, QualityRecord, StageRecord
from fairconn.io.connectomes import Finder
from fairconn.io.dataset import check_ownership, made_by_us
from fairconn.io.edge_files import EdgeInfo, Listing
from fairconn.io.files import digest
from fairconn.io.model_file import load_model
from fairconn.io.phenotypes import PhenotypeTables
from fairconn.io.predictions import read_ready_made
from fairconn.models.cohort import Cohort, visit_keys
from fairconn.models.fairness.auditing import check_retraining, compare_everybody
from fairconn.models.prediction.fitting import get_solver
from fairconn.models.prediction.ready_made import locate_predictions
from fairconn.models.size import StudySize
from fairconn.models.spelling import participant_key, session_key
from fairconn.models.study import check_targets, count_folds, learn_coding, measure_study
from fairconn.settings.common import Selection
from fairconn.settings.group_level import GroupSettings
from fairconn.study import resources
from fairconn.study.group import keys
from fairconn.study.group.edges import list_source
from fairconn.study.group.people import read_predicted_cohort, read_scanned_cohort, read_study_cohort


@dataclass(frozen=True, eq=False)
class GroupPlan:
    """What a job is about.

    Attributes
    ----------
    input_dir, output_dir : Path
        INPUT and OUTPUT.
    settings : GroupSettings
        What was asked for.
    cohorts : list of Cohort
        The study's one cohort; or, for the QC, one for each denoising strategy.
    listings : list of Listing
        The connectomes: those of ``settings.sources_in_use``; or, for the QC, those of each strategy.
    ready_made : DataFrame, optional
        Another model's predictions, with each person and target as a position in the cohort.
    """

    input_dir: Path
    output_dir: Path
    settings: GroupSettings
    cohorts: list[Cohort]
    listings: list[Listing]
    ready_made: pd.DataFrame | None = None

    @property
    def folder(self) -> AnalysisFolder:
        """Where the results go."""
        return analysis_folder(self.output_dir, self.settings)

    @property
    def work_dir(self) -> Path:
        """The work folder."""
        return self.settings.execution.work_dir or self.output_dir / ".work"

    @property
    def cohort(self) -> Cohort:
        """The study's people."""
        return self.cohorts[0]

    @property
    def edges(self) -> list[EdgeInfo]:
        """What each listing will give."""
        return [listing.info for listing in self.listings]

    @cached_property
    def quality_key(self) -> str:
        """The key that a current QC has."""
        return keys.quality_key(self.cohorts, self.edges, self.settings)

    @cached_property
    def prediction_record(self) -> dict[str, Any]:
        """All that decides the predictions."""
        return keys.prediction_record(self.cohort, self.edges, self.settings, self.ready_made)

    @property
    def prediction_key(self) -> str:
        """The key that current predictions have."""
        return digest(self.prediction_record)

    @cached_property
    def audit_key(self) -> str | None:
        """The key that a current audit has; None where no groups are compared."""
        if not self.settings.audit.compare:
            return None
        return keys.audit_key(self.cohort, self.prediction_key, self.settings.audit)

    def key_of(self, record: StageRecord) -> str | None:
        """Give the key that a stage of this kind has if it is current."""
        if isinstance(record, QualityRecord):
            return self.quality_key
        if isinstance(record, PredictionRecord):
            return self.prediction_key
        return self.audit_key

    @property
    def size(self) -> StudySize:
        """The sizes of the pipeline that needs the most memory."""
        n_edges = max((info.n_edges for info in self.edges), default=0)
        predictions = {pipeline.prediction for pipeline in self.settings.pipelines}
        return max(measure_study(self.cohort, n_edges, get_solver(each.model), each) for each in predictions)


def analysis_folder(output_dir: Path, settings: GroupSettings) -> AnalysisFolder:
    """Name the folder of an analysis."""
    return AnalysisFolder(output_dir / "group" / settings.analysis.analysis)


def plan_group(input_dir: Path, output_dir: Path, settings: GroupSettings) -> GroupPlan:
    """Find a job's people and connectomes, and check everything that can be checked quickly."""
    if not input_dir.is_dir():
        raise MissingInputError(f"INPUT {input_dir} is not a folder. Give the folder that holds the data.")
    if output_dir == input_dir and not made_by_us(input_dir):
        raise OutputError(f"OUTPUT is INPUT ({output_dir}), which is never written to. Give a folder of its own.")
    check_ownership(output_dir)
    _check_inputs_survive(analysis_folder(output_dir, settings), settings)

    tables = PhenotypeTables(input_dir, settings.phenotypes, settings.selection.session_label)
    finder = Finder(input_dir, output_dir, settings.selection, tables.spellings, tables.tables)
    plan = GroupPlan(input_dir, output_dir, settings, cohorts=[], listings=[])
    if not settings.predicts:
        plan = _plan_quality_control(plan, tables, finder)
    elif settings.sources.predictions:
        plan = _plan_ready_made(plan, tables, settings.sources.predictions)
    else:
        plan = _plan_study(plan, tables, finder)
    for cohort in plan.cohorts:
        compare_everybody(cohort, settings.audit)  # so that a mistyped group stops the job now
    return plan


def _check_inputs_survive(folder: AnalysisFolder, settings: GroupSettings) -> None:
    """Refuse a saved model or a table of predictions that this very job would replace."""
    for path in (settings.extras.apply_model, settings.sources.predictions):
        if path is not None and path.resolve().parent == folder.path.resolve():
            raise OutputError(f"{path} lies in the analysis that this job would replace. Name another with --analysis.")


def _plan_quality_control(plan: GroupPlan, tables: PhenotypeTables, finder: Finder) -> GroupPlan:
    settings = plan.settings
    cohorts = []
    listings = []
    for strategy in finder.strategies(settings.sources):
        source = finder.find(replace(settings.sources, strategy=strategy))
        cohorts.append(read_scanned_cohort(source, tables, settings))
        listings.append(list_source(source, strategy or EdgeInfo.strategy))
    _check_atlas_file(settings, listings[0].info)
    return replace(plan, cohorts=cohorts, listings=listings)


def _plan_ready_made(plan: GroupPlan, tables: PhenotypeTables, path: Path) -> GroupPlan:
    settings = plan.settings
    check_retraining(settings.audit, None, settings.prediction)
    rows = _select_rows(read_ready_made(path, settings.phenotypes, settings.variables.targets), settings.selection)
    if rows.empty:
        raise NothingSelectedError(f"{path} has no prediction for the selected people and sessions. Check the labels.")
    cohort = read_predicted_cohort(rows, tables, settings)
    return replace(plan, cohorts=[cohort], ready_made=locate_predictions(rows, cohort, list(rows["target"].unique())))


def _select_rows(rows: pd.DataFrame, selection: Selection) -> pd.DataFrame:
    """Keep the selected people and sessions. A row without a session is of any session."""
    visits = visit_keys(rows["participant_id"], rows["session"])
    selected = pd.Series(True, rows.index)
    if selection.participant_label:
        selected &= visits.isin([participant_key(label) for label in selection.participant_label], level=0)
    if selection.session_label:
        selected &= visits.isin(["", *(session_key(label) for label in selection.session_label)], level=1)
    return rows[selected]


def _plan_study(plan: GroupPlan, tables: PhenotypeTables, finder: Finder) -> GroupPlan:
    settings = plan.settings
    solver = get_solver(settings.prediction.model) if settings.fits_models else None
    check_retraining(settings.audit, solver, settings.prediction)

    saved = None
    if settings.extras.apply_model:
        saved, _, kind = load_model(settings.extras.apply_model)
        if kind != settings.sources.kind:
            raise UsageError(f"The saved model was fitted on {kind} correlations. Add --kind {kind}.")
    sources = [finder.find(sources) for sources in settings.sources_in_use]
    cohort = read_study_cohort(sources, tables, settings, saved)

    n_folds = 2 if saved else count_folds(cohort, settings.prediction)
    check_targets(cohort, learn_coding(cohort, settings.prediction), n_folds)
    for pipeline in settings.pipelines[1:]:
        coding = learn_coding(cohort, pipeline.prediction, pipeline.confounds)
        check_targets(cohort, coding, count_folds(cohort, pipeline.prediction))

    plan = replace(plan, cohorts=[cohort], listings=[list_source(source) for source in sources])
    _check_atlas_file(settings, plan.edges[0])
    plan.size.check(resources.memory_gb(settings.execution))
    return plan


def _check_atlas_file(settings: GroupSettings, edges: EdgeInfo) -> None:
    """Refuse an atlas that the user names, if it does not fit the connectomes."""
    if settings.sources.atlas_file and edges.regions:
        load_geometry(settings.sources.atlas_file, edges.regions)
