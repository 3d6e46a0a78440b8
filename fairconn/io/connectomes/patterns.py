"""SOURCE: a path with `{participant}` in it, or one .npz with an array for each participant."""

import glob
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from fairconn.errors import InputError, MissingInputError, UsageError, listed
from fairconn.io.connectomes.arrays import list_members
from fairconn.io.connectomes.source import File, Source
from fairconn.io.phenotypes import Visit
from fairconn.models.spelling import natural_order, participant_key
from fairconn.settings.group import Sources

PLACEHOLDER = "{participant}"


def find_by_pattern(pattern: Path, settings: Sources, known: Collection[str]) -> Source:
    """`known` are the phenotype tables' keys, which settle where an ID ends when `*` is beside it."""
    is_series = settings.timeseries is not None
    if PLACEHOLDER in str(pattern):
        candidates = [
            (File(path, is_series), ids) for path, ids in _matches(str(pattern)) if path.stem != "participants"
        ]
    elif pattern.suffix == ".npz":
        candidates = [(File(pattern, is_series, member), [member]) for member in list_members(pattern)]
    else:
        raise UsageError(f"{pattern} must have {PLACEHOLDER} where the ID stands, or be one .npz file.")
    if not candidates:
        raise MissingInputError(
            f"No file matches {pattern}. Check the path, and quote it so that the shell leaves it alone."
        )
    found: dict[str, tuple[File, str]] = {}
    for file, ids in candidates:
        labels = {participant_key(text): text for text in sorted(ids, key=len)}
        if len(labels) > 1 and known:
            labels = {key: text for key, text in labels.items() if key in known}
        if len(labels) > 1:
            raise InputError(
                f"{file} could belong to {listed(labels.values(), 4)}. Spell out the name around {PLACEHOLDER}."
            )
        for key, label in labels.items():
            if found.setdefault(key, (file, label))[0] != file:
                raise InputError(
                    f"Two files match participant {label}: {found[key][0]} and {file}. Narrow the pattern to one."
                )
    keys = sorted(found, key=natural_order)
    files, spelt = (
        {Visit(key): [found[key][0]] for key in keys},
        {Visit(key): (found[key][1], "") for key in keys},
    )
    return Source(
        "time series" if is_series else "matrices",
        settings,
        files,
        spelt,
        unmatched_files=len(candidates) - len(found),
    )


def _matches(pattern: str) -> Iterator[tuple[Path, list[str]]]:
    """Each file that fits, with every stretch of its path that could be the ID."""

    def as_regex(text: str) -> str:
        return re.escape(text).replace(r"\*", "[^/]*")

    before, *after = pattern.split(PLACEHOLDER)
    head, tail = re.compile(as_regex(before)), re.compile("([^/]+)".join(map(as_regex, after)))
    fixed = len(before.partition("*")[0])
    wildcards = re.sub(
        r"\*+", "*", "*".join(glob.escape(part) for part in pattern.replace(PLACEHOLDER, "*").split("*"))
    )
    for path in sorted(glob.glob(wildcards)):  # noqa: PTH207  (the pattern is absolute)
        # Beside `*`, an ID does not start or end in the middle of a number.
        cuts = [
            at for at in range(fixed, len(path) + 1) if not (path[at - 1].isdigit() and path[at : at + 1].isdigit())
        ]
        starts = [at for at in (cuts if "*" in before else [fixed]) if head.fullmatch(path, 0, at)]
        ends = [
            (at, found)
            for at in (cuts if after[0].startswith("*") else range(fixed, len(path) + 1))
            if (found := tail.fullmatch(path, at))
        ]
        ids = [
            path[start:end]
            for start in starts
            for end, found in ends
            if start < end
            and "/" not in path[start:end]
            and all(participant_key(path[start:end]) == participant_key(again) for again in found.groups())
        ]
        if ids:
            yield Path(path), ids
