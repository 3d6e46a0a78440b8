"""A study's arrays in the work folder, which every node of the group level maps instead of copying."""

import os
import pickle
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from fairconn.errors import InputError, listed
from fairconn.io.files import atomic, digest
from fairconn.models.prediction import design
from fairconn.models.prediction.api import Study
from fairconn.models.prediction.features import Features, copy_labels, edge_numbers, prepare_features
from fairconn.models.prediction.fitting import count_draws, get_solver
from fairconn.models.prediction.fold import Problem
from fairconn.settings.grid import Pipeline
from fairconn.settings.group import Sources
from fairconn.study.group.study import StudyPlan


def stash(path: Path, content: Any) -> Path:
    """Pass an object to a later node. Like Nipype's own results, it is a pickle that stays in the work folder."""
    with atomic(path) as partial, partial.open("wb") as stream:
        pickle.dump(content, stream, protocol=5)
    return path


def unstash(path: Path | str) -> Any:
    with Path(path).open("rb") as stream:
        return pickle.load(stream)


def _allocate(path: Path, shape: tuple[int, ...], by_columns: bool = False) -> np.ndarray:
    """A float32 .npy to fill in place. Its space is claimed first: a full disk under a map would kill the process."""
    array = np.lib.format.open_memmap(path, "w+", np.float32, shape, fortran_order=by_columns)
    if hasattr(os, "posix_fallocate"):
        with path.open("r+b") as stream:
            os.posix_fallocate(stream.fileno(), 0, path.stat().st_size)
    return np.asarray(array)


@lru_cache(maxsize=1)
def open_study(folder: str, pipeline: int) -> tuple[StudyPlan, Study]:
    """A worker's consecutive blocks share the maps, and what has been derived from them."""
    store = StudyStore(folder)
    return store.plan, store.study(store.plan.pipelines[pipeline])


class StudyStore:
    """`folder` belongs to one study's key. It holds the plan, and then what `prepare` makes of it."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)

    @cached_property
    def plan(self) -> StudyPlan:
        return unstash(self.folder / "plan.pickle")

    @cached_property
    def _design(self) -> dict[str, Any]:
        return unstash(self.folder / "design.pickle")

    @property
    def copies(self) -> np.ndarray:
        """For each person, the first row that has the same scan."""
        return self._design["copies"]

    def _array(self, name: str, of: object) -> Path:
        return self.folder / f"{name}-{digest(of)}.npy"

    def rows(self, sources: Sources) -> np.ndarray:
        """The study's people among a source's."""
        position = {visit: row for row, visit in enumerate(self.plan.sources[sources].files)}
        return np.array([position[visit] for visit in self.plan.roster.visits])

    def prepare(self, edge_files: list[Path], threads: int) -> None:
        """Form each source's features, then the splits and the shuffles."""
        plan, means, copies = self.plan, {}, None
        for sources, path in zip(plan.sources, edge_files, strict=True):
            values, rows = np.load(path, mmap_mode="r"), self.rows(sources)
            edges = _allocate(self._array("edges", sources), (len(rows), values.shape[1]), by_columns=True)
            features = prepare_features(np.asarray(values), rows, edges, threads)
            np.save(self._array("gram", sources), features.gram)
            means[sources] = features.edge_means, features.person_means
            copies = copy_labels(features) if copies is None else copies
        assert copies is not None
        relations = plan.relations.joined(copies)
        splits = [] if plan.extras.apply_model else relations.splits(plan.main.prediction)
        design.check_training_sets(plan.targets, splits)
        for pipeline in {
            self._shuffles(pipeline): pipeline for pipeline in plan.pipelines if self._draws(pipeline)
        }.values():
            shuffled = _allocate(self._shuffles(pipeline), (plan.targets.shape[1], len(copies), self._draws(pipeline)))
            design.fill_shuffles(self._problem(pipeline, relations, shuffled), relations)
        stash(
            self.folder / "design.pickle",
            {"copies": copies, "relations": relations, "splits": splits, "means": means},
        )

    def _draws(self, pipeline: Pipeline) -> int:
        return count_draws(get_solver(pipeline.prediction.model), pipeline.prediction)

    def _shuffles(self, pipeline: Pipeline) -> Path:
        return self._array("shuffled", [self.plan.terms_of(pipeline), self._draws(pipeline)])

    def _problem(self, pipeline: Pipeline, relations: design.Relations, shuffled: np.ndarray) -> Problem:
        confounds = design.confound_matrix(self.plan.confounds, self.plan.terms_of(pipeline))
        return Problem(
            self.plan.targets.to_numpy(),
            confounds,
            relations.families,
            relations.sites,
            shuffled,
            pipeline.prediction,
        )

    def study(self, pipeline: Pipeline) -> Study:
        def mapped(path: Path) -> np.ndarray:
            return np.asarray(np.load(path, mmap_mode="r"))

        edges, gram = (mapped(self._array(name, pipeline.sources)) for name in ("edges", "gram"))
        features = Features(edges, *self._design["means"][pipeline.sources], gram)  # type: ignore[call-arg]
        none = np.empty((*self.plan.targets.shape[::-1], 0), np.float32)
        problem = self._problem(
            pipeline,
            self._design["relations"],
            mapped(self._shuffles(pipeline)) if self._draws(pipeline) else none,
        )
        return Study(
            get_solver(pipeline.prediction.model),
            features,
            problem,
            self._design["splits"],
            self.plan.target_names,
        )

    def edges_for(self, regions: list[str], edge_file: Path) -> np.ndarray:
        """The main source's edges as they were read, in another cohort's order of regions."""
        own = {name: position for position, name in enumerate(self.plan.regions[self.plan.main.sources])}
        if absent := [name for name in regions if name not in own]:
            raise InputError(
                f"The saved model needs regions that these connectomes lack: {listed(absent, 4)}. Use its atlas."
            )
        if len(own) != len(regions) and regions[0] == "1":
            raise InputError(
                f"The saved model has {len(regions)} unnamed regions and these connectomes have {len(own)}. Use its "
                "atlas."
            )
        order = [own[name] for name in regions]
        columns = edge_numbers(len(own))[np.ix_(order, order)][np.triu_indices(len(order), 1)]
        return np.load(edge_file, mmap_mode="r")[np.ix_(self.rows(self.plan.main.sources), columns)]
