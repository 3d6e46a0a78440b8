"""The settings of each analysis level."""

from fairconn.settings import group, participant
from fairconn.settings.common import Execution, Selection
from fairconn.settings.declare import Declaration, Settings, declarations

LEVELS: dict[str, tuple[type[Settings], ...]] = {
    "participant": (Selection, *participant.GROUPS, Execution),
    "group": (Selection, *group.GROUPS, Execution),
}
GROUPS = (Selection, *participant.GROUPS, *group.GROUPS, Execution)
DECLARED: dict[str, Declaration] = {
    declared.name: declared for settings in GROUPS for declared in declarations(settings)
}


def levels_of(settings: type[Settings]) -> list[str]:
    """List the levels at which a group of settings applies."""
    return [level for level, groups in LEVELS.items() if settings in groups]


def names_at(level: str) -> set[str]:
    """Name every setting of a level."""
    return {declared.name for settings in LEVELS[level] for declared in declarations(settings)}
