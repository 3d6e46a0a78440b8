"""The one step that changes a participant's results in OUTPUT.

It holds the participant's lock, and goes in an order that can be killed at any moment:

1. The new files are copied in under hidden names.
2. The old files go, each mean's QC first. The group level uses no mean without its QC.
3. The manifests are written. So there is never a result that no manifest lists.
4. The new files get their names, each mean's QC last.
5. The report is drawn.
"""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path

from fairconn.errors import InputError, OutputError
from fairconn.io import provenance
from fairconn.io.files import atomic, checksum, sweep_partials, write_json
from fairconn.io.provenance import RUNS_PART, Manifest, Part
from fairconn.reports.participant import figure_files, report_path, write_participant_report
from fairconn.study.locks import hold_lock
from fairconn.study.participant.derivatives import DraftFile, MeanDraft, RunDraft, draft_mean
from fairconn.study.participant.names import is_mean_quality
from fairconn.study.participant.plan import ContentReader, Plan, has_images, plan_participant
from fairconn.study.participant.records import Survey, survey_results
from fairconn.study.participant.stages import FAULTY


def lock_participant(folder: Path) -> AbstractContextManager[None]:
    """Hold the lock on a participant's folder in OUTPUT."""
    return hold_lock(folder.parent, folder.name, folder.name)


def publish_participant(plan: Plan, run_drafts: Sequence[RunDraft], work_dir: Path) -> list[str]:
    """Average a participant's runs, and put all their new files in the place of the old ones.

    Results of other atlases, tasks or strategies stay if they still hold. The caller then calls `update_report`.

    Returns
    -------
    list of str
        The outdated results that were removed and not made again.
    """
    _refuse_only_faulty_runs(run_drafts)
    drafts = [draft_mean(plan, mean, run_drafts, work_dir) for mean in plan.means]
    with lock_participant(plan.folder):
        _check_plan_holds(plan)
        survey = survey_results(plan)
        manifests = survey.standing()
        for draft in drafts:
            manifests[draft.mean.name] = _new_manifest(draft, survey)
        return _replace_results(survey, manifests, [file for draft in drafts for file in draft.files])


def remove_outdated(plan: Plan) -> list[str]:
    """Remove those of a participant's results that no longer hold, and list them.

    A participant whose images are all gone from INPUT keeps their results, which could not be made again.
    """
    if not plan.folder.is_dir():
        return []
    if not plan.runs and not has_images(plan.input_dir, plan.participant):
        return []
    with lock_participant(plan.folder):
        survey = survey_results(plan)
        return _replace_results(survey, survey.standing(), [])


def _refuse_only_faulty_runs(run_drafts: Sequence[RunDraft]) -> None:
    """Stop where a recipe can use none of the runs, since the cause is then likely a setting or the download."""
    for strategy in dict.fromkeys(draft.quality.strategy for draft in run_drafts):
        reasons = [draft.quality.reason or "" for draft in run_drafts if draft.quality.strategy == strategy]
        if all(reason.startswith(FAULTY) for reason in reasons):
            raise InputError(reasons[0].removeprefix(FAULTY))


def _check_plan_holds(plan: Plan) -> None:
    """Refuse to publish results under a record that may not be theirs."""
    present = plan_participant(plan.without_work(), ContentReader())
    if present.means != plan.means:
        raise InputError(
            f"The inputs or atlases of {plan.folder.name} have changed since the work was planned. Run the command "
            "again, or build the workflow again."
        )
    claims = provenance.read_claims(plan.output_dir)
    if any(claims.get(name) != record for name, record in plan.claims.items()):
        raise OutputError(
            f"Another command has changed the settings or atlases of {plan.output_dir}. Give each set of settings an "
            "OUTPUT of its own."
        )


def _new_manifest(draft: MeanDraft, survey: Survey) -> Manifest:
    """Record a mean's new parts, beside the old ones that hold: those of other atlases or kinds of matrix."""
    mean = draft.mean
    parts = {}
    if survey.holding.get(mean.name) and _has_same_verdicts(survey.manifests[mean.name], draft):
        parts = dict(survey.holding[mean.name])
    for name, origin in mean.parts.items():
        parts[name] = Part(origin, {file.name: file.stamp for file in draft.files if file.part == name})
    return Manifest(mean.name, mean.origin, draft.runs, [draft.quality], survey.plan.skipped, parts)


def _has_same_verdicts(old: Manifest, draft: MeanDraft) -> bool:
    """Whether the same runs and as many frames are kept, so that the new QC describes the old parts too."""
    old_verdicts = [(run.included, run.frames_kept) for run in old.runs]
    new_verdicts = [(run.included, run.frames_kept) for run in draft.runs]
    return old_verdicts == new_verdicts


def _replace_results(survey: Survey, manifests: Mapping[str, Manifest], new_files: Sequence[DraftFile]) -> list[str]:
    """Bring the participant's folder from what the survey found to what `manifests` say."""
    folder = survey.plan.folder
    sweep_partials(folder.rglob(".*.partial"))
    staying = {file for manifest in manifests.values() for file in manifest.files}
    staying -= {file.name for file in new_files}
    old_files = {file for manifest in survey.manifests.values() for file in manifest.files}
    going = old_files.union(survey.strays) - staying

    # The stack is left in reverse, so the files that enter it first are renamed last.
    with ExitStack() as renames:
        for file in sorted(new_files, key=lambda file: not is_mean_quality(file.name)):
            shutil.copyfile(file.path, renames.enter_context(atomic(folder / file.name)))
        for name in sorted(going, key=is_mean_quality, reverse=True):
            (folder / name).unlink(missing_ok=True)
        for name in survey.manifests.keys() - manifests.keys():
            provenance.manifest_path(folder, name).unlink()
        for name, manifest in manifests.items():
            if manifest != survey.manifests.get(name):
                provenance.write_manifest(folder, manifest)
    if going:
        _remove_empty_folders(folder)
    return _list_removed(survey.manifests, manifests)


def _list_removed(old: Mapping[str, Manifest], new: Mapping[str, Manifest]) -> list[str]:
    remaining_means = {mean.name for manifest in new.values() for mean in manifest.means}
    removed = []
    for name, manifest in old.items():
        if name in new:
            lost_parts = [part for part in manifest.parts if part not in new[name].parts and part != RUNS_PART]
            if lost_parts:
                removed.append(f"{name} ({', '.join(lost_parts)})")
        else:
            removed += [mean.name for mean in manifest.means if mean.name not in remaining_means]
    return removed


def _remove_empty_folders(folder: Path) -> None:
    for inner in [*sorted(folder.rglob("*/"), reverse=True), folder]:
        with suppress(OSError):  # it is not empty
            inner.rmdir()


def is_report_current(folder: Path) -> bool:
    """Whether a participant's page and figures were drawn whole from the manifests as they are, and are unaltered."""
    try:
        return provenance.has_content(provenance.report_record_path(folder), _describe_report(folder))
    except FileNotFoundError:
        return False


def update_report(folder: Path) -> None:
    """Draw a participant's report, unless it is current. One who has no results is left with no report."""
    if not folder.is_dir() and not report_path(folder).exists():
        return
    with lock_participant(folder):
        if not is_report_current(folder):
            draw_report(folder)


def draw_report(folder: Path) -> None:
    """Draw a participant's report anew.

    Raises
    ------
    ReportError
        If a section could not be drawn. The page is then not recorded as current, so the next command draws it again.
    """
    record_path = provenance.report_record_path(folder)
    with lock_participant(folder):
        for path in [record_path, *figure_files(folder)]:
            path.unlink(missing_ok=True)
        if provenance.list_manifests(folder):
            write_participant_report(folder)
            write_json(record_path, _describe_report(folder))
        else:
            report_path(folder).unlink(missing_ok=True)
            _remove_empty_folders(folder)


def _describe_report(folder: Path) -> dict[str, object]:
    files = [*provenance.list_manifests(folder), *figure_files(folder), report_path(folder)]
    return {path.name: checksum(path) for path in files}
