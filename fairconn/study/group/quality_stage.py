"""The cohort's QC: exclusions, outlying connectomes, and how far the edges follow motion, for each denoising."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from fairconn.atlases.geometry import centres, load_atlas
from fairconn.connectome import quality
from fairconn.io.analysis import AnalysisFolder
from fairconn.io.analysis_record import QualityRecord
from fairconn.io.edge_files import EdgeInfo, map_edges, read_edge_info
from fairconn.models.cohort import Cohort
from fairconn.models.fairness.auditing import compare_preprocessing
from fairconn.settings.group_level import GroupSettings
from fairconn.study.group import keys
from fairconn.study.group.edges import find_rows

_CORRELATION_BINS = np.linspace(-1, 1, 101)
_DISTANCE_BINS = 12
_MEDIAN_OF_ABSOLUTE_NORMAL = 0.6745


@dataclass
class _MotionEffects:
    """QC-FC, each edge's correlation with motion across people, in summary. NaN is unknown."""

    median_absolute: float = np.nan
    by_chance: float = np.nan
    distance_dependence: float = np.nan
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)


def write_quality(cohorts: Sequence[Cohort], edge_dirs: Sequence[Path], settings: GroupSettings, folder: Path) -> None:
    """Assess each strategy's cohort and edges, and write the tables into a new folder."""
    infos = [read_edge_info(path) for path in edge_dirs]
    parts = defaultdict(list)
    for cohort, path, info in zip(cohorts, edge_dirs, infos, strict=True):
        for name, table in _assess(cohort, path, info).items():
            table.insert(0, "strategy", info.strategy)
            parts[name].append(table)
        if settings.audit.compare:
            parts["qc_groups"].append(compare_preprocessing(cohort, settings.audit).assign(strategy=info.strategy))

    record = QualityRecord(
        key=keys.quality_key(cohorts, infos, settings),
        settings={"motion_column": settings.analysis.motion_column},
        exclusions={info.strategy: _count_exclusions(cohort) for cohort, info in zip(cohorts, infos, strict=True)},
        recipes={info.strategy: info.recipe for info in infos if info.recipe},
    )
    AnalysisFolder(folder).write_stage(record, {name: pd.concat(tables) for name, tables in parts.items()})


def _count_exclusions(cohort: Cohort) -> dict[str, int]:
    """Each reason of too little time gives that person's own seconds, so those are counted as one."""
    reasons = ["too little time kept" if "--min-time" in reason else reason for reason in cohort.reasons.dropna()]
    return dict(Counter(reasons))


def _assess(cohort: Cohort, edge_dir: Path, info: EdgeInfo) -> dict[str, pd.DataFrame]:
    people = cohort.roster().join(cohort.quality.drop(columns="excluded", errors="ignore"))
    people = people.assign(likeness=np.nan, outlying=False, edges_missing=np.nan)
    kept = cohort.included
    effects = _MotionEffects()
    if kept.any():
        edges = map_edges(edge_dir, info)
        rows = find_rows(cohort, info)
        if not np.array_equal(rows, np.arange(len(edges))):  # indexing would copy them all
            edges = edges[rows]
        likeness, outlying, edges_missing = quality.likeness(edges)
        people.loc[kept, "likeness"] = likeness
        people.loc[kept, "outlying"] = outlying
        people.loc[kept, "edges_missing"] = edges_missing
        effects = _measure_motion_effects(edges, people.loc[kept, "mean_fd"].to_numpy(float), info)

    summary = {
        "scanned": len(people),
        "included": len(cohort),
        "median_abs_qcfc": effects.median_absolute,
        "distance_dependence": effects.distance_dependence,
    }
    if effects.tables:
        summary["by_chance"] = effects.by_chance
    for measure in ("mean_fd", "seconds_kept", "degrees_of_freedom"):
        if measure in people:
            summary[f"median_{measure}"] = people.loc[kept, measure].median()
    summary["outlying"] = int(people["outlying"].sum())
    return {"qc_people": people, "qc_strategies": pd.DataFrame([summary])} | effects.tables


def _measure_motion_effects(edges: np.ndarray, motion: np.ndarray, info: EdgeInfo) -> _MotionEffects:
    correlations = quality.qc_fc(edges, motion)
    known = np.isfinite(correlations)
    if not known.any():
        return _MotionEffects()

    # Between unrelated variables, r has an SD of 1 / sqrt(n - 1).
    by_chance = _MEDIAN_OF_ABSOLUTE_NORMAL / np.sqrt(np.isfinite(motion).sum() - 1)
    effects = _MotionEffects(float(np.median(np.abs(correlations[known]))), by_chance)
    counts, _ = np.histogram(correlations[known], _CORRELATION_BINS)
    middles = (_CORRELATION_BINS[1:] + _CORRELATION_BINS[:-1]) / 2
    effects.tables["qc_fc"] = pd.DataFrame({"r": middles, "share": counts / known.sum()})

    atlas = load_atlas(info.atlas, info.regions)
    if atlas is None:
        return effects
    distances = pdist(centres(atlas))
    known &= np.isfinite(distances)
    if known.sum() > _DISTANCE_BINS:
        effects.distance_dependence = quality.distance_dependence(correlations, distances)
        by_distance = np.column_stack([distances, correlations])[known][np.argsort(distances[known], kind="stable")]
        means = [rows.mean(axis=0) for rows in np.array_split(by_distance, _DISTANCE_BINS)]
        effects.tables["qc_distance"] = pd.DataFrame(means, columns=["distance", "r"])
    return effects
