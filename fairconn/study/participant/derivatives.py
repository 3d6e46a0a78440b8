"""Drafts: a participant's new files, complete with their sidecars, but still in the work folder."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from fairconn import __version__
from fairconn.connectome.correlation import average_matrices
from fairconn.errors import InputError
from fairconn.io.files import digest, read_json, write_arrays, write_json, write_table
from fairconn.io.provenance import RUNS_PART, MeanQuality, RunQuality, output_stamp
from fairconn.io.series import read_series, write_matrix, write_series
from fairconn.settings.recipe import Recipe
from fairconn.study.participant import names, quality
from fairconn.study.participant.plan import Mean, Plan, Run
from fairconn.study.participant.stages import RunResult

_MEASURES = {"pearson": "Pearson correlation", "partial": "partial correlation"}


class DraftFile(NamedTuple):
    """A file that waits to be published.

    Attributes
    ----------
    name : str
        The path that it will have, from the participant's folder.
    part : str
        The part of the manifest that it belongs to.
    path : Path
        Where it is meanwhile.
    stamp : str
        What the manifest will record of it.
    """

    name: str
    part: str
    path: Path
    stamp: str


@dataclass(frozen=True)
class RunDraft:
    """The QC and the files of one run under one recipe."""

    quality: RunQuality
    files: list[DraftFile]


@dataclass(frozen=True)
class MeanDraft:
    """The QC and the files of one mean and of its runs."""

    mean: Mean
    quality: MeanQuality
    runs: list[RunQuality]
    files: list[DraftFile]


def save_run_draft(path: Path, draft: RunDraft) -> Path:
    """Describe a draft in a JSON file, for another process."""
    files = [file._asdict() | {"path": str(file.path)} for file in draft.files]
    return write_json(path, {"quality": asdict(draft.quality), "files": files})


def load_run_draft(path: Path) -> RunDraft:
    """Read what `save_run_draft` wrote."""
    content = read_json(path)
    files = [DraftFile(file["name"], file["part"], Path(file["path"]), file["stamp"]) for file in content["files"]]
    return RunDraft(RunQuality(**content["quality"]), files)


class _Drafts:
    """Collects the files of a run or a mean, and writes their sidecars."""

    def __init__(self, plan: Plan, mean: Mean, folder: Path) -> None:
        self.plan = plan
        self.recipe = mean.recipe
        self.folder = folder
        self.settings = mean.settings | {"input_cleaning": mean.runs[0].cleaning}
        self.files: list[DraftFile] = []

    def path(self, name: str) -> Path:
        """Say where to write the file that will be published under a name."""
        return self.folder / name.rpartition("/")[2]

    def add(self, name: str, part: str, path: Path, sidecar: Mapping[str, Any] | None = None) -> None:
        self.files.append(DraftFile(name, part, path, output_stamp(path)))
        if sidecar is not None:
            common = {"Software": f"fairconn {__version__}", "Strategy": self.recipe.name, "Settings": self.settings}
            sidecar_name = names.sidecar_name(name)
            self.add(sidecar_name, part, write_json(self.path(sidecar_name), {**sidecar, **common}))

    def add_table(
        self, name: str, part: str, columns: Mapping[str, Any], sidecar: Mapping[str, Any] | None = None
    ) -> None:
        self.add(name, part, write_table(self.path(name), columns), sidecar)

    def add_quality(self, name: str, measures: RunQuality | MeanQuality) -> None:
        row = {column: [value] for column, value in asdict(measures).items() if column not in ("name", "notes")}
        self.add_table(name, RUNS_PART, row)

    def matrix_sidecar(self, atlas_label: str, kind: str, sources: Sequence[str]) -> dict[str, Any]:
        return {
            "RelationshipMeasure": _MEASURES[kind],
            "Weighted": True,
            "Directed": False,
            "ValidDiagonal": False,
            "StorageFormat": "Full",
            "Sources": [f"bids::{self.plan.folder.name}/{source}" for source in sources],
            "AtlasContent": self.plan.claims[f"atlas-{atlas_label}"]["content"],
        }


def draft_run(plan: Plan, run: Run, recipe: Recipe, result: RunResult, folder: Path) -> RunDraft:
    """Write the files of one run under one recipe into a folder of the work folder."""
    drafts = _Drafts(plan, plan.mean_of(run, recipe), folder)
    run_names = names.run_names(run.entities, recipe)
    measures = quality.assess_run(result, run_names.stem, recipe.name, result.notes + _cleaning_notes(run, recipe))
    timing = {
        "RepetitionTime": result.repetition_time,
        "DummyScans": result.frames.dummy_scans,
        "Sources": _sources(plan, run),
    }
    verdict = {"Excluded": not measures.included, "Reason": result.denoised.exclusion, "Notes": measures.notes}

    drafts.add_table(run_names.table("outliers"), RUNS_PART, result.frames.outliers, timing | verdict)
    drafts.add_table(run_names.table("motion"), RUNS_PART, result.frames.motion)
    if result.denoised.regressors:
        drafts.add_table(run_names.table("design"), RUNS_PART, result.denoised.regressors)
    drafts.add_quality(run_names.table("qc"), measures)
    plotted = quality.plotted_arrays(result, run.atlas_labels[0])
    drafts.add(run_names.plotted, RUNS_PART, write_arrays(drafts.path(run_names.plotted), plotted))
    for label, parcels in zip(run.atlas_labels, result.parcellations, strict=True):
        coverage = {"Node": parcels.names, "coverage": parcels.coverage}
        drafts.add_table(run_names.coverage(label), names.series_part(label), coverage)

    if measures.included:
        _draft_series_and_matrices(drafts, run, result, timing)
        if plan.settings.dense.write_dense:
            _draft_dense(drafts, run, result, timing)
    return RunDraft(measures, drafts.files)


def _cleaning_notes(run: Run, recipe: Recipe) -> list[str]:
    if run.choice.image.variant == "2025" and {"global_signal", "cortical_signal"} & set(recipe.signals):
        return ["Temporal ICA has already removed global noise from these data; the global signal was regressed too."]
    return []


def _sources(plan: Plan, run: Run) -> list[str]:
    files = list(run.choice.image.files)
    if run.choice.volume:
        files += run.choice.volume.files
    files += run.scan.confounds
    return [f"bids:preprocessed:{path.relative_to(plan.input_dir)}" for path in files]


def _draft_series_and_matrices(drafts: _Drafts, run: Run, result: RunResult, timing: dict[str, Any]) -> None:
    run_names = names.run_names(run.entities, drafts.recipe)
    series_sidecar = timing | {"SamplingFrequency": 1 / result.repetition_time, "CensoredFrames": "removed"}
    for label, series in zip(run.atlas_labels, result.denoised.timeseries, strict=True):
        name = run_names.timeseries(label)
        path = write_series(drafts.path(name), series.names, series.values)
        drafts.add(name, names.series_part(label), path, series_sidecar)

    labels_and_kinds = product(run.atlas_labels, drafts.recipe.connectivity.kinds)
    for (label, kind), matrix in zip(labels_and_kinds, result.matrices, strict=True):
        name = run_names.matrix(label, kind)
        path = write_matrix(drafts.path(name), matrix.names, matrix.values)
        sidecar = drafts.matrix_sidecar(label, kind, [run_names.timeseries(label)])
        drafts.add(name, names.matrix_part(label, kind), path, sidecar)


def dense_names(plan: Plan, run: Run, recipe: Recipe) -> list[str]:
    """Name a run's denoised image: one file, or GIFTI's left and right."""
    return names.run_names(run.entities, recipe).dense(run.choice.image.format, plan.settings.dense.smoothing)


def _draft_dense(drafts: _Drafts, run: Run, result: RunResult, timing: dict[str, Any]) -> None:
    smoothing = drafts.plan.settings.dense.smoothing
    sidecar = timing | {
        "SkullStripped": True,
        "SpatialReference": timing["Sources"][0],
        "SmoothingFWHM": smoothing,
        "CensoredFrames": "removed",
        "TaskName": run.entities["task"],
    }
    if "res" in run.entities:
        sidecar["Resolution"] = "As the source"
    for name, path in zip(dense_names(drafts.plan, run, drafts.recipe), result.dense_files, strict=True):
        drafts.add(name, names.dense_description(smoothing), path, sidecar)


def draft_mean(plan: Plan, mean: Mean, run_drafts: Sequence[RunDraft], folder: Path) -> MeanDraft:
    """Average a mean's kept runs, unless too little is left of them, and write its QC.

    Parameters
    ----------
    run_drafts : sequence of RunDraft
        All the participant's drafts, in any order.
    """
    drafts_by_name = {draft.quality.name: draft for draft in run_drafts}
    kept_runs = []
    runs = []
    drafts = _Drafts(plan, mean, folder)
    for run in mean.runs:
        run_names = names.run_names(run.entities, mean.recipe)
        draft = drafts_by_name[run_names.stem]
        runs.append(draft.quality)
        drafts.files += draft.files
        if draft.quality.included:
            kept_runs.append(run_names)

    _refuse_copies(mean, drafts.files)
    measures = quality.assess_mean(mean, runs, plan.participant, pipeline=digest(drafts.settings))
    if measures.included:
        for label, kind in product(mean.runs[0].atlas_labels, mean.recipe.connectivity.kinds):
            sources = [run_names.matrix(label, kind) for run_names in kept_runs]
            name = mean.names.matrix(label, kind)
            path = _average([file.path for file in drafts.files if file.name in sources], drafts.path(name))
            sidecar = drafts.matrix_sidecar(label, kind, sources) | {"Averaging": "mean of Fisher z, stored as r"}
            drafts.add(name, names.matrix_part(label, kind), path, sidecar)
    drafts.add_quality(mean.names.table("qc"), measures)
    return MeanDraft(mean, measures, runs, drafts.files)


def _refuse_copies(mean: Mean, files: Sequence[DraftFile]) -> None:
    """Refuse one acquisition under two names, which would count twice in the mean and in the time that is kept."""
    stamps = {file.name: file.stamp for file in files}
    first_with_stamp: dict[str, Run] = {}
    for run in mean.runs:
        stamp = stamps.get(names.run_names(run.entities, mean.recipe).timeseries(run.atlas_labels[0]))
        if stamp and first_with_stamp.setdefault(stamp, run) is not run:
            first = first_with_stamp[stamp].choice.image.files[0]
            raise InputError(f"{first} and {run.choice.image.files[0].name} hold the same data. Remove one.")


def _average(matrix_files: Sequence[Path], out_file: Path) -> Path:
    """Average the matrices as they were saved, so that anybody can get the mean from the runs' files."""
    if len(matrix_files) == 1:
        return matrix_files[0]
    region_names, matrices = zip(*map(read_series, matrix_files), strict=True)
    return write_matrix(out_file, region_names[0], average_matrices(matrices))
