"""The group level's report. Each section is a function of the analysis's results; it holds no participant ID."""

from pathlib import Path

from fairconn.io.analysis import AnalysisFolder
from fairconn.reports.group import accuracy, cohort, fairness, findings, maps, methods, retraining
from fairconn.reports.group.results import Results
from fairconn.reports.page import write_page

SECTIONS = {
    "Findings": findings.findings_section,
    "People": findings.people_section,
    "Cohort QC": cohort.quality_section,
    "Accuracy": accuracy.accuracy_section,
    "Accuracy by group and site": accuracy.groups_section,
    "Pipelines": accuracy.grid_section,
    "Regions": maps.regions_section,
    "Patterns": maps.patterns_section,
    "Fairness": fairness.fairness_section,
    "Training population": retraining.population_section,
    "Mitigation": retraining.mitigation_section,
    "Learned and true patterns": retraining.similarity_section,
    "Preprocessing by group": fairness.preprocessing_section,
    "Methods": methods.methods_section,
}


def write_group_report(folder: AnalysisFolder) -> Path:
    """Draw an analysis's report from its stored results, and give the page's path.

    The figures of an earlier report are removed only after the new ones are written.

    Raises
    ------
    ReportError
        If a section could not be drawn. The rest of the page is written all the same.
    """
    path = folder.path / "report.html"
    title = f"fairconn: {folder.path.name}"
    write_page(path, title, SECTIONS, Results(folder), folder.path / "figures", remove_other_files=True)
    return path
