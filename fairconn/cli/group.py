"""The group level of the command."""

import sys
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from fairconn.cli.running import run_with_progress
from fairconn.errors import Failure
from fairconn.pipelines.group import init_planned_group_wf
from fairconn.reports.group.findings import list_findings, list_quality_findings
from fairconn.reports.group.results import Results
from fairconn.settings.effects import Idle, refuse_idle
from fairconn.settings.group_level import GroupSettings
from fairconn.study.group.handover import hand_over
from fairconn.study.group.idle import idle_in_redrawing, idle_settings
from fairconn.study.group.jobs import size_jobs
from fairconn.study.group.plan import GroupPlan, analysis_folder, plan_group
from fairconn.study.group.publish import lock_analysis, redraw
from fairconn.study.group.work import decide_work, describe_request
from fairconn.study.work import scratch_folder

_MOST_FINDINGS = 8


def run(input_dir: Path, output_dir: Path, values: Mapping[str, Any], typed: Collection[str]) -> int:
    """Run the group level, and return the exit code. `typed` names the values that are not from a study file."""
    settings = GroupSettings.from_values(values)
    if settings.execution.reports_only:
        folder = analysis_folder(output_dir, settings)
        _check_effects(idle_in_redrawing(describe_request(settings, input_dir, output_dir), folder.stages()), typed)
        print(f"Report: {redraw(folder)}")
        return 0
    _check_effects(idle_settings(settings), typed)

    plan = plan_group(input_dir, output_dir, settings)
    with lock_analysis(plan.folder):
        failures = _do_work(plan)
        if not failures:
            _summarise(plan)
            return 0
    for message in dict.fromkeys(failure.message for failure in failures):
        print(f"fairconn: error: {message}", file=sys.stderr)
    return failures[0].exit_code


def _check_effects(settings: Iterable[Idle], typed: Collection[str]) -> None:
    """Refuse a flag that has no effect. A study file serves several commands, so its keys are only pointed out."""
    idle = list(settings)
    refuse_idle([setting for setting in idle if setting.name in typed])
    if idle:
        names = ", ".join(dict.fromkeys(setting.name for setting in idle))
        print(f"Note: These keys of the study file have no effect on this command: {names}.")


def _do_work(plan: GroupPlan) -> list[Failure]:
    stages = plan.folder.stages()
    work = decide_work(plan, stages)
    jobs = size_jobs(plan, work)
    for notice in work.notices:
        print(notice, flush=True)
    with scratch_folder(plan.work_dir) as scratch:
        workflow = init_planned_group_wf(hand_over(plan, stages, work, scratch, owner="command"), work, jobs)
        return list(run_with_progress(workflow, plan.settings.execution, "Group", jobs.n_blocks).values())


def _summarise(plan: GroupPlan) -> None:
    results = Results(plan.folder)
    if plan.settings.predicts and results.prediction:
        steps = "; ".join(f"{count} {step}" for step, count in results.prediction.steps)
        print(f"{results.prediction.unit.capitalize()}: {steps}.")
        if results.prediction.unit != "people":
            print(f"Those are {results.prediction.sample_size}.")
        for note in results.prediction.notes:
            print(f"Note: {note}")
        findings = list_findings(results, most=_MOST_FINDINGS)
    else:
        findings = list_quality_findings(results)
    for finding in findings:
        print(f"- {finding}")
    print(f"Report: {plan.folder.report_file}")
