"""How the two groups of a comparison are named and coloured, in every figure alike."""

from typing import NamedTuple

from fairconn.reports import svg
from fairconn.reports.group.results import Results

FOCAL_COLOUR = svg.ORANGE
REFERENCE_COLOUR = svg.BLUE


class GroupNames(NamedTuple):
    """The user's names for the two groups of a comparison."""

    focal: str
    reference: str


def group_names(results: Results, comparison: str) -> GroupNames:
    """Look up the groups of one of the audit's comparisons."""
    assert results.audit is not None
    return GroupNames(*results.audit.labels[comparison])
