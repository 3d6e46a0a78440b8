"""Connectomes in a BIDS derivative dataset: ours, XCP-D's of any generation, or giga_connectome's."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairconn.errors import InputError, MissingInputError, NothingSelectedError, UsageError, listed, suggest
from fairconn.io.connectomes.source import QUALITY_MEASURES, File, Source
from fairconn.io.dataset import atlas_folder, made_by_us
from fairconn.io.entities import parse_name
from fairconn.io.files import read_json, read_text
from fairconn.io.layouts.base import func_folders
from fairconn.io.phenotypes import Visit
from fairconn.io.series import read_numeric_columns
from fairconn.models.spelling import natural_order, participant_key, session_key
from fairconn.settings.common import Selection
from fairconn.settings.group import Sources
from fairconn.settings.participant import KINDS
from fairconn.settings.recipe import as_label

_RUN = ("sub", "ses", "task", "acq", "ce", "rec", "dir", "run")
_STRATEGY_IN_DESC = re.compile(r"^mean|^.*?denoise")


@dataclass(frozen=True)
class _Found:
    path: Path
    entities: dict[str, str]
    suffix: str

    @property
    def visit(self) -> Visit:
        return Visit(participant_key(self.entities["sub"]), session_key(self.entities.get("ses", "")))

    @property
    def run(self) -> tuple[str, ...]:
        return tuple(self.entities.get(key, "") for key in _RUN)

    @property
    def atlas(self) -> str:
        """Before 0.6, giga_connectome put the atlas's size before the strategy in `desc`."""
        size = re.match(r"\d+(Parcels\d+Networks|dimensions)?(?!\d*volumes)", self.entities.get("desc", ""))
        return self.entities.get("atlas", self.entities.get("seg", "")) + (size[0] if size else "")

    @property
    def strategy(self) -> str:
        description = self.entities.get("desc", "")
        return _STRATEGY_IN_DESC.sub("", re.sub(r"^\d+(Parcels\d+Networks|dimensions)?", "", description), count=1)

    @property
    def measure(self) -> str:
        return next(
            (self.entities[key].lower() for key in ("stat", "meas", "measure") if key in self.entities),
            "mean",
        )


class Derivatives:
    """The selected files of one dataset, listed once."""

    def __init__(self, folders: Sequence[Path], selection: Selection) -> None:
        wanted = {participant_key(label) for label in selection.participant_label}
        for self.root in folders:
            self.ours = made_by_us(self.root)
            people = [
                path for path in sorted(self.root.glob("sub-*/")) if not wanted or participant_key(path.name) in wanted
            ]
            paths = (path for person in people for folder in func_folders(person) for path in folder.iterdir())
            names = ((path, parse_name(path.name)) for path in paths if path.suffix == ".tsv")
            self.found = [
                _Found(path, name.entities, name.suffix) for path, name in names if name and "sub" in name.entities
            ]
            if self._connectomes() or (self.ours and self.found):
                break
        else:
            raise MissingInputError(
                f"There are no connectomes in {' or '.join(map(str, folders))}. Run the participant level first, or "
                "give --connectomes or --timeseries."
            )
        if sessions := [session_key(label) for label in selection.session_label]:
            if not (chosen := [found for found in self.found if found.visit.session in (*sessions, "")]):
                raise NothingSelectedError(
                    f"{self.root} has no session {listed(selection.session_label)}. Check --session-label."
                )
            self.found = chosen
        self._narrow("task", "--task-id", [task.removeprefix("task-") for task in selection.task_id])
        self._narrow("space", "--space", [selection.space] if selection.space else [])

    def _connectomes(self) -> list[_Found]:
        if self.ours:
            return [
                found
                for found in self.found
                if found.suffix == "relmat" and found.entities.get("desc", "").startswith("mean")
            ]
        # `desc-<N>volumes` are subsets of a run.
        return [
            found
            for found in self.found
            if found.suffix in ("relmat", "conmat", "timeseries")
            and found.atlas
            and not found.entities.get("desc", "").endswith("volumes")
        ]

    def _narrow(self, entity: str, flag: str, wanted: Sequence[str]) -> None:
        present = {found.entities.get(entity, "") for found in self._connectomes()}
        chosen = [_one(flag, label, present, self.root) for label in [*wanted] or (None,)] if present else []
        self.found = [found for found in self.found if not chosen or found.entities.get(entity, chosen[0]) in chosen]

    def _strategy(self, found: _Found) -> str:
        return found.entities.get("desc", "").removeprefix("mean") if self.ours else found.strategy

    def strategies(self) -> dict[str, str]:
        """Each strategy's label in file names, by its name. Ours has no label where it ran alone."""
        summaries = [
            found for found in self.found if found.suffix == "qc" and found.entities.get("desc", "").startswith("mean")
        ]
        labels = {self._strategy(found) for found in self._connectomes() + summaries * self.ours}
        alone = next((found for found in summaries if found.entities["desc"] == "mean"), None) if self.ours else None
        name = as_label(_read_row(alone.path)["strategy"]) if alone else "default"
        return {label or (name if name not in labels else "default"): label for label in sorted(labels)}

    def source(self, settings: Sources) -> Source:
        strategies = self.strategies()
        strategy = _one("--strategy", settings.strategy, set(strategies), self.root)
        found = [one for one in self._connectomes() if self._strategy(one) == strategies[strategy]]
        atlas = _one("--atlas", settings.atlas, {one.atlas for one in found}, self.root) if found else ""
        by_visit = defaultdict(list)
        for one in (one for one in found if one.atlas == atlas and one.measure in ("mean", KINDS[settings.kind])):
            by_visit[one.visit].append(one)
        if found and not by_visit:
            raise MissingInputError(
                f"{self.root} has no {settings.kind} matrices. Make them with --kinds {settings.kind}."
            )
        runs = {visit: _runs(by_visit[visit]) for visit in sorted(by_visit, key=lambda v: (natural_order(v[0]), v[1]))}
        beside = defaultdict(list)
        for one in self.found:
            beside[one.run].append(one)
        files = {visit: [self._file(one, beside[one.run]) for one in own] for visit, own in runs.items()}
        quality = self._our_quality(strategies[strategy]) if self.ours else _other_quality(runs, beside)
        labels = {one.visit: (f"sub-{one.entities['sub']}", one.entities.get("ses", "")) for one in self.found}
        if len({one.entities["sub"] for one in self.found}) > len({visit.participant for visit in labels}):
            twice = sorted(
                {one.entities["sub"] for one in self.found if f"sub-{one.entities['sub']}" != labels[one.visit][0]}
            )
            raise InputError(
                f"{self.root} has folders whose IDs differ only in padding or case: {listed(twice)}. Rename them."
            )
        first = next((own[0] for own in runs.values()), None)
        size = re.search(r"(\d+?)(Parcels\d+Networks|dimensions)$", atlas.replace("Schaefer2018", ""))
        images = sorted(atlas_folder(self.root, atlas).glob("*_dseg.[dn]*"))
        return Source(
            f"the atlas {atlas} and the strategy {strategy}",
            *(settings, files, labels, quality),
            atlas=images[0] if images and self.ours else None,
            n_regions=int(size[1]) if size and first and "meas" in first.entities else None,
            recipe=read_json(first.path.with_suffix(".json"))["Settings"] if self.ours and first else None,
        )

    def _file(self, found: _Found, beside: Sequence[_Found]) -> File:
        is_series = found.suffix == "timeseries"
        masks = sorted(one.path for one in beside if one.suffix == "outliers")
        return File(found.path, is_series, outliers=masks[0] if is_series and masks else None)

    def _our_quality(self, label: str) -> pd.DataFrame:
        summaries = [one for one in self.found if one.suffix == "qc" and one.entities.get("desc") == f"mean{label}"]
        rows = pd.DataFrame(
            [_read_row(one.path) for one in summaries],
            columns=["participant_id", "pipeline", "included", "reason", *QUALITY_MEASURES],
        )
        if len(pipelines := rows.groupby("pipeline")["participant_id"].first()) > 1:
            raise InputError(
                f"{listed(pipelines, 3)} in {self.root} were processed with different settings or versions, which are "
                "never mixed. Rerun the participant level on everybody."
            )
        rows = rows.assign(
            included=rows["included"] == "true",
            **{name: pd.to_numeric(rows[name], errors="coerce") for name in QUALITY_MEASURES},
        )
        by_visit = defaultdict(list)
        for one, row in zip(summaries, rows.to_dict("records"), strict=True):
            by_visit[one.visit].append(row)
        return _quality_table(
            {visit: [row for row in own if row["included"]] or own for visit, own in by_visit.items()}
        )


def _one(flag: str, wanted: str | None, present: set[str], root: Path) -> str:
    if wanted is None:
        if len(present) > 1:
            raise UsageError(
                f"{root} holds several, which are never mixed: {listed(sorted(present), 20)}. Choose with {flag}."
            )
        return next(iter(present))
    by_label = {as_label(name).casefold(): name for name in present}
    if wanted not in present and as_label(wanted).casefold() not in by_label:
        raise NothingSelectedError(f"{root} has nothing for {flag} {wanted}. {suggest(wanted, sorted(present))}")
    return wanted if wanted in present else by_label[as_label(wanted).casefold()]


def _runs(found: Sequence[_Found]) -> list[_Found]:
    """One file for each run: its matrix, or else its series. A combined file counts only where its runs are absent."""
    by_run: dict[tuple[str, ...], _Found] = {}
    for one in sorted(found, key=lambda one: (one.suffix == "timeseries", one.path)):
        other = by_run.setdefault(one.run, one)
        if other is not one and (other.suffix == "timeseries") == (one.suffix == "timeseries"):
            raise InputError(f"{other.path} and {one.path.name} are of one run. Keep one, or give --connectomes.")

    def combines(whole: tuple[str, ...], part: tuple[str, ...]) -> bool:
        return (
            whole != part
            and whole[:-2] == part[:-2]
            and all(a in ("", b) for a, b in zip(whole[-2:], part[-2:], strict=True))
        )

    return [one for run, one in by_run.items() if not any(combines(run, other) for other in by_run)]


def _read_row(path: Path) -> dict[str, Any]:
    header, row, *_ = [*read_text(path).splitlines(), "", ""]
    return {
        name: None if cell == "n/a" else cell for name, cell in zip(header.split("\t"), row.split("\t"), strict=False)
    }


def _other_quality(runs: dict[Visit, list[_Found]], beside: dict[tuple[str, ...], list[_Found]]) -> pd.DataFrame:
    return _quality_table({visit: [_run_motion(one, beside[one.run]) for one in own] for visit, own in runs.items()})


def _run_motion(found: _Found, beside: Sequence[_Found]) -> dict[str, Any]:
    for one in (one for one in beside if one.suffix == "qc"):
        row = _read_row(one.path)
        return {"mean_fd": row.get("mean_fd"), "mean_dvars": row.get("mean_dvars_initial")}
    for one in (one for one in beside if one.suffix == "motion"):
        return {"mean_fd": np.nanmean(read_numeric_columns(one.path).get("framewise_displacement", [0.0]))}
    stem = "_".join(f"{key}-{found.entities[key]}" for key in (*_RUN, "desc") if key in found.entities)
    sidecar = found.path.with_name(f"{stem}_timeseries.json")
    return {"mean_fd": read_json(sidecar).get("MeanFramewiseDisplacement")} if sidecar.exists() else {}


def _quality_table(by_visit: dict[Visit, list[dict[str, Any]]]) -> pd.DataFrame:
    """One row a visit: time and degrees of freedom add up over its files, and the rest is averaged."""
    rows = []
    for own in by_visit.values():
        row = {"included": own[0].get("included", True), "reason": own[0].get("reason")}
        for name in QUALITY_MEASURES:
            total = sum(np.nan if one.get(name) is None else float(one[name]) for one in own)
            row[name] = total / len(own) if name.startswith("mean") else total
        rows.append(row)
    table = pd.DataFrame(rows, pd.Index(list(by_visit), tupleize_cols=False), ["included", "reason", *QUALITY_MEASURES])
    return table.drop(columns=[name for name in QUALITY_MEASURES if table[name].isna().all()])
