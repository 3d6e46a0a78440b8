"""The audit's nodes. Matching and testing read only the predictions table and the phenotypes."""

from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import File, SimpleInterface, traits

from fairconn.interfaces.predict import BlockInputSpec, ResultOutputSpec, StudyInputSpec, in_block
from fairconn.interfaces.publish import FolderOutputSpec
from fairconn.io.analysis import AnalysisFolder
from fairconn.io.predictions import read_own_predictions
from fairconn.models.fairness.groups import AuditData
from fairconn.models.fairness.retraining import Retrained, retrain, retrained_tables
from fairconn.models.fairness.tables import matched_mask, run_audit
from fairconn.study.group.study_results import population_patterns
from fairconn.study.group.study_store import StudyStore, stash, unstash


class _AuditInputSpec(StudyInputSpec):
    audit_file = File(exists=True, mandatory=True, hash_files=False, desc="the audit's plan, named by its key")
    analysis_dir = traits.Str(mandatory=True, hash_files=False, desc="holds predictions.tsv")


class MatchAndTest(SimpleInterface):
    """Match the groups and test the gaps, for every comparison and target."""

    input_spec = _AuditInputSpec
    output_spec = ResultOutputSpec

    def _run_interface(self, runtime: Any) -> Any:
        plan, audit = StudyStore(self.inputs.store).plan, unstash(self.inputs.audit_file)
        folder, people = (
            AnalysisFolder(Path(self.inputs.analysis_dir)),
            plan.roster.identify(plan.roster.visits),
        )
        predictions = read_own_predictions(folder.path / "predictions.tsv", people, plan.target_names)
        families = folder.table("people")["family"].dropna().to_numpy(int)
        cohort = AuditData(
            plan.target_names, predictions, audit.variables, audit.site, families, plan.targets.to_numpy()
        )
        ids = np.array([" ses-".join(row) for row in people.to_numpy()], object)
        audited = run_audit(cohort, audit.comparisons, ids, audit.settings, plan.main.prediction.seed)
        self._results["result_file"] = stash(Path(runtime.cwd, "audited.pickle"), audited)
        return runtime


class _RetrainInputSpec(BlockInputSpec):
    audit_file = File(exists=True, mandatory=True, hash_files=False)
    audited_file = File(exists=True, mandatory=True, desc="MatchAndTest's result")
    comparison = traits.Int(mandatory=True, desc="its position in the audit")


class Retrain(SimpleInterface):
    """Train on other populations and weights, for one comparison and a block of splits."""

    input_spec = _RetrainInputSpec
    output_spec = ResultOutputSpec

    def _run_interface(self, runtime: Any) -> Any:
        store, audit, number = (
            StudyStore(self.inputs.store),
            unstash(self.inputs.audit_file),
            self.inputs.comparison,
        )
        study, samples = store.study(store.plan.main), unstash(self.inputs.audited_file).samples[number]
        splits = [study.splits[i] for i in in_block(len(study.splits), self.inputs.block)]
        matched = matched_mask(samples, len(study.problem.targets))
        sums = retrain(study, splits, audit.comparisons[number], matched, audit.settings)
        self._results["result_file"] = stash(Path(runtime.cwd, "retrained.pickle"), (number, sums))
        return runtime


class _SaveAuditInputSpec(_AuditInputSpec):
    audited_file = File(exists=True, mandatory=True)
    result_files = traits.List(File(exists=True), desc="of every Retrain, in order")


class SaveAudit(SimpleInterface):
    """Publish the audit's tables, in place of any earlier audit's."""

    input_spec = _SaveAuditInputSpec
    output_spec = FolderOutputSpec
    _always_run = True

    def _run_interface(self, runtime: Any) -> Any:
        store, audit, audited = (
            StudyStore(self.inputs.store),
            unstash(self.inputs.audit_file),
            unstash(self.inputs.audited_file),
        )
        tables, writers, sums = dict(audited.tables), [], dict[int, Retrained]()
        for number, block in map(unstash, self.inputs.result_files or ()):
            sums[number] = sums[number] + block if number in sums else block
        if sums:
            tables |= retrained_tables(
                list(sums.values()),
                audit.comparisons,
                audited.samples,
                store.plan.target_names,
                audit.settings,
            )
        if audit.settings.patterns:
            patterns, writer = population_patterns(store, audit, list(sums.values()))
            tables, writers = tables | patterns, [writer]
        if len(audit.preprocessing):
            tables["preprocessing"] = audit.preprocessing
        record = {
            "settings": audit.settings.record() | {"match_on": list(audit.variables.columns)},
            "labels": {comparison.name: comparison.labels for comparison in audit.comparisons},
        }
        AnalysisFolder(Path(self.inputs.analysis_dir)).publish("audit", audit.key, record, tables, writers)
        self._results["analysis_dir"] = self.inputs.analysis_dir
        return runtime
