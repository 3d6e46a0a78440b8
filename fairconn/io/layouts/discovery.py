"""Finding a participant's scans, without indexing anybody else's.

To support another layout, write a module with a `Layout`, as `hcp.py` does, and add it to `LAYOUTS`.
"""

from pathlib import Path

from fairconn.errors import DatasetError
from fairconn.io.entities import build_name
from fairconn.io.layouts.base import Scan
from fairconn.io.layouts.dcan import DCAN
from fairconn.io.layouts.fmriprep import FMRIPREP
from fairconn.io.layouts.hcp import HCP
from fairconn.settings.common import Selection

# They are tried in this order.
LAYOUTS = (FMRIPREP, HCP, DCAN)


def dataset_root(input_dir: Path) -> Path:
    """Give the folder that holds the participants. Up to 20.2, fMRIPrep wrote into a folder of its own name."""
    nested = input_dir / "fmriprep"
    if nested.is_dir() and not any(input_dir.glob("sub-*")):
        return nested
    return input_dir


def list_participants(root: Path, selection: Selection) -> list[str]:
    """List the labels of the selected participants, or else of everybody in the dataset, sorted and without `sub-`."""
    if selection.participant_label:
        return sorted({label.removeprefix("sub-") for label in selection.participant_label})
    participants: set[str] = set()
    for layout in LAYOUTS:
        participants.update(layout.participants(root))
    if not participants:
        raise DatasetError(
            f"{root} holds neither sub-* folders nor HCP's <id>/MNINonLinear. Give the folder of preprocessed data."
        )
    return sorted(participants)


def find_scans(root: Path, participant: str) -> list[Scan]:
    """Find a participant's scans in the first layout that has any, in the order of their BIDS names."""
    for layout in LAYOUTS:
        scans = layout.scans(root, participant)
        if scans:
            return sorted(scans, key=lambda scan: build_name(scan.entities, "bold", ""))
    return []
