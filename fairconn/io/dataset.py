"""What makes OUTPUT a BIDS derivative dataset of ours."""

from pathlib import Path

from fairconn import __version__
from fairconn.errors import OutputError
from fairconn.io.files import read_json, write_json, write_text

_IGNORED = (
    "*.html",
    "logs",
    "log",
    "figures",
    "group",
    *(f"*_{suffix}.*" for suffix in ("timeseries", "relmat", "outliers", "motion", "design", "qc")),
    "*_stat-coverage_bold.tsv",
    "*.dtseries.nii",
    "*.func.gii",
    "*_space-fs*_bold.json",
)


def describe_dataset(input_dir: Path, output_dir: Path) -> None:
    """Make OUTPUT a derivative dataset of ours, unless it is somebody else's."""
    path = output_dir / "dataset_description.json"
    if path.exists():
        if not made_by_us(output_dir):
            raise OutputError(f"{output_dir} is a dataset that fairconn did not make. Give another folder as OUTPUT.")
        return
    write_text(output_dir / ".bidsignore", "\n".join(_IGNORED) + "\n")
    description = {
        **{"Name": "fairconn outputs", "BIDSVersion": "1.11.1", "DatasetType": "derivative"},
        "GeneratedBy": [{"Name": "fairconn", "Version": __version__}],
        "DatasetLinks": {"preprocessed": input_dir.as_uri()},
    }
    write_json(path, description)


def made_by_us(folder: Path) -> bool:
    path = folder / "dataset_description.json"
    return path.exists() and any(tool.get("Name") == "fairconn" for tool in read_json(path).get("GeneratedBy", []))


def atlas_folder(output_dir: Path, label: str) -> Path:
    return output_dir / "sourcedata" / "atlases" / f"atlas-{label}"
