"""What a group-level command has to do, given what its analysis's folder already holds."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairconn.errors import OutputError, UsageError
from fairconn.io import provenance
from fairconn.io.analysis import AnalysisFolder
from fairconn.io.connectomes import Finder
from fairconn.io.dataset import describe_dataset, made_by_us
from fairconn.io.files import digest, sweep_partials
from fairconn.io.phenotypes import PhenotypeTables
from fairconn.models.fairness.api import check_retraining
from fairconn.models.prediction import design
from fairconn.models.prediction.fitting import count_draws, get_solver
from fairconn.settings.common import Execution, Selection
from fairconn.settings.declare import declarations
from fairconn.settings.group import Analysis, Audit, Extras, Phenotypes, Prediction, Variables
from fairconn.study import resources
from fairconn.study.group.audit_plan import AuditPlan, plan_audit
from fairconn.study.group.cohort_quality import CohortPlan, plan_cohort
from fairconn.study.group.study import StudyPlan, plan_study
from fairconn.study.group.study_store import stash


@dataclass(frozen=True)
class GroupPlan:
    """A stage is None where nothing is asked for, and `predicts` is false where the predictions are there.

    `store` is the folder in which the nodes find the plans. `notices` say what is reused or replaced.
    """

    folder: AnalysisFolder
    store: Path
    cache: Path
    cpus: int
    notices: list[str]
    study: StudyPlan | None = None
    predicts: bool = False
    audit: AuditPlan | None = None
    cohort: CohortPlan | None = None

    @property
    def audit_file(self) -> Path:
        return self.store / f"audit-{self.audit and self.audit.key}.pickle"

    @property
    def memory_gb(self) -> tuple[float, float]:
        return design.memory_needed(*_size(self.study)) if self.study else (0, 0.5)


def analysis_folder(output_dir: Path, values: Mapping[str, Any]) -> AnalysisFolder:
    return AnalysisFolder(output_dir / "group" / Analysis.from_values(values).analysis)


def plan_group(input_dir: Path, output_dir: Path, values: Mapping[str, Any]) -> GroupPlan:
    """Check everything that can be checked quickly, and leave the plans in the work folder."""
    execution, selection, folder = (
        Execution.from_values(values),
        Selection.from_values(values),
        analysis_folder(output_dir, values),
    )
    if output_dir == input_dir and not made_by_us(input_dir):
        raise OutputError(f"OUTPUT is INPUT ({output_dir}), which is never written to. Give a folder of its own.")
    tables = PhenotypeTables(input_dir, Phenotypes.from_values(values), selection.session_label)
    finder, work = (
        Finder(input_dir, output_dir, selection, tables.spellings),
        execution.work_dir or output_dir / ".work",
    )
    sweep_partials([*folder.path.rglob(".*.partial"), *work.glob("connectomes/.*.partial")])
    # Two OUTPUTs may share a work folder.
    own_work = work / "group" / f"{folder.path.name}-{digest(str(folder.path))[:6]}"
    common: dict[str, Any] = {
        "folder": folder,
        "cache": work / "connectomes",
        "cpus": resources.cpus(execution),
    }
    if not any(values.get(name) for name in ("targets", "predictions", "apply_model")):
        for declared in (
            d for group in (Variables, Prediction, Extras) for d in declarations(group) if values.get(d.name)
        ):
            raise UsageError(
                f"{declared.flag} has no effect without --targets. Add them, or leave it out for the cohort's QC."
            )
        cohort = plan_cohort(values, tables, finder)
        describe_dataset(input_dir, output_dir)
        stash(own_work / "cohort" / "plan.pickle", cohort)
        return GroupPlan(
            store=own_work / "cohort",
            notices=[],
            cohort=None if folder.holds("cohort", cohort.key) else cohort,
            **common,
        )
    study, settings = plan_study(values, tables, finder), Audit.from_values(values)
    prediction = study.main.prediction
    weighs = get_solver(prediction.model).has_closed_form and not prediction.selects_edges
    check_retraining(settings, bool(study.sources) and not study.extras.apply_model, weighs)
    if study.sources:
        design.check_size(*_size(study), resources.memory_gb(execution))
    audit = plan_audit(settings, study, tables) if settings.compare else None
    predicts, notices = _compare_with_folder(folder, study, audit, execution.overwrite)
    describe_dataset(input_dir, output_dir)
    for stale in set(own_work.glob("study-*")) - {own_work / f"study-{study.key}"}:
        shutil.rmtree(stale, ignore_errors=True)
    if audit is None:
        folder.remove("audit")
    audit = audit if audit and (predicts or not folder.holds("audit", audit.key)) else None
    plan = GroupPlan(
        store=own_work / f"study-{study.key}",
        notices=notices,
        study=study,
        predicts=predicts,
        audit=audit,
        **common,
    )
    if predicts or audit:
        stash(plan.store / "plan.pickle", study)
    if audit:
        stash(plan.audit_file, audit)
    return plan


def _size(study: StudyPlan) -> tuple[int, int, int, int]:
    """People, edges, targets and draws."""
    n_regions = max(map(len, study.regions.values()), default=0)
    draws = max(count_draws(get_solver(p.prediction.model), p.prediction) for p in study.pipelines[:2])
    return len(study.targets), n_regions * (n_regions - 1) // 2, study.targets.shape[1], draws


def _compare_with_folder(
    folder: AnalysisFolder, study: StudyPlan, audit: AuditPlan | None, overwrite: bool
) -> tuple[bool, list[str]]:
    stages, name = folder.stages(), folder.path.name
    if "prediction" in stages and stages["prediction"]["key"] != study.key:
        if not overwrite:
            raise OutputError(
                f"The analysis {name!r} was made with other settings or data "
                f"({provenance.changes(stages['prediction']['settings'], study.settings)}). Name another with "
                "--analysis, or replace it with --overwrite."
            )
        return True, [f"Replacing the analysis {name!r}."]
    if not folder.holds("prediction", study.key):
        return True, []
    notices = ["The predictions are unchanged, and are reused."]
    if "audit" in stages and stages["audit"]["key"] != (audit and audit.key):
        notices.append(f"The audit's settings have changed: its tables are {'replaced' if audit else 'removed'}.")
    return False, notices
