"""The prediction stage's tables and files: from our own fits, from a saved model, or from ready-made predictions."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fairconn.atlases import geometry
from fairconn.atlases.networks import networks_of
from fairconn.errors import InputError, listed
from fairconn.io.analysis import AnalysisFolder
from fairconn.io.analysis_record import PredictionRecord
from fairconn.io.edge_files import EdgeInfo, map_edges
from fairconn.io.files import digest, write_arrays
from fairconn.io.model_file import load_model, save_model
from fairconn.models.cohort import Cohort
from fairconn.models.columns import find_column
from fairconn.models.design import Relations, people_table, relate
from fairconn.models.prediction import applied, interpretation
from fairconn.models.prediction.features import edge_numbers
from fairconn.models.prediction.whole_brain import predictions_table
from fairconn.settings.group_level import GroupSettings
from fairconn.study.group import keys
from fairconn.study.group.comparisons import compare_grid, compare_maps
from fairconn.study.group.edges import find_rows
from fairconn.study.group.store import StudyStore


def write_study(store: StudyStore, folder: Path) -> None:
    """Write the predictions of a study, which its own fits or a saved model give, into a new folder."""
    if store.settings.extras.apply_model:
        _write_applied(store, store.settings.extras.apply_model, folder)
    else:
        _write_fitted(store, folder)


def _write_fitted(store: StudyStore, folder: Path) -> None:
    """Join a study's blocks, and write its predictions, accuracy, patterns, maps and grid into a new folder."""
    study = store.study()
    cohort = store.cohort
    regions = store.edges[0].regions
    results = store.split_results(0)
    tables = {
        "predictions": predictions_table(cohort.ids, study.targets, study.splits, results),
        "accuracy": results.accuracy(study.targets, cohort.targets),
        "people": people_table(cohort, store.relations),
    }
    record = _record(cohort, store.relations, store.edges, store.settings)
    record = replace(record, draws=study.size.n_draws, splits=len(study.splits))

    weights, haufe = results.patterns(study.features, study.solver.uses_correlation_kernel)
    patterns = {"weight": weights, "haufe": haufe}
    files = [write_arrays(folder / "edge_patterns.npz", patterns | {"regions": regions, "targets": study.targets})]
    tables["region_patterns"] = interpretation.by_region(regions, study.targets, patterns)
    networks = networks_of(regions)
    if networks:
        tables["network_patterns"] = interpretation.by_network(networks, study.targets, patterns)
    if store.settings.extras.save_model:
        files.append(save_model(folder / "model.npz", study.fit_everybody(), regions, store.settings.sources.kind))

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


def _write_applied(store: StudyStore, model_file: Path, folder: Path) -> None:
    """Apply a saved model to a study's people, and write its predictions and their test into a new folder."""
    study = store.study()
    cohort = store.cohort
    saved, regions, _ = load_model(model_file)
    columns = [saved.targets.index(find_column(name, saved.targets)) for name in study.targets]
    confounds = cohort.confounds.set_axis(saved.coding.columns, axis=1)
    observed = cohort.targets - saved.confound_part(confounds)[:, columns]
    predicted = saved.predict(_edges_in_order(store, regions), confounds)[:, columns]

    target, person = np.nonzero(~np.isnan(observed.T))
    rows = pd.DataFrame({"person": person, "target": target, "repeat": 1, "fold": 1})
    rows["observed"] = observed[person, target]
    rows["predicted"] = predicted[person, target]
    tables = {
        "predictions": _name_rows(rows, cohort),
        "accuracy": applied.score_applied(study.targets, observed, predicted, study.problem),
        "people": people_table(cohort, store.relations),
    }

    record = _record(cohort, store.relations, store.edges, store.settings)
    notes = list(record.notes)
    for name, levels in saved.coding.levels.items():
        n_unseen = (~confounds[name].isin(levels)).sum()
        if n_unseen:
            notes.append(f"{n_unseen} people have a {name} that the model never saw, and get its mean level.")
    AnalysisFolder(folder).write_stage(replace(record, draws=study.size.n_draws, notes=notes), tables)


def write_ready_made(cohort: Cohort, rows: pd.DataFrame, settings: GroupSettings, folder: Path) -> None:
    """Score another model's predictions, and write them as our own are written, into a new folder.

    `rows` gives each `person` and `target` as a position in the cohort.
    """
    relations = relate(cohort)
    tables = {
        "predictions": _name_rows(rows, cohort),
        "accuracy": applied.score_table(cohort.target_names, rows),
        "people": people_table(cohort, relations),
    }
    AnalysisFolder(folder).write_stage(_record(cohort, relations, [], settings, rows), tables)


def _record(
    cohort: Cohort,
    relations: Relations,
    edges: list[EdgeInfo],
    settings: GroupSettings,
    ready_made: pd.DataFrame | None = None,
) -> PredictionRecord:
    notes = list(cohort.notes)
    n_copies = (relations.copies != np.arange(len(cohort))).sum()
    if n_copies:
        notes.append(
            f"Scans that also stand under another ID: {n_copies}. Each is kept in one fold with its copy; see "
            "people.tsv."
        )
    made_from = keys.prediction_record(cohort, edges, settings, ready_made)
    record = PredictionRecord(
        key=digest(made_from),
        settings=made_from,
        steps=[*cohort.steps, ("are in the analysis", len(cohort))],
        notes=notes,
        constant_confounds=cohort.constant_confounds,
        table_notes=list(cohort.notes),
        source=None,
        recipe=None,
        atlas=None,
        regions=[],
        blocks=cohort.shuffle_columns,
        families=len(np.unique(relations.families)),
    )
    if not edges:
        return record
    main = edges[0]
    return replace(record, source=main.description, recipe=main.recipe, atlas=main.atlas, regions=main.regions)


def _name_rows(rows: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """Replace the positions of people and targets by their names."""
    table = cohort.ids.iloc[rows["person"]].reset_index(drop=True)
    table["target"] = np.array(cohort.target_names, object)[rows["target"]]
    for name in ("repeat", "fold", "observed", "predicted"):
        table[name] = rows[name].to_numpy()
    return table


def _edges_in_order(store: StudyStore, regions: list[str]) -> np.ndarray:
    """Give the study's edges as they were read, in a saved model's order of regions."""
    info = store.edges[0]
    position = {name: number for number, name in enumerate(info.regions)}
    absent = [name for name in regions if name not in position]
    if absent:
        raise InputError(
            f"The saved model needs regions that these connectomes lack: {listed(absent, 4)}. Use its atlas."
        )
    if len(position) != len(regions) and regions[0] == "1":
        raise InputError(
            f"The saved model has {len(regions)} unnamed regions and these connectomes have {len(position)}. Use its "
            "atlas."
        )
    order = [position[name] for name in regions]
    columns = edge_numbers(len(position))[np.ix_(order, order)][np.triu_indices(len(order), 1)]
    return map_edges(store.main_edge_dir, info)[np.ix_(find_rows(store.cohort, info), columns)]
