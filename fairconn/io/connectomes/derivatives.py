"""Connectomes in a BIDS derivative dataset: ours, XCP-D's of any generation, or giga_connectome's."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from fairconn.errors import InputError, MissingInputError, NothingSelectedError, UsageError, listed, suggest
from fairconn.io.connectomes.derivative_files import REPEAT_ENTITIES, SCAN_ENTITIES, DerivativeFile, list_tables
from fairconn.io.connectomes.derivative_quality import (
    MEASURE_TYPES_OF_OTHERS,
    check_our_means,
    quality_of_others,
    read_row,
)
from fairconn.io.connectomes.source import File, Source
from fairconn.io.dataset import atlas_folder, made_by_us
from fairconn.io.phenotypes import Visit
from fairconn.models.spelling import natural_order, participant_key, session_key
from fairconn.settings.common import Selection
from fairconn.settings.group import Sources
from fairconn.settings.participant import KINDS
from fairconn.settings.recipe import as_label


class Derivatives:
    """The selected files of one dataset, listed once.

    Parameters
    ----------
    folders : sequence of Path
        Where to look. The first folder that holds connectomes is used.

    Attributes
    ----------
    root : Path
        That folder.
    ours : bool
        Whether our participant level made it.
    tables : list of DerivativeFile
        Its TSVs of the selected people, sessions, tasks and space.
    """

    def __init__(self, folders: Sequence[Path], selection: Selection) -> None:
        participants = {participant_key(label) for label in selection.participant_label}
        for folder in folders:
            self.root = folder
            self.ours = made_by_us(folder)
            self.tables = list_tables(folder, participants)
            # Where we excluded everybody there is no connectome, but there is QC.
            if self._connectomes() or (self.ours and self.tables):
                break
        else:
            raise MissingInputError(
                f"There are no connectomes in {' or '.join(map(str, folders))}. Run the participant level first, or "
                "give --connectomes or --timeseries."
            )
        self._narrow_to_sessions(selection.session_label)
        self._narrow("task", "--task-id", [task.removeprefix("task-") for task in selection.task_id])
        self._narrow("space", "--space", [selection.space] if selection.space else [])

    def strategies(self) -> dict[str, str]:
        """Give each strategy's label in file names, by its name. Ours has no label where it ran alone."""
        summaries = self._our_summaries()
        labels = {self._strategy_label(table) for table in self._connectomes() + summaries}
        unlabelled = next((summary for summary in summaries if summary.description == "mean"), None)
        name_of_unlabelled = "default"
        if unlabelled:
            name = as_label(read_row(unlabelled.path).get("strategy") or "")
            if name not in labels:
                name_of_unlabelled = name
        return {label or name_of_unlabelled: label for label in sorted(labels)}

    def source(self, settings: Sources) -> Source:
        """List the files of one strategy, atlas and kind of matrix."""
        strategies = self.strategies()
        strategy = self._choose("--strategy", settings.strategy, strategies)
        label = strategies[strategy]
        connectomes = [table for table in self._connectomes() if self._strategy_label(table) == label]
        atlas = ""
        if connectomes:
            atlas = self._choose("--atlas", settings.atlas, {table.atlas for table in connectomes})
            connectomes = self._of_kind([table for table in connectomes if table.atlas == atlas], settings.kind)

        tables_by_run = defaultdict(list)
        for table in self.tables:
            tables_by_run[table.run].append(table)
        recipe = None
        atlas_images = []
        if self.ours:
            summaries = [summary for summary in self._our_summaries() if self._strategy_label(summary) == label]
            connectomes, quality, recipe = check_our_means(self.root, connectomes, summaries)
            atlas_images = sorted(atlas_folder(self.root, atlas).glob("*_dseg.[dn]*"))
        runs = _runs_by_visit(connectomes)
        if not self.ours:
            quality = quality_of_others(runs, tables_by_run)
        measure_types = MEASURE_TYPES_OF_OTHERS
        if self.ours:
            measure_types = {"mean_fd": recipe["fd_type"], "mean_dvars": recipe["dvars_type"]} if recipe else {}

        files = {}
        for visit, tables in runs.items():
            files[visit] = [_as_file(table, tables_by_run[table.run]) for table in tables]
        return Source(
            description=f"the atlas {atlas} and the strategy {strategy}",
            settings=settings,
            files=files,
            labels=self._spellings(),
            quality=quality,
            atlas=atlas_images[0] if atlas_images else None,
            n_regions=_stated_size(connectomes[0]) if connectomes else None,
            recipe=recipe,
            measure_types=measure_types,
        )

    def _connectomes(self) -> list[DerivativeFile]:
        """List our mean matrices, or another tool's matrices and series."""
        if self.ours:
            return [table for table in self.tables if table.suffix == "relmat" and table.description.startswith("mean")]
        return [
            table
            for table in self.tables
            if table.suffix in ("relmat", "conmat", "timeseries")
            and table.atlas
            and not table.description.endswith("volumes")  # these are subsets of a run
        ]

    def _our_summaries(self) -> list[DerivativeFile]:
        """List the QC tables of our means."""
        if not self.ours:
            return []
        return [table for table in self.tables if table.suffix == "qc" and table.description.startswith("mean")]

    def _strategy_label(self, table: DerivativeFile) -> str:
        return table.description.removeprefix("mean") if self.ours else table.strategy

    def _narrow_to_sessions(self, labels: Sequence[str]) -> None:
        if not labels:
            return
        sessions = {"", *map(session_key, labels)}  # a file without a session stays
        self.tables = [table for table in self.tables if table.visit.session in sessions]
        if not self.tables:
            raise NothingSelectedError(f"{self.root} has no session {listed(labels)}. Check --session-label.")

    def _narrow(self, entity: str, flag: str, wanted: Sequence[str]) -> None:
        """Keep the tables that have a wanted label of an entity, or that lack the entity."""
        present = {table.entities.get(entity, "") for table in self._connectomes()}
        if not present:
            return
        chosen = [self._choose(flag, label, present) for label in wanted] or [self._choose(flag, None, present)]
        self.tables = [
            table for table in self.tables if entity not in table.entities or table.entities[entity] in chosen
        ]

    def _choose(self, flag: str, wanted: str | None, present: Collection[str]) -> str:
        """Find the label that the user means, whatever its case and punctuation. An only label need not be named."""
        if wanted is None:
            if len(present) > 1:
                raise UsageError(
                    f"{self.root} holds several, which are never mixed: {listed(sorted(present), 20)}. Choose with "
                    f"{flag}."
                )
            if not present:
                raise MissingInputError(f"{self.root} holds no finished results. Run the participant level again.")
            return next(iter(present))
        if wanted in present:
            return wanted
        for label in sorted(present):
            if as_label(label).casefold() == as_label(wanted).casefold():
                return label
        raise NothingSelectedError(f"{self.root} has nothing for {flag} {wanted}. {suggest(wanted, sorted(present))}")

    def _of_kind(self, connectomes: Sequence[DerivativeFile], kind: str) -> list[DerivativeFile]:
        """Keep the matrices of one kind, and the series, from which any kind can be computed."""
        usable = [table for table in connectomes if table.measure in ("mean", KINDS[kind])]
        if not usable:
            raise MissingInputError(f"{self.root} has no {kind} matrices. Make them with --kinds {kind}.")
        return usable

    def _spellings(self) -> dict[Visit, tuple[str, str]]:
        """Give each visit's ID and session as the file names spell them."""
        spellings = {}
        ids_by_key = defaultdict(set)
        for table in self.tables:
            visit = table.visit
            spellings[visit] = (f"sub-{table.entities['sub']}", table.entities.get("ses", ""))
            ids_by_key[visit.participant].add(table.entities["sub"])
        alike = sorted(label for ids in ids_by_key.values() if len(ids) > 1 for label in ids)
        if alike:
            raise InputError(
                f"{self.root} has folders whose IDs differ only in padding or case: {listed(alike)}. Rename them."
            )
        return spellings


def _runs_by_visit(connectomes: Sequence[DerivativeFile]) -> dict[Visit, list[DerivativeFile]]:
    """Group the files by visit, in order of ID, with one file for each run."""
    by_visit = defaultdict(list)
    for table in connectomes:
        by_visit[table.visit].append(table)
    visits = sorted(by_visit, key=lambda visit: (natural_order(visit.participant), visit.session))
    return {visit: _one_for_each_run(by_visit[visit]) for visit in visits}


def _one_for_each_run(tables: Sequence[DerivativeFile]) -> list[DerivativeFile]:
    """Take a run's matrix, or else its series. A file that combines runs counts only where its runs are absent."""
    by_run: dict[tuple[str, ...], DerivativeFile] = {}
    for table in sorted(tables, key=lambda table: (table.is_series, table.path)):
        first = by_run.setdefault(table.run, table)
        if first is not table and first.is_series == table.is_series:
            raise InputError(f"{first.path} and {table.path.name} are of one run. Keep one, or give --connectomes.")
    chosen = list(by_run.values())
    return [table for table in chosen if not any(_combines(table, other) for other in chosen)]


def _combines(whole: DerivativeFile, part: DerivativeFile) -> bool:
    """Whether one file's name is the other's without its direction or its run."""
    if whole is part or whole.labels(*SCAN_ENTITIES) != part.labels(*SCAN_ENTITIES):
        return False
    return all(whole.entities.get(key) in (None, part.entities.get(key)) for key in REPEAT_ENTITIES)


def _as_file(table: DerivativeFile, beside: Sequence[DerivativeFile]) -> File:
    masks = sorted(other.path for other in beside if other.suffix == "outliers")
    if table.is_series and masks:
        return File(table.path, is_series=True, outliers=masks[0])
    return File(table.path, table.is_series)


def _stated_size(connectome: DerivativeFile) -> int | None:
    """Read the atlas's size from one of giga_connectome's names, since its files may leave regions out."""
    size = re.search(r"(\d+?)(Parcels\d+Networks|dimensions)$", connectome.atlas.replace("Schaefer2018", ""))
    if size and "meas" in connectome.entities:
        return int(size[1])
    return None
