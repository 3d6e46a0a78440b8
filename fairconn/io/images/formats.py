"""Telling an image's format from its name, and opening it."""

from collections.abc import Sequence
from pathlib import Path

from fairconn.errors import InputError
from fairconn.io.images.base import Bold
from fairconn.io.images.cifti import open_cifti
from fairconn.io.images.gifti import open_gifti
from fairconn.io.images.nifti import open_nifti

# The ending of the BOLD images that we write in each format.
EXTENSIONS = {"cifti": ".dtseries.nii", "nifti": ".nii.gz", "gifti": ".func.gii"}


def format_of(path: Path) -> str:
    """Name a BOLD image's format: "gifti", "cifti" or "nifti"."""
    if path.suffix == ".gii":
        return "gifti"
    if path.name.endswith(EXTENSIONS["cifti"]):
        return "cifti"
    return "nifti"


def open_bold(files: Sequence[Path]) -> Bold:
    """Open one NIfTI or CIFTI file, or the left and the right GIFTI file, without reading the data."""
    file_format = format_of(files[0])
    if file_format == "gifti" and len(files) == 2:
        return open_gifti(left=files[0], right=files[1])
    if file_format == "cifti" and len(files) == 1:
        return open_cifti(files[0])
    if file_format == "nifti" and len(files) == 1:
        return open_nifti(files[0])
    raise InputError(f"{files[0]}: give one NIfTI or CIFTI file, or the left and then the right GIFTI file.")
