"""SOURCE: a path with `{participant}` in it, or one .npz with an array for each participant."""

import glob
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from fairconn.errors import InputError, MissingInputError, UsageError, listed
from fairconn.io.connectomes.arrays import list_members
from fairconn.io.connectomes.source import File, Source
from fairconn.io.phenotypes import Visit
from fairconn.models.spelling import natural_order, participant_key
from fairconn.settings.group import Sources

PLACEHOLDER = "{participant}"


class _Candidate(NamedTuple):
    """A file that fits the pattern, with every stretch of its path that could be the participant's ID."""

    file: File
    possible_ids: list[str]


def find_by_pattern(pattern: Path, settings: Sources, known: Collection[str]) -> Source:
    """Find one file for each participant.

    Parameters
    ----------
    pattern : Path
        A path with `{participant}` where the ID stands and `*` for any other text, or an .npz archive.
    settings : Sources
        These say whether the files are time series or matrices.
    known : collection of str
        The phenotype tables' participant keys, which settle where an ID ends when `*` is beside it.

    Returns
    -------
    Source
        The files, in the natural order of their IDs.
    """
    is_series = settings.timeseries is not None
    candidates = _list_candidates(pattern, is_series)
    if not candidates:
        raise MissingInputError(
            f"No file matches {pattern}. Check the path, and quote it so that the shell leaves it alone."
        )

    files: dict[str, File] = {}
    labels: dict[str, str] = {}
    for candidate in candidates:
        label = _choose_id(candidate, known)
        if label is None:
            continue
        key = participant_key(label)
        if key not in files:
            files[key] = candidate.file
            labels[key] = label
        elif files[key] != candidate.file:
            raise InputError(
                f"Two files match participant {label}: {files[key]} and {candidate.file}. Narrow the pattern to one."
            )

    keys = sorted(files, key=natural_order)
    return Source(
        description="time series" if is_series else "matrices",
        settings=settings,
        files={Visit(key): [files[key]] for key in keys},
        labels={Visit(key): (labels[key], "") for key in keys},
        unmatched_files=len(candidates) - len(files),
    )


def _list_candidates(pattern: Path, is_series: bool) -> list[_Candidate]:
    if PLACEHOLDER in str(pattern):
        matcher = _Matcher(str(pattern))
        candidates = []
        for name in matcher.list_paths():
            path = Path(name)
            possible_ids = matcher.possible_ids(name)
            # `{participant}.tsv` also fits the phenotype table that lies beside the files.
            if possible_ids and path.stem != "participants":
                candidates.append(_Candidate(File(path, is_series), possible_ids))
        return candidates
    if pattern.suffix == ".npz":
        return [_Candidate(File(pattern, is_series, member), [member]) for member in list_members(pattern)]
    raise UsageError(
        f"{pattern} must have {PLACEHOLDER} where the ID stands, or be one .npz file. Matrices may also be one stack, "
        "in an .npy or .mat file."
    )


def _choose_id(candidate: _Candidate, known: Collection[str]) -> str | None:
    """Give the ID as the file spells it, or None where it could be several and the tables know none of them."""
    # Of the spellings of one ID, such as 51 and 0051, the longest comes last and is kept.
    spellings = {participant_key(text): text for text in sorted(candidate.possible_ids, key=len)}
    ids = list(spellings.values())
    if len(ids) > 1 and known:
        ids = [text for key, text in spellings.items() if key in known]
    if len(ids) > 1:
        raise InputError(f"{candidate.file} could belong to {listed(ids, 4)}. Spell out the name around {PLACEHOLDER}.")
    return ids[0] if ids else None


class _Matcher:
    """A pattern, taken apart at its first `{participant}` into a head and a tail.

    An ID can start wherever the head fits all that is before it, and end wherever the tail fits all that is after it.
    Each further `{participant}` is a group of the tail, and must be the same ID.
    """

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        before, *after = pattern.split(PLACEHOLDER)
        self.head = re.compile(_as_regex(before))
        self.tail = re.compile("([^/]+)".join(_as_regex(text) for text in after))
        self.star_before = "*" in before
        self.star_after = after[0].startswith("*")
        self.n_fixed = len(before.partition("*")[0])  # the characters that every path starts with

    def list_paths(self) -> list[str]:
        """List the paths that fit when any text may stand for the ID."""
        literals = self.pattern.replace(PLACEHOLDER, "*").split("*")
        wildcards = "*".join(glob.escape(literal) for literal in literals)
        wildcards = re.sub(r"\*+", "*", wildcards)
        return sorted(glob.glob(wildcards))  # noqa: PTH207  (the pattern is absolute)

    def possible_ids(self, path: str) -> list[str]:
        """List every stretch of a path that could be the ID."""
        positions = range(self.n_fixed, len(path) + 1)
        # Beside `*`, an ID does not start or end in the middle of a number.
        boundaries = [position for position in positions if not _splits_number(path, position)]
        starts = boundaries if self.star_before else [self.n_fixed]
        ends = boundaries if self.star_after else positions

        repeats_after = {}
        for end in ends:
            tail = self.tail.fullmatch(path, end)
            if tail:
                repeats_after[end] = tail.groups()

        ids = []
        for start in starts:
            if not self.head.fullmatch(path, 0, start):
                continue
            for end, repeats in repeats_after.items():
                text = path[start:end]
                if not text or "/" in text:
                    continue
                if all(participant_key(text) == participant_key(repeat) for repeat in repeats):
                    ids.append(text)
        return ids


def _as_regex(text: str) -> str:
    """Translate part of a pattern, in which `*` is any text within one folder's or file's name."""
    return re.escape(text).replace(r"\*", "[^/]*")


def _splits_number(path: str, position: int) -> bool:
    return path[position - 1].isdigit() and path[position : position + 1].isdigit()
