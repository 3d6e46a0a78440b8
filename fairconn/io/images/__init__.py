"""BOLD images in NIfTI, CIFTI and GIFTI."""

from collections.abc import Sequence
from pathlib import Path

from fairconn.errors import InputError
from fairconn.io.files import read_json
from fairconn.io.images.base import Bold
from fairconn.io.images.cifti import open_cifti
from fairconn.io.images.gifti import open_gifti
from fairconn.io.images.nifti import open_nifti

EXTENSIONS = {"cifti": ".dtseries.nii", "nifti": ".nii.gz", "gifti": ".func.gii"}


def format_of(path: Path) -> str:
    return "gifti" if path.suffix == ".gii" else "cifti" if path.name.endswith(".dtseries.nii") else "nifti"


def open_bold(files: Sequence[Path]) -> Bold:
    """Open one NIfTI or CIFTI file, or the left and the right GIFTI file, without reading the data."""
    file_format = format_of(files[0])
    if len(files) != 1 + (file_format == "gifti"):
        raise InputError(f"{files[0]}: give one NIfTI or CIFTI file, or the left and then the right GIFTI file.")
    if file_format == "gifti":
        return open_gifti(*files)
    return open_cifti(files[0]) if file_format == "cifti" else open_nifti(files[0])


def sidecars_of(path: Path) -> list[Path]:
    stem = path.name.partition(".")[0]
    candidates = [path.with_name(stem + ending) for ending in (".json", ".dtseries.json", ".func.json")]
    return [candidate for candidate in candidates if candidate.exists()]


def find_repetition_time(path: Path, in_header: float | None, sidecars: Sequence[Path]) -> tuple[float, list[str]]:
    """The sidecar wins, since headers often say 1 or 0. There is no default."""
    seconds, source = in_header, f"the header of {path}"
    for sidecar in sidecars:
        if (stated := read_json(sidecar).get("RepetitionTime")) is not None:
            seconds, source = stated, str(sidecar)
            break
    if not (isinstance(seconds, int | float) and 0.05 <= seconds <= 20):
        raise InputError(
            f"The repetition time in {source} is {seconds!r}; seconds between 0.05 and 20 are needed. Put "
            "RepetitionTime in the JSON sidecar, or give --repetition-time."
        )
    if in_header is None or abs(in_header - seconds) < 1e-3:
        return float(seconds), []
    return seconds, [f"The header gives a repetition time of {in_header:g} s; the sidecar's {seconds:g} s was used."]
