"""The prediction stage of a saved model, which is tested on the people whom it has not seen."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fairconn.errors import InputError, listed
from fairconn.io.analysis import AnalysisFolder
from fairconn.io.edge_files import map_edges
from fairconn.io.model_file import load_model
from fairconn.models.cohort import Cohort
from fairconn.models.columns import find_column
from fairconn.models.design import compare_scans, people_table, relate
from fairconn.models.intervals import FIXED_MODEL
from fairconn.models.moments import Moments
from fairconn.models.prediction.applied import SEEN_IN_TRAINING, find_seen, refit_confounds, score_applied
from fairconn.models.prediction.correspondence import check_correspondence
from fairconn.models.prediction.features import Features, edge_numbers, prepare_features
from fairconn.models.prediction.fitted import FittedModel
from fairconn.models.study import Study, check_targets, learn_coding, prepare_study, site_tables
from fairconn.study.group.edges import find_rows
from fairconn.study.group.records import record_prediction
from fairconn.study.group.store import StudyStore


def write_applied(store: StudyStore, model_file: Path, folder: Path) -> None:
    """Apply a saved model to a study's people, and write its predictions and their test into a new folder."""
    model, regions, _ = load_model(model_file)
    edges = _edges_in_order(store, regions)
    features = prepare_features(edges)
    check_correspondence(model.edge_means, features, regions)

    study = store.study()
    lookalikes = store.settings.prediction.lookalikes == "related"
    is_seen = find_seen(model, features, study.relations.known_families, lookalikes=lookalikes)
    edges = edges[~is_seen]
    study = _study_of_the_others(study, is_seen, prepare_features(edges) if is_seen.any() and len(edges) else features)

    cohort = study.cohort
    columns = [model.targets.index(find_column(name, model.targets)) for name in study.targets]
    confounds = pd.DataFrame({name: _column(cohort, name) for name in model.coding.columns}, cohort.people.index)
    observed = cohort.targets - model.confound_part(confounds)[:, columns]
    predicted = model.predict(edges, confounds)[:, columns]

    target, person = np.nonzero(~np.isnan(observed.T))
    rows = pd.DataFrame({"person": person, "target": target, "repeat": 1, "fold": 1})
    rows["observed"] = observed[person, target]
    rows["predicted"] = predicted[person, target]
    tables = {
        "predictions": cohort.name_predictions(rows, with_raw=True),
        "accuracy": score_applied(study, observed, predicted),
        "people": people_table(cohort, study.relations),
    }
    moments = refit_confounds(Moments.of_predictions(observed.T, predicted.T), study.problem.confounds)
    tables |= site_tables(cohort, moments, study.relations.families, FIXED_MODEL)

    record = record_prediction(store.cohort, study.relations, store.edges, store.settings, coding=study.coding)
    record = replace(
        record,
        steps=[*cohort.steps, ("are in the analysis", len(cohort))],
        persons=len(np.unique(cohort.persons)),
        draws=study.size.n_draws,
        notes=[*record.notes, *_notes_on_model(model, confounds)],
    )
    AnalysisFolder(folder).write_stage(record, tables)


def _column(cohort: Cohort, name: str) -> pd.Series:
    return cohort.people[find_column(name, cohort.people.columns)]


def _study_of_the_others(study: Study, is_seen: np.ndarray, features: Features) -> Study:
    """Prepare the study of those whom the model has not seen, whose features are given.

    Nothing is trained, so no site is held out. The test adjusts for the site as for any confound.
    """
    cohort = study.cohort.without(is_seen, SEEN_IN_TRAINING).with_roles(confounds=tuple(study.cohort.adjusted_terms))
    settings = study.problem.settings
    try:
        check_targets(cohort, learn_coding(cohort, settings) if len(cohort) else study.coding, n_folds=2)
    except InputError as error:
        if not is_seen.any():
            raise
        raise InputError(
            f"{is_seen.sum()} of these {len(is_seen)} people {SEEN_IN_TRAINING}. A model flatters those, so test it on "
            f"another cohort. Without them, {error.message}"
        ) from None
    relations = replace(relate(cohort, compare_scans(cohort, features, settings)), sites=None)
    return prepare_study(cohort, features, relations, study.solver, settings, splits=[])


def _notes_on_model(model: FittedModel, confounds: pd.DataFrame) -> list[str]:
    notes = []
    if model.sketches is None:
        notes.append(
            "The saved model has no sketches of its training scans, so people whom it has seen cannot be left out. "
            "Make sure that there are none, or save the model again."
        )
    for name, levels in model.coding.levels.items():
        n_unseen = (~confounds[name].isin(levels)).sum()
        if n_unseen:
            notes.append(f"{n_unseen} people have a {name} that the model never saw, and get its mean level.")
    return notes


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
