"""An analysis's folder: tables with their sidecars, a few other files, and the record of its stages.

A node writes its stage into a folder of this same form, from which it is published.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from fairconn import __version__
from fairconn.errors import InputError, listed
from fairconn.io.analysis_record import StageRecord, Stages, read_stages, write_stages
from fairconn.io.columns import TABLES, describe_table
from fairconn.io.files import checksum, restore_cell, write_json, write_table

_OTHER_RESULTS = (
    "brain.npz",
    "edge_patterns.npz",
    "model.npz",
    "population_patterns.npz",
    "regions_r.nii.gz",
    "regions_r.dscalar.nii",
)
# These stay text even where every cell looks like a number.
_TEXT_COLUMNS = (
    "participant_id",
    "session",
    "target",
    "region",
    "comparison",
    "variable",
    "strategy",
    "atlas",
    "confounds",
    "pipeline",
    "first",
    "second",
    "network_1",
    "network_2",
    "trained_on",
    "reason",
    "same_scan_as",
    "looks_like",
    "column",
    "group",
)


class AnalysisFolder:
    """The files of an analysis's stages: the cohort's QC, the predictions and the audit."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def name(self) -> str:
        """The analysis's name."""
        return self.path.name

    @property
    def report_file(self) -> Path:
        """Where the report is drawn."""
        return self.path / "report.html"

    def stages(self) -> Stages:
        """Read the records of the stages that are here."""
        return read_stages(self.path / "analysis.json")

    def record_stages(self, stages: Stages) -> None:
        """Replace the records."""
        write_stages(self.path / "analysis.json", stages)

    def write_stage(
        self, record: StageRecord, tables: Mapping[str, pd.DataFrame], other_files: Iterable[Path] = ()
    ) -> None:
        """Write one stage into a new folder. `other_files` are there already, and `record` lists no files yet."""
        files = list(other_files)
        for name, table in tables.items():
            sidecar = describe_table(name, table.columns)
            sidecar["Software"] = f"fairconn {__version__}"
            sidecar["Settings"] = record.settings
            files.append(write_table(self.path / f"{name}.tsv", table))
            files.append(write_json(self.path / f"{name}.json", sidecar))
        sizes = {path.name: path.stat().st_size for path in files}
        checksums = {path.name: checksum(path) for path in files}
        self.record_stages(Stages.of(replace(record, files=sizes, checksums=checksums)))

    def changed_files(self, record: StageRecord) -> list[str]:
        """Name a stage's files that are gone, or are no longer as they were written."""
        return [name for name in record.files if not self._is_as_written(name, record)]

    def _is_as_written(self, name: str, record: StageRecord) -> bool:
        path = self.path / name
        if not path.is_file() or path.stat().st_size != record.files[name]:
            return False
        return name not in record.checksums or checksum(path) == record.checksums[name]

    def check_whole(self) -> None:
        """Refuse to go on from a folder in which some results were deleted or edited."""
        changed = [name for record in self.stages().records for name in self.changed_files(record)]
        if changed:
            raise InputError(
                f"In {self.path}, these files are gone or were edited: {listed(changed)}. Restore them, or run the "
                "command that made them again."
            )

    def unrecorded_results(self, stages: Stages) -> list[Path]:
        """List the files that have the name of one of our results, but belong to none of these stages."""
        ours = {*_OTHER_RESULTS, *(f"{table}.{ending}" for table in TABLES for ending in ("tsv", "json"))}
        recorded = {name for record in stages.records for name in record.files}
        return [path for path in self.path.iterdir() if path.name in ours - recorded]

    def table(self, name: str) -> pd.DataFrame:
        """Read a table. It is empty if no stage has it."""
        if not any(f"{name}.tsv" in record.files for record in self.stages().records):
            return pd.DataFrame()
        table = pd.read_csv(
            self.path / f"{name}.tsv",
            sep="\t",
            na_values="n/a",
            keep_default_na=False,
            dtype=dict.fromkeys(_TEXT_COLUMNS, object),
        )
        for column in table.columns.intersection(_TEXT_COLUMNS):
            table[column] = table[column].map(restore_cell, na_action="ignore")
        return table
