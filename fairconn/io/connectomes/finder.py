"""Finding the connectomes that a study names, by a path pattern or among BIDS derivatives."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from fairconn.errors import NothingSelectedError, UsageError
from fairconn.io.connectomes.derivatives import Derivatives
from fairconn.io.connectomes.patterns import PLACEHOLDER, find_by_pattern
from fairconn.io.connectomes.source import Source
from fairconn.io.connectomes.stacks import STACK_ENDINGS, find_in_stack
from fairconn.io.phenotypes.table import Table
from fairconn.models.spelling import participant_key, session_key
from fairconn.settings.common import Selection
from fairconn.settings.group import Sources


class Finder:
    """Finds each source that a study names. Without a SOURCE flag, it looks in OUTPUT and then in INPUT.

    A finder lists the derivatives once, so make a new one for each study.

    Parameters
    ----------
    input_dir, output_dir : Path
        INPUT and OUTPUT.
    selection : Selection
        The participants, sessions, tasks and space to keep.
    known : collection of str
        The participant keys of the phenotype tables. They settle where an ID ends in a file's name.
    tables : sequence of Table, optional
        Those tables. The first one's rows say who is who in a stack.
    """

    def __init__(
        self,
        input_dir: Path,
        output_dir: Path,
        selection: Selection,
        known: Collection[str],
        tables: Sequence[Table] = (),
    ) -> None:
        self.folders = [output_dir, input_dir]
        self.selection = selection
        self.known = known
        self.tables = tables

    @cached_property
    def derivatives(self) -> Derivatives:
        """The selected files of the first folder that holds connectomes."""
        return Derivatives(self.folders, self.selection)

    def strategies(self, settings: Sources) -> list[str | None]:
        """List all the denoising strategies that there are, unless the settings name a strategy or a SOURCE."""
        if settings.strategy or settings.connectomes or settings.timeseries:
            return [settings.strategy]
        return list(self.derivatives.strategies())

    def find(self, settings: Sources) -> Source:
        """Find the files of one atlas, strategy and kind of connectivity."""
        pattern = settings.connectomes or settings.timeseries
        source = self._find_by_pattern(pattern, settings) if pattern else self.derivatives.source(settings)
        return replace(source, atlas=settings.atlas_file or source.atlas)

    def _find_by_pattern(self, pattern: Path, settings: Sources) -> Source:
        pattern = _fill_in(pattern, "atlas", settings.atlas)
        pattern = _fill_in(pattern, "strategy", settings.strategy)
        if settings.connectomes and settings.kind != "pearson" and "{kind}" not in str(pattern):
            raise UsageError(
                "--kind cannot change ready-made matrices. Put {kind} in their path, or give --timeseries."
            )
        if self.selection.task_id or self.selection.space:
            raise UsageError("--task-id and --space choose among derivatives. With a SOURCE, put them in its path.")
        pattern = Path(str(pattern).replace("{kind}", settings.kind))
        if settings.connectomes and pattern.suffix in STACK_ENDINGS and PLACEHOLDER not in str(pattern):
            source = find_in_stack(pattern, settings, self.tables)
        else:
            source = find_by_pattern(pattern, settings, self.known)

        selected = {participant_key(label) for label in self.selection.participant_label}
        files = {visit: runs for visit, runs in source.files.items() if not selected or visit.participant in selected}
        sessions = {session_key(label) for label in self.selection.session_label}
        if sessions:
            files = {visit: runs for visit, runs in files.items() if visit.session in {"", *sessions}}
        if not files:
            raise NothingSelectedError(f"No file of {pattern} has the ID of a selected participant. Check the IDs.")
        return replace(source, files=files)


def _fill_in(pattern: Path, setting: str, value: str | None) -> Path:
    """Put a setting's value, if it has one, where the pattern has the setting's name in braces."""
    if not value:
        return pattern
    placeholder = "{" + setting + "}"
    if placeholder not in str(pattern):
        raise UsageError(
            f"--{setting} chooses among derivatives. With a SOURCE, put {placeholder} in its path, or leave it out."
        )
    return Path(str(pattern).replace(placeholder, value))
