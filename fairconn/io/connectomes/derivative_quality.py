"""What a derivative dataset says about the quality of its connectomes, and which of our own means may be used."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairconn.errors import InputError, listed
from fairconn.io.connectomes.derivative_files import (
    REPEAT_ENTITIES,
    SCAN_ENTITIES,
    DerivativeFile,
    read_hashed_columns,
    without_hash,
)
from fairconn.io.connectomes.source import QUALITY_MEASURES
from fairconn.io.files import read_json, read_text
from fairconn.io.phenotypes import Visit
from fairconn.io.provenance import read_claims

_UNFINISHED = "the participant level has not finished with this atlas; run it again"
_RERUN = "Rerun the participant level on everybody, and delete the folder of anybody whose images are gone."
# A mean and its QC have these in common.
_MEAN_ENTITIES = (*SCAN_ENTITIES, "part", "space", "cohort", "res")

# What XCP-D and giga_connectome measure, as our settings would call it.
MEASURE_TYPES_OF_OTHERS = {"mean_fd": "power", "mean_dvars": "standardized"}


@dataclass(frozen=True)
class Verdict:
    """The QC of one file. `measures` holds those of QUALITY_MEASURES that are known."""

    included: bool = True
    reason: str | None = None
    measures: Mapping[str, float] = field(default_factory=dict)


class CheckedMeans(NamedTuple):
    """Those of our means that may be used, everybody's QC, and the participant level's settings."""

    means: list[DerivativeFile]
    quality: pd.DataFrame
    recipe: Mapping[str, Any] | None


def check_our_means(root: Path, means: Sequence[DerivativeFile], summaries: Sequence[DerivativeFile]) -> CheckedMeans:
    """Keep the means that are whole and whose QC includes them, and refuse a mixture of settings or atlases.

    Parameters
    ----------
    means : sequence of DerivativeFile
        The mean matrices of one strategy, atlas and kind.
    summaries : sequence of DerivativeFile
        The QC tables of that strategy's means, which all atlases share.
    """
    rows = [read_row(summary.path) for summary in summaries]
    _refuse_mixed_settings(root, rows)
    verdict_of_mean = {}
    verdicts_by_visit = defaultdict(list)
    for summary, row in zip(summaries, rows, strict=True):
        verdict = Verdict(row.get("included") == "true", row.get("reason"), _as_numbers(row))
        verdict_of_mean[summary.labels(*_MEAN_ENTITIES)] = verdict
        verdicts_by_visit[summary.visit].append(verdict)

    unfinished = _unfinished_visits(means, summaries, verdict_of_mean)
    for visit in sorted(unfinished):
        verdicts = verdicts_by_visit[visit] or [Verdict()]
        verdicts_by_visit[visit] = [replace(verdict, included=False, reason=_UNFINISHED) for verdict in verdicts]
    finished = [mean for mean in means if mean.visit not in unfinished]
    usable = [mean for mean in finished if verdict_of_mean[mean.labels(*_MEAN_ENTITIES)].included]

    for visit, verdicts in verdicts_by_visit.items():
        verdicts_by_visit[visit] = [verdict for verdict in verdicts if verdict.included] or verdicts
    quality = _quality_table(verdicts_by_visit)
    if not usable:
        return CheckedMeans([], quality, None)
    _refuse_mixed_atlases(root, usable)
    return CheckedMeans(usable, quality, _read_sidecar(usable[0])["Settings"])


def _unfinished_visits(
    means: Sequence[DerivativeFile],
    summaries: Sequence[DerivativeFile],
    verdict_of_mean: Mapping[tuple[str, ...], Verdict],
) -> set[Visit]:
    """List the visits that lack a file. None of their means is used, since the rest would be averaged without it."""
    visits = set()
    for mean in means:
        has_quality = mean.labels(*_MEAN_ENTITIES) in verdict_of_mean  # it is published last
        if not has_quality or not mean.path.with_suffix(".json").exists():
            visits.add(mean.visit)
    scans_with_means = {mean.labels(*SCAN_ENTITIES) for mean in means}
    for summary in summaries:
        is_included = verdict_of_mean[summary.labels(*_MEAN_ENTITIES)].included
        if is_included and summary.labels(*SCAN_ENTITIES) not in scans_with_means:
            visits.add(summary.visit)
    return visits


def _refuse_mixed_settings(root: Path, rows: Sequence[Mapping[str, str | None]]) -> None:
    first_with_pipeline: dict[str | None, str | None] = {}
    for row in rows:
        if row.get("pipeline"):
            first_with_pipeline.setdefault(row["pipeline"], row.get("participant_id"))
    if len(first_with_pipeline) > 1:
        raise InputError(
            f"{listed(first_with_pipeline.values(), 3)} in {root} were processed with different settings or versions, "
            f"which are never mixed. {_RERUN}"
        )


def _refuse_mixed_atlases(root: Path, means: Sequence[DerivativeFile]) -> None:
    """Require one content of the atlas: in every mean, and in the copy that the maps are drawn on."""
    atlas = means[0].atlas
    first_with_content: dict[str | None, str] = {}
    for mean in means:
        first_with_content.setdefault(_read_sidecar(mean).get("AtlasContent"), f"sub-{mean.entities['sub']}")
    if len(first_with_content) > 1:
        raise InputError(
            f"{listed(first_with_content.values(), 3)} in {root} were processed with different versions of the atlas "
            f"{atlas}, which are never mixed. {_RERUN}"
        )

    ((content, participant),) = first_with_content.items()
    claim = read_claims(root).get(f"atlas-{atlas}")
    is_recorded = content is not None and claim is not None  # release 0.1.0 wrote no content beside a mean
    if is_recorded and claim != {"content": content}:
        raise InputError(f"The atlas {atlas} in {root} has changed since {participant} was processed. {_RERUN}")


def _read_sidecar(mean: DerivativeFile) -> dict[str, Any]:
    return read_json(mean.path.with_suffix(".json"))


def quality_of_others(
    runs: Mapping[Visit, Sequence[DerivativeFile]], files_by_run: Mapping[tuple[str, ...], Sequence[DerivativeFile]]
) -> pd.DataFrame:
    """Gather the motion that another tool recorded beside each visit's runs."""
    verdicts_by_visit = {}
    for visit, files in runs.items():
        verdicts_by_visit[visit] = [Verdict(measures=_run_motion(file, files_by_run[file.run])) for file in files]
    return _quality_table(verdicts_by_visit)


def _run_motion(connectome: DerivativeFile, beside: Sequence[DerivativeFile]) -> dict[str, float]:
    """Look in XCP-D's QC table, then in its motion table, and then in giga_connectome's sidecar."""
    measures = {}
    tables = [file.path for file in beside if file.suffix == "qc"]
    if tables:
        row = {without_hash(name): cell for name, cell in read_row(tables[0]).items()}
        measures = _as_numbers({"mean_fd": row.get("mean_fd"), "mean_dvars": row.get("mean_dvars_initial")})

    tables = [file.path for file in beside if file.suffix == "motion"]
    if tables and "mean_fd" not in measures:
        displacement = read_hashed_columns(tables[0]).get("framewise_displacement")
        if displacement is not None and np.isfinite(displacement).any():
            measures["mean_fd"] = float(np.nanmean(displacement))
    if measures:
        return measures

    keys = [key for key in (*SCAN_ENTITIES, *REPEAT_ENTITIES, "desc") if key in connectome.entities]
    stem = "_".join(f"{key}-{connectome.entities[key]}" for key in keys)
    sidecar = connectome.path.with_name(f"{stem}_timeseries.json")
    if sidecar.exists():
        return _as_numbers({"mean_fd": read_json(sidecar).get("MeanFramewiseDisplacement")})
    return {}


def read_row(path: Path) -> dict[str, str | None]:
    """Read the first row of a TSV as text, with None for ``n/a``."""
    lines = read_text(path).splitlines()
    if len(lines) < 2:
        return {}
    cells = zip(lines[0].split("\t"), lines[1].split("\t"), strict=False)
    return {name: None if cell == "n/a" else cell for name, cell in cells}


def _as_numbers(row: Mapping[str, Any]) -> dict[str, float]:
    numbers = {}
    for name in QUALITY_MEASURES:
        try:
            numbers[name] = float(row[name])
        except KeyError, TypeError, ValueError:
            continue  # it is not known
    return numbers


def _quality_table(verdicts_by_visit: Mapping[Visit, Sequence[Verdict]]) -> pd.DataFrame:
    """Give one row for each visit: time and degrees of freedom add up over its files, and the rest is averaged."""
    rows = []
    for verdicts in verdicts_by_visit.values():
        row: dict[str, object] = {"included": verdicts[0].included, "reason": verdicts[0].reason}
        for name in QUALITY_MEASURES:
            total = sum(verdict.measures.get(name, np.nan) for verdict in verdicts)
            row[name] = total / len(verdicts) if name.startswith("mean") else total
        rows.append(row)
    visits = pd.Index(list(verdicts_by_visit), tupleize_cols=False)
    table = pd.DataFrame(rows, visits, ["included", "reason", *QUALITY_MEASURES])
    return table.drop(columns=[name for name in QUALITY_MEASURES if table[name].isna().all()])
