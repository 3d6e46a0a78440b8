"""A plan as the files that the group level's nodes take."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from fairconn.io.analysis_record import AuditRecord, PredictionRecord, QualityRecord, Stages
from fairconn.io.cohort_file import write_cohort
from fairconn.io.edge_files import write_listing
from fairconn.io.files import digest, read_json, write_arrays, write_json
from fairconn.settings.group_level import GroupSettings
from fairconn.study.group.plan import GroupPlan
from fairconn.study.group.work import Work, describe_request
from fairconn.study.work import private_folder


@dataclass(frozen=True)
class Publication:
    """`plan.json`: what the publishing step needs to know.

    Attributes
    ----------
    input_dir, output_dir : str
        INPUT and OUTPUT.
    analysis : str
        The analysis's name.
    found : dict
        The key of each stage that the folder held when the job was planned.
    kept : list of str
        The names of those that stay.
    request : dict
        The settings, which each stage that the job asks for records.
    asked : list of str
        The names of the stages that the job asks for.
    notes : list of str, optional
        What the tables show about the people today. It can change while the predictions stay current.
    study_cache : str
        The folder of the study's arrays, which is deleted once the results are published.
    """

    input_dir: str
    output_dir: str
    analysis: str
    found: dict[str, str]
    kept: list[str]
    request: dict[str, Any]
    asked: list[str]
    notes: list[str] | None
    study_cache: str

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read `plan.json`."""
        return cls(**read_json(path))


@dataclass(frozen=True)
class Handover:
    """A planned job, as the outputs of the node PlanGroup. Its output spec describes each field."""

    settings: GroupSettings
    plan_file: Path
    cohort_files: list[Path]
    cohort_file: Path
    source_files: list[Path]
    ready_made_files: list[Path]
    current_dir: str
    edge_cache: str
    study_cache: str
    reuse: bool
    read: bool
    assess: bool
    prepare: bool
    fit: bool
    predict: bool
    audit: bool
    retrain: bool


def hand_over(plan: GroupPlan, stages: Stages, work: Work, folder: Path, owner: str) -> Handover:
    """Write a plan's files into `folder`.

    Parameters
    ----------
    plan : GroupPlan
        The job.
    stages : Stages
        What its analysis's folder holds.
    work : Work
        What that leaves to do.
    folder : Path
        A new folder for the files.
    owner : str
        Who runs the job. Jobs that may run at the same time, under no common lock, must differ in it.
    """
    cache_dir = private_folder(plan.work_dir)
    # Two OUTPUTs may share a work folder.
    study_cache = cache_dir / "group" / f"{plan.folder.name}-{digest([str(plan.folder.path), owner])[:8]}"
    publication = Publication(
        input_dir=str(plan.input_dir),
        output_dir=str(plan.output_dir),
        analysis=plan.folder.name,
        found={record.name: record.key for record in stages.records},
        kept=work.kept,
        request=describe_request(plan.settings, plan.input_dir, plan.output_dir),
        asked=[PredictionRecord.name, AuditRecord.name] if plan.settings.predicts else [QualityRecord.name],
        notes=work.table_notes,
        study_cache=str(study_cache),
    )
    cohort_files = [write_cohort(folder / f"cohort-{i}.json", cohort) for i, cohort in enumerate(plan.cohorts)]
    source_files = []
    if work.read:
        source_files = [write_listing(folder / f"source-{i}.json", each) for i, each in enumerate(plan.listings)]
    ready_made_files = []
    if plan.ready_made is not None and work.predict:
        columns = {name: column.to_numpy() for name, column in plan.ready_made.items()}
        ready_made_files = [write_arrays(folder / "predictions.npz", columns)]

    return Handover(
        settings=plan.settings,
        plan_file=write_json(folder / "plan.json", asdict(publication)),
        cohort_files=cohort_files,
        cohort_file=cohort_files[0],
        source_files=source_files,
        ready_made_files=ready_made_files,
        current_dir=str(plan.folder.path),
        edge_cache=str(cache_dir / "connectomes"),
        study_cache=str(study_cache),
        reuse=not plan.settings.execution.overwrite,
        read=work.read,
        assess=work.assess,
        prepare=work.prepare,
        fit=work.fit,
        predict=work.predict,
        audit=work.audit,
        retrain=work.retrain,
    )
