"""The audit's nodes."""

from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import Directory, File, traits

from fairconn.interfaces.group.base import GroupStep, StageInputSpec, StageOutputSpec, new_folder
from fairconn.interfaces.group.predict import JobInputSpec, JobOutputSpec
from fairconn.io.analysis import AnalysisFolder
from fairconn.io.cohort_file import read_cohort
from fairconn.models.size import Block
from fairconn.settings.group import Audit
from fairconn.study.group import audit_stage
from fairconn.study.group.store import StudyStore


class _AuditInputSpec(StageInputSpec):
    cohort_file = File(exists=True, desc="the people, with the columns of the groups and of the matching")
    prediction_dir = Directory(exists=True, hash_files=False, desc="ScorePredictions' stage, or a published analysis")
    current_dir = traits.Str(hash_files=False, desc="the analysis whose predictions are audited if none are given")
    audit = traits.Instance(Audit, desc="the comparisons, and how they are matched")


def _predictions(inputs: Any) -> AnalysisFolder:
    return AnalysisFolder(Path(inputs.prediction_dir or inputs.current_dir or "."))


class _MatchAndTestOutputSpec(StageOutputSpec):
    matched_file = File(exists=True, desc="an .npy of who is matched, of shape (comparisons, people, targets)")


class MatchAndTest(GroupStep):
    """Match the groups and test their gaps, for every comparison and target. It needs no connectomes."""

    input_spec = _AuditInputSpec
    output_spec = _MatchAndTestOutputSpec
    required = ("cohort_file", "audit")

    def run_stage(self, folder: Path) -> dict[str, Any]:
        """Write the audit's stage."""
        stage_dir = new_folder(folder / "audit")
        cohort = read_cohort(Path(self.inputs.cohort_file))
        matched = audit_stage.write_audit(cohort, _predictions(self.inputs), self.inputs.audit, stage_dir)
        np.save(folder / "matched.npy", matched)
        return {"stage_dir": stage_dir, "matched_file": folder / "matched.npy"}


class _RetrainInputSpec(JobInputSpec):
    matched_file = File(exists=True, desc="MatchAndTest's array of who is matched")
    audit = traits.Instance(Audit, desc="the comparisons, and the populations to train on")


class Retrain(GroupStep):
    """Train on other populations and with other weights, for one job's share of the splits."""

    input_spec = _RetrainInputSpec
    output_spec = JobOutputSpec
    required = ("study_dir", "matched_file", "audit")

    def run_stage(self, folder: Path) -> dict[str, Any]:
        """Train the blocks that are not yet done."""
        store = StudyStore(Path(self.inputs.study_dir))
        job = Block(self.inputs.job, self.inputs.n_jobs)
        matched = np.load(self.inputs.matched_file)
        return {"result_files": audit_stage.retrain_share(store, matched, self.inputs.audit, job)}


class _ScoreRetrainingInputSpec(_AuditInputSpec):
    audit_dir = Directory(exists=True, hash_files=False, desc="MatchAndTest's stage")
    study_dir = Directory(exists=True, hash_files=False, desc="PrepareStudy's folder")
    result_files = traits.List(File(exists=True), hash_files=False, desc="of every Retrain, so that they come first")


class ScoreRetraining(GroupStep):
    """Test the gaps of the models that were trained again, and add those tables to the audit's."""

    input_spec = _ScoreRetrainingInputSpec
    output_spec = StageOutputSpec
    required = ("cohort_file", "audit", "audit_dir", "study_dir")

    def run_stage(self, folder: Path) -> dict[str, Any]:
        """Write the audit's stage again, whole."""
        inputs = self.inputs
        stage_dir = new_folder(folder / "audit")
        auditor = audit_stage.open_auditor(read_cohort(Path(inputs.cohort_file)), _predictions(inputs), inputs.audit)
        audit_stage.write_retrained(StudyStore(Path(inputs.study_dir)), auditor, Path(inputs.audit_dir), stage_dir)
        return {"stage_dir": stage_dir}
