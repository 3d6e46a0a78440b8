"""The participant level's files in OUTPUT, under XCP-D 26's names."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fairconn import __version__, atlases
from fairconn.connectome.correlation import average_matrices
from fairconn.io.entities import build_name
from fairconn.io.files import atomic, digest, write_arrays, write_json, write_table
from fairconn.io.images import EXTENSIONS
from fairconn.io.series import read_numeric_columns, read_series, write_matrix, write_series
from fairconn.settings.participant import KINDS
from fairconn.settings.recipe import Recipe
from fairconn.study.participant.plan import Plan, Run

_CARPET_SHAPE = 400, 200


def output_path(plan: Plan, entities: Mapping[str, str], ending: str, **more: str) -> Path:
    more |= {"den": ""} if ending.endswith(".tsv") else {}  # as XCP-D leaves it out of its tables' names
    session = f"ses-{entities['ses']}" if "ses" in entities else ""
    return plan.folder / session / "func" / build_name({**entities, **more}, ending, "")


def mean_entities(run: Run, recipe: Recipe) -> dict[str, str]:
    dropped = ("run", "dir", "ses") if recipe.averaging.combine_sessions else ("run", "dir")
    return {key: label for key, label in run.entities.items() if key not in dropped} | {"desc": f"mean{recipe.label}"}


def matrix_paths(plan: Plan, run: Run, recipe: Recipe, entities: Mapping[str, str]) -> list[Path]:
    """In the order in which Connect gives them."""
    return [
        output_path(plan, entities, "relmat.tsv", atlas=atlases.atlas_label(atlas), stat=KINDS[kind])
        for atlas in run.atlases
        for kind in recipe.connectivity.kinds
    ]


def dense_paths(plan: Plan, run: Run, recipe: Recipe) -> list[Path]:
    file_format = run.choice.image.format
    entities = run.entities | {"desc": f"denoised{'Smoothed' * bool(plan.dense.smoothing)}{recipe.label}"}
    sides = ("L", "R") if file_format == "gifti" else ("",)
    return [output_path(plan, entities, "bold" + EXTENSIONS[file_format], hemi=side) for side in sides]


def _sidecar(path: Path) -> Path:
    return path.with_name(path.name.partition(".")[0] + ".json")


def remove(paths: Sequence[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
        _sidecar(path).unlink(missing_ok=True)


@dataclass(frozen=True)
class RunResult:
    """What the nodes made of one run under one recipe, in the work folder."""

    series_files: list[Path]
    timeseries_files: list[Path]
    matrix_files: list[Path]
    outliers_file: Path
    motion_file: Path
    design_file: Path | None
    repetition_time: float
    dummy_scans: int
    degrees_of_freedom: float
    exclusion: str
    notes: list[str]


class _Writer:
    """Saves files with their sidecars, and remembers them."""

    def __init__(self, plan: Plan, run: Run, recipe: Recipe) -> None:
        self.files: list[Path] = []
        settings = plan.settings(recipe) | {"input_cleaning": run.cleaning}
        self.pipeline = digest(settings)
        self.common = {"Software": f"fairconn {__version__}", "Strategy": recipe.name, "Settings": settings}

    def note(self, path: Path, **sidecar: Any) -> None:
        self.files += [path, write_json(_sidecar(path), sidecar | self.common)] if sidecar else [path]

    def copy(self, source: Path, path: Path, **sidecar: Any) -> None:
        with atomic(path) as partial:
            shutil.copyfile(source, partial)
        self.note(path, **sidecar)


def _matrix_sidecar(plan: Plan, path: Path, sources: Sequence[Path]) -> dict[str, Any]:
    return {
        "RelationshipMeasure": "partial correlation" if KINDS["partial"] in path.name else "Pearson correlation",
        **{"Weighted": True, "Directed": False, "ValidDiagonal": False, "StorageFormat": "Full"},
        "Sources": [f"bids::{source.relative_to(plan.output_dir)}" for source in sources],
    }


def save_run(plan: Plan, run: Run, recipe: Recipe, result: RunResult) -> tuple[dict[str, Any], list[Path]]:
    """Copy a run's results into OUTPUT. Returns its QC and its files."""
    entities, writer = run.entities | {"desc": recipe.label}, _Writer(plan, run, recipe)
    images = [
        *run.choice.image.files,
        *(run.choice.volume.files if run.choice.volume else ()),
        *run.scan.confounds,
    ]
    sources = [f"bids:preprocessed:{path.relative_to(plan.input_dir)}" for path in images]
    timing = {
        "RepetitionTime": result.repetition_time,
        "DummyScans": result.dummy_scans,
        "Sources": sources,
    }
    verdict = {"Excluded": bool(result.exclusion), "Reason": result.exclusion, "Notes": result.notes}
    writer.copy(result.outliers_file, output_path(plan, entities, "outliers.tsv"), **timing, **verdict)
    writer.copy(result.motion_file, output_path(plan, entities, "motion.tsv"))
    labels = [atlases.atlas_label(atlas) for atlas in run.atlases]
    design = output_path(plan, entities, "design.tsv")
    series = [output_path(plan, entities, "timeseries.tsv", atlas=label, stat="mean") for label in labels]
    matrices, dense = matrix_paths(plan, run, recipe, entities), dense_paths(plan, run, recipe)
    if result.exclusion:
        remove([design, *series, *matrices, *dense])
    if result.design_file:
        writer.copy(result.design_file, design)
    cleaned, connected = (list(map(read_series, files)) for files in (result.timeseries_files, result.matrix_files))
    for found, path in zip(cleaned, series, strict=False):
        writer.note(
            write_series(path, *found),
            **timing,
            SamplingFrequency=1 / result.repetition_time,
            CensoredFrames="removed",
        )
    for number, (found, path) in enumerate(zip(connected, matrices, strict=False)):
        writer.note(
            write_matrix(path, *found),
            **_matrix_sidecar(plan, path, [series[number // len(recipe.connectivity.kinds)]]),
        )
    for path in dense if plan.dense.write_dense and not result.exclusion else []:
        writer.note(
            path,
            **timing,
            SkullStripped=True,
            SpatialReference=sources[0],
            SmoothingFWHM=plan.dense.smoothing,
            CensoredFrames="removed",
            TaskName=entities["task"],
            **({"Resolution": "As the source"} if "res" in entities else {}),
        )
    parcels = [dict(np.load(path)) for path in result.series_files]
    for label, own in zip(labels, parcels, strict=True):
        path = output_path(plan, entities, "bold.tsv", atlas=label, stat="coverage")
        writer.note(write_table(path, {"Node": own["names"].tolist(), "coverage": own["coverage"]}))
    traces = read_numeric_columns(result.motion_file)
    keep = read_numeric_columns(result.outliers_file)["denoising"] == 0
    quality = _run_quality(recipe, result, traces, keep, parcels[0])
    writer.note(write_table(output_path(plan, entities, "qc.tsv"), {name: [value] for name, value in quality.items()}))
    figure_data = {
        "keep": keep,
        "fd": traces["framewise_displacement"],
        "dvars": traces["dvars"],
        "atlas": labels[0],
    }
    path = plan.folder / "figures" / build_name(entities, "plotted", ".npz")
    writer.note(
        write_arrays(
            path,
            figure_data | _plotted_parcels(parcels[0], keep, [values for _, values in cleaned[:1] + connected[:1]]),
        )
    )
    return quality | {"name": build_name(entities, "", "")[:-1], "notes": result.notes}, writer.files


def _run_quality(
    recipe: Recipe,
    result: RunResult,
    traces: Mapping[str, np.ndarray],
    keep: np.ndarray,
    parcels: Mapping[str, Any],
) -> dict[str, Any]:
    return {
        "strategy": recipe.name,
        "included": not result.exclusion,
        "reason": result.exclusion or None,
        "mean_fd": float(traces["framewise_displacement"].mean()),
        "max_fd": float(traces["framewise_displacement"].max()),
        "mean_dvars": float(traces["dvars"].mean()),
        "dummy_scans": result.dummy_scans,
        "frames": len(keep),
        "frames_kept": int(keep.sum()),
        "seconds_kept": round(float(keep.sum() * result.repetition_time), 6),
        "degrees_of_freedom": result.degrees_of_freedom,
        "mean_coverage": float(parcels["coverage"].mean()),
        "parcels_missing": int(np.isnan(parcels["values"]).all(axis=0).sum()),
    }


def _plotted_parcels(parcels: Mapping[str, Any], keep: np.ndarray, results: Sequence[np.ndarray]) -> dict[str, Any]:
    """The report's carpets and matrix, thinned, so that it can be redrawn without the work folder."""
    plotted = {"names": parcels["names"], "coverage": parcels["coverage"]}
    carpets = {"before": parcels["values"][-len(keep) :]}
    if results:  # the denoised series and its matrix
        carpets["after"] = np.full(carpets["before"].shape, np.nan)
        carpets["after"][keep] = results[0]
        plotted["matrix"] = results[1].astype(np.float16)
    for name, values in carpets.items():
        steps = [-(-length // most) for length, most in zip(values.shape, _CARPET_SHAPE, strict=True)]
        values = values[:, :: steps[1]]
        typical = values[keep] if keep.sum() > 2 else values
        scores = (values[:: steps[0]] - typical.mean(axis=0)) / typical.std(axis=0).clip(1e-30)
        plotted[name] = scores.clip(-9, 9).astype(np.float16).T
    return plotted


def save_mean(
    plan: Plan, recipe: Recipe, runs: Sequence[tuple[Run, Mapping[str, Any]]]
) -> tuple[dict[str, Any], list[Path]]:
    """Average the runs that share a mean's name. Returns the participant's QC and the files."""
    first = runs[0][0]
    entities, writer = mean_entities(first, recipe), _Writer(plan, first, recipe)
    kept = [(run, quality) for run, quality in runs if quality["included"]]
    seconds, reason = sum(quality["seconds_kept"] for _, quality in kept), None
    if not kept:
        reason = "every run is excluded"
    elif seconds < recipe.averaging.min_time:
        reason = f"{seconds:g} s kept (--min-time {recipe.averaging.min_time:g})"
    sources = [matrix_paths(plan, run, recipe, run.entities | {"desc": recipe.label}) for run, _ in kept]
    for path, *of_runs in zip(matrix_paths(plan, first, recipe, entities), *sources, strict=True) if not reason else ():
        sidecar = _matrix_sidecar(plan, path, of_runs) | {"Averaging": "mean of Fisher z, stored as r"}
        if len(of_runs) == 1:
            writer.copy(of_runs[0], path, **sidecar)
        else:
            names, matrices = zip(*map(read_series, of_runs), strict=True)
            writer.note(write_matrix(path, names[0], average_matrices(matrices)), **sidecar)
    used = [quality for _, quality in kept or runs]
    summary = {
        "participant_id": f"sub-{plan.participant}",
        **{"strategy": recipe.name, "pipeline": writer.pipeline, "included": not reason, "reason": reason},
        **{"runs": len(runs), "runs_kept": len(kept), "seconds_kept": seconds},
        **{name: float(np.mean([run[name] for run in used])) for name in ("mean_fd", "mean_dvars", "mean_coverage")},
        "degrees_of_freedom": float(sum(quality["degrees_of_freedom"] for _, quality in kept)),
    }
    writer.note(write_table(output_path(plan, entities, "qc.tsv"), {name: [value] for name, value in summary.items()}))
    return summary | {"name": build_name(entities, "", "")[:-1]}, writer.files
