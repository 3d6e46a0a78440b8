"""The nodes that read a cohort's connectomes, and assess their quality."""

from pathlib import Path
from typing import Any

from nipype.interfaces.base import Directory, File, InputMultiObject, TraitedSpec, traits

from fairconn.interfaces.base import paths
from fairconn.interfaces.group.base import GroupStep, StageInputSpec, StageOutputSpec, new_folder
from fairconn.io.cohort_file import read_cohort
from fairconn.io.edge_files import read_listing
from fairconn.settings.group_level import GroupSettings
from fairconn.study.group.edges import read_edges
from fairconn.study.group.quality_stage import write_quality


class _ReadConnectomesInputSpec(StageInputSpec):
    source_files = InputMultiObject(File(exists=True), desc="PlanGroup's source.json files")
    cache_dir = traits.Str(hash_files=False, desc="where the edges are kept; by default, the node's own folder")
    reuse = traits.Bool(True, usedefault=True, desc="keep edges that were read from the very same content")
    cpus = traits.Int(1, usedefault=True, nohash=True, desc="the processes that read")


class _ReadConnectomesOutputSpec(TraitedSpec):
    edge_dirs = traits.List(Directory(exists=True), desc="for each source, a folder with edges.npy and edges.json")


class ReadConnectomes(GroupStep):
    """Read each source's matrices or time series as one array of edges in Fisher z."""

    input_spec = _ReadConnectomesInputSpec
    output_spec = _ReadConnectomesOutputSpec
    required = ("source_files",)

    def run_stage(self, folder: Path) -> dict[str, Any]:
        """Read every source."""
        cache = Path(self.inputs.cache_dir or folder)
        listings = map(read_listing, paths(self.inputs.source_files))
        return {"edge_dirs": [read_edges(listing, cache, self.inputs.cpus, self.inputs.reuse) for listing in listings]}


class _AssessCohortInputSpec(StageInputSpec):
    cohort_files = InputMultiObject(File(exists=True), desc="a cohort.json for each denoising strategy")
    edge_dirs = InputMultiObject(Directory(exists=True), hash_files=False, desc="the edges of each")
    settings = traits.Instance(GroupSettings, desc="gives the groups to compare")


class AssessCohort(GroupStep):
    """Measure the cohort's quality: exclusions, outlying connectomes, and how far the edges follow motion."""

    input_spec = _AssessCohortInputSpec
    output_spec = StageOutputSpec
    required = ("cohort_files", "edge_dirs", "settings")

    def run_stage(self, folder: Path) -> dict[str, Any]:
        """Write the QC's stage."""
        stage_dir = new_folder(folder / "quality")
        cohorts = [read_cohort(path) for path in paths(self.inputs.cohort_files)]
        write_quality(cohorts, paths(self.inputs.edge_dirs), self.inputs.settings, stage_dir)
        return {"stage_dir": stage_dir}
