"""The nodes that prepare a study, fit its models and score them. They share one folder of mapped arrays."""

from pathlib import Path
from typing import Any

import pandas as pd
from nipype.interfaces.base import Directory, File, InputMultiObject, TraitedSpec, traits

from fairconn.errors import UsageError
from fairconn.interfaces.base import paths
from fairconn.interfaces.group.base import GroupStep, StageInputSpec, StageOutputSpec, new_folder
from fairconn.io.cohort_file import read_cohort
from fairconn.io.files import read_arrays
from fairconn.models.size import Block
from fairconn.settings.group_level import GroupSettings
from fairconn.study.group import prediction_stage
from fairconn.study.group.store import StudyStore


class _PrepareStudyInputSpec(StageInputSpec):
    cohort_file = File(exists=True, desc="the people, as cohort.json")
    edge_dirs = InputMultiObject(Directory(exists=True), hash_files=False, desc="the edges of each source in use")
    settings = traits.Instance(GroupSettings, desc="gives the models, the folds and the permutations")
    cache_dir = traits.Str(hash_files=False, desc="where the study's folder is made; by default, in the node's own")
    reuse = traits.Bool(True, usedefault=True, desc="go on with an unfinished job of the very same study")
    cpus = traits.Int(1, usedefault=True, nohash=True, desc="the threads that form the Gram matrix")


class _PrepareStudyOutputSpec(TraitedSpec):
    study_dir = Directory(exists=True, desc="the study's folder")


class PrepareStudy(GroupStep):
    """Fill missing edges, form the Gram matrices, compare the scans, and shuffle the targets."""

    input_spec = _PrepareStudyInputSpec
    output_spec = _PrepareStudyOutputSpec
    required = ("cohort_file", "edge_dirs", "settings")

    def run_stage(self, folder: Path) -> dict[str, Any]:
        """Make the study's folder, or complete it."""
        store = StudyStore.prepare(
            Path(self.inputs.cache_dir or folder),
            Path(self.inputs.cohort_file),
            paths(self.inputs.edge_dirs),
            self.inputs.settings,
            self.inputs.cpus,
            self.inputs.reuse,
        )
        return {"study_dir": store.folder}


class JobInputSpec(StageInputSpec):
    """The inputs of one of several jobs that share a study's blocks."""

    study_dir = Directory(exists=True, hash_files=False, desc="PrepareStudy's folder")
    job = traits.Int(0, usedefault=True, desc="which job this is, from 0")
    n_jobs = traits.Int(1, usedefault=True, desc="how many jobs share the blocks; it changes no result")


class JobOutputSpec(TraitedSpec):
    """The output of such a job."""

    result_files = traits.List(File(exists=True), desc="an .npz for each of this job's blocks, in the study's folder")


class FitBlocks(GroupStep):
    """Fit and permute one job's share of the splits and the regions, for every pipeline."""

    input_spec = JobInputSpec
    output_spec = JobOutputSpec
    required = ("study_dir",)

    def run_stage(self, folder: Path) -> dict[str, Any]:
        """Fit the blocks that are not yet done."""
        store = StudyStore(Path(self.inputs.study_dir))
        job = Block(self.inputs.job, self.inputs.n_jobs)
        return {"result_files": store.fit(job.every_nth(store.fit_tasks))}


class _ScorePredictionsInputSpec(StageInputSpec):
    study_dir = Directory(exists=True, hash_files=False, desc="PrepareStudy's folder, for our fits or a saved model")
    result_files = traits.List(File(exists=True), hash_files=False, desc="of every FitBlocks, so that they come first")
    ready_made_files = InputMultiObject(File(exists=True), desc="in place of a study, another model's predictions.npz")
    cohort_file = File(exists=True, desc="the people of those predictions")
    settings = traits.Instance(GroupSettings, desc="the settings that are recorded with them")


class ScorePredictions(GroupStep):
    """Tabulate the predictions and their accuracy, with the maps, the patterns and the grid."""

    input_spec = _ScorePredictionsInputSpec
    output_spec = StageOutputSpec

    def run_stage(self, folder: Path) -> dict[str, Any]:
        """Write the prediction stage."""
        inputs = self.inputs
        stage_dir = new_folder(folder / "prediction")
        if inputs.study_dir:
            prediction_stage.write_study(StudyStore(Path(inputs.study_dir)), stage_dir)
        elif inputs.ready_made_files and inputs.cohort_file and inputs.settings:
            rows = pd.DataFrame(read_arrays(paths(inputs.ready_made_files)[0]))
            prediction_stage.write_ready_made(read_cohort(Path(inputs.cohort_file)), rows, inputs.settings, stage_dir)
        else:
            raise UsageError("ScorePredictions needs 'study_dir'; or 'ready_made_files', 'cohort_file' and 'settings'.")
        return {"stage_dir": stage_dir}
