"""The one step of the group level that writes into OUTPUT, or deletes from it."""

import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from pathlib import Path

from fairconn.errors import MissingInputError, OutputError
from fairconn.io.analysis import AnalysisFolder
from fairconn.io.analysis_record import PredictionRecord, StageRecord, Stages
from fairconn.io.dataset import describe_dataset
from fairconn.io.files import atomic, sweep_partials
from fairconn.reports.group import write_group_report
from fairconn.study.group.handover import Publication
from fairconn.study.group.work import plan_if_current
from fairconn.study.locks import hold_lock


def lock_analysis(folder: AnalysisFolder) -> AbstractContextManager[None]:
    """Hold the lock of an analysis in OUTPUT."""
    return hold_lock(folder.path.parents[1], f"group-{folder.name}", f"the analysis {folder.name!r}")


def publish(publication: Publication, stage_dirs: Sequence[Path]) -> AnalysisFolder:
    """Put new stages into the analysis's folder, remove the outdated ones, and draw the report.

    Nothing is deleted until every new file is whole in that folder, under a hidden name.
    """
    output_dir = Path(publication.output_dir)
    folder = AnalysisFolder(output_dir / "group" / publication.analysis)
    new = [(path, record) for path in stage_dirs for record in AnalysisFolder(path).stages().records]
    with lock_analysis(folder):
        found = folder.stages()
        kept = _stages_to_keep(folder, found, publication)
        final = Stages.of(*(_refresh(record, publication) for record in [*kept, *(record for _, record in new)]))
        _check_nothing_is_lost(folder, found, final, publication)
        describe_dataset(Path(publication.input_dir), output_dir)
        sweep_partials(folder.path.rglob(".*.partial"))

        # The copies take their names as the stack closes.
        with ExitStack() as copies:
            for path, record in new:
                for name in record.files:
                    shutil.copyfile(path / name, copies.enter_context(atomic(folder.path / name)))
            folder.report_file.unlink(missing_ok=True)
            folder.record_stages(Stages.of(*kept))
        for path in folder.unrecorded_results(final):
            path.unlink()
        folder.record_stages(final)

        shutil.rmtree(publication.study_cache, ignore_errors=True)
        write_group_report(folder)
    return folder


def _refresh(record: StageRecord, publication: Publication) -> StageRecord:
    """Bring up to date what a stage records beside its key: how it was asked for, and the notes on the tables."""
    if record.name in publication.asked:
        record = replace(record, request=publication.request)
    if isinstance(record, PredictionRecord) and publication.notes is not None:
        own_notes = [note for note in record.notes if note not in record.table_notes]
        record = replace(record, notes=[*publication.notes, *own_notes], table_notes=publication.notes)
    return record


def _stages_to_keep(folder: AnalysisFolder, found: Stages, publication: Publication) -> list[StageRecord]:
    """List the stages that the plan keeps, and those that another job has added beside this one's and are current.

    The command holds the lock from its plan onwards. A lab's workflow cannot, so another job may have come first.
    """
    input_dir = Path(publication.input_dir)
    output_dir = Path(publication.output_dir)
    kept = []
    for record in found.records:
        if record.key == publication.found.get(record.name):
            stays = record.name in publication.kept
        elif record.name in publication.asked:
            stays = False
        else:
            stays = plan_if_current(input_dir, output_dir, folder, record, publication.request) is not None
        if stays:
            kept.append(record)
    return kept


def _check_nothing_is_lost(folder: AnalysisFolder, found: Stages, final: Stages, publication: Publication) -> None:
    """Refuse to replace a stage that the plan did not see, or to go on without one that it counted on."""
    final_keys = {record.name: record.key for record in final.records}
    unseen = [record for record in found.records if record.key != publication.found.get(record.name)]
    loses_unseen = any(final_keys.get(record.name) != record.key for record in unseen)
    lacks_kept = any(final_keys.get(name) != publication.found[name] for name in publication.kept)
    if loses_unseen or lacks_kept:
        raise OutputError(
            f"Another job changed the analysis {folder.name!r} while this one ran, so nothing was replaced. Run again, "
            "or name another with --analysis."
        )


def redraw(folder: AnalysisFolder) -> Path:
    """Draw the report again, from the results alone."""
    if not folder.stages().records:
        raise MissingInputError(f"{folder.path} holds no results to draw. Run without --reports-only first.")
    with lock_analysis(folder):
        folder.check_whole()
        return write_group_report(folder)
