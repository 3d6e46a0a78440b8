"""The group level's nodes that write into OUTPUT."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, SimpleInterface, TraitedSpec, traits

from fairconn.interfaces.base import VersionedInputSpec
from fairconn.interfaces.predict import StudyInputSpec
from fairconn.io.analysis import AnalysisFolder
from fairconn.reports.group import write_group_report
from fairconn.study.group import study_results
from fairconn.study.group.cohort_quality import assess_cohort
from fairconn.study.group.study_store import StudyStore, unstash


class FolderOutputSpec(TraitedSpec):
    analysis_dir = traits.Str(desc="the analysis's folder, once this node's files are in it")


class _SavePredictionsInputSpec(StudyInputSpec):
    analysis_dir = traits.Str(mandatory=True, hash_files=False)
    result_files = traits.List(File(exists=True), desc="of every FitBlock, in order")
    edge_files = traits.List(File(exists=True), desc="for a saved model")


class SavePredictions(SimpleInterface):
    """Add the blocks up and publish the predictions, their accuracy, the maps and the patterns."""

    input_spec = _SavePredictionsInputSpec
    output_spec = FolderOutputSpec
    _always_run = True

    def _run_interface(self, runtime: Any) -> Any:
        store, blocks = StudyStore(self.inputs.store), defaultdict(list)
        for pipeline, outcome in map(unstash, self.inputs.result_files or ()):
            blocks[pipeline].append(outcome)
        if store.plan.outside is not None:
            results = study_results.outside_results(store.plan)
        elif store.plan.extras.apply_model:
            results = study_results.applied_results(store, Path(self.inputs.edge_files[0]))
        else:
            results = study_results.fitted_results(store, blocks)
        folder = AnalysisFolder(Path(self.inputs.analysis_dir))
        folder.publish("prediction", store.plan.key, results.facts, results.tables, results.writers)
        self._results["analysis_dir"] = self.inputs.analysis_dir
        return runtime


class _AssessCohortInputSpec(VersionedInputSpec):
    plan_file = File(exists=True, mandatory=True)
    analysis_dir = traits.Str(mandatory=True, hash_files=False)
    cache = traits.Str(mandatory=True, hash_files=False)
    cpus = traits.Int(1, usedefault=True, nohash=True)


class AssessCohort(SimpleInterface):
    """Publish the cohort's QC."""

    input_spec = _AssessCohortInputSpec
    output_spec = FolderOutputSpec
    _always_run = True

    def _run_interface(self, runtime: Any) -> Any:
        plan = unstash(self.inputs.plan_file)
        tables, facts = assess_cohort(plan, Path(self.inputs.cache), self.inputs.cpus)
        AnalysisFolder(Path(self.inputs.analysis_dir)).publish("cohort", plan.key, facts, tables)
        self._results["analysis_dir"] = self.inputs.analysis_dir
        return runtime


class _GroupReportInputSpec(VersionedInputSpec):
    analysis_dir = traits.Str(mandatory=True, hash_files=False)


class _GroupReportOutputSpec(TraitedSpec):
    report_file = File(exists=True)


class GroupReport(SimpleInterface):
    """Draw report.html from what the analysis's folder holds."""

    input_spec = _GroupReportInputSpec
    output_spec = _GroupReportOutputSpec
    _always_run = True

    def _run_interface(self, runtime: Any) -> Any:
        self._results["report_file"] = write_group_report(AnalysisFolder(Path(self.inputs.analysis_dir)))
        return runtime
