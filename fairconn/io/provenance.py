"""The records of what the participant level's results were made from.

``sub-X/log/<mean>.json`` is the manifest of one mean connectome and its runs. ``logs/<name>.json`` is a claim: the
settings or the atlas that one name stands for in the whole of OUTPUT. No record holds an absolute path or the time of
an output, so OUTPUT and INPUT can be copied or moved.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from fairconn.errors import InputError
from fairconn.io.files import checksum, read_json, write_json

MANIFEST_FORMAT = 2
RUNS_PART = "runs"
"""The part of a manifest that all atlases share: the frame masks, the regressors and the QC."""
UNKNOWN_STAMP = ""
"""Format 1 stamped files with their time, which says nothing about a copy."""

_KINDS_OF_CLAIM = ("strategy", "surface", "atlas")
_REPORT_RECORD = "report.json"
_DENSE_ENDINGS = ("_bold.nii.gz", "_bold.dtseries.nii", "_bold.func.gii")


@dataclass(frozen=True)
class RunQuality:
    """The QC of one run under one recipe. FD is in mm, and `reason` says why the run is not included."""

    strategy: str
    included: bool
    reason: str | None
    mean_fd: float
    max_fd: float
    mean_dvars: float
    dummy_scans: int
    frames: int
    frames_kept: int
    seconds_kept: float
    degrees_of_freedom: float
    mean_coverage: float
    parcels_missing: int
    name: str
    notes: list[str]


@dataclass(frozen=True)
class MeanQuality:
    """The QC of one mean connectome. `pipeline` is a hash of the settings, which a cohort must share."""

    participant_id: str
    strategy: str
    pipeline: str
    included: bool
    reason: str | None
    runs: int
    runs_kept: int
    seconds_kept: float
    mean_fd: float
    mean_dvars: float
    mean_coverage: float
    degrees_of_freedom: float
    name: str


@dataclass(frozen=True)
class Origin:
    """What a result was made from.

    Attributes
    ----------
    settings : dict
        The settings, as JSON holds them.
    claims : dict
        The digest of each claim that the result relies on, by the claim's name.
    images : dict
        The size and time of each BOLD image, by its path from INPUT.
    small_files : dict
        The checksum of each other input, by its path from INPUT.
    """

    settings: dict[str, Any] = field(default_factory=dict)
    claims: dict[str, str] = field(default_factory=dict)
    images: dict[str, str] = field(default_factory=dict)
    small_files: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Part:
    """Files that are made, kept and removed together, such as one atlas's Pearson matrices.

    Attributes
    ----------
    origin : Origin
        What they were made from, beyond the origin of their manifest.
    files : dict
        Each file's `output_stamp`, by its path from the participant's folder.
    """

    origin: Origin
    files: dict[str, str]


@dataclass(frozen=True)
class Manifest:
    """The record of one mean connectome and its runs. In format 1, it is that of one command's means.

    Attributes
    ----------
    name : str
        The name of the record's file, without ``.json``.
    origin : Origin
        What every part was made from. Its settings are listed under each recipe's name.
    skipped : list of str
        Why each scan that has no usable image was passed over.
    """

    name: str
    origin: Origin
    runs: list[RunQuality]
    means: list[MeanQuality]
    skipped: list[str]
    parts: dict[str, Part]

    @property
    def files(self) -> set[str]:
        """The paths of all its files, from the participant's folder."""
        return {name for part in self.parts.values() for name in part.files}


def image_stamp(path: Path) -> str:
    """Describe a BOLD image by its size and time, since reading it is most of the work."""
    status = path.stat()
    return f"{status.st_size} bytes at {status.st_mtime_ns}"


def output_stamp(path: Path) -> str:
    """Describe one of our files by its content, or a dense image by its size."""
    if path.name.endswith(_DENSE_ENDINGS):
        return f"{path.stat().st_size} bytes"
    return checksum(path)


def manifest_path(folder: Path, name: str) -> Path:
    """Give the path of a manifest in a participant's folder."""
    return folder / "log" / f"{name}.json"


def report_record_path(folder: Path) -> Path:
    """Give the path of the record that says which manifests a participant's report was drawn from."""
    return folder / "log" / _REPORT_RECORD


def list_manifests(folder: Path) -> list[Path]:
    """List the manifests in a participant's folder, by name."""
    return sorted(path for path in folder.glob("log/[!.]*.json") if path.name != _REPORT_RECORD)


def write_manifest(folder: Path, manifest: Manifest) -> Path:
    """Save a manifest in a participant's folder."""
    return write_json(manifest_path(folder, manifest.name), {"format": MANIFEST_FORMAT, **asdict(manifest)})


def read_manifest(path: Path) -> Manifest:
    """Read a manifest of any format.

    Raises
    ------
    InputError
        If the file is damaged, or of a later format.
    """
    content = read_json(path)
    try:
        if content["format"] == 1:
            origin = Origin(settings=content["settings"], claims=content["claims"])
            parts = {RUNS_PART: _read_part({}, dict.fromkeys(content["files"], UNKNOWN_STAMP))}
        elif content["format"] == MANIFEST_FORMAT:
            origin = Origin(**content["origin"])
            parts = {name: _read_part(part["origin"], part["files"]) for name, part in content["parts"].items()}
        else:
            raise InputError(f"{path} has the format {content['format']!r}, which is too new. Update fairconn.")
        runs = [RunQuality(**run) for run in content["runs"]]
        means = [MeanQuality(**mean) for mean in content["means"]]
        return Manifest(path.stem, origin, runs, means, content["skipped"], parts)
    except KeyError, TypeError, AttributeError:
        raise InputError(f"{path} is not a whole record of results. Run the participant level again.") from None


def _read_part(origin: Mapping[str, Any], files: Mapping[str, str]) -> Part:
    """Leave out any file beyond the participant's folder, since the files of a manifest may be deleted."""
    inside = {}
    for name, stamp in files.items():
        if not name.startswith("/") and ".." not in name.split("/"):
            inside[name] = stamp
    return Part(Origin(**origin), inside)


def write_claim(output_dir: Path, name: str, record: Mapping[str, Any]) -> None:
    """Save what a name stands for in OUTPUT. A file that says so already is left alone, as other tasks read it."""
    path = output_dir / "logs" / f"{name}.json"
    if not has_content(path, record):
        write_json(path, record)


def read_claims(output_dir: Path) -> dict[str, dict[str, Any]]:
    """Read what each name stands for in OUTPUT."""
    paths = sorted(output_dir.glob("logs/*.json"))
    return {path.stem: read_json(path) for path in paths if path.name.startswith(_KINDS_OF_CLAIM)}


def has_content(path: Path, expected: Mapping[str, Any]) -> bool:
    """Whether a small record exists, is whole, and holds what is expected."""
    try:
        return bool(read_json(path) == expected)
    except FileNotFoundError, InputError:
        return False
