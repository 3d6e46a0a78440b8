"""Connectivity matrices from parcel series."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, InputMultiObject, SimpleInterface, TraitedSpec, traits

from fairconn.connectome.correlation import connectivity
from fairconn.interfaces.base import VersionedInputSpec, paths
from fairconn.io.series import read_series, write_matrix
from fairconn.settings.participant import Connectivity


class _ConnectInputSpec(VersionedInputSpec):
    timeseries_files = InputMultiObject(File(exists=True), desc="TSVs with a column per region; every row is used")
    connectivity = traits.Instance(Connectivity, (), usedefault=True, desc="the kinds of matrix")
    as_text = traits.Bool(True, usedefault=True, desc="write TSVs, or else .npz files of names and values")


class _ConnectOutputSpec(TraitedSpec):
    matrix_files = traits.List(File(exists=True), desc="TSVs of r: each kind of the first series, then of the next")


class Connect(SimpleInterface):
    """Correlate every region with every other."""

    input_spec = _ConnectInputSpec
    output_spec = _ConnectOutputSpec

    def _run_interface(self, runtime: Any) -> Any:
        settings, written = self.inputs.connectivity, []
        ending = "tsv" if self.inputs.as_text else "npz"
        for number, path in enumerate(paths(self.inputs.timeseries_files)):
            names, series = read_series(path)
            for kind in settings.kinds:
                matrix = connectivity(series, kind, settings.partial_ridge)
                written.append(write_matrix(Path(runtime.cwd, f"{kind}{number}.{ending}"), names, matrix))
        self._results["matrix_files"] = written
        return runtime
