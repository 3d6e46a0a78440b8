"""An analysis's folder. Its stages (cohort, prediction, audit) are each published whole, and recorded last."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from fairconn import __version__
from fairconn.errors import InputError
from fairconn.io.columns import describe_table
from fairconn.io.files import read_json, restore_cell, write_json, write_table

FORMAT = 1
_TEXT_COLUMNS = (
    *(
        "participant_id",
        "session",
        "target",
        "region",
        "comparison",
        "variable",
        "strategy",
        "atlas",
        "confounds",
    ),
    *("pipeline", "first", "second", "network_1", "network_2", "trained_on", "reason", "same_scan_as"),
)


class AnalysisFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def stages(self) -> dict[str, dict[str, Any]]:
        record: Any = (
            read_json(self.path / "analysis.json") if (self.path / "analysis.json").exists() else {"format": FORMAT}
        )
        if record.get("format") != FORMAT:
            raise InputError(f"{self.path} was written by a newer fairconn. Upgrade, or use another --analysis.")
        return record.get("stages", {})

    def holds(self, stage: str, key: str) -> bool:
        """Whether this very stage is here, with every file at the size that it was written with."""
        record: Any = self.stages().get(stage, {})
        files = ((self.path / name, size) for name, size in record.get("files", {}).items())
        return record.get("key") == key and all(path.exists() and path.stat().st_size == size for path, size in files)

    def remove(self, *names: str) -> None:
        stages = self.stages()
        gone = [stages.pop(name) for name in names if name in stages]
        if gone:
            self._record(stages)
        for name in (name for stage in gone for name in [*stage["files"], "report.html"]):
            (self.path / Path(name).name).unlink(missing_ok=True)

    def publish(
        self,
        stage: str,
        key: str,
        record: Mapping[str, Any],
        tables: Mapping[str, pd.DataFrame],
        others: Sequence[Callable[[Path], Path]] = (),
    ) -> None:
        """Replace a stage. `others` each write one more file into the folder. New predictions void the audit."""
        self.remove(stage, *["audit"] * (stage == "prediction"))
        files = [write(self.path) for write in others]
        for name, table in tables.items():
            sidecar = describe_table(name, table.columns) | {
                "Software": f"fairconn {__version__}",
                "Settings": record["settings"],
            }
            files += [
                write_table(self.path / f"{name}.tsv", table),
                write_json(self.path / f"{name}.json", sidecar),
            ]
        sizes = {path.name: path.stat().st_size for path in files}
        self._record(self.stages() | {stage: {"key": key, **record, "files": sizes}})

    def _record(self, stages: Mapping[str, Any]) -> None:
        write_json(self.path / "analysis.json", {"format": FORMAT, "stages": stages})

    def table(self, name: str) -> pd.DataFrame:
        """A published table; empty if no stage has it."""
        if not any(f"{name}.tsv" in stage["files"] for stage in self.stages().values()):
            return pd.DataFrame()
        options: dict[str, Any] = {
            "na_values": "n/a",
            "keep_default_na": False,
            "dtype": dict.fromkeys(_TEXT_COLUMNS, object),
        }
        table = pd.read_csv(self.path / f"{name}.tsv", sep="\t", **options)
        return table.assign(
            **{text: table[text].map(restore_cell, na_action="ignore") for text in _TEXT_COLUMNS if text in table}
        )
