"""What a layout finds: scans, each with the images that exist of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fairconn.io.images import format_of


@dataclass(frozen=True)
class Image:
    """A scan in one space. `entities` holds its `space`, and perhaps `cohort`, `res` or `den`.

    `variant` and `registration` say how HCP data were cleaned and aligned.
    """

    files: tuple[Path, ...]
    entities: Mapping[str, str]
    mask: Path | None = None
    aseg: Path | None = None
    tissue_masks: Mapping[str, Path] = field(default_factory=dict)
    variant: str = ""
    registration: str = ""

    @property
    def format(self) -> str:
        return format_of(self.files[0])

    @property
    def space(self) -> str:
        return self.entities.get("space", "")

    @property
    def inputs(self) -> list[Path]:
        return [*self.files, *filter(None, [self.mask, self.aseg]), *self.tissue_masks.values()]


@dataclass(frozen=True)
class Scan:
    """One acquisition. Where it has no image that can be used, `problem` says why."""

    entities: Mapping[str, str]
    images: list[Image]
    confounds: list[Path]
    problem: str = ""


@dataclass(frozen=True)
class Layout:
    """`scans(root, participant)` may look inside that participant's folder alone."""

    participants: Callable[[Path], list[str]]
    scans: Callable[[Path, str], list[Scan]]


def existing(*paths: Path) -> list[Path]:
    return [path for path in paths if path.exists()]


def first_existing(*paths: Path) -> Path | None:
    return next(iter(existing(*paths)), None)


def bids_participants(root: Path) -> list[str]:
    return [folder.name.removeprefix("sub-") for folder in root.glob("sub-*/")]


def func_folders(folder: Path) -> list[Path]:
    return [*folder.glob("func/"), *sorted(folder.glob("ses-*/func/"))]
