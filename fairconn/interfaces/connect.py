"""Connectivity matrices from parcel series."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, InputMultiObject, TraitedSpec, traits

from fairconn.interfaces.base import paths
from fairconn.interfaces.stage import Stage, StageInputSpec
from fairconn.io.series import read_series, write_matrix
from fairconn.settings.participant import Connectivity
from fairconn.study.participant import stages


class _ConnectInputSpec(StageInputSpec):
    timeseries_files = InputMultiObject(File(exists=True), desc="TSVs with a column per region; every row is used")
    connectivity = traits.Instance(Connectivity, (), usedefault=True, desc="the kinds of matrix")
    as_text = traits.Bool(True, usedefault=True, desc="write TSVs, or else .npz files of names and values")


class _ConnectOutputSpec(TraitedSpec):
    matrix_files = traits.List(File(exists=True), desc="TSVs of r: each kind of the first series, then of the next")


class Connect(Stage):
    """Correlate every region with every other."""

    input_spec = _ConnectInputSpec
    output_spec = _ConnectOutputSpec

    def run_step(self, folder: Path) -> dict[str, Any]:
        """Compute and save each kind of matrix of each series."""
        settings = self.inputs.connectivity
        extension = "tsv" if self.inputs.as_text else "npz"
        matrix_files = []
        for number, path in enumerate(paths(self.inputs.timeseries_files)):
            matrices = stages.connect(stages.RegionTable(*read_series(path)), settings)
            for kind, matrix in zip(settings.kinds, matrices, strict=True):
                matrix_files.append(write_matrix(folder / f"{kind}{number}.{extension}", matrix.names, matrix.values))
        return {"matrix_files": matrix_files}
