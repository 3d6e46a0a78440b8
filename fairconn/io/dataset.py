"""What makes OUTPUT a BIDS derivative dataset of ours."""

from pathlib import Path

from fairconn import __version__
from fairconn.errors import OutputError
from fairconn.io.files import read_json, write_json, write_text

_DESCRIPTION = "dataset_description.json"
# BIDS has no names for these yet, so its validator is told to pass over them.
_IGNORED = (
    "*.html",
    "logs",
    "log",
    "figures",
    "group",
    "*_timeseries.*",
    "*_relmat.*",
    "*_outliers.*",
    "*_motion.*",
    "*_design.*",
    "*_qc.*",
    "*_stat-coverage_bold.tsv",
    "*.dtseries.nii",
    "*.func.gii",
    "*_space-fs*_bold.json",
)


def made_by_us(folder: Path) -> bool:
    """Whether a folder is a dataset that fairconn wrote."""
    path = folder / _DESCRIPTION
    if not path.exists():
        return False
    return any(tool.get("Name") == "fairconn" for tool in read_json(path).get("GeneratedBy", []))


def check_ownership(output_dir: Path) -> None:
    """Refuse an OUTPUT that is another tool's dataset."""
    if (output_dir / _DESCRIPTION).exists() and not made_by_us(output_dir):
        raise OutputError(f"{output_dir} is a dataset that fairconn did not make. Give another folder as OUTPUT.")


def describe_dataset(input_dir: Path, output_dir: Path) -> None:
    """Make OUTPUT a derivative dataset of ours, unless it is one already or is somebody else's."""
    check_ownership(output_dir)
    if (output_dir / _DESCRIPTION).exists():
        return
    write_text(output_dir / ".bidsignore", "\n".join(_IGNORED) + "\n")
    description = {
        "Name": "fairconn outputs",
        "BIDSVersion": "1.11.1",
        "DatasetType": "derivative",
        "GeneratedBy": [{"Name": "fairconn", "Version": __version__}],
        "DatasetLinks": {"preprocessed": input_dir.as_uri()},
    }
    write_json(output_dir / _DESCRIPTION, description)


def atlas_folder(output_dir: Path, label: str) -> Path:
    """Name the folder in which OUTPUT keeps an atlas."""
    return output_dir / "sourcedata" / "atlases" / f"atlas-{label}"
