"""BIDS file names."""

import re
from collections.abc import Mapping
from typing import NamedTuple

ORDER = (
    "sub",
    "ses",
    "task",
    "acq",
    "ce",
    "rec",
    "dir",
    "run",
    "echo",
    "part",
    "hemi",
    "space",
    "cohort",
    "atlas",
    "seg",
    "res",
    "den",
    "stat",
    "desc",
)
_RANKS = {key: rank for rank, key in enumerate(ORDER)}
_RANK_OF_UNKNOWN = _RANKS["desc"] - 0.5
# Labels may hold dots (giga_connectome's do), so the extension starts after the suffix.
_NAME = re.compile(r"(?P<pairs>(?:[a-zA-Z]+-[^_]+_)+)(?P<suffix>[A-Za-z0-9]+)(?P<extension>\.[\w.]+)")


class BidsName(NamedTuple):
    """The parts of a name such as sub-01_task-rest_bold.nii.gz.

    Attributes
    ----------
    entities : dict of str to str
        Each key's label, such as {"sub": "01", "task": "rest"}.
    suffix : str
        Such as "bold".
    extension : str
        With its dot, such as ".nii.gz".
    """

    entities: dict[str, str]
    suffix: str
    extension: str


def parse_name(name: str) -> BidsName | None:
    """Split a file name, keeping labels as text; None if it is not a BIDS name."""
    match = _NAME.fullmatch(name)
    if not match:
        return None
    entities = {}
    for pair in match["pairs"].removesuffix("_").split("_"):
        key, _, label = pair.partition("-")
        entities[key] = label
    return BidsName(entities, match["suffix"], match["extension"])


def build_name(entities: Mapping[str, str], suffix: str, extension: str) -> str:
    """Join a name in BIDS order. Entities that BIDS does not know go before `desc`, and empty ones are left out."""
    keys = sorted(entities, key=lambda key: _RANKS.get(key, _RANK_OF_UNKNOWN))
    pairs = [f"{key}-{entities[key]}" for key in keys if entities[key]]
    return "_".join([*pairs, suffix]) + extension
