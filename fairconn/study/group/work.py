"""What a job has to do, given what its analysis's folder already holds. Deciding that changes nothing.

An analysis describes one state of the data. So a stage that the job does not ask for stays only while it is current.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fairconn.errors import InputError, OutputError, listed
from fairconn.io.analysis import AnalysisFolder
from fairconn.io.analysis_record import AuditRecord, PredictionRecord, QualityRecord, StageRecord, Stages
from fairconn.settings.group_level import GroupSettings
from fairconn.settings.levels import DECLARED
from fairconn.study.currency import describe_changes
from fairconn.study.group.plan import GroupPlan, plan_group

_REMEDY = "Name another with --analysis, or replace it with --overwrite."
_ANY_MEMORY = "1000T"  # a stage that is only planned again is not held to this job's memory


@dataclass(frozen=True)
class Work:
    """The steps that a job needs.

    Attributes
    ----------
    assess, predict, audit : bool
        Whether to make the cohort's QC, the predictions and the audit.
    fit : bool
        Whether the predictions need models fitted.
    retrain : bool
        Whether the audit trains again.
    prepare : bool
        Whether any step needs the study's arrays.
    kept : list of str
        The names of the stages that stay as they are. Any other that the folder holds is replaced or removed.
    table_notes : list of str, optional
        What the phenotype tables show today about the people of the predictions.
    notices : list of str
        What is reused, replaced or removed, for the user.
    """

    assess: bool = False
    predict: bool = False
    audit: bool = False
    fit: bool = False
    retrain: bool = False
    prepare: bool = False
    kept: list[str] = field(default_factory=list)
    table_notes: list[str] | None = None
    notices: list[str] = field(default_factory=list)

    @property
    def read(self) -> bool:
        """Whether any step needs the connectomes."""
        return self.assess or self.prepare


def decide_work(plan: GroupPlan, stages: Stages) -> Work:
    """Compare a plan with the stages that its folder holds.

    Raises
    ------
    OutputError
        If predictions would be lost, and the user has not asked to overwrite them.
    """
    if plan.settings.predicts:
        return _for_predictions(plan, stages)
    return _for_quality_control(plan, stages)


def _is_reusable(plan: GroupPlan, record: StageRecord | None) -> bool:
    if record is None or plan.settings.execution.overwrite:
        return False
    return record.key == plan.key_of(record) and not plan.folder.changed_files(record)


def _for_predictions(plan: GroupPlan, stages: Stages) -> Work:
    settings = plan.settings
    kept = []
    notices = []
    if stages.prediction and settings.execution.overwrite:
        notices.append(f"Replacing the analysis {plan.folder.name!r}.")
    elif stages.prediction and stages.prediction.key != plan.prediction_key:
        changes = describe_changes(stages.prediction.settings, plan.prediction_record)
        raise OutputError(
            f"The analysis {plan.folder.name!r} was made with other settings or data ({changes}). {_REMEDY}"
        )

    predict = not _is_reusable(plan, stages.prediction)
    if not predict:
        kept.append(PredictionRecord.name)
        notices.append("The predictions are unchanged, and are reused.")

    audit = bool(settings.audit.compare)
    if not predict and _is_reusable(plan, stages.audit):
        audit = False
        kept.append(AuditRecord.name)
    elif not predict and stages.audit and stages.audit.key != plan.audit_key:
        notices.append(
            f"The audit's settings or data have changed: its tables are {'replaced' if audit else 'removed'}."
        )

    if stages.quality and _plan_if_current(plan, stages.quality):
        kept.append(QualityRecord.name)
    elif stages.quality:
        notices.append("The cohort's QC described other data, and is removed. Run without targets to make it again.")

    retrain = audit and settings.audit.retrains
    return Work(
        predict=predict,
        audit=audit,
        fit=predict and settings.fits_models,
        retrain=retrain,
        prepare=retrain or (predict and not settings.sources.predictions),
        kept=kept,
        table_notes=list(plan.cohort.notes),
        notices=notices,
    )


def _for_quality_control(plan: GroupPlan, stages: Stages) -> Work:
    assess = not _is_reusable(plan, stages.quality)
    kept = [] if assess else [QualityRecord.name]
    if stages.prediction is None:
        return Work(assess=assess, kept=kept)

    study = _plan_if_current(plan, stages.prediction)
    if study is None:
        if not plan.settings.execution.overwrite:
            raise OutputError(_why_not_beside_quality(plan, stages.prediction))
        notice = "The predictions described other data, and are removed with their audit."
        return Work(assess=assess, kept=kept, notices=[notice])

    kept.append(PredictionRecord.name)
    notices = []
    if stages.audit and _plan_if_current(plan, stages.audit):
        kept.append(AuditRecord.name)
    elif stages.audit:
        notices.append("The audit described other data, and is removed.")
    return Work(assess=assess, kept=kept, table_notes=list(study.cohort.notes), notices=notices)


def _why_not_beside_quality(plan: GroupPlan, prediction: PredictionRecord) -> str:
    changed = plan.folder.changed_files(prediction)
    cause = (
        f"whose files have changed ({listed(changed, 3)})"
        if changed
        else "of another version, or of data that differ or are gone"
    )
    return (
        f"The analysis {plan.folder.name!r} holds predictions {cause}, which must not stand beside this QC. {_REMEDY}"
    )


def _plan_if_current(plan: GroupPlan, record: StageRecord) -> GroupPlan | None:
    request = describe_request(plan.settings, plan.input_dir, plan.output_dir)
    return plan_if_current(plan.input_dir, plan.output_dir, plan.folder, record, request)


def plan_if_current(
    input_dir: Path, output_dir: Path, folder: AnalysisFolder, record: StageRecord, job_request: dict[str, Any]
) -> GroupPlan | None:
    """Plan a stage again from the settings that asked for it. Give that plan if today's data give the stage's key.

    Its files may have moved since, so the paths in `job_request`, which is the present job's, are tried too.
    """
    if record.request is None or folder.changed_files(record):
        return None
    job_paths = {name: value for name, value in job_request.items() if _is_path(name) and name in record.request}
    requests = [record.request]
    if record.request | job_paths != record.request:
        requests.append(record.request | job_paths)

    for request in requests:
        values = _move_paths(request, {Path("{INPUT}"): input_dir, Path("{OUTPUT}"): output_dir})
        with suppress(InputError, OSError):
            plan = plan_group(input_dir, output_dir, GroupSettings.from_values(values | {"mem": _ANY_MEMORY}))
            if plan.key_of(record) == record.key:
                return plan
    return None


def _is_path(name: str) -> bool:
    return name in DECLARED and DECLARED[name].kind is Path


def describe_request(settings: GroupSettings, input_dir: Path, output_dir: Path) -> dict[str, Any]:
    """Give the settings from which a stage can be planned again, even after INPUT or OUTPUT has moved."""
    # OUTPUT comes first, since it often lies inside INPUT.
    return _move_paths(settings.to_values(), {output_dir: Path("{OUTPUT}"), input_dir: Path("{INPUT}")})


def _move_paths(values: dict[str, Any], moves: dict[Path, Path]) -> dict[str, Any]:
    """Rewrite each path that lies under one of some folders, so that it lies under that folder's new name."""

    def move(text: str) -> str:
        for old, new in moves.items():
            for path in (Path(text), Path(text).resolve()):
                if path.is_relative_to(old):
                    return str(new / path.relative_to(old))
        return text

    moved = dict(values)
    for name, value in values.items():
        if _is_path(name):
            moved[name] = [move(text) for text in value] if isinstance(value, list) else move(value)
    return moved
