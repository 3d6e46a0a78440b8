"""One participant, from their images to their results and report in OUTPUT."""

import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from fairconn.io.dataset import made_by_us
from fairconn.io.provenance import list_manifests
from fairconn.settings.participant import Parcels
from fairconn.settings.recipe import Recipe
from fairconn.study.participant import stages
from fairconn.study.participant.derivatives import RunDraft, dense_names, draft_run
from fairconn.study.participant.plan import Plan, Run
from fairconn.study.participant.publish import (
    is_report_current,
    lock_participant,
    publish_participant,
    remove_outdated,
    update_report,
)
from fairconn.study.participant.records import survey_results
from fairconn.study.workers import spread_over

# The memory that one run needs while it is parcellated, and while its dense image is made.
RUN_GB = 0.35
DENSE_RUN_GB = 0.7


@dataclass(frozen=True)
class Outcome:
    """What was done for a participant.

    Attributes
    ----------
    reused : bool
        Whether their results were there already.
    removed : list of str
        The outdated results that were removed and not made again.
    """

    reused: bool
    removed: list[str]


def is_finished(plan: Plan) -> bool:
    """Whether there is nothing to do for a participant: nothing to make, to remove or to draw."""
    if plan.settings.execution.overwrite:
        return False
    survey = survey_results(plan)
    return survey.has_every_result and survey.is_tidy and is_report_current(plan.folder)


def needs_processing(plan: Plan) -> bool:
    """Whether a participant's images must be read."""
    return plan.settings.execution.overwrite or not survey_results(plan).has_every_result


def process_participant(plan: Plan, work_dir: Path, cpus: int = 1) -> Outcome:
    """Make and publish whatever a participant lacks, remove what is outdated, and draw their report.

    `claim_output` must have been called. A second caller for the same participant waits, and then reuses the results.

    Parameters
    ----------
    work_dir : Path
        An existing folder for the new files until they are published. It is left as it was.
    cpus : int
        How many runs to process at once.
    """
    with lock_participant(plan.folder):
        if needs_processing(plan):
            with tempfile.TemporaryDirectory(dir=work_dir) as name:
                drafts_dir = Path(name)
                drafts = []
                for drafts_of_run in spread_over(cpus, partial(process_run, plan, drafts_dir), plan.runs):
                    drafts += drafts_of_run
                outcome = Outcome(reused=False, removed=publish_participant(plan, drafts, drafts_dir))
        else:
            outcome = Outcome(reused=True, removed=remove_outdated(plan))
        update_report(plan.folder)
    return outcome


def withdraw_participant(plan: Plan) -> list[str]:
    """Remove the outdated results of a participant who failed or has no selected run, and list them."""
    if not made_by_us(plan.output_dir):
        return []
    removed = remove_outdated(plan)
    if removed or not list_manifests(plan.folder):
        update_report(plan.folder)
    return removed


def run_parcels(run: Run) -> Parcels:
    """Give the atlases that a run's image serves, with the least coverage, which no preset changes."""
    return replace(run.recipes[0].parcels, atlases=run.atlases)


def process_run(plan: Plan, drafts_dir: Path, run: Run) -> list[RunDraft]:
    """Read a run's image once, and write its files under each of its recipes into `drafts_dir`."""
    parcellated = stages.parcellate(
        run.choice,
        run_parcels(run),
        signals=run.signals,
        confounds_files=run.scan.confounds,
        sidecar_files=run.sidecars,
        repetition_time=run.recipes[0].images.repetition_time,
        work_dir=drafts_dir,
        exclude_faulty=plan.excludes_faulty_runs,
    )
    drafts = []
    for recipe in run.recipes:
        result = _apply_recipe(plan, run, recipe, parcellated, drafts_dir)
        drafts.append(draft_run(plan, run, recipe, result, drafts_dir))
    return drafts


def _apply_recipe(
    plan: Plan, run: Run, recipe: Recipe, parcellated: stages.Parcellated, drafts_dir: Path
) -> stages.RunResult:
    repetition_time = parcellated.repetition_time
    series = [stages.RegionTable(parcels.names, parcels.values) for parcels in parcellated.parcellations]
    confounds = parcellated.confounds
    exclude_faulty = plan.excludes_faulty_runs
    frames = stages.censor(confounds, repetition_time, recipe.censoring, exclude_faulty=exclude_faulty)
    denoised = stages.denoise(
        series, confounds, frames, repetition_time, recipe.strategy, recipe.denoising, exclude_faulty=exclude_faulty
    )
    matrices = []
    for cleaned in denoised.timeseries:
        matrices += stages.connect(cleaned, recipe.connectivity)

    dense_files = []
    if plan.settings.dense.write_dense and not denoised.exclusion:
        dense_files = [drafts_dir / Path(name).name for name in dense_names(plan, run, recipe)]
        stages.denoise_image(
            run.choice.image.files,
            dense_files,
            mask_file=run.choice.image.mask,
            regressors=denoised.regressors,
            frames=frames,
            repetition_time=repetition_time,
            settings=recipe.denoising,
            fwhm=plan.settings.dense.smoothing,
            work_dir=drafts_dir,
        )
    notes = parcellated.notes + frames.notes + denoised.notes
    return stages.RunResult(parcellated.parcellations, repetition_time, frames, denoised, matrices, dense_files, notes)
