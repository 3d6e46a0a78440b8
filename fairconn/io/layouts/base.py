"""What a layout finds: scans, each with the images that exist of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fairconn.io.images import format_of


@dataclass(frozen=True)
class Image:
    """A scan in one space.

    Attributes
    ----------
    files : tuple of Path
        One NIfTI or CIFTI file, or the left and the right GIFTI file.
    entities : mapping of str to str
        Its `space`, and perhaps `cohort`, `res` or `den`.
    mask : Path or None
        A volume's brain mask.
    aseg : Path or None
        A FreeSurfer segmentation in the volume's space.
    tissue_masks : mapping of str to Path
        The pipeline's own masks for the signals "white_matter" and "csf".
    variant : str
        How HCP data were cleaned: "minimal", "fix" or "2025". It is empty for other data.
    registration : str
        How HCP's surfaces were aligned: "MSMAll" or "MSMSulc". It is empty for other data.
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
        """The files' format: "nifti", "cifti" or "gifti"."""
        return format_of(self.files[0])

    @property
    def space(self) -> str:
        """The label of the space, which is empty for the scan's native space."""
        return self.entities.get("space", "")

    @property
    def inputs(self) -> list[Path]:
        """Every file that may be read for this image."""
        paths = [*self.files, self.mask, self.aseg, *self.tissue_masks.values()]
        return [path for path in paths if path is not None]


@dataclass(frozen=True)
class Scan:
    """One acquisition.

    Attributes
    ----------
    entities : mapping of str to str
        The BIDS entities that name it, such as `sub`, `task` and `run`.
    images : list of Image
        Its preprocessed series, in each space and variant.
    confounds : list of Path
        Its confounds table, or its motion files.
    problem : str
        Where it has no image that can be used, why that is and what to do.
    """

    entities: Mapping[str, str]
    images: list[Image]
    confounds: list[Path]
    problem: str = ""


@dataclass(frozen=True)
class Layout:
    """One pipeline's way of arranging its files.

    Attributes
    ----------
    participants : callable
        `participants(root)` lists the participants' labels.
    scans : callable
        `scans(root, participant)` lists one participant's scans, or none where the data are in another layout. It may
        look inside that participant's folder alone.
    """

    participants: Callable[[Path], list[str]]
    scans: Callable[[Path, str], list[Scan]]


def existing(*paths: Path) -> list[Path]:
    """Keep the paths that exist."""
    return [path for path in paths if path.exists()]


def first_existing(*paths: Path) -> Path | None:
    """Give the first of the paths that exists, if any does."""
    for path in paths:
        if path.exists():
            return path
    return None


def bids_participants(root: Path) -> list[str]:
    """List the labels of a dataset's `sub-*` folders."""
    return [folder.name.removeprefix("sub-") for folder in root.glob("sub-*/")]


def func_folders(folder: Path) -> list[Path]:
    """List the `func` folders in a participant's folder, and in each of its sessions."""
    return [*folder.glob("func/"), *sorted(folder.glob("ses-*/func/"))]
