"""The prediction stage's tables and files: from our own fits, from a saved model, or from ready-made predictions."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fairconn.atlases import geometry
from fairconn.atlases.networks import networks_of
from fairconn.io.analysis import AnalysisFolder
from fairconn.io.files import write_arrays
from fairconn.io.model_file import save_model
from fairconn.models.cohort import Cohort
from fairconn.models.design import people_table, relate
from fairconn.models.intervals import CROSS_VALIDATED
from fairconn.models.moments import person_moments
from fairconn.models.prediction import applied, interpretation
from fairconn.models.study import site_tables
from fairconn.settings.group_level import GroupSettings
from fairconn.study.group.applied_stage import write_applied
from fairconn.study.group.comparisons import compare_grid, compare_maps
from fairconn.study.group.records import record_prediction
from fairconn.study.group.store import StudyStore


def write_study(store: StudyStore, folder: Path) -> None:
    """Write the predictions of a study, which its own fits or a saved model give, into a new folder."""
    if store.settings.extras.apply_model:
        write_applied(store, store.settings.extras.apply_model, folder)
    else:
        _write_fitted(store, folder)


def _write_fitted(store: StudyStore, folder: Path) -> None:
    """Join a study's blocks, and write its predictions, accuracy, patterns, maps and grid into a new folder."""
    study = store.study()
    cohort = store.cohort
    regions = store.edges[0].regions
    results = store.split_results(0)
    moments = study.moments(results)
    tables = {
        "predictions": cohort.name_predictions(results.located(study.splits), with_raw=True),
        "accuracy": study.accuracy(results, moments),
        "people": people_table(cohort, store.relations),
    }
    tables |= site_tables(cohort, moments, store.relations.families, CROSS_VALIDATED)
    record = record_prediction(cohort, store.relations, store.edges, store.settings, coding=study.coding)
    record = replace(record, draws=study.size.n_draws, splits=len(study.splits))

    weights, haufe = results.patterns(study.features, study.solver.uses_correlation_kernel)
    patterns = {"weight": weights, "haufe": haufe}
    files = [write_arrays(folder / "edge_patterns.npz", patterns | {"regions": regions, "targets": study.targets})]
    tables["region_patterns"] = interpretation.by_region(regions, study.targets, patterns)
    networks = networks_of(regions)
    if networks:
        tables["network_patterns"] = interpretation.by_network(networks, study.targets, patterns)
    if store.settings.extras.save_model:
        model = replace(study.fit_everybody(), measure_types=store.edges[0].measure_types)
        files.append(save_model(folder / "model.npz", model, regions, store.settings.sources.kind))

    atlas = geometry.load_atlas(store.edges[0].atlas, regions)
    picture = geometry.picture(atlas) if atlas else None
    if picture is not None:  # so that the report can be redrawn wherever the analysis is taken
        files.append(write_arrays(folder / "brain.npz", {"regions": picture.astype(np.int16)}))
    if store.settings.extras.regionwise:
        maps = compare_maps(store, atlas, folder)
        tables |= maps.tables
        files += maps.files
        record = replace(record, regionwise_model=maps.model, region_draws=maps.n_draws)
    tables |= compare_grid(store)
    AnalysisFolder(folder).write_stage(record, tables, files)


def write_ready_made(cohort: Cohort, rows: pd.DataFrame, settings: GroupSettings, folder: Path) -> None:
    """Score another model's predictions, and write them as our own are written, into a new folder.

    `rows` gives each `person` and `target` as a position in the cohort.
    """
    relations = relate(cohort)
    tables = {
        "predictions": cohort.name_predictions(rows, with_raw=False),
        "accuracy": applied.score_table(cohort, rows, relations.families),
        "people": people_table(cohort, relations),
    }
    moments = person_moments(rows, n_people=len(cohort), n_targets=len(cohort.target_names))
    tables |= site_tables(cohort, moments, relations.families, CROSS_VALIDATED)
    AnalysisFolder(folder).write_stage(record_prediction(cohort, relations, [], settings, ready_made=rows), tables)
