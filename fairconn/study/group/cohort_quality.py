"""The cohort's QC: exclusions, QC-FC and outlying connectomes, for each denoising strategy."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from fairconn.atlases.geometry import centres, load_atlas
from fairconn.connectome import quality
from fairconn.io.connectomes import Finder
from fairconn.io.connectomes.reader import Reader
from fairconn.io.connectomes.source import Source
from fairconn.io.files import digest
from fairconn.io.phenotypes import PhenotypeTables
from fairconn.settings.group import Analysis, Audit, Sources
from fairconn.study.group.audit_plan import compare_preprocessing, read_comparisons
from fairconn.study.group.edges import load_edges
from fairconn.study.group.study import hash_table, scanned_roster

_BINS = np.linspace(-1, 1, 101)
_DISTANCE_BINS = 12


@dataclass(frozen=True)
class CohortPlan:
    """By strategy: its source, and a row for everybody scanned, with `row` their place in the source or -1."""

    sources: dict[str, Source]
    people: dict[str, pd.DataFrame]
    groups: pd.DataFrame
    motion_column: str

    @property
    def key(self) -> str:
        return digest(
            [
                [(s.key, s.atlas) for s in self.sources.values()],
                list(map(hash_table, [*self.people.values(), self.groups])),
            ]
        )


def plan_cohort(values: Mapping[str, Any], tables: PhenotypeTables, finder: Finder) -> CohortPlan:
    settings, motion = Sources.from_values(values), Analysis.from_values(values).motion_column
    sources, people, groups = {}, {}, []
    for strategy in finder.strategies(settings):
        name = strategy or "as given"
        source = sources[name] = finder.find(replace(settings, strategy=strategy))
        roster = scanned_roster(source, tables)
        position = {visit: row for row, visit in enumerate(source.files)}
        measures = source.quality.reindex(pd.Index(roster.scanned, tupleize_cols=False)).reset_index(drop=True)
        table = roster.table().assign(**measures.drop(columns="included", errors="ignore"))
        known = tables.has(motion) or "motion_column" in values
        table["mean_fd"] = tables.numbers(motion, roster.scanned) if known else np.nan
        people[name] = table.assign(row=[position.get(visit, -1) for visit in roster.scanned])
        comparisons = read_comparisons(Audit.from_values(values), tables, roster.scanned)
        measured = table.drop(columns=["reason"]).set_axis(pd.Index(roster.scanned, tupleize_cols=False))
        groups.append(compare_preprocessing(measured, roster.scanned, comparisons).assign(strategy=name))
    return CohortPlan(sources, people, pd.concat(groups), motion)


def assess_cohort(plan: CohortPlan, cache: Path, cpus: int) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in ("qc_people", "qc_strategies", "qc_fc", "qc_distance")}
    exclusions: dict[str, Counter[str]] = {}
    for name, source in plan.sources.items():
        people = plan.people[name].assign(likeness=np.nan, outlying=False, edges_missing=np.nan)
        kept = people.index[people["row"] >= 0]
        summary = {
            "scanned": len(people),
            "included": len(kept),
            "median_abs_qcfc": np.nan,
            "distance_dependence": np.nan,
        }
        found = {"qc_people": people}
        if len(kept):
            edges = np.asarray(np.load(load_edges(source, cache, cpus), mmap_mode="r"))
            for column, measured in zip(
                ("likeness", "outlying", "edges_missing"), quality.likeness(edges), strict=True
            ):
                people.loc[kept, column] = measured
            found |= _motion_tables(source, edges, people.loc[kept, "mean_fd"].to_numpy(float), summary)
        medians = {
            f"median_{c}": people.loc[kept, c].median()
            for c in ("mean_fd", "seconds_kept", "degrees_of_freedom")
            if c in people
        }
        found["qc_strategies"] = pd.DataFrame([summary | medians | {"outlying": int(people["outlying"].sum())}])
        for table, rows in found.items():
            parts[table].append(pd.DataFrame({"strategy": name, **rows}).drop(columns="row", errors="ignore"))
        reasons = people.loc[people["row"] < 0, "reason"].fillna("no connectome")
        exclusions[name] = Counter("too little time kept" if "--min-time" in reason else reason for reason in reasons)
    tables = {name: pd.concat(rows) for name, rows in parts.items() if rows} | (
        {"qc_groups": plan.groups} if len(plan.groups) else {}
    )
    recipes = {name: source.recipe for name, source in plan.sources.items() if source.recipe}
    return tables, {
        "settings": {"motion_column": plan.motion_column},
        "exclusions": exclusions,
        "recipes": recipes,
    }


def _motion_tables(
    source: Source, edges: np.ndarray, motion: np.ndarray, summary: dict[str, Any]
) -> dict[str, pd.DataFrame]:
    correlations = quality.qc_fc(edges, motion)
    known = np.isfinite(correlations)
    if not known.any():
        return {}
    # The median of |r| between unrelated variables.
    summary |= {
        "median_abs_qcfc": np.median(np.abs(correlations[known])),
        "by_chance": 0.6745 / np.sqrt(np.isfinite(motion).sum() - 1),
    }
    tables = {
        "qc_fc": pd.DataFrame(
            {
                "r": (_BINS[1:] + _BINS[:-1]) / 2,
                "share": np.histogram(correlations[known], _BINS)[0] / known.sum(),
            }
        )
    }
    atlas = load_atlas(source.atlas, Reader(source).regions)
    distances = pdist(centres(atlas)) if atlas else np.full(len(known), np.nan)
    if (known := known & np.isfinite(distances)).sum() > _DISTANCE_BINS:
        summary["distance_dependence"] = quality.distance_dependence(correlations, distances)
        ordered = np.column_stack([distances, correlations])[known][np.argsort(distances[known], kind="stable")]
        means = [part.mean(axis=0) for part in np.array_split(ordered, _DISTANCE_BINS)]
        tables["qc_distance"] = pd.DataFrame(means, columns=["distance", "r"])
    return tables
