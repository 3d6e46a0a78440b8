"""Planning every selected participant. This reads, and changes nothing."""

from dataclasses import dataclass
from pathlib import Path

from fairconn import atlases
from fairconn.errors import Failure, InputError, NothingSelectedError, OutputError, UsageError
from fairconn.io import layouts, provenance
from fairconn.settings.recipe import ParticipantSettings, refuse_given
from fairconn.study.currency import describe_changes
from fairconn.study.participant.plan import Claims, ContentReader, Plan, has_images, plan_participant


@dataclass(frozen=True)
class CohortPlan:
    """The work for the selected participants.

    Attributes
    ----------
    plans : list of Plan
        Those who have runs to process, whether or not that is done already.
    unplanned : list of Plan
        An empty plan for each of the others, who may have results from before.
    failures : dict of Failure
        By label, those of the others whose data cannot be used. The rest have no run that the selection matches.
    claims : dict
        What the names in OUTPUT will stand for.
    """

    input_dir: Path
    output_dir: Path
    settings: ParticipantSettings
    plans: list[Plan]
    unplanned: list[Plan]
    failures: dict[str, Failure]
    claims: Claims


def plan_cohort(input_dir: Path, output_dir: Path, settings: ParticipantSettings) -> CohortPlan:
    """Plan each selected participant. One person's unusable data do not stop the others."""
    root = layouts.dataset_root(input_dir)
    if output_dir in (input_dir, root):
        raise OutputError(f"OUTPUT is INPUT ({output_dir}), which is never written to. Give a folder of its own.")
    # No preset has filters or atlases of its own.
    filters = layouts.read_filters(settings.selection, settings.recipes[0].images.bids_filter_file)
    for atlas in settings.recipes[0].parcels.atlases:
        atlases.layer_names(atlas)  # a wrong name is nobody's own failure

    contents = ContentReader()
    plans = []
    unplanned = []
    failures = {}
    mismatches = []
    for participant in layouts.list_participants(root, settings.selection):
        empty_plan = Plan(participant, root, output_dir, settings, filters)
        try:
            plans.append(plan_participant(empty_plan, contents))
            continue
        except UsageError:
            raise
        except NothingSelectedError as error:
            mismatches.append(error)
        except InputError as error:
            failures[participant] = Failure.from_error(error)
        except OSError as error:
            failures[participant] = Failure(f"{error.filename}: {error.strerror}. Restore the file.", 66)
        unplanned.append(empty_plan)

    if mismatches and not plans:
        raise mismatches[0]
    _refuse_unused_hcp_choices(settings, plans)
    return CohortPlan(root, output_dir, settings, plans, unplanned, failures, _shared_claims(plans))


def list_people_without_input(cohort: CohortPlan) -> list[str]:
    """List the selected people who have results in OUTPUT, and no image left in INPUT."""
    if cohort.settings.selection.participant_label:
        folders = [plan.folder for plan in cohort.unplanned]
    else:
        planned = {plan.folder for plan in cohort.plans}
        folders = [folder for folder in sorted(cohort.output_dir.glob("sub-*/")) if folder not in planned]
    return [
        folder.name
        for folder in folders
        if provenance.list_manifests(folder) and not has_images(cohort.input_dir, folder.name.removeprefix("sub-"))
    ]


def _refuse_unused_hcp_choices(settings: ParticipantSettings, plans: list[Plan]) -> None:
    images = [run.choice.image for plan in plans for run in plan.runs]
    if images and not any(image.variant for image in images):
        refuse_given(settings.given, ["hcp_variant", "hcp_registration"], "on data that are not in HCP's layout")


def _shared_claims(plans: list[Plan]) -> Claims:
    claims: Claims = {}
    for plan in plans:
        for name, record in plan.claims.items():
            earlier = claims.setdefault(name, record)
            if earlier != record:
                raise InputError(
                    f"sub-{plan.participant} was preprocessed differently from the others "
                    f"({describe_changes(earlier, record)}), and the two are never mixed. Choose with --hcp-variant, "
                    "--hcp-registration or --participant-label."
                )
    return claims
