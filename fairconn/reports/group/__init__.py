"""The group level's report. Each section is a function of the analysis's results; it holds no participant ID."""

import shutil
from pathlib import Path

from fairconn.io.analysis import AnalysisFolder
from fairconn.reports.group import accuracy, cohort, fairness, findings, maps, methods, retraining
from fairconn.reports.group.results import Results
from fairconn.reports.page import write_page

SECTIONS = {
    "Findings": findings.section,
    "People": findings.people,
    "Cohort QC": cohort.section,
    "Accuracy": accuracy.section,
    "Pipelines": accuracy.grid,
    "Regions": maps.regions,
    "Patterns": maps.patterns,
    "Fairness": fairness.section,
    "Training population": retraining.population,
    "Mitigation": retraining.mitigation,
    "Learned and true patterns": retraining.similarity,
    "Preprocessing by group": fairness.preprocessing,
    "Methods": methods.section,
}


def write_group_report(folder: AnalysisFolder) -> Path:
    shutil.rmtree(folder.path / "figures", ignore_errors=True)
    path = folder.path / "report.html"
    write_page(path, f"fairconn: {folder.path.name}", SECTIONS, Results(folder), folder.path / "figures")
    return path
