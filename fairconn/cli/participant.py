"""The participant level of the command: it plans, runs and prints."""

import sys
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fairconn.cli.running import run_with_progress
from fairconn.errors import Failure, InputError, ReportError, listed
from fairconn.io import provenance
from fairconn.io.files import read_json
from fairconn.io.provenance import MeanQuality, RunQuality
from fairconn.pipelines.participant import init_command_wf, node_name, outcome_file
from fairconn.settings.recipe import ParticipantSettings
from fairconn.study.participant.claims import claim_output
from fairconn.study.participant.cohort import CohortPlan, list_people_without_input, plan_cohort
from fairconn.study.participant.plan import Plan
from fairconn.study.participant.process import Outcome, is_finished, needs_processing, withdraw_participant
from fairconn.study.participant.redraw import redraw_reports
from fairconn.study.work import scratch_folder

_MOST_LINES = 20


def run(input_dir: Path, output_dir: Path, values: Mapping[str, Any]) -> int:
    """Run the participant level, and return the exit code of the first participant who failed, or 0."""
    settings = ParticipantSettings.from_values(values)
    if settings.execution.reports_only:
        return _redraw(output_dir, settings)

    cohort = plan_cohort(input_dir, output_dir, settings)
    n_unselected = len(cohort.unplanned) - len(cohort.failures)
    if n_unselected:
        print(f"{n_unselected} participants have no run that the selection matches.")
    if cohort.plans:
        claim_output(cohort)

    outcomes = {plan.participant: Outcome(reused=True, removed=[]) for plan in cohort.plans if is_finished(plan)}
    failures = dict(cohort.failures)
    waiting = [plan for plan in cohort.plans if plan.participant not in outcomes]
    n_replaced = sum(1 for plan in waiting if _read_planned_manifests(plan) and needs_processing(plan))
    if n_replaced:
        print(f"Replacing the results of {n_replaced} participants, whose inputs, options or files have changed.")

    # A killed worker ends a workflow early. Those whom it never reached get another.
    while waiting:
        _process(waiting, outcomes, failures)
        ended = outcomes.keys() | failures.keys()
        still_waiting = [plan for plan in waiting if plan.participant not in ended]
        if len(still_waiting) == len(waiting):
            raise InputError(f"The work folder {settings.execution.work_dir} was emptied meanwhile. Run again.")
        waiting = still_waiting

    removed = [name for outcome in outcomes.values() for name in outcome.removed]
    for plan in [*cohort.plans, *cohort.unplanned]:
        if plan.participant not in outcomes:
            removed += _withdraw(plan, failures)

    _summarise(cohort, outcomes, failures, removed)
    return _print_failures(failures)


def _process(plans: Sequence[Plan], outcomes: dict[str, Outcome], failures: dict[str, Failure]) -> None:
    """Run a node for each participant, and add their outcome or their failure under their label."""
    execution = plans[0].settings.execution
    assert execution.work_dir is not None
    with scratch_folder(execution.work_dir) as outcomes_dir:
        node_failures = run_with_progress(init_command_wf(plans, outcomes_dir), execution, "Participants")
        for plan in plans:
            path = outcome_file(plan, outcomes_dir)
            if path.exists():
                outcomes[plan.participant] = Outcome(**read_json(path))
            elif node_name(plan) in node_failures:
                failures[plan.participant] = node_failures[node_name(plan)]


def _withdraw(plan: Plan, failures: dict[str, Failure]) -> list[str]:
    """Remove a participant's outdated results. An error here does not hide why they failed."""
    try:
        return withdraw_participant(plan)
    except (InputError, OSError) as error:
        failures.setdefault(plan.participant, Failure.from_error(error))
        return []


def _read_planned_manifests(plan: Plan) -> list[provenance.Manifest]:
    manifests = []
    for mean in plan.means:
        try:
            manifests.append(provenance.read_manifest(provenance.manifest_path(plan.folder, mean.name)))
        except InputError, FileNotFoundError:
            continue
    return manifests


def _summarise(
    cohort: CohortPlan, outcomes: Mapping[str, Outcome], failures: Mapping[str, Failure], removed: Sequence[str]
) -> None:
    # A report that could not be drawn leaves the results whole.
    only_report_failed = {label for label, failure in failures.items() if failure.exit_code == ReportError.exit_code}
    done = [plan for plan in cohort.plans if plan.participant in outcomes or plan.participant in only_report_failed]
    manifests = [manifest for plan in done for manifest in _read_planned_manifests(plan)]
    runs = [run for manifest in manifests for run in manifest.runs]
    means = [mean for manifest in manifests for mean in manifest.means]

    if cohort.plans:
        n_reused = sum(outcome.reused for outcome in outcomes.values())
        already = f" ({n_reused} already were)" if n_reused else ""
        print(
            f"{len(done)} of {len(cohort.plans) + len(cohort.failures)} participants done{already}: "
            f"{sum(run.included for run in runs)} of {len(runs)} runs kept, "
            f"{sum(mean.included for mean in means)} of {len(means)} mean connectomes made."
        )

    _print_details(cohort, runs, means, removed)

    without_input = list_people_without_input(cohort)
    if without_input:
        print(
            f"{len(without_input)} participants have no images left in INPUT: {listed(without_input)}. Their results "
            "stay, and the group level uses them. To leave them out, delete their folders in OUTPUT."
        )
    if done:
        print(f"Reports: {cohort.output_dir / 'sub-*.html'}")


def _print_details(
    cohort: CohortPlan, runs: Sequence[RunQuality], means: Sequence[MeanQuality], removed: Sequence[str]
) -> None:
    lines = [f"Removed {name}, whose inputs, settings or files have changed." for name in removed]
    lines += [f"Excluded {run.name}: {run.reason}" for run in runs if not run.included]
    lines += [f"Excluded {mean.name}: {mean.reason}" for mean in means if not mean.included]
    notes = Counter(note for run in runs for note in run.notes)
    notes.update(f"Skipped: {problem}" for plan in cohort.plans for problem in plan.skipped)
    for note, count in notes.items():
        lines.append(f"{note} ({count} runs)" if count > 1 else note)
    for line in lines[:_MOST_LINES]:
        print(f"  {line}")
    if len(lines) > _MOST_LINES:
        print(f"  And {len(lines) - _MOST_LINES} more, in the reports.")


def _print_failures(failures: Mapping[str, Failure]) -> int:
    """Print each different failure once, and return the exit code."""
    labels_by_failure = defaultdict(list)
    for label, failure in failures.items():
        labels_by_failure[failure].append(label)
    for failure, labels in labels_by_failure.items():
        others = f" and {len(labels) - 1} more" if len(labels) > 1 else ""
        print(f"fairconn: error: sub-{labels[0]}{others}: {failure.message}", file=sys.stderr)
    return next((failure.exit_code for failure in failures.values()), 0)


def _redraw(output_dir: Path, settings: ParticipantSettings) -> int:
    attempts = redraw_reports(output_dir, settings)
    failures = {label: failure for label, failure in attempts.items() if failure}
    print(f"Redrew {len(attempts) - len(failures)} reports in {output_dir}.")
    return _print_failures(failures)
