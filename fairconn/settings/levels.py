"""The settings of each analysis level."""

from fairconn.settings import group, participant
from fairconn.settings.common import Execution, Selection
from fairconn.settings.declare import Declaration, Settings, declarations

LEVELS: dict[str, tuple[type[Settings], ...]] = {
    "participant": (Selection, *participant.GROUPS, Execution),
    "group": (Selection, *group.GROUPS, Execution),
}
GROUPS = (Selection, *participant.GROUPS, *group.GROUPS, Execution)
DECLARED: dict[str, Declaration] = {d.name: d for settings in GROUPS for d in declarations(settings)}


def levels_of(settings: type[Settings]) -> list[str]:
    return [level for level, groups in LEVELS.items() if settings in groups]


def names_at(level: str) -> set[str]:
    return {d.name for settings in LEVELS[level] for d in declarations(settings)}
