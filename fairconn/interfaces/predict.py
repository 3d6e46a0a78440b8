"""The group level's nodes that load connectomes and fit models. They share one study's folder of arrays."""

from pathlib import Path
from typing import Any

import numpy as np
from nipype.interfaces.base import Directory, File, SimpleInterface, TraitedSpec, traits

from fairconn.interfaces.base import VersionedInputSpec, paths
from fairconn.models.prediction.regionwise import predict_region_block
from fairconn.models.prediction.whole_brain import predict_splits
from fairconn.study.group.edges import load_edges
from fairconn.study.group.study_store import StudyStore, open_study, stash


class StudyInputSpec(VersionedInputSpec):
    store = Directory(exists=True, mandatory=True, hash_files=False, desc="the study's folder, named by its key")


class _LoadConnectomesInputSpec(StudyInputSpec):
    cache = traits.Str(mandatory=True, hash_files=False, desc="the folder that keeps what was read, for all studies")
    cpus = traits.Int(1, usedefault=True, nohash=True)


class _LoadConnectomesOutputSpec(TraitedSpec):
    edge_files = traits.List(File(exists=True), desc="for each source, an .npy of (people, edges) Fisher z")


class LoadConnectomes(SimpleInterface):
    """Read every source in parallel, unless its files are unchanged since they were last read."""

    input_spec = _LoadConnectomesInputSpec
    output_spec = _LoadConnectomesOutputSpec
    _always_run = True

    def _run_interface(self, runtime: Any) -> Any:
        sources = StudyStore(self.inputs.store).plan.sources.values()
        self._results["edge_files"] = [
            load_edges(source, Path(self.inputs.cache), self.inputs.cpus) for source in sources
        ]
        return runtime


class _PrepareStudyInputSpec(StudyInputSpec):
    edge_files = traits.List(File(exists=True), mandatory=True, hash_files=False)
    cpus = traits.Int(1, usedefault=True, nohash=True)


class _PrepareStudyOutputSpec(TraitedSpec):
    store = Directory(exists=True, desc="the same folder, now prepared")


class PrepareStudy(SimpleInterface):
    """Fill missing edges, form the Gram matrices, find copies of a scan, and draw the splits and the shuffles."""

    input_spec = _PrepareStudyInputSpec
    output_spec = _PrepareStudyOutputSpec

    def _run_interface(self, runtime: Any) -> Any:
        StudyStore(self.inputs.store).prepare(paths(self.inputs.edge_files), self.inputs.cpus)
        self._results["store"] = self.inputs.store
        return runtime


class BlockInputSpec(StudyInputSpec):
    block = traits.Tuple(traits.Int, traits.Int, mandatory=True, desc="which block this is, from 0, and of how many")


class _FitBlockInputSpec(BlockInputSpec):
    pipeline = traits.Int(mandatory=True, desc="its position in the plan")


class ResultOutputSpec(TraitedSpec):
    result_file = File(exists=True, desc="for a later node")


def in_block(count: int, block: tuple[int, int]) -> list[int]:
    return np.array_split(np.arange(count), block[1])[block[0]].tolist()


class FitBlock(SimpleInterface):
    """One pipeline's fits and permutations: for a block of splits or, if it is region-wise, of regions."""

    input_spec = _FitBlockInputSpec
    output_spec = ResultOutputSpec

    def _run_interface(self, runtime: Any) -> Any:
        number = self.inputs.pipeline
        plan, study = open_study(self.inputs.store, number)
        pipeline = plan.pipelines[number]
        outcome: object
        if pipeline.regional:
            regions = in_block(len(plan.regions[pipeline.sources]), self.inputs.block)
            outcome = predict_region_block(study.solver, study.features, study.problem, study.splits, regions)
        else:
            splits = [study.splits[i] for i in in_block(len(study.splits), self.inputs.block)]
            outcome = predict_splits(study.solver, study.features, study.problem, splits, explain=number == 0)
        self._results["result_file"] = stash(Path(runtime.cwd, "outcome.pickle"), (number, outcome))
        return runtime
