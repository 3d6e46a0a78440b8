"""BIDS file names."""

import re
from collections.abc import Mapping
from typing import NamedTuple

ORDER = (
    *("sub", "ses", "task", "acq", "ce", "rec", "dir", "run", "echo", "part", "hemi"),
    *("space", "cohort", "atlas", "seg", "res", "den", "stat", "desc"),
)
# Labels may hold dots (giga_connectome's do), so the extension starts after the suffix.
_NAME = re.compile(r"(?P<pairs>(?:[a-zA-Z]+-[^_]+_)+)(?P<suffix>[A-Za-z0-9]+)(?P<extension>\.[\w.]+)")


class BidsName(NamedTuple):
    entities: dict[str, str]
    suffix: str
    extension: str


def parse_name(name: str) -> BidsName | None:
    """Split a file name, keeping labels as text; None if it is not a BIDS name."""
    match = _NAME.fullmatch(name)
    if not match:
        return None
    pairs = (pair.partition("-") for pair in match["pairs"][:-1].split("_"))
    return BidsName({key: label for key, _, label in pairs}, match["suffix"], match["extension"])


def build_name(entities: Mapping[str, str], suffix: str, extension: str) -> str:
    """Join a name in BIDS order. Entities that BIDS does not know go before `desc`."""
    rank = {key: float(position) for position, key in enumerate(ORDER)}
    keys = sorted(entities, key=lambda key: rank.get(key, rank["desc"] - 0.5))
    return "".join(f"{key}-{entities[key]}_" for key in keys if entities[key]) + suffix + extension
