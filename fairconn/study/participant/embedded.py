"""The first and the last step of the participant level in a lab's workflow.

There, the work is planned some time before it is done, and nothing runs after a participant has failed.
"""

from pathlib import Path

from fairconn.errors import InputError
from fairconn.reports.participant import report_path
from fairconn.settings.recipe import ParticipantSettings
from fairconn.study.participant.claims import check_claims, claim_output
from fairconn.study.participant.cohort import CohortPlan, plan_cohort
from fairconn.study.participant.process import withdraw_participant
from fairconn.study.participant.publish import remove_outdated, update_report
from fairconn.study.participant.records import survey_results


def plan_everybody(input_dir: Path, output_dir: Path, settings: ParticipantSettings) -> CohortPlan:
    """Plan the cohort, and refuse it if anybody's data cannot be used or OUTPUT holds other settings."""
    cohort = plan_cohort(input_dir, output_dir, settings)
    if cohort.failures:
        participant, failure = next(iter(cohort.failures.items()))
        raise InputError(f"sub-{participant}: {failure.message} To leave people out, give --participant-label.")
    check_claims(output_dir, cohort.claims, settings.execution.overwrite)
    return cohort


def prepare_output(cohort: CohortPlan) -> None:
    """Remove the results whose inputs or files have changed, and then claim OUTPUT.

    In this order, results that new settings or a new atlas will outdate stay until they are replaced.
    """
    check_claims(cohort.output_dir, cohort.claims, cohort.settings.execution.overwrite)
    for plan in [*cohort.plans, *cohort.unplanned]:
        withdraw_participant(plan.without_work())
    claim_output(cohort)


def finish_cohort(input_dir: Path, output_dir: Path, settings: ParticipantSettings) -> list[Path]:
    """Plan again, confirm that every result is there and holds, and return the participants' reports."""
    cohort = plan_everybody(input_dir, output_dir, settings)
    for plan in cohort.unplanned:
        withdraw_participant(plan)
    for plan in cohort.plans:
        survey = survey_results(plan)
        if not survey.has_every_result:
            raise InputError(
                f"The inputs or results of {plan.folder.name} have changed since the workflow was built. Build it "
                "again."
            )
        if not survey.is_tidy:
            remove_outdated(plan)
        update_report(plan.folder)
    return [report_path(plan.folder) for plan in cohort.plans]
