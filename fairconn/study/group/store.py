"""A study's arrays in one folder, which every node of the group level maps instead of copying.

The folder is named by all that it is made from. Each file is written whole or not at all, and only if it is missing.
So a job that was killed goes on where it stopped, and any part of the folder may be deleted between jobs.
"""

import os
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from fairconn import __version__
from fairconn.io.cohort_file import read_cohort
from fairconn.io.edge_files import EdgeInfo, map_edges, read_edge_info
from fairconn.io.files import atomic, checksum, digest, read_arrays, read_json, sweep_partials, write_arrays, write_json
from fairconn.models.cohort import Cohort
from fairconn.models.design import Likeness, Relations, compare_scans, draw_splits, relate
from fairconn.models.prediction.features import Features, prepare_features
from fairconn.models.prediction.fitting import count_draws, get_solver
from fairconn.models.prediction.regionwise import RegionResults
from fairconn.models.prediction.splits import Split
from fairconn.models.prediction.whole_brain import SplitResults
from fairconn.models.size import Block
from fairconn.models.study import Study, divide_regions, divide_splits, measure_study, prepare_study
from fairconn.settings.grid import Pipeline
from fairconn.settings.group_level import GroupSettings
from fairconn.study.group.edges import find_rows


class FitTask(NamedTuple):
    """A block of one pipeline's splits or regions. `pipeline` is its position among the settings' pipelines."""

    pipeline: int
    block: Block


def list_fit_tasks(cohort: Cohort, edges: Sequence[EdgeInfo], settings: GroupSettings, n_splits: int) -> list[FitTask]:
    """Divide the fits of all the pipelines into blocks."""
    tasks = []
    for number, pipeline in enumerate(settings.pipelines):
        info = edges[settings.sources_in_use.index(pipeline.sources)]
        solver = get_solver(pipeline.prediction.model)
        size = measure_study(cohort, info.n_edges, solver, pipeline.prediction)
        divide = divide_regions if pipeline.regional else divide_splits
        tasks += [FitTask(number, block) for block in divide(size, solver, n_splits)]
    return tasks


class StudyStore:
    """The folder of one study. `prepare` makes it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def prepare(
        cls,
        parent: Path,
        cohort_file: Path,
        edge_dirs: Sequence[Path],
        settings: GroupSettings,
        threads: int = 1,
        reuse: bool = True,
    ) -> Self:
        """Centre each source's edges and form their Gram matrix, compare the scans, and shuffle the targets.

        Parameters
        ----------
        parent : Path
            The folder in which the study's folder is made.
        cohort_file : Path
            The people.
        edge_dirs : sequence of Path
            The edges of each of ``settings.sources_in_use``.
        settings : GroupSettings
            The pipelines.
        threads : int
            The threads that form a Gram matrix.
        reuse : bool
            Whether to keep what an earlier job made of the very same study.
        """
        edges = [vars(read_edge_info(path)) for path in edge_dirs]
        key = digest([__version__, checksum(cohort_file), edges, settings.to_values()])
        store = cls(parent / f"study-{key}")
        if not reuse:
            shutil.rmtree(store.folder, ignore_errors=True)
        sweep_partials(store.folder.glob(".*.partial"))

        with atomic(store.folder / "cohort.json") as unfinished:
            shutil.copyfile(cohort_file, unfinished)
        description = {"settings": settings.to_values(), "edges": edges, "edge_dirs": list(map(str, edge_dirs))}
        write_json(store.folder / "study.json", description)
        for number, path in enumerate(edge_dirs):
            store._prepare_features(number, path, threads)
        if not (store.folder / "likeness.npz").exists():
            likeness = compare_scans(store.cohort, store._features(0), settings.prediction)
            write_arrays(store.folder / "likeness.npz", likeness._asdict())
        for number in range(len(settings.pipelines)):
            store._prepare_shuffles(number)
        return store

    @cached_property
    def cohort(self) -> Cohort:
        """The people."""
        return read_cohort(self.folder / "cohort.json")

    @cached_property
    def _description(self) -> dict:
        return read_json(self.folder / "study.json")

    @cached_property
    def settings(self) -> GroupSettings:
        """The settings that the study was prepared with."""
        return GroupSettings.from_values(self._description["settings"])

    @cached_property
    def edges(self) -> list[EdgeInfo]:
        """What each source's edges are, the main ones first."""
        return [EdgeInfo(**info) for info in self._description["edges"]]

    @property
    def main_edge_dir(self) -> Path:
        """The main source's edges, as they were read."""
        return Path(self._description["edge_dirs"][0])

    @cached_property
    def relations(self) -> Relations:
        """Who must stay together, in every pipeline."""
        return relate(self.cohort, Likeness(**read_arrays(self.folder / "likeness.npz")))

    @cached_property
    def splits(self) -> list[Split]:
        """The splits that every pipeline shares. A saved model needs none."""
        if not self.settings.fits_models:
            return []
        return draw_splits(self.cohort, self.relations, self.settings.prediction)

    @cached_property
    def fit_tasks(self) -> list[FitTask]:
        """The blocks of all the pipelines."""
        return list_fit_tasks(self.cohort, self.edges, self.settings, len(self.splits))

    def study(self, number: int = 0) -> Study:
        """Open one of the pipelines, by default the main one."""
        path = self._shuffles_file(number)
        return self._study(number, None if path is None else _map_array(path))

    def fit(self, tasks: Sequence[FitTask]) -> list[Path]:
        """Fit those of some blocks that are not yet done, and return the files of them all."""
        studies: dict[int, Study] = {}
        for task in tasks:
            if self._result_file(task).exists():
                continue
            if task.pipeline not in studies:
                studies = {task.pipeline: self.study(task.pipeline)}  # one at a time, to bound the memory
            study = studies[task.pipeline]
            results: RegionResults | SplitResults
            if self.settings.pipelines[task.pipeline].regional:
                results = study.predict_region_block(task.block)
            else:
                results = study.predict_block(task.block, explain=task.pipeline == 0)
            write_arrays(self._result_file(task), vars(results))
        return [self._result_file(task) for task in tasks]

    def split_results(self, number: int) -> SplitResults:
        """Join the blocks of a whole-brain pipeline."""
        return SplitResults.join([SplitResults(**arrays) for arrays in self._read_blocks(number)])

    def region_results(self, number: int) -> RegionResults:
        """Join the blocks of a region-wise pipeline."""
        return RegionResults.join([RegionResults(**arrays) for arrays in self._read_blocks(number)])

    def _read_blocks(self, number: int) -> list[dict[str, np.ndarray]]:
        return [read_arrays(self._result_file(task)) for task in self.fit_tasks if task.pipeline == number]

    def _result_file(self, task: FitTask) -> Path:
        return self.folder / f"fit-{task.pipeline}-{task.block.number}-of-{task.block.total}.npz"

    def _feature_files(self, number: int) -> tuple[Path, Path, Path]:
        """Name the files of a source's centred edges, of their Gram matrix, and of the means that were taken off."""
        return (
            self.folder / f"edges-{number}.npy",
            self.folder / f"gram-{number}.npy",
            self.folder / f"means-{number}.npz",
        )

    def _prepare_features(self, number: int, edge_dir: Path, threads: int) -> None:
        files = self._feature_files(number)
        if all(path.exists() for path in files):
            return
        centred_file, gram_file, means_file = files
        info = self.edges[number]
        rows = find_rows(self.cohort, info)
        with atomic(centred_file) as unfinished:
            centred = _allocate(unfinished, (len(rows), info.n_edges))
            features = prepare_features(map_edges(edge_dir, info), rows, centred, threads)
        _save_array(gram_file, features.gram)
        write_arrays(means_file, {"edge_means": features.edge_means, "person_means": features.person_means})

    def _features(self, number: int) -> Features:
        centred_file, gram_file, means_file = self._feature_files(number)
        return Features(edges=_map_array(centred_file), gram=_map_array(gram_file), **read_arrays(means_file))

    def _shuffles_file(self, number: int) -> Path | None:
        """Pipelines that take out the same confounds share their shuffles. One without permutations has none."""
        pipeline = self.settings.pipelines[number]
        n_draws = count_draws(get_solver(pipeline.prediction.model), pipeline.prediction)
        return self.folder / f"shuffles-{digest([pipeline.confounds, n_draws])}.npy" if n_draws else None

    def _prepare_shuffles(self, number: int) -> None:
        path = self._shuffles_file(number)
        if path is not None and not path.exists():
            _save_array(path, self._study(number, None).problem.shuffled)

    def _study(self, number: int, shuffled: np.ndarray | None) -> Study:
        pipeline: Pipeline = self.settings.pipelines[number]
        return prepare_study(
            self.cohort,
            self._features(self.settings.sources_in_use.index(pipeline.sources)),
            self.relations,
            get_solver(pipeline.prediction.model),
            pipeline.prediction,
            terms=pipeline.confounds if number else None,  # the main pipeline's may be a saved model's
            splits=self.splits,
            shuffled=shuffled,
        )


def _save_array(path: Path, array: np.ndarray) -> None:
    with atomic(path) as unfinished, unfinished.open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, np.lib.format.header_data_from_array_1_0(array))
        stream.write(array.data)  # unlike np.save, this says why a write failed


def _map_array(path: Path) -> np.ndarray:
    return np.asarray(np.load(path, mmap_mode="r"))


def _allocate(path: Path, shape: tuple[int, int]) -> np.ndarray:
    """Make a float32 .npy, edge by edge in memory, to fill in place."""
    array = np.lib.format.open_memmap(path, "w+", np.float32, shape, fortran_order=True)
    # Its space is claimed first, since a full disk under a map would kill the process.
    if hasattr(os, "posix_fallocate"):
        with path.open("r+b") as stream:
            os.posix_fallocate(stream.fileno(), 0, path.stat().st_size)
    return np.asarray(array)
