"""The nodes that put the participant level's results into OUTPUT.

They take plans, which Nipype cannot hash, and they depend on what OUTPUT holds. So they are never cached.
"""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from nipype.interfaces.base import Directory, File, TraitedSpec, traits

from fairconn.interfaces.base import Step, VersionedInputSpec, paths
from fairconn.interfaces.parcellate import read_parcellation
from fairconn.interfaces.stage import FrameMaskInputSpec, read_columns, read_frame_mask
from fairconn.io.files import write_json
from fairconn.io.series import read_series
from fairconn.reports.participant import report_path
from fairconn.settings.recipe import ParticipantSettings, Recipe
from fairconn.study.participant import embedded, process, publish
from fairconn.study.participant.cohort import CohortPlan
from fairconn.study.participant.derivatives import draft_run, load_run_draft, save_run_draft
from fairconn.study.participant.plan import Plan, Run
from fairconn.study.participant.stages import Denoised, RegionTable, RunResult

_DRAFT_RECORD = "draft.json"


class _ProcessParticipantInputSpec(VersionedInputSpec):
    plan = traits.Instance(Plan, mandatory=True, nohash=True, desc="the participant's work")
    cpus = traits.Int(1, usedefault=True, desc="how many runs to process at once")
    outcome_file = File(mandatory=True, hash_files=False, desc="where to say in JSON what was done")


class ProcessParticipant(Step):
    """All of one participant's work as one job, which costs less than scheduling its small steps."""

    input_spec = _ProcessParticipantInputSpec
    _always_run = True

    def run_step(self, folder: Path) -> dict[str, Any]:
        """Process the participant, and save the outcome."""
        outcome = process.process_participant(self.inputs.plan, folder, self.inputs.cpus)
        write_json(Path(self.inputs.outcome_file), asdict(outcome))
        return {}


class _PrepareOutputInputSpec(VersionedInputSpec):
    cohort = traits.Instance(CohortPlan, mandatory=True, nohash=True, desc="the work for everybody")


class _PrepareOutputOutputSpec(TraitedSpec):
    output_dir = Directory(exists=True, desc="OUTPUT, ready for results")


class PrepareOutput(Step):
    """Remove the results whose inputs have changed, and reserve OUTPUT for the cohort's settings and atlases."""

    input_spec = _PrepareOutputInputSpec
    output_spec = _PrepareOutputOutputSpec
    _always_run = True

    def run_step(self, folder: Path) -> dict[str, Any]:
        """Prepare OUTPUT."""
        embedded.prepare_output(self.inputs.cohort)
        return {"output_dir": str(self.inputs.cohort.output_dir)}


class _DraftRunInputSpec(FrameMaskInputSpec):
    plan = traits.Instance(Plan, mandatory=True, nohash=True, desc="the participant's work")
    planned_run = traits.Instance(Run, mandatory=True, nohash=True, desc="one of the plan's runs")
    recipe = traits.Instance(Recipe, mandatory=True, nohash=True, desc="one of the run's recipes")
    series_files = traits.List(File(exists=True), mandatory=True, desc="from Parcellate")
    repetition_time = traits.Float(mandatory=True, desc="from Parcellate")
    parcellate_notes = traits.List(traits.Str, mandatory=True, desc="from Parcellate")
    motion_file = File(exists=True, mandatory=True, desc="from Censor")
    censor_notes = traits.List(traits.Str, mandatory=True, desc="from Censor")
    timeseries_files = traits.List(File(exists=True), mandatory=True, desc="from Denoise")
    design_file = File(exists=True, desc="from Denoise")
    degrees_of_freedom = traits.Float(mandatory=True, desc="from Denoise")
    exclusion = traits.Str(mandatory=True, desc="from Denoise")
    denoise_notes = traits.List(traits.Str, mandatory=True, desc="from Denoise")
    matrix_files = traits.List(File(exists=True), mandatory=True, desc="from Connect")
    dense_files = traits.List(File(exists=True), desc="from DenoiseImage")


class _DraftRunOutputSpec(TraitedSpec):
    draft_dir = Directory(exists=True, desc="the run's files under their final names, and draft.json, which lists them")


class DraftRun(Step):
    """Write one run's derivatives under one recipe, in the node's own folder."""

    input_spec = _DraftRunInputSpec
    output_spec = _DraftRunOutputSpec
    _always_run = True

    def run_step(self, folder: Path) -> dict[str, Any]:
        """Load what the stages made, and write it as derivatives."""
        inputs = self.inputs
        draft_dir = folder / "draft"
        draft = draft_run(inputs.plan, inputs.planned_run, inputs.recipe, self._load_result(), draft_dir)
        save_run_draft(draft_dir / _DRAFT_RECORD, draft)
        return {"draft_dir": str(draft_dir)}

    def _load_result(self) -> RunResult:
        inputs = self.inputs
        parcellations = [read_parcellation(path) for path in paths(inputs.series_files)]
        frames = read_frame_mask(inputs, n_frames=len(parcellations[0].values))
        denoised = Denoised(
            timeseries=[RegionTable(*read_series(path)) for path in paths(inputs.timeseries_files)],
            regressors=read_columns(inputs.design_file),
            degrees_of_freedom=inputs.degrees_of_freedom,
            exclusion=inputs.exclusion,
        )
        return RunResult(
            parcellations=parcellations,
            repetition_time=inputs.repetition_time,
            frames=replace(frames, motion=read_columns(inputs.motion_file)),
            denoised=denoised,
            matrices=[RegionTable(*read_series(path)) for path in paths(inputs.matrix_files)],
            dense_files=paths(inputs.dense_files),
            notes=[*inputs.parcellate_notes, *inputs.censor_notes, *inputs.denoise_notes],
        )


class _PublishParticipantInputSpec(VersionedInputSpec):
    plan = traits.Instance(Plan, mandatory=True, nohash=True, desc="the participant's work")
    draft_dirs = traits.List(Directory(exists=True), mandatory=True, desc="from the DraftRun of each run and recipe")


class _PublishParticipantOutputSpec(TraitedSpec):
    report_file = File(exists=True, desc="the participant's report in OUTPUT")


class PublishParticipant(Step):
    """Average a participant's runs, put their files into OUTPUT, and draw their report."""

    input_spec = _PublishParticipantInputSpec
    output_spec = _PublishParticipantOutputSpec
    _always_run = True

    def run_step(self, folder: Path) -> dict[str, Any]:
        """Publish the drafts."""
        plan = self.inputs.plan
        drafts = [load_run_draft(draft_dir / _DRAFT_RECORD) for draft_dir in paths(self.inputs.draft_dirs)]
        publish.publish_participant(plan, drafts, folder)
        publish.update_report(plan.folder)
        return {"report_file": report_path(plan.folder)}


class _FinishCohortInputSpec(VersionedInputSpec):
    input_dir = Directory(exists=True, mandatory=True, desc="INPUT")
    output_dir = Directory(exists=True, mandatory=True, desc="from PrepareOutput")
    settings = traits.Instance(ParticipantSettings, mandatory=True, nohash=True, desc="as the work was planned with")
    published = traits.List(File(exists=True), desc="from each PublishParticipant, so that those come first")


class _FinishCohortOutputSpec(TraitedSpec):
    output_dir = Directory(exists=True, desc="OUTPUT, with current results for everybody")
    report_files = traits.List(File(exists=True), desc="each participant's report")


class FinishCohort(Step):
    """Confirm that everybody's results are current, also of those who were finished when the workflow was built."""

    input_spec = _FinishCohortInputSpec
    output_spec = _FinishCohortOutputSpec
    _always_run = True

    def run_step(self, folder: Path) -> dict[str, Any]:
        """Check OUTPUT against INPUT as it is."""
        inputs = self.inputs
        report_files = embedded.finish_cohort(Path(inputs.input_dir), Path(inputs.output_dir), inputs.settings)
        return {"output_dir": inputs.output_dir, "report_files": report_files}
