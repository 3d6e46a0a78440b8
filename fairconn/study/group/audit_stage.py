"""The audit stage. Matching and testing need only the people and their predictions; training again needs the study."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairconn.atlases.networks import networks_of
from fairconn.errors import InputError
from fairconn.io.analysis import AnalysisFolder
from fairconn.io.analysis_record import AuditRecord, PredictionRecord
from fairconn.io.files import digest, read_arrays, restore_cell, safe_cell, write_arrays
from fairconn.io.predictions import read_own_predictions
from fairconn.models.cohort import Cohort
from fairconn.models.fairness.auditing import (
    Auditor,
    compare_participants,
    divide_retraining,
    retrain_block,
)
from fairconn.models.fairness.retraining import Retrained, list_populations
from fairconn.models.prediction import interpretation
from fairconn.models.prediction.applied import SEEN_IN_TRAINING
from fairconn.models.size import Block
from fairconn.models.study import Study
from fairconn.settings.group import Audit
from fairconn.study.group import keys
from fairconn.study.group.store import StudyStore


class RetrainTask(NamedTuple):
    """A block of splits, for the comparison at some position."""

    comparison: int
    block: Block


def open_auditor(cohort: Cohort, predictions: AnalysisFolder, settings: Audit) -> Auditor:
    """Read the predictions in an analysis's folder, and the families and seed that they were made with."""
    record = _prediction_record(predictions)
    people = predictions.table("people")
    # Only the scans can show whom a saved model has seen, so the cohort was planned with them.
    people = people[people["included"] | (people["reason"] == SEEN_IN_TRAINING)]
    if list(people["participant_id"]) != list(cohort.ids["participant_id"].map(_as_read_back)):
        raise InputError(f"The predictions in {predictions.path} are of other people than the cohort. Give their own.")
    if not people["included"].all():
        cohort = cohort.without(~people["included"].to_numpy(), SEEN_IN_TRAINING)
    rows = read_own_predictions(predictions.path / "predictions.tsv", cohort.ids, cohort.target_names)
    return Auditor(
        cohort,
        rows,
        predictions.table("accuracy"),
        people["family"].dropna().to_numpy(int),
        settings,
        record.settings["seed"],
        is_saved_model=bool(record.settings["apply_model"]),
    )


def _prediction_record(predictions: AnalysisFolder) -> PredictionRecord:
    record = predictions.stages().prediction
    if record is None:
        raise InputError(f"{predictions.path} holds no predictions to audit. Give the folder of an analysis.")
    return record


def _as_read_back(text: str) -> str:
    """Spell a text as it comes back from one of our tables."""
    return restore_cell(safe_cell(text))


def write_audit(cohort: Cohort, predictions: AnalysisFolder, settings: Audit, folder: Path) -> np.ndarray:
    """Match the groups and test their gaps, write the tables into a new folder, and return who is matched."""
    auditor = open_auditor(cohort, predictions, settings)
    prediction_key = _prediction_record(predictions).key
    record = AuditRecord(
        key=keys.audit_key(cohort, prediction_key, auditor.settings),
        settings=auditor.settings.record() | {"match_on": cohort.matching_columns(auditor.settings)},
        labels={comparison.name: comparison.labels for comparison in auditor.comparisons},
        adjusted_for=cohort.adjusted_terms,
    )
    AnalysisFolder(folder).write_stage(record, auditor.tables())
    return auditor.matched()


def _list_tasks(study: Study, settings: Audit) -> list[RetrainTask]:
    blocks = divide_retraining(study.size, study.solver, len(study.splits), settings)
    n_comparisons = len(compare_participants(study.cohort, settings))
    return [RetrainTask(comparison, block) for comparison in range(n_comparisons) for block in blocks]


def _result_file(store: StudyStore, settings: Audit, task: RetrainTask) -> Path:
    return store.folder / f"retrain-{digest(settings)}-{task.comparison}-{task.block.number}-of-{task.block.total}.npz"


def retrain_share(store: StudyStore, matched: np.ndarray, settings: Audit, job: Block) -> list[Path]:
    """Train again for one job's share of the blocks, where that is not yet done, and return their files.

    `matched` has the shape (n_comparisons, n_people, n_targets).
    """
    study = store.study()
    comparisons = compare_participants(store.cohort, settings)
    files = []
    for task in job.every_nth(_list_tasks(study, settings)):
        path = _result_file(store, settings, task)
        if not path.exists():
            sums = retrain_block(study, comparisons[task.comparison], matched[task.comparison], settings, task.block)
            write_arrays(path, vars(sums))
        files.append(path)
    return files


def write_retrained(store: StudyStore, auditor: Auditor, audit_dir: Path, folder: Path) -> None:
    """Write an audit again, into a new folder, with the tables of the models that were trained again."""
    settings = auditor.settings
    study = store.study()
    tasks = _list_tasks(study, settings)
    sums = []
    for number in range(len(auditor.comparisons)):
        paths = [_result_file(store, settings, task) for task in tasks if task.comparison == number]
        sums.append(reduce(add, (Retrained(**read_arrays(path)) for path in paths)))
    tables = auditor.retrained_tables(sums)

    record = AnalysisFolder(audit_dir).stages().audit
    assert record is not None
    folder.mkdir(parents=True, exist_ok=True)
    files = [Path(shutil.copyfile(audit_dir / name, folder / name)) for name in record.files]
    if settings.patterns:
        patterns = _population_patterns(study, store.edges[0].regions, auditor, sums)
        files.append(write_arrays(folder / "population_patterns.npz", patterns._asdict()))
        tables |= _patterns_by_network(patterns)
    AnalysisFolder(folder).write_stage(replace(record, files={}, checksums={}), tables, files)


class _PopulationPatterns(NamedTuple):
    """The Haufe pattern that each training population learned: (n_comparisons, n_populations, n_edges, n_targets)."""

    comparisons: list[str]
    populations: list[str]
    haufe: np.ndarray
    regions: list[str]
    targets: list[str]


def _population_patterns(
    study: Study, regions: list[str], auditor: Auditor, sums: Sequence[Retrained]
) -> _PopulationPatterns:
    haufe = []
    for comparison_sums in sums:
        haufe.append(
            [study.features.project(loadings, np.float32) for loadings in comparison_sums.mean_haufe_loadings()]
        )
    comparisons = [comparison.name for comparison in auditor.comparisons]
    populations = [population.name for population in list_populations(auditor.settings)]
    return _PopulationPatterns(comparisons, populations, np.array(haufe), regions, study.targets)


def _patterns_by_network(patterns: _PopulationPatterns) -> dict[str, pd.DataFrame]:
    networks = networks_of(patterns.regions)
    if not networks:
        return {}
    rows = []
    for comparison, by_population in zip(patterns.comparisons, patterns.haufe, strict=True):
        for population, haufe in zip(patterns.populations, by_population, strict=True):
            table = interpretation.by_network(networks, patterns.targets, {"haufe": haufe})
            rows.append(table.assign(comparison=comparison, trained_on=population))
    return {"population_patterns": pd.concat(rows)}
