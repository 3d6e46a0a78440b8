"""The frame mask of a run."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, InputMultiObject, TraitedSpec, traits

from fairconn.interfaces.base import paths
from fairconn.interfaces.stage import Stage, StageInputSpec, exclude_faulty_trait
from fairconn.io.confounds import read_confounds
from fairconn.io.files import write_table
from fairconn.settings.participant import Censoring
from fairconn.study.participant import stages


class _CensorInputSpec(StageInputSpec):
    confounds_files = InputMultiObject(File(exists=True), desc="an fMRIPrep table, or HCP's motion files")
    signals_file = File(exists=True, desc="Parcellate's signals, for the columns that those lack")
    repetition_time = traits.Float(mandatory=True, desc="seconds")
    censoring = traits.Instance(Censoring, (), usedefault=True, desc="the rules")
    exclude_faulty = exclude_faulty_trait()


class _CensorOutputSpec(TraitedSpec):
    outliers_file = File(exists=True, desc="a TSV with a 0/1 column per reason, and their union as `denoising`")
    motion_file = File(exists=True, desc="a TSV of the motion parameters, FD and DVARS that were used")
    dummy_scans = traits.Int(desc="the leading frames that both files leave out")
    exclusion = traits.Str(desc="why the run is excluded; empty if it is not")
    notes = traits.List(traits.Str, desc="what the user should know")


class Censor(Stage):
    """Drop the dummy scans and censor frames on FD and DVARS."""

    input_spec = _CensorInputSpec
    output_spec = _CensorOutputSpec

    def run_step(self, folder: Path) -> dict[str, Any]:
        """Censor the run, and save its mask and its motion."""
        confounds = read_confounds(paths(self.inputs.confounds_files), computed=paths(self.inputs.signals_file))
        frames = stages.censor(
            confounds, self.inputs.repetition_time, self.inputs.censoring, exclude_faulty=self.inputs.exclude_faulty
        )
        return {
            "outliers_file": write_table(folder / "outliers.tsv", frames.outliers),
            "motion_file": write_table(folder / "motion.tsv", frames.motion),
            "dummy_scans": frames.dummy_scans,
            "exclusion": frames.exclusion,
            "notes": frames.notes,
        }
