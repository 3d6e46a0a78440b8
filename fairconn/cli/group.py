"""The group level of the command."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairconn.cli.running import run_with_progress
from fairconn.errors import MissingInputError
from fairconn.pipelines.group import build_group_wf
from fairconn.reports.group import write_group_report
from fairconn.reports.group.findings import list_findings
from fairconn.reports.group.results import Results
from fairconn.settings.common import Execution
from fairconn.study.group.group_plan import analysis_folder, plan_group


def run(input_dir: Path, output_dir: Path, values: Mapping[str, Any]) -> int:
    execution, folder = Execution.from_values(values), analysis_folder(output_dir, values)
    if execution.reports_only:
        if not folder.stages():
            raise MissingInputError(f"{folder.path} holds no results to draw. Run without --reports-only first.")
        print(f"Report: {write_group_report(folder)}")
        return 0
    plan = plan_group(input_dir, output_dir, values)
    for notice in plan.notices:
        print(notice, flush=True)
    if plan.predicts or plan.audit or plan.cohort or not (folder.path / "report.html").exists():
        workflow = build_group_wf(plan)
        if failures := list(run_with_progress(workflow, execution, "Group").values()):
            for message in dict.fromkeys(failure.message for failure in failures):
                print(f"fairconn: error: {message}", file=sys.stderr)
            return failures[0].exit_code
    results = Results(folder)
    if plan.study and results.prediction:
        print("People: " + "; ".join(f"{count} {step}" for step, count in results.prediction.steps) + ".")
        for note in results.prediction.notes:
            print(f"Note: {note}")
    for finding in list_findings(results, most=8):
        print(f"- {finding}")
    print(f"Report: {folder.path / 'report.html'}")
    return 0
