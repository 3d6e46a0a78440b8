"""An image's JSON sidecars, and the repetition time that they state."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from fairconn.errors import InputError
from fairconn.io.entities import build_name, parse_name
from fairconn.io.files import read_json
from fairconn.io.unreadable import is_listed

_SIDECAR_ENDINGS = (".json", ".dtseries.json", ".func.json")
_SCAN_ENTITIES = ("task", "acq", "ce", "rec", "dir", "run")
# Outside these seconds, a repetition time is a placeholder or is in another unit.
_SHORTEST_SECONDS = 0.05
_LONGEST_SECONDS = 20
_TOLERANCE_SECONDS = 1e-3


class RepetitionTime(NamedTuple):
    """The seconds between frames, and a note for the user where the header and the sidecar disagree."""

    seconds: float
    notes: list[str]


def sidecars_of(path: Path) -> list[Path]:
    """List the JSON files that lie beside an image and share its name, and then those that it inherits."""
    stem = path.name.partition(".")[0]
    candidates = [path.with_name(stem + ending) for ending in _SIDECAR_ENDINGS]
    candidates += _inheritable(path)
    return [candidate for candidate in dict.fromkeys(candidates) if is_listed(candidate)]


def _inheritable(path: Path) -> Iterator[Path]:
    """Yield the names that BIDS lets a run's sidecar have, the most specific first, such as task-rest_bold.json.

    They are spelt out, because listing the dataset's folder would list every participant.
    """
    name = parse_name(path.name)
    if name is None or "sub" not in name.entities:
        return
    owners = {key: name.entities[key] for key in ("sub", "ses") if key in name.entities}
    owner_folders = [f"{key}-{label}" for key, label in owners.items()]
    if list(path.parent.parts[-len(owners) - 1 :]) != [*owner_folders, "func"]:
        return
    scan = [(key, name.entities[key]) for key in _SCAN_ENTITIES if key in name.entities]
    # The folders are func, the session's if there is one, the participant's and the dataset's.
    for height, folder in enumerate(path.parents[: len(owners) + 2]):
        folder_owners = list(owners.items())[: len(owners) + 1 - height]
        for n_entities in range(len(scan), -1, -1):
            for entities in combinations(scan, n_entities):
                yield folder / build_name(dict([*folder_owners, *entities]), "bold", ".json")


def find_repetition_time(path: Path, in_header: float | None, sidecars: Sequence[Path]) -> RepetitionTime:
    """Settle an image's repetition time. The sidecar wins, since headers often say 1 or 0, and there is no default.

    Parameters
    ----------
    path : Path
        The image, for messages.
    in_header : float or None
        The seconds that the image's header gives, if it gives any.
    sidecars : sequence of Path
        JSON files. The first that has `RepetitionTime` is used.
    """
    seconds = in_header
    source = f"the header of {path}"
    for sidecar in sidecars:
        in_sidecar = read_json(sidecar).get("RepetitionTime")
        if in_sidecar is not None:
            seconds = in_sidecar
            source = str(sidecar)
            break

    if not (isinstance(seconds, int | float) and _SHORTEST_SECONDS <= seconds <= _LONGEST_SECONDS):
        raise InputError(
            f"The repetition time in {source} is {seconds!r}; seconds between {_SHORTEST_SECONDS} and "
            f"{_LONGEST_SECONDS} are needed. Put RepetitionTime in the JSON sidecar, or give --repetition-time."
        )
    if in_header is None or abs(in_header - seconds) < _TOLERANCE_SECONDS:
        return RepetitionTime(float(seconds), notes=[])
    note = f"The header gives a repetition time of {in_header:g} s; the sidecar's {seconds:g} s was used."
    return RepetitionTime(float(seconds), notes=[note])
