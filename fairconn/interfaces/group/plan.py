"""The nodes that begin and end the group level: one reads OUTPUT, and the other alone writes to it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from nipype.interfaces.base import Directory, File, InputMultiObject, TraitedSpec, traits

from fairconn.errors import UsageError
from fairconn.interfaces.base import Step, VersionedInputSpec, paths
from fairconn.interfaces.group.base import new_folder
from fairconn.settings.effects import refuse_idle
from fairconn.settings.group_level import GroupSettings
from fairconn.study.group.handover import Publication, hand_over
from fairconn.study.group.idle import idle_settings
from fairconn.study.group.plan import plan_group
from fairconn.study.group.publish import publish
from fairconn.study.group.work import decide_work

DATA_INPUTS = ("phenotypes", "connectomes", "timeseries", "predictions")


class _PlanGroupInputSpec(VersionedInputSpec):
    input_dir = Directory(mandatory=True, hash_files=False, desc="INPUT, with participants.tsv and perhaps connectomes")
    output_dir = Directory(mandatory=True, hash_files=False, desc="OUTPUT, which may hold our participant level")
    settings = traits.Instance(GroupSettings, mandatory=True, desc="from GroupSettings.from_values")
    phenotypes = InputMultiObject(File(), hash_files=False, desc="tables, in place of the setting")
    connectomes = File(hash_files=False, desc="an .npz or a path with {participant}, in place of the setting")
    timeseries = File(hash_files=False, desc="an .npz or a path with {participant}, in place of the setting")
    predictions = File(hash_files=False, desc="a table of another model's predictions, in place of the setting")


class _PlanGroupOutputSpec(TraitedSpec):
    settings = traits.Instance(GroupSettings, desc="the settings, with the files that were given as inputs")
    plan_file = File(exists=True, desc="plan.json, for Publish")
    cohort_file = File(exists=True, desc="the study's cohort.json")
    cohort_files = traits.List(File(exists=True), desc="for the QC, a cohort.json for each denoising strategy")
    source_files = traits.List(File(exists=True), desc="a source.json for each set of connectomes that must be read")
    ready_made_files = traits.List(File(exists=True), desc="another model's predictions.npz, if it must be scored")
    current_dir = traits.Str(desc="the analysis's folder in OUTPUT")
    edge_cache = traits.Str(desc="the folder that keeps the edges that were read")
    study_cache = traits.Str(desc="the folder that keeps this study's arrays until it is published")
    reuse = traits.Bool(desc="false under overwrite, which trusts neither folder")
    read = traits.Bool(desc="whether ReadConnectomes is needed")
    assess = traits.Bool(desc="whether AssessCohort is needed")
    prepare = traits.Bool(desc="whether PrepareStudy is needed")
    fit = traits.Bool(desc="whether FitBlocks is needed")
    predict = traits.Bool(desc="whether ScorePredictions is needed")
    audit = traits.Bool(desc="whether MatchAndTest is needed")
    retrain = traits.Bool(desc="whether Retrain and ScoreRetraining are needed")


class PlanGroup(Step):
    """Find and check the people and their connectomes, and decide which stages are not current."""

    input_spec = _PlanGroupInputSpec
    output_spec = _PlanGroupOutputSpec
    _always_run = True

    def run_step(self, folder: Path) -> dict[str, Any]:
        """Plan the job, and write the files that the other nodes take."""
        settings = self.inputs.settings
        data = {name: value for name, value in self.inputs.get_traitsfree().items() if name in DATA_INPUTS}
        _check_absolute({"input_dir": self.inputs.input_dir, "output_dir": self.inputs.output_dir} | data)
        if data:
            settings = replace(GroupSettings.from_values(settings.to_values() | data), execution=settings.execution)
        refuse_idle(idle_settings(settings))

        plan = plan_group(Path(self.inputs.input_dir).resolve(), Path(self.inputs.output_dir).resolve(), settings)
        stages = plan.folder.stages()
        return vars(hand_over(plan, stages, decide_work(plan, stages), new_folder(folder / "plan"), owner=str(folder)))


def _check_absolute(inputs: dict[str, Any]) -> None:
    """Refuse a relative path. It would start at the node's own folder, which Nipype empties."""
    for name, value in inputs.items():
        for path in paths(value):
            if not path.is_absolute():
                raise UsageError(f"The input {name!r} is the relative path {path}. Give an absolute one.")


class _PublishInputSpec(VersionedInputSpec):
    plan_file = File(exists=True, mandatory=True, desc="PlanGroup's plan.json")
    quality_dir = Directory(exists=True, hash_files=False, desc="AssessCohort's stage")
    prediction_dir = Directory(exists=True, hash_files=False, desc="ScorePredictions' stage")
    audit_dir = Directory(exists=True, hash_files=False, desc="MatchAndTest's stage, or ScoreRetraining's")


class _PublishOutputSpec(TraitedSpec):
    analysis_dir = Directory(exists=True, desc="the analysis's folder in OUTPUT")
    report_file = File(exists=True, desc="its report.html")


class Publish(Step):
    """Put the new stages into OUTPUT under the analysis's lock, remove what is outdated, and draw the report."""

    input_spec = _PublishInputSpec
    output_spec = _PublishOutputSpec
    _always_run = True

    def run_step(self, folder: Path) -> dict[str, Any]:
        """Publish the stages that were given."""
        stage_dirs = paths(self.inputs.quality_dir, self.inputs.prediction_dir, self.inputs.audit_dir)
        analysis = publish(Publication.read(Path(self.inputs.plan_file)), stage_dirs)
        return {"analysis_dir": str(analysis.path), "report_file": str(analysis.report_file)}
