"""The frame mask of a run."""

from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import File, InputMultiObject, SimpleInterface, TraitedSpec, traits

from fairconn.connectome.censoring import censor_run
from fairconn.interfaces.base import VersionedInputSpec, paths
from fairconn.io.confounds import read_confounds
from fairconn.io.files import write_table
from fairconn.settings.participant import Censoring


class _CensorInputSpec(VersionedInputSpec):
    confounds_files = InputMultiObject(File(exists=True), desc="an fMRIPrep table, or HCP's motion files")
    signals_file = File(exists=True, desc="Parcellate's signals, for the columns that those lack")
    repetition_time = traits.Float(mandatory=True, desc="seconds")
    censoring = traits.Instance(Censoring, (), usedefault=True, desc="the rules")


class _CensorOutputSpec(TraitedSpec):
    outliers_file = File(exists=True, desc="a TSV with a 0/1 column per reason, and their union as `denoising`")
    motion_file = File(exists=True, desc="a TSV of the motion parameters, FD and DVARS that were used")
    dummy_scans = traits.Int(desc="the leading frames that both files leave out")
    exclusion = traits.Str(desc="why the run is excluded; empty if it is not")
    notes = traits.List(traits.Str, desc="what the user should know")


class Censor(SimpleInterface):
    """Drop the dummy scans and censor frames on FD and DVARS."""

    input_spec = _CensorInputSpec
    output_spec = _CensorOutputSpec

    def _run_interface(self, runtime: Any) -> Any:
        confounds = read_confounds(paths(self.inputs.confounds_files), computed=paths(self.inputs.signals_file))
        censored = censor_run(confounds, self.inputs.repetition_time, self.inputs.censoring)
        flags = {reason: mask.astype(np.int8) for reason, mask in censored.reasons.items()}
        self._results = {
            "outliers_file": write_table(Path(runtime.cwd, "outliers.tsv"), flags),
            "motion_file": write_table(Path(runtime.cwd, "motion.tsv"), censored.traces),
            "dummy_scans": censored.dummy_scans,
            "exclusion": censored.exclusion,
            "notes": censored.notes,
        }
        return runtime
