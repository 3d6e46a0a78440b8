"""What each stage of an analysis is made from.

The plan and the stage itself call the same function here. A stage is current while both give the same key.
Data enter by their content, so a table may be moved, touched or reordered.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairconn import __version__
from fairconn.io.cohort_file import describe_cohort
from fairconn.io.edge_files import EdgeInfo
from fairconn.io.files import checksum, digest
from fairconn.models.cohort import Cohort
from fairconn.models.fairness.auditing import compare_participants, compare_preprocessing, matching_variables
from fairconn.settings.group import Audit
from fairconn.settings.group_level import GroupSettings


def quality_key(cohorts: Sequence[Cohort], edges: Sequence[EdgeInfo], settings: GroupSettings) -> str:
    """Hash all that decides the cohort's QC."""
    people = [describe_cohort(cohort) for cohort in cohorts]
    connectomes = [(info.strategy, _describe_edges(info)) for info in edges]
    return digest([__version__, people, connectomes, settings.analysis.motion_column, settings.audit.compare])


def prediction_record(
    cohort: Cohort, edges: Sequence[EdgeInfo], settings: GroupSettings, ready_made: pd.DataFrame | None = None
) -> dict[str, Any]:
    """Record all that decides the predictions, by the names of the settings. Its hash is their key."""
    sources = settings.sources
    others = [(pipeline.cell, pipeline.prediction, pipeline.confounds) for pipeline in settings.pipelines[1:]]
    record: dict[str, Any] = {"version": __version__}
    record |= cohort.variables.record()
    record |= settings.prediction.record()
    record |= settings.extras.record()
    return record | {
        "unasked_confounds": cohort.unasked_confounds,
        "kind": sources.kind,
        "matrix_values": sources.matrix_values,
        "triangle": sources.triangle,
        "timeseries_layout": sources.timeseries_layout,
        "atlas_file": sources.atlas_file and checksum(sources.atlas_file),
        "apply_model": settings.extras.apply_model and checksum(settings.extras.apply_model),
        "predictions": None if ready_made is None else _hash_table(ready_made),
        "grid": digest(others),
        "connectomes": digest([_describe_edges(info) for info in edges]),
        "phenotype_values": _hash_people(cohort),
    }


def audit_key(cohort: Cohort, prediction_key: str, settings: Audit) -> str:
    """Hash all that decides an audit."""
    groups = []
    for comparison in compare_participants(cohort, settings):
        members = np.packbits([comparison.focal, comparison.reference])
        groups.append((comparison.name, members.tobytes().hex()))
    variables = matching_variables(cohort, settings)
    preprocessing = compare_preprocessing(cohort, settings)
    return digest([prediction_key, settings, groups, _hash_table(variables), _hash_table(preprocessing)])


def _describe_edges(info: EdgeInfo) -> list[Any]:
    """List what a stage takes from its connectomes: their values, and for the report their recipe and atlas."""
    atlas = Path(info.atlas) if info.atlas else None
    return [info.key, info.description, info.recipe, atlas and atlas.exists() and checksum(atlas)]


def _hash_people(cohort: Cohort) -> str:
    """Hash who takes part and their values, but not the columns that only an audit uses."""
    tables = [cohort.roster(), pd.DataFrame(cohort.targets), cohort.confounds]
    codes = [cohort.families, cohort.shuffle_kinds, cohort.sites, *cohort.folds]
    return digest([list(map(_hash_table, tables)), [None if row is None else row.tolist() for row in codes]])


def _hash_table(table: pd.DataFrame) -> str:
    if table.empty:
        return ""
    hashes = pd.util.hash_pandas_object(table, index=False).to_numpy()
    return digest([list(table.columns), hashes.tobytes().hex()])
